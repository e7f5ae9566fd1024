// Package writer carries out requests. It is the only code of the running
// manager that changes the API, leader election aside.
package writer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

// writeTimeout is a little more than the minute that the API server allows a request.
// Admission webhooks may use that up, and the write still lands.
const writeTimeout = 65 * time.Second

var (
	errNotLeading = errors.New("this process may have lost its Lease")
	errUndone     = errors.New("the API server accepted the write but stored something else; is a mutating webhook undoing it?")
)

// Writer sends each request once: retrying is the engine's decision.
type Writer struct {
	client *cluster.Client
	home   records.Home
	// sampleFrom is where the next sample of nodes begins. Samples never overlap.
	sampleFrom string
}

// New returns a Writer whose records are at home.
func New(client *cluster.Client, home records.Home) *Writer {
	return &Writer{client: client, home: home}
}

// Do sends a request and waits for the answer.
func (w *Writer) Do(ctx context.Context, request action.Request) action.Result {
	if timeout := timeoutOf(request); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	result := action.Result{Request: request}
	result.Err = w.send(ctx, &result)
	result.Outcome, result.RetryAfter = classify(result.Err), cluster.RetryAfter(result.Err)
	return result
}

// timeoutOf returns 0 for what is several requests, each with a timeout of its own.
func timeoutOf(request action.Request) time.Duration {
	switch {
	case request.Kind.IsWrite():
		return writeTimeout
	case request.Kind == action.Probe || request.Kind == action.List && request.Resource == cluster.Nodes:
		return 0
	}
	return cluster.RequestTimeout
}

func (w *Writer) send(ctx context.Context, r *action.Result) error {
	switch r.Kind {
	case action.Probe:
		return w.readPause(ctx, r)
	case action.ReadStatus:
		return w.readStatus(ctx, r)
	case action.ReadLease:
		return fetch(ctx, r, cluster.Leases, w.client.Get(cluster.Leases).Name(r.Node.Name))
	case action.ReadNode:
		return fetch(ctx, r, cluster.Nodes, w.client.Get(cluster.Nodes).Name(r.Node.Name))
	case action.ReadPod:
		return fetch(ctx, r, cluster.Pods, w.client.Get(cluster.Pods).Namespace(r.Pod.Namespace).Name(r.Pod.Name))
	case action.List:
		return w.list(ctx, r)
	case action.SampleNodes:
		return w.sampleNodes(ctx, r)
	case action.MarkUnknown, action.UpdateNode, action.SetDegraded, action.ClearDegraded:
		return w.patchNode(ctx, r)
	case action.MarkPod, action.CondemnPod:
		return w.patchPod(ctx, r)
	case action.DeletePod:
		return w.deletePod(ctx, r.Request)
	case action.EvictPod, action.DrainPod:
		return w.evictPod(ctx, r.Pod)
	case action.WriteStatus:
		return w.writeStatus(ctx, r)
	case action.WriteEvent:
		return w.writeEvent(ctx, r.Event)
	}
	return fmt.Errorf("no way to send a request of kind %q", r.Kind)
}

func classify(err error) action.Outcome {
	var answer *apierrors.StatusError
	switch {
	case err == nil:
		return action.OK
	case errors.Is(err, errUndone) || errors.Is(err, errNotLeading):
		return action.Refused
	case !errors.As(err, &answer) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err):
		return action.Lost
	case DeniedByAdmission(answer.Status().Message):
		return action.Refused
	case apierrors.IsNotFound(err):
		return action.Missing
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || namesAnotherUID(answer.Status()):
		return action.Outdated
	case apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause):
		return action.OverBudget
	case apierrors.IsTooManyRequests(err) || answer.Status().Code >= http.StatusInternalServerError:
		return action.Failed
	}
	return action.Refused
}

// DeniedByAdmission recognises the answer of a webhook or a policy, which may
// choose any status code, by the words that the API server puts around it.
func DeniedByAdmission(message string) bool {
	return strings.Contains(message, "admission webhook") || strings.Contains(message, "AdmissionPolicy")
}

// namesAnotherUID recognises a patch of an object that was replaced, which is refused as invalid.
func namesAnotherUID(answer metav1.Status) bool {
	return answer.Details != nil &&
		slices.ContainsFunc(answer.Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field == "metadata.uid" })
}

// Fence wraps a transport so that no write starts unless mayWrite agrees. It sits
// as close to the wire as we can get, because a process can be paused at any point.
func Fence(next http.RoundTripper, mayWrite func() bool) http.RoundTripper {
	return fence{next, mayWrite}
}

type fence struct {
	next     http.RoundTripper
	mayWrite func() bool
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && !f.mayWrite() {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, errNotLeading
	}
	return f.next.RoundTrip(request)
}
