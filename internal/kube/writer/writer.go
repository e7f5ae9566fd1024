// Package writer carries out the engine's requests. In the running manager, only leader election and
// fencing/live write to the API server besides.
package writer

import (
	"context"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// writeTimeout is a little more than the minute that the API server allows a request.
// Admission webhooks may use that up, and the write still takes effect.
const writeTimeout = 65 * time.Second

// Writer sends each request once: retrying is the engine's decision.
type Writer struct {
	client *kube.Client
	home   records.Home
	// sampleFrom is the continue token at which the next sample of nodes begins. Samples never overlap.
	sampleFrom string
}

// New returns a Writer whose records are at home.
func New(client *kube.Client, home records.Home) *Writer {
	return &Writer{client: client, home: home}
}

// response is what came back for a request. Even a request that failed may have one.
type response struct {
	update *kube.Update
	reply  action.Reply
}

// sender carries out one kind of request.
type sender func(*Writer, context.Context, action.Request) (response, error)

var senders = map[action.Kind]sender{
	action.ReadPause:    (*Writer).readPauses,
	action.ReadStatus:   (*Writer).readStatus,
	action.ReadHistory:  (*Writer).readHistory,
	action.ReadLease:    (*Writer).readLease,
	action.ReadNode:     (*Writer).readNode,
	action.ReadPod:      (*Writer).readPod,
	action.List:         (*Writer).list,
	action.ListServices: (*Writer).listServices,
	action.SampleNodes:  (*Writer).sampleNodes,
	action.Handshake:    (*Writer).shakeHands,

	action.WritePolicyStatus: (*Writer).writePolicyStatus,
	action.WriteStatus:       (*Writer).writeStatus,
	action.WriteHistory:      (*Writer).writeHistory,
	action.WriteEvent:        (*Writer).writeEvent,

	action.MarkUnknown:   patchNode(unknownPatch),
	action.UpdateNode:    patchNode(updatePatch),
	action.SetDegraded:   patchNode(degradedPatch),
	action.ClearDegraded: patchNode(recoveredPatch),

	action.MarkPodNotReady:     patchPod(notReadyPatch),
	action.SetDisruptionTarget: patchPod(disruptionTargetPatch),
	action.FailPod:             patchPod(failedPatch),
	action.DeletePod:           (*Writer).deletePod,
	action.ForceDeletePod:      (*Writer).forceDeletePod,
	action.EvictPod:            (*Writer).evictPod,
	action.DrainPod:            (*Writer).evictPod,
}

// Do sends a request and waits for the answer.
func (w *Writer) Do(ctx context.Context, request action.Request) action.Result {
	if timeout := timeoutOf(request); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	send := senders[request.Kind]
	got, err := send(w, ctx, request)
	return action.Result{
		Request:    request,
		Outcome:    classify(err),
		Err:        err,
		RetryAfter: kube.RetryAfter(err),
		Update:     got.update,
		Reply:      got.reply,
	}
}

// timeoutOf returns 0 for a request that is made of several, each with a timeout of its own.
func timeoutOf(request action.Request) time.Duration {
	listsNodes := request.Kind == action.List && request.Resource() == kube.Nodes
	readsOneObject := request.Node != nil && request.Kind != action.List
	switch {
	case request.Kind.IsWrite():
		return writeTimeout
	case request.Kind == action.ReadPause, request.Kind == action.ListServices, listsNodes:
		return 0
	case readsOneObject:
		// A get that fails is followed by a list.
		return 2 * kube.RequestTimeout
	}
	return kube.RequestTimeout
}
