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

const (
	foreignKey = "soak.test/repair"
	// The first nodes may be degraded and the last ones replaced, so that no two lanes fight over a kubelet.
	degradableCount, replaceableCount = 4, 6
)

func (s *soak) allNodes() []string {
	names := make([]string, s.nodes)
	for i := range names {
		names[i] = fmt.Sprintf("node-%03d", i)
	}
	return names
}

func (s *soak) mortalNodes() []string {
	return s.allNodes()[degradableCount : s.nodes-replaceableCount]
}

func (s *soak) zoneOf(node string) string {
	return fmt.Sprintf("zone-%c", 'a'+slices.Index(s.allNodes(), node)%zoneCount)
}

// likelySilentNode takes the same from the dice whichever nodes are silent, so that later choices stay fixed.
func (s *soak) likelySilentNode(d dice) string {
	node, roll := oneOf(d, s.mortalNodes()...), d.Uint32()
	if silent := s.silences.among(s.mortalNodes()); len(silent) > 0 && roll%3 != 0 {
		return silent[int(roll/3)%len(silent)]
	}
	return node
}

func podName(i int) string { return fmt.Sprintf("pod-%04d", i) }

func (s *soak) populate(ctx context.Context) error {
	if err := s.createBudget(ctx); err != nil {
		return err
	}
	d := s.dice(populationStream)
	if err := s.createPolicies(ctx, s.dice(policyStream)); err != nil {
		return err
	}
	for i, name := range s.allNodes() {
		if _, err := s.fleet.Register(ctx, s.newNode(name)); err != nil {
			return err
		}
		for slot := range podsPerNode {
			if _, err := objects.CreatePod(ctx, s.cp.Client, randomPod(d, podName(i*podsPerNode+slot), name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// createBudget makes a PodDisruptionBudget that refuses every eviction of a guarded pod.
func (s *soak) createBudget(ctx context.Context) error {
	budgets := s.cp.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
	budget, err := budgets.Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "guarded"},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)),
			Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{observer.GuardedLabel: "true"}},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, DesiredHealthy: 1}
	_, err = budgets.UpdateStatus(ctx, budget, metav1.UpdateOptions{})
	return err
}

func randomPod(d dice, name, node string) *corev1.Pod {
	everything := []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	underLifecycle := oneOf(d,
		nil, nil, // Admission adds the tolerations that --pod-eviction-timeout stands in for.
		objects.TolerateDownNode(0), objects.TolerateDownNode(3), objects.TolerateDownNode(8), everything,
		[]corev1.Toleration{objects.Tolerate(corev1.TaintNodeUnreachable, 9), objects.Tolerate(corev1.TaintNodeNotReady, 5)})
	underForeign := oneOf(d, nil, []corev1.Toleration{objects.Tolerate(foreignKey, 2)}, []corev1.Toleration{objects.TolerateForever(foreignKey)})
	pod := objects.Pod(name, node, slices.Concat(underLifecycle, underForeign)...)
	if owner := oneOf(d, "ReplicaSet", "ReplicaSet", "ReplicaSet", "StatefulSet", "DaemonSet", ""); owner != "" {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: owner, Name: "app", UID: "app", Controller: new(true)}}
	}
	if d.IntN(5) == 0 {
		pod.Labels = map[string]string{observer.GuardedLabel: "true"}
	}
	if d.IntN(20) == 0 {
		pod.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
	}
	return pod
}

// replacePod reuses a pod's name on another node, as a StatefulSet does.
func (s *soak) replacePod(ctx context.Context, d dice) error {
	s.journal.countFault("pod replaced")
	pod := randomPod(d, podName(d.IntN(s.nodes*podsPerNode)), oneOf(d, s.allNodes()...))
	pods := s.cp.Client.CoreV1().Pods(pod.Namespace)
	return persist(ctx, func() error {
		old, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err == nil {
			s.observer.WillDeletePod(old.UID)
			err = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &old.UID}})
		}
		if ignoreNotFound(err) != nil {
			return err
		}
		// A pod on a tainted node may be gone before its status is posted.
		// It may also have been marked Failed, which is final.
		if _, err = objects.CreatePod(ctx, s.cp.Client, pod); apierrors.IsInvalid(err) {
			return nil
		}
		return ignoreNotFound(err)
	})
}

// foreignTaint competes for a node's taints, by preference those that the manager is changing too.
func (s *soak) foreignTaint(ctx context.Context, d dice) error {
	s.journal.countFault("foreign taint")
	node := s.likelySilentNode(d)
	taint := corev1.Taint{
		Key: foreignKey, Value: fmt.Sprintf("%x", d.Uint64()),
		Effect: oneOf(d, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute),
	}
	stay := d.seconds(0.5, 4)
	err := s.editTaints(ctx, node, func(taints []corev1.Taint) []corev1.Taint {
		if slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) }) {
			return taints
		}
		return append(taints, taint)
	})
	if err != nil {
		return err
	}
	if err := sleep(ctx, stay); err != nil {
		return err
	}
	s.observer.WillRemoveTaint(taint)
	return s.editTaints(ctx, node, func(taints []corev1.Taint) []corev1.Taint {
		return slices.DeleteFunc(taints, func(other corev1.Taint) bool { return other.Value == taint.Value })
	})
}

func (s *soak) editTaints(ctx context.Context, name string, edit func([]corev1.Taint) []corev1.Taint) error {
	return persist(ctx, func() error {
		node, err := s.cp.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			node.Spec.Taints = edit(node.Spec.Taints)
			_, err = s.cp.Client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
		}
		return err
	})
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
