package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/soak/observer"
)

// repairPolicy reboots sick nodes. Nobody resets a repair that has given up, so maxAffected must have room for all.
func repairPolicy(dice) observer.Policy {
	return observer.Policy{
		Name:     "repair",
		Selector: pool("repair"),
		Rule:     &observer.ConditionRule{Type: sickness, For: 2 * time.Second, MaxAffected: maxNodes},
		Reboots:  2,
	}
}

func repairOf(reboots int) *api.Repair {
	reboot := api.RepairStep{Action: api.Reboot, Timeout: "12s"}
	return &api.Repair{DrainTimeout: "30s", HealthyFor: "3s", Steps: slices.Repeat([]api.RepairStep{reboot}, reboots)}
}

// breakNodes makes three nodes sick, for long enough that some use up their reboots. One is under maintenance.
func (s *soak) breakNodes(ctx context.Context, d dice) error {
	nodes := s.someWith(d, pool("repair"), 3)
	length := min(d.seconds(20, 90), s.duration)
	s.logFault("nodes need repair", "%v for %v; the first is cordoned", nodes, length)

	if err := s.setCordon(ctx, nodes[0], true); err != nil {
		return err
	}
	s.setSickness(nodes, corev1.ConditionTrue)
	if err := sleep(ctx, length); err != nil {
		return err
	}
	s.setSickness(nodes, corev1.ConditionFalse)
	return s.setCordon(ctx, nodes[0], false)
}

func (s *soak) setCordon(ctx context.Context, node string, cordoned bool) error {
	patch := fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, cordoned)
	return retry(ctx, func() error {
		_, err := s.cp.Client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}
