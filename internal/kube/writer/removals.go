package writer

import (
	"context"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

func (w *Writer) deletePod(ctx context.Context, request action.Request) (response, error) {
	options := metav1.NewPreconditionDeleteOptions(string(request.Pod.UID))
	if !request.PodChange().AnyVersion {
		// The pod's owner may have lengthened a toleration since we looked.
		options.Preconditions.ResourceVersion = new(request.Pod.Version.String())
	}
	return response{}, w.sendDelete(ctx, request.Pod, options)
}

func (w *Writer) forceDeletePod(ctx context.Context, request action.Request) (response, error) {
	options := metav1.NewPreconditionDeleteOptions(string(request.Pod.UID))
	options.GracePeriodSeconds = new(int64(0))
	return response{}, w.sendDelete(ctx, request.Pod, options)
}

func (w *Writer) sendDelete(ctx context.Context, pod *kube.Pod, options *metav1.DeleteOptions) error {
	return w.client.Core.Delete().
		MaxRetries(0).
		Namespace(pod.Namespace).
		Resource("pods").
		Name(pod.Name).
		Body(options).
		Do(ctx).
		Error()
}

// evictPod names no version, because the Eviction API changes the pod before it deletes it.
func (w *Writer) evictPod(ctx context.Context, request action.Request) (response, error) {
	pod := request.Pod
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
	}
	err := w.client.Core.Post().
		MaxRetries(0).
		Namespace(pod.Namespace).
		Resource("pods").
		Name(pod.Name).
		SubResource("eviction").
		Body(eviction).
		Do(ctx).
		Error()
	return response{}, err
}
