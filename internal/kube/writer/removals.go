package writer

import (
	"context"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

func (w *Writer) deletePod(ctx context.Context, r *action.Result) error {
	options := metav1.NewPreconditionDeleteOptions(string(r.Pod.UID))
	if r.Kind == action.ForceDeletePod {
		options.GracePeriodSeconds = new(int64(0))
	} else if !r.AnyVersion {
		// Its owner may have lengthened a toleration since we looked.
		options.Preconditions.ResourceVersion = ptr.To(r.Pod.Version.String())
	}
	return w.client.Core.Delete().MaxRetries(0).Namespace(r.Pod.Namespace).Resource("pods").Name(r.Pod.Name).Body(options).Do(ctx).Error()
}

// evictPod names no version, because the Eviction API changes the pod before it deletes it.
func (w *Writer) evictPod(ctx context.Context, r *action.Result) error {
	pod := r.Pod
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
	}
	return w.client.Core.Post().MaxRetries(0).Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		Body(eviction).Do(ctx).Error()
}
