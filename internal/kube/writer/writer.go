// Package writer carries out requests. It is the only code of the running
// manager that changes the API, leader election aside.
package writer

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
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
	client *kube.Client
	home   records.Home
	// sampleFrom is where the next sample of nodes begins. Samples never overlap.
	sampleFrom string
}

// New returns a Writer whose records are at home.
func New(client *kube.Client, home records.Home) *Writer {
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
	result.Err = senders[request.Kind](w, ctx, &result)
	result.Outcome, result.RetryAfter = classify(result.Err), kube.RetryAfter(result.Err)
	return result
}

// timeoutOf returns 0 for what is several requests, each with a timeout of its own.
func timeoutOf(request action.Request) time.Duration {
	switch {
	case request.Kind.IsWrite():
		return writeTimeout
	case request.Kind == action.ReadPause || request.Kind == action.ListServices ||
		request.Kind == action.List && request.Resource == kube.Nodes:
		return 0
	case request.Node != nil && request.Kind != action.List:
		return 2 * kube.RequestTimeout
	}
	return kube.RequestTimeout
}

// sender makes one kind of request, and puts what came back into the result.
type sender func(*Writer, context.Context, *action.Result) error

// senders has the request for each kind.
var senders = map[action.Kind]sender{
	action.ReadPause:    (*Writer).readPause,
	action.ReadStatus:   (*Writer).readStatus,
	action.ReadHistory:  (*Writer).readHistory,
	action.ReadLease:    readOne(kube.Leases),
	action.ReadNode:     readOne(kube.Nodes),
	action.ReadPod:      readOne(kube.Pods),
	action.List:         (*Writer).list,
	action.ListServices: (*Writer).listServices,
	action.SampleNodes:  (*Writer).sampleNodes,

	action.Handshake: (*Writer).shakeHands,

	action.WritePolicyStatus:   (*Writer).writePolicyStatus,
	action.WriteStatus:         (*Writer).writeStatus,
	action.WriteHistory:        (*Writer).writeHistory,
	action.WriteEvent:          func(w *Writer, ctx context.Context, r *action.Result) error { return w.writeEvent(ctx, r.Event) },
	action.MarkUnknown:         patchNode(unknownPatch),
	action.UpdateNode:          patchNode(specPatch),
	action.SetDegraded:         patchNode(degradedPatch),
	action.ClearDegraded:       patchNode(recoveredPatch),
	action.MarkPodNotReady:     patchPod(notReadyPatch),
	action.SetDisruptionTarget: patchPod(condemnedPatch),
	action.DeletePod:           (*Writer).deletePod,
	action.EvictPod:            (*Writer).evictPod,
	action.DrainPod:            (*Writer).evictPod,
	action.FailPod:             patchPod(failedPatch),
	action.ForceDeletePod:      (*Writer).deletePod,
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

// Gate wraps a transport so that no write starts unless mayWrite agrees. It sits
// as close to the wire as we can get, because a process can be paused at any point.
func Gate(next http.RoundTripper, mayWrite func() bool) http.RoundTripper {
	return gate{next, mayWrite}
}

type gate struct {
	next     http.RoundTripper
	mayWrite func() bool
}

func (g gate) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && !g.mayWrite() {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, errNotLeading
	}
	return g.next.RoundTrip(request)
}
