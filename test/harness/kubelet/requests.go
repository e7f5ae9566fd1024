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

// renewLease costs one request, as a real kubelet's renewal does. After a failure it reads the Lease first.
func (k *Kubelet) renewLease(ctx context.Context) error {
	renewed, err := k.writeLease(ctx, k.lease)
	if err != nil {
		k.lease = nil
		return err
	}
	k.lease = renewed
	return nil
}

// writeLease stamps the Lease with the present time. Given nil, it finds or creates the Lease.
func (k *Kubelet) writeLease(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	leases := k.fleet.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	if lease == nil {
		stored, err := leases.Get(ctx, k.name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			first := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: k.name}, Spec: k.leaseSpec()}
			return leases.Create(ctx, first, metav1.CreateOptions{})
		}
		if err != nil {
			return nil, err
		}
		lease = stored
	}
	lease.Spec = k.leaseSpec()
	return leases.Update(ctx, lease, metav1.UpdateOptions{})
}

func (k *Kubelet) leaseSpec() coordinationv1.LeaseSpec {
	seconds := math.Ceil(renewalsPerLease * k.fleet.options.RenewInterval.Seconds())
	return coordinationv1.LeaseSpec{
		HolderIdentity:       &k.name,
		LeaseDurationSeconds: new(int32(seconds)),
		RenewTime:            new(metav1.NowMicro()),
	}
}

// markedUnknown reports whether a controller has called this running kubelet's node Unknown.
func (k *Kubelet) markedUnknown() bool {
	if k.fleet.nodes == nil {
		return false
	}
	node, err := k.fleet.nodes.Get(k.name)
	return err == nil && objects.Unknown(node)
}

// conditionPatch is a condition whose transition time may be left out, and then keeps its value.
type conditionPatch struct {
	corev1.NodeCondition
	LastTransitionTime *metav1.Time `json:"lastTransitionTime,omitempty"`
}

type nodeStatusPatch struct {
	Status struct {
		Conditions []conditionPatch `json:"conditions"`
		NodeInfo   struct {
			BootID string `json:"bootID"`
		} `json:"nodeInfo,omitzero"`
	} `json:"status"`
}

func (k *Kubelet) postStatus(ctx context.Context) error {
	var patch nodeStatusPatch
	patch.Status.NodeInfo.BootID = k.bootID
	for kind, status := range k.conditions {
		condition := conditionPatch{NodeCondition: objects.KubeletCondition(kind, status)}
		if k.posted[kind] != status {
			condition.LastTransitionTime = &condition.LastHeartbeatTime
		}
		patch.Status.Conditions = append(patch.Status.Conditions, condition)
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	if _, err := k.fleet.client.CoreV1().Nodes().PatchStatus(ctx, k.name, body); err != nil {
		return err
	}
	k.statusDue = false
	k.posted = maps.Clone(k.conditions)
	return nil
}

// syncPods finishes the node's terminating pods, and undoes a controller's marks on its running ones.
// It ignores errors, because the next round tries again.
func (k *Kubelet) syncPods(ctx context.Context) {
	for _, pod := range k.fleet.podsOn(k.name) {
		containersReady := objects.PodCondition(pod, corev1.ContainersReady).Status == corev1.ConditionTrue
		if objects.Terminating(pod) {
			_ = k.finishPod(ctx, pod)
		} else if containersReady && objects.PodNotReady(pod) {
			_ = k.restoreReadiness(ctx, pod)
		}
	}
}

func (k *Kubelet) finishPod(ctx context.Context, pod *corev1.Pod) error {
	return k.fleet.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      &metav1.Preconditions{UID: &pod.UID},
	})
}

// podStatusPatch names a UID, so that it fails on another pod of the same name.
type podStatusPatch struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   corev1.PodStatus  `json:"status"`
}

func (k *Kubelet) restoreReadiness(ctx context.Context, pod *corev1.Pod) error {
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}
	body, err := json.Marshal(podStatusPatch{
		Metadata: metav1.ObjectMeta{UID: pod.UID},
		Status:   corev1.PodStatus{Conditions: []corev1.PodCondition{ready}},
	})
	if err != nil {
		return err
	}
	pods := k.fleet.client.CoreV1().Pods(pod.Namespace)
	_, err = pods.Patch(ctx, pod.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{}, "status")
	return err
}
