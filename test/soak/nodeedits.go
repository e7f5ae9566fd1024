package main

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/soak/observer"
)

// foreignKey is the key of the taints that belong to somebody other than the manager.
const foreignKey = "soak.test/repair"

// relabelNode moves a node to another pool or rack and back, by preference while the manager is at work on it.
func (s *soak) relabelNode(ctx context.Context, d dice) error {
	node := s.likelySilentNode(d)
	length := d.seconds(1, 16)
	label := oneOf(d, pool(oneOf(d, pools...)), pool(oneOf(d, pools...)), rack(d.IntN(rackCount)))
	s.logFault("node relabelled", "%s with %v for %v", node, label, length)

	if err := s.setLabels(ctx, node, label); err != nil {
		return err
	}
	if err := sleep(ctx, length); err != nil {
		return err
	}
	return s.setLabels(ctx, node, s.labelsOf(node)...)
}

func (s *soak) setLabels(ctx context.Context, node string, labels ...observer.Label) error {
	nodes := s.cp.Client.CoreV1().Nodes()
	return retry(ctx, func() error {
		for _, label := range labels {
			patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, label.Key, label.Value)
			if _, err := nodes.Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
				return err
			}
		}
		return nil
	})
}

// addForeignTaint competes for a node's taints, by preference those that the manager is changing too.
// Each taint has a value of its own, by which the observer knows it.
func (s *soak) addForeignTaint(ctx context.Context, d dice) error {
	s.journal.countFault("foreign taint")
	node := s.likelySilentNode(d)
	taint := corev1.Taint{
		Key:    foreignKey,
		Value:  fmt.Sprintf("%x", d.Uint64()),
		Effect: oneOf(d, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute),
	}
	length := d.seconds(0.5, 4)

	if err := s.addTaint(ctx, node, taint); err != nil {
		return err
	}
	if err := sleep(ctx, length); err != nil {
		return err
	}
	s.observer.WillRemoveTaint(taint)
	return s.removeTaint(ctx, node, taint)
}

// addTaint does nothing if the node has a taint of the same key and effect.
func (s *soak) addTaint(ctx context.Context, node string, taint corev1.Taint) error {
	return s.editTaints(ctx, node, func(taints []corev1.Taint) []corev1.Taint {
		if slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) }) {
			return taints
		}
		return append(taints, taint)
	})
}

func (s *soak) removeTaint(ctx context.Context, node string, taint corev1.Taint) error {
	return s.editTaints(ctx, node, func(taints []corev1.Taint) []corev1.Taint {
		return slices.DeleteFunc(taints, func(other corev1.Taint) bool { return other.Value == taint.Value })
	})
}

func (s *soak) editTaints(ctx context.Context, name string, edit func([]corev1.Taint) []corev1.Taint) error {
	nodes := s.cp.Client.CoreV1().Nodes()
	return retry(ctx, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		node.Spec.Taints = edit(node.Spec.Taints)
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
}
