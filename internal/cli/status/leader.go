package status

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

// leaderLease is what the leader Lease says. It is the zero value if the Lease is missing or has expired.
type leaderLease struct {
	holder string
	// statusError is why the holder cannot write its status record, if that is so.
	statusError string
}

// statusRecord is what the status ConfigMap holds.
type statusRecord struct {
	// status is nil if the ConfigMap is missing or malformed, and problem then says which.
	status    *records.Status
	problem   error
	immutable bool
}

// isCurrent reports whether the present leader wrote the record. A manager without leader election
// holds no Lease, so its record counts until it expires.
func (s statusRecord) isCurrent(lease leaderLease, now time.Time) bool {
	if s.status == nil {
		return false
	}
	if lease.holder != "" {
		return s.status.Leader == lease.holder
	}
	return now.Before(s.status.Expires)
}

// readLeader returns a report of who leads, and of what that leader has recorded.
func (r *Reader) readLeader(ctx context.Context) (*Report, error) {
	lease, err := r.readLease(ctx)
	if err != nil {
		return nil, err
	}
	record, err := r.readStatusRecord(ctx)
	if err != nil {
		return nil, err
	}
	report := &Report{
		Now: r.Clock.Now(),
		// These lists are [] in JSON, not null.
		Status: records.Status{Zones: []records.Zone{}, Holds: []records.Hold{}, Nodes: []records.TroubledNode{}},
	}
	writeProblem := r.describeWriteProblem(lease, record)

	switch {
	case record.isCurrent(lease, report.Now):
		report.Leading = true
		report.recorded = true
		report.Status = *record.status
		age := report.Now.Sub(report.Updated)
		if age > 2*records.Refresh || writeProblem != "" {
			report.warn(fmt.Sprintf("all of this is %v old: the leader cannot write its status; see its log",
				age.Round(time.Second)))
		}
	case lease.holder != "":
		report.Leading = true
		report.Leader = lease.holder
		report.Message = fmt.Sprintf("%s is leading, but %v.", lease.holder, record.problem)
	default:
		report.Message = "No manager is leading, so no node is marked and no pod is moved by it."
		if record.status != nil {
			report.addLastLeader(record.status)
		}
	}
	if writeProblem != "" {
		report.warn(writeProblem)
	}
	return report, nil
}

// addLastLeader keeps the parts of an old record that the next leader is likely to share.
func (r *Report) addLastLeader(last *records.Status) {
	r.Message += fmt.Sprintf(" The last leader was %s.", last.Leader)
	r.Settings = last.Settings
	r.BuiltIn = last.BuiltIn
	r.Policies = last.Policies
	r.ScopedPauses = last.ScopedPauses
	r.ReadsScopedPauses = last.ReadsScopedPauses
}

// describeWriteProblem says why a leader cannot write its status record. It returns "" if nothing is known.
func (r *Reader) describeWriteProblem(lease leaderLease, record statusRecord) string {
	namespace := r.Home.Namespace
	name := r.Home.StatusName()
	if record.immutable {
		return fmt.Sprintf("ConfigMap %[1]s/%[2]s is immutable, so no leader can write it; "+
			"run: kubectl -n %[1]s delete configmap %[2]s", namespace, name)
	}
	if lease.statusError != "" {
		return fmt.Sprintf("writing ConfigMap %s/%s fails: %s; apply manifests/rbac.yaml, "+
			"or exempt it from the webhook, policy or quota that refuses it", namespace, name, lease.statusError)
	}
	return ""
}

func (r *Reader) readLease(ctx context.Context) (leaderLease, error) {
	lease, err := r.Client.CoordinationV1().Leases(r.Home.Namespace).Get(ctx, r.Home.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return leaderLease{}, nil
	}
	if err != nil {
		return leaderLease{}, fmt.Errorf("reading the leader Lease: %w", err)
	}
	renewed := lease.Spec.RenewTime
	validFor := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	if renewed == nil || r.Clock.Now().After(renewed.Add(validFor)) {
		return leaderLease{}, nil
	}
	return leaderLease{holder: ptr.Deref(lease.Spec.HolderIdentity, ""), statusError: records.StatusError(lease)}, nil
}

func (r *Reader) readStatusRecord(ctx context.Context) (statusRecord, error) {
	record := statusRecord{problem: errors.New("it has not written its status yet")}
	configMap, err := r.getRecord(ctx, r.Home.StatusName())
	if apierrors.IsNotFound(err) {
		return record, nil
	}
	if err != nil {
		return record, fmt.Errorf("reading the status record: %w", err)
	}
	record.immutable = ptr.Deref(configMap.Immutable, false)
	record.status, err = records.ReadStatus(configMap)
	if err != nil {
		record.problem = err
	}
	return record, nil
}
