package writer

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// errUndone has a write that a webhook undoes retried with backoff, and not at full speed.
var errUndone = errors.New("the API server accepted the write but stored something else; " +
	"is a mutating webhook undoing it?")

// patchNode returns the sender of one of the patches in patches.go.
func patchNode(build func(action.Request) patch) sender {
	return func(w *Writer, ctx context.Context, request action.Request) (response, error) {
		got, err := w.sendPatch(ctx, request, kube.Nodes, request.Node.Meta, build(request))
		if err != nil {
			return got, err
		}
		stored, ok := got.update.Objects[0].(*kube.Node)
		if !ok || !nodeIsAsWanted(stored, request) {
			return got, errUndone
		}
		return got, nil
	}
}

// patchPod is patchNode for a pod.
func patchPod(build func(action.Request) patch) sender {
	return func(w *Writer, ctx context.Context, request action.Request) (response, error) {
		got, err := w.sendPatch(ctx, request, kube.Pods, request.Pod.Meta, build(request))
		if err != nil {
			return got, err
		}
		stored, ok := got.update.Objects[0].(*kube.Pod)
		if !ok || !podIsAsWanted(stored, request) {
			return got, errUndone
		}
		return got, nil
	}
}

// sendPatch adds the preconditions to a patch, and sends it.
func (w *Writer) sendPatch(
	ctx context.Context, request action.Request, resource kube.Resource, object kube.Meta, p patch,
) (response, error) {
	p.Metadata.UID = object.UID
	if !request.PodChange().AnyVersion {
		p.Metadata.ResourceVersion = object.Version.String()
	}
	body, err := json.Marshal(p)
	if err != nil {
		return response{}, err
	}
	call := w.client.Core.Patch(types.StrategicMergePatchType).
		MaxRetries(0).
		NamespaceIfScoped(object.Namespace, resource == kube.Pods).
		Resource(resource.String()).
		Name(object.Name).
		Param("fieldManager", records.FieldManager).
		Body(body)
	if p.Status != nil {
		call = call.SubResource("status")
	}
	full, err := call.Do(ctx).Get()
	if err != nil {
		return response{}, err
	}
	return fetched(resource, full, request.At)
}

func nodeIsAsWanted(stored *kube.Node, request action.Request) bool {
	wanted := request.NodeAfter()
	conditionsSet := stored.Ready == wanted.Ready && stored.Degraded == wanted.Degraded
	annotationsSet := maps.Equal(stored.Annotations, wanted.Annotations)
	labelsSet := len(stored.LabelFixes) <= len(wanted.LabelFixes)
	return conditionsSet && annotationsSet && labelsSet && request.NodeChange().Taints.ShowsIn(stored.Taints)
}

// podIsAsWanted reports whether making the write again would change nothing.
func podIsAsWanted(stored *kube.Pod, request action.Request) bool {
	request.Pod = stored
	return reflect.DeepEqual(stored, request.PodAfter())
}
