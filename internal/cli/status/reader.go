// Package status answers "why is this pod still on that node?" from the API server alone: from the
// leader's status record, its Lease, and the node and pods in question.
//
// Reader.Read returns a Report on the whole cluster. Narrow and Focus cut a Report down to some
// nodes or to one, and Report.Tables prints it. That begins with a diagnosis (diagnosis.go, trouble.go) and with the
// next command (advice.go).
package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/impact"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

const (
	pollPeriod = 200 * time.Millisecond
	// firstRecordTimeout is how long a new leader gets to write its first status record.
	firstRecordTimeout = 3 * time.Second
	// confirmTimeout is longer than a leader ever goes without reading the pauses.
	confirmTimeout = 15 * time.Second
)

// Report is what the status command prints.
type Report struct {
	Leading bool `json:"leading"`
	// Message says why there is nothing, or not everything, to tell.
	Message string    `json:"message,omitempty"`
	Now     time.Time `json:"now"`
	records.Status
	// Pods is not nil when the report is about one node.
	Pods []Pod `json:"pods,omitzero"`
	// NodeSettings is set when the report is about one node, in a cluster that has policies.
	NodeSettings []Setting `json:"nodeSettings,omitempty"`

	// Impact is set when some node is in trouble.
	Impact *impact.Impact `json:"impact,omitempty"`

	// Shell is for the commands that the report suggests.
	Shell Shell `json:"-"`

	// recorded says that Status comes from the present leader, and judgedHere that its Nodes come from the API instead.
	recorded, judgedHere bool
	// outOfService names the troubled nodes that have that taint, where no leader tells of it.
	outOfService []string
	// labels has those of every node. It is nil until something has had to list them all.
	labels map[string]labels.Set
}

// HasLeadersStatus reports whether Status comes from the present leader. It is empty otherwise.
func (r *Report) HasLeadersStatus() bool { return r.recorded }

// warn adds a warning, unless the leader has given the same one.
func (r *Report) warn(warning string) {
	if !slices.Contains(r.Warnings, warning) {
		r.Warnings = append(r.Warnings, warning)
	}
}

// Reader reads reports from one cluster.
type Reader struct {
	Client kubernetes.Interface
	// Cluster reads objects in the trimmed form that the manager uses.
	Cluster *kube.Client
	Home    records.Home
	Clock   Clock
}

// Read returns the report for the whole cluster.
func (r *Reader) Read(ctx context.Context) (*Report, error) {
	var report *Report
	err := poll(ctx, firstRecordTimeout, func() (bool, error) {
		var err error
		report, err = r.readLeader(ctx)
		if err != nil {
			return false, err
		}
		return report.recorded || !report.Leading, nil
	})
	if err != nil && !errors.Is(err, errGaveUp) {
		return nil, err
	}
	return report, r.addPauses(ctx, report)
}

// Caller returns the name of whoever runs the command. The name is "" if the API server will not say,
// as before Kubernetes 1.28.
func (r *Reader) Caller(ctx context.Context) string {
	reviews := r.Client.AuthenticationV1().SelfSubjectReviews()
	review, err := reviews.Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%.*s", records.LongestName, review.Status.UserInfo.Username)
}

// awaitLeader waits until the leader's status shows a change that the caller has made.
func (r *Reader) awaitLeader(ctx context.Context, shows func(*Report) bool) error {
	err := poll(ctx, confirmTimeout, func() (bool, error) {
		report, err := r.readLeader(ctx)
		if err != nil {
			return false, err
		}
		if !report.Leading {
			return false, errors.New("no manager is leading; the next leader will read the record before it acts")
		}
		return report.recorded && shows(report), nil
	})
	if errors.Is(err, errGaveUp) {
		return fmt.Errorf("the leader's status has not shown the change within %v; see the status command",
			confirmTimeout)
	}
	return err
}

func (r *Reader) getRecord(ctx context.Context, name string) (*v1.ConfigMap, error) {
	return r.Client.CoreV1().ConfigMaps(r.Home.Namespace).Get(ctx, name, metav1.GetOptions{})
}

var errGaveUp = errors.New("gave up waiting")

// poll calls done until it returns true or an error, and returns errGaveUp after the timeout. Unlike a
// context's deadline, the timeout lets a request that is under way finish.
func poll(ctx context.Context, timeout time.Duration, done func() (bool, error)) error {
	deadline := time.Now().Add(timeout)
	return wait.PollUntilContextCancel(ctx, pollPeriod, true, func(context.Context) (bool, error) {
		finished, err := done()
		if finished || err != nil {
			return finished, err
		}
		if !time.Now().Before(deadline) {
			return false, errGaveUp
		}
		return false, nil
	})
}
