package kubelet

import (
	"context"
	"encoding/json"
	"maps"
	"math"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// renewLease costs one request, unless the last one failed.
func (k *Kubelet) renewLease(ctx context.Context) error {
	leases := k.fleet.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	lease := k.lease
	k.lease = nil
	var err error
	if lease == nil {
		lease, err = leases.Get(ctx, k.name, metav1.GetOptions{})
	}
	spec := coordinationv1.LeaseSpec{
		HolderIdentity:       &k.name,
		LeaseDurationSeconds: new(int32(math.Ceil(4 * k.fleet.options.RenewInterval.Seconds()))),
		RenewTime:            new(metav1.NowMicro()),
	}
	switch {
	case apierrors.IsNotFound(err):
		lease, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: k.name}, Spec: spec}, metav1.CreateOptions{})
	case err == nil:
		lease.Spec = spec
		lease, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if err == nil {
		k.lease = lease
	}
	return err
}

// statusWasOverwritten reports whether a controller has called this running kubelet's node Unknown.
func (k *Kubelet) statusWasOverwritten() bool {
	if k.fleet.nodes == nil {
		return false
	}
	node, found, err := k.fleet.nodes.GetByKey(k.name)
	if err != nil || !found || !objects.Unknown(node.(*corev1.Node)) {
		return false
	}
	k.posted = nil
	return true
}

func (k *Kubelet) postStatus(ctx context.Context) error {
	// A transition time that is left out of the patch keeps its value.
	type condition struct {
		corev1.NodeCondition
		LastTransitionTime *metav1.Time `json:"lastTransitionTime,omitempty"`
	}
	var conditions []condition
	for kind, status := range k.conditions {
		next := condition{NodeCondition: objects.KubeletCondition(kind, status)}
		if k.posted[kind] != status {
			next.LastTransitionTime = &next.LastHeartbeatTime
		}
		conditions = append(conditions, next)
	}
	patch, err := json.Marshal(map[string]map[string][]condition{"status": {"conditions": conditions}})
	if err != nil {
		return err
	}
	if _, err := k.fleet.client.CoreV1().Nodes().PatchStatus(ctx, k.name, patch); err != nil {
		return err
	}
	k.statusDue, k.posted = false, maps.Clone(k.conditions)
	return nil
}

// tendPods ignores errors, because the next round tries again.
func (k *Kubelet) tendPods(ctx context.Context) {
	if k.fleet.pods == nil {
		return
	}
	cached, _ := k.fleet.pods.ByIndex(byNode, k.name)
	for _, object := range cached {
		pod := object.(*corev1.Pod)
		switch {
		case objects.Terminating(pod):
			_ = k.fleet.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
				GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID},
			})
		case objects.PodNotReady(pod) && objects.PodCondition(pod, corev1.ContainersReady).Status == corev1.ConditionTrue:
			_ = k.restoreReadiness(ctx, pod)
		}
	}
}

func (k *Kubelet) restoreReadiness(ctx context.Context, pod *corev1.Pod) error {
	patch, err := json.Marshal(struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   corev1.PodStatus  `json:"status"`
	}{
		metav1.ObjectMeta{UID: pod.UID},
		corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}},
	})
	if err == nil {
		_, err = k.fleet.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	return err
}
