package main

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/soak/observer"
)

const podsPerNode = 4

// A pod has one of the lists of tolerations for the lifecycle taints, and one of those for the foreign taint.
var (
	lifecycleTolerations = [][]corev1.Toleration{
		nil, // Admission adds the tolerations that --pod-eviction-timeout stands in for.
		nil,
		objects.TolerateDownNode(0),
		objects.TolerateDownNode(3),
		objects.TolerateDownNode(8),
		{{Operator: corev1.TolerationOpExists}},
		{objects.Tolerate(corev1.TaintNodeUnreachable, 9), objects.Tolerate(corev1.TaintNodeNotReady, 5)},
	}
	foreignTolerations = [][]corev1.Toleration{
		nil,
		{objects.Tolerate(foreignKey, 2)},
		{objects.TolerateForever(foreignKey)},
	}
)

func podName(i int) string { return fmt.Sprintf("pod-%04d", i) }

func randomPod(d dice, name, node string) *corev1.Pod {
	tolerations := slices.Concat(oneOf(d, lifecycleTolerations...), oneOf(d, foreignTolerations...))
	pod := objects.Pod(name, node, tolerations...)
	ownerKind := oneOf(d, "ReplicaSet", "ReplicaSet", "ReplicaSet", "StatefulSet", "DaemonSet", "")
	if ownerKind != "" {
		pod.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: "apps/v1", Kind: ownerKind, Name: "app", UID: "app", Controller: new(true)},
		}
	}
	if d.oneIn(5) {
		pod.Labels = map[string]string{observer.GuardedLabel: "true"}
	}
	if d.oneIn(20) {
		pod.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
	}
	return pod
}

// createPods fills a node with pods, numbered from first.
func (s *soak) createPods(ctx context.Context, d dice, node string, first int) error {
	for slot := range podsPerNode {
		pod := randomPod(d, podName(first+slot), node)
		if _, err := objects.CreatePod(ctx, s.cp.Client, pod); err != nil {
			return err
		}
	}
	return nil
}

// createBudget makes a PodDisruptionBudget that refuses every eviction of a guarded pod.
func (s *soak) createBudget(ctx context.Context) error {
	budgets := s.cp.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "guarded"},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)),
			Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{observer.GuardedLabel: "true"}},
		},
	}
	budget, err := budgets.Create(ctx, budget, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	// No disruption controller runs, so this status stands: one pod is wanted, and none is healthy.
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, DesiredHealthy: 1}
	_, err = budgets.UpdateStatus(ctx, budget, metav1.UpdateOptions{})
	return err
}

// replacePod reuses a pod's name on another node, as a StatefulSet does.
func (s *soak) replacePod(ctx context.Context, d dice) error {
	s.journal.countFault("pod replaced")
	name := podName(d.IntN(s.nodes * podsPerNode))
	node := oneOf(d, s.allNodes()...)
	pod := randomPod(d, name, node)
	return retry(ctx, func() error {
		if err := s.removePod(ctx, name); err != nil {
			return err
		}
		_, err := objects.CreatePod(ctx, s.cp.Client, pod)
		// Before its status is posted, a pod on a tainted node may be gone, or Failed, which is final.
		if apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
			return nil
		}
		return err
	})
}

// removePod deletes a pod at once, if it exists, and tells the observer that this was no manager's doing.
func (s *soak) removePod(ctx context.Context, name string) error {
	pods := s.cp.Client.CoreV1().Pods(metav1.NamespaceDefault)
	pod, err := pods.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return ignoreNotFound(err)
	}
	s.observer.WillDeletePod(pod.UID)
	err = pods.Delete(ctx, name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      &metav1.Preconditions{UID: &pod.UID},
	})
	return ignoreNotFound(err)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
