// Package status answers "why is this pod still on that node?" from the API
// alone: the leader's record, its Lease, and the node and pods in question.
package status

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/impact"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

const (
	pollPeriod = 200 * time.Millisecond
	// recordWait is how long a new leader gets to write its first record.
	recordWait = 3 * time.Second
)

// Report is what the status command prints.
type Report struct {
	Leading bool `json:"leading"`
	// Message says why there is nothing, or not everything, to tell.
	Message string    `json:"message,omitempty"`
	Now     time.Time `json:"now"`
	records.Status
	// Pods is there when the report is about one node.
	Pods []Pod `json:"pods,omitzero"`
	// NodeSettings is there too, in a cluster that has policies.
	NodeSettings []Setting `json:"nodeSettings,omitempty"`

	// Impact is there when some node is in trouble.
	Impact *impact.Impact `json:"impact,omitempty"`

	// recorded says that Status comes from the present leader.
	recorded bool
}

// Reader reads reports from one cluster.
type Reader struct {
	Client kubernetes.Interface
	// Cluster reads trimmed objects.
	Cluster *kube.Client
	Home    records.Home
	Clock   Clock
}

// Read returns the report for the whole cluster.
func (r *Reader) Read(ctx context.Context) (*Report, error) {
	var report *Report
	err := poll(ctx, recordWait, func() (done bool, err error) {
		report, err = r.readLeader(ctx)
		return err == nil && report.Leading == report.recorded, err
	})
	if err != nil && !errors.Is(err, errGaveUp) {
		return nil, err
	}
	return report, r.addPauses(ctx, report)
}

func (r *Reader) readLeader(ctx context.Context) (*Report, error) {
	holder, unwritable, err := r.leaseHolder(ctx)
	if err != nil {
		return nil, err
	}
	var recorded *records.Status
	var immutable bool
	problem := errors.New("it has not written its status yet")
	switch record, err := r.record(ctx, r.Home.StatusName()); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return nil, fmt.Errorf("reading the status record: %w", err)
	default:
		immutable = ptr.Deref(record.Immutable, false)
		if recorded, err = records.ReadStatus(record); err != nil {
			problem = err
		}
	}

	report := &Report{Now: r.Clock.Now(), Status: records.Status{Zones: []records.Zone{}, Holds: []records.Hold{}, Nodes: []records.TroubledNode{}}}
	switch {
	case recorded != nil && (holder != "" && recorded.Leader == holder || holder == "" && report.Now.Before(recorded.Expires)):
		report.Status, report.Leading, report.recorded = *recorded, true, true
		if age := report.Now.Sub(recorded.Updated); age > 2*records.Refresh || immutable || unwritable != "" {
			report.Warnings = append(report.Warnings,
				fmt.Sprintf("all of this is %v old: the leader cannot write its status; see its log", age.Round(time.Second)))
		}
	case holder != "":
		report.Leader, report.Leading = holder, true
		report.Message = fmt.Sprintf("%s is leading, but %v.", holder, problem)
	default:
		report.Message = "No manager is leading: node-lifecycle-manager is marking, tainting and evicting nothing."
		if recorded != nil {
			report.Settings, report.Policies = recorded.Settings, recorded.Policies
			report.ScopedPauses, report.ReadsScopedPauses = recorded.ScopedPauses, recorded.ReadsScopedPauses
			report.Message += fmt.Sprintf(" The last leader was %s.", recorded.Leader)
		}
	}
	switch record := r.Home.Namespace + "/" + r.Home.StatusName(); {
	case immutable:
		report.Warnings = append(report.Warnings, fmt.Sprintf("ConfigMap %s is immutable, so no leader can write it; run: kubectl -n %s delete configmap %s",
			record, r.Home.Namespace, r.Home.StatusName()))
	case unwritable != "":
		report.Warnings = append(report.Warnings, fmt.Sprintf("writing ConfigMap %s fails: %s; apply manifests/rbac.yaml, or exempt it from the webhook, policy or quota that refuses it",
			record, unwritable))
	}
	return report, nil
}

// leaseHolder returns "" if the Lease is missing, released or expired. It also
// returns why the holder cannot write its status, if that is so.
func (r *Reader) leaseHolder(ctx context.Context) (holder, unwritable string, err error) {
	lease, err := r.Client.CoordinationV1().Leases(r.Home.Namespace).Get(ctx, r.Home.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return "", "", nil
	case err != nil:
		return "", "", fmt.Errorf("reading the leader Lease: %w", err)
	}
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	if renewed := lease.Spec.RenewTime; renewed == nil || r.Clock.Now().After(renewed.Add(duration)) {
		return "", "", nil
	}
	return ptr.Deref(lease.Spec.HolderIdentity, ""), records.StatusError(lease), nil
}

func (r *Reader) record(ctx context.Context, name string) (*v1.ConfigMap, error) {
	return r.Client.CoreV1().ConfigMaps(r.Home.Namespace).Get(ctx, name, metav1.GetOptions{})
}

var errGaveUp = errors.New("gave up waiting")

// poll lets a request that is under way finish after the time is up.
func poll(ctx context.Context, patience time.Duration, done func() (bool, error)) error {
	giveUp := time.Now().Add(patience)
	return wait.PollUntilContextCancel(ctx, pollPeriod, true, func(context.Context) (bool, error) {
		if ok, err := done(); ok || err != nil || time.Now().Before(giveUp) {
			return ok, err
		}
		return false, errGaveUp
	})
}
