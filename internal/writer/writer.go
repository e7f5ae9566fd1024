// Package writer carries out requests. It is the only code of the running
// manager that changes the API, leader election aside.
package writer

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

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
	// These two are several requests, each with a timeout of its own.
	if several := request.Kind == action.Probe || request.Kind == action.List && request.Resource == cluster.Nodes; !several {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, cluster.RequestTimeout)
		defer cancel()
	}
	result := action.Result{Request: request}
	result.Err = w.send(ctx, &result)
	result.Outcome = classify(result.Err)
	return result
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
		return w.writeStatus(ctx, r.Request)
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
	case apierrors.IsNotFound(err):
		return action.Missing
	// A patch that names another UID is refused as invalid.
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsInvalid(err):
		return action.Outdated
	case apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause):
		return action.OverBudget
	case apierrors.IsTooManyRequests(err) || answer.Status().Code >= http.StatusInternalServerError:
		return action.Failed
	}
	return action.Refused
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
