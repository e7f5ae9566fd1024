package main

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// sickness is the condition that the rule of the gpu policy acts on.
const sickness corev1.NodeConditionType = "KernelDeadlock"

// killPools keeps some nodes with policies silent past the flags' deadlines, and fills the spot queues.
func (s *soak) killPools(ctx context.Context, d dice) error {
	nodes, length := slices.Concat(s.someWith(d, pool("edge"), 2), s.someWith(d, pool("spot"), 1+s.nodes/25)), d.seconds(16, 24)
	s.fault("pool outage", "%v for %v", nodes, length)
	return during(ctx, length, nodes, s.silence, s.resume)
}

// sickenNodes posts the condition on more nodes than maxAffected allows, and on one that has no rule.
func (s *soak) sickenNodes(ctx context.Context, d dice) error {
	nodes, length := slices.Concat(s.someWith(d, pool("gpu"), 3), s.someWith(d, pool("plain"), 1)), d.seconds(2, 20)
	s.fault("nodes sick", "%v for %v", nodes, length)
	post := func(status corev1.ConditionStatus) func([]string) {
		return func(nodes []string) {
			for _, node := range nodes {
				s.fleet.Kubelet(node).SetCondition(sickness, status)
			}
		}
	}
	return during(ctx, length, nodes, post(corev1.ConditionTrue), post(corev1.ConditionFalse))
}
