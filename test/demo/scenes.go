package main

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

const (
	dyingNode    = "b-1"
	starvingNode = "c-2"
	// starvedInterval is late every time, yet always inside the grace period.
	starvedInterval = 3200 * time.Millisecond
)

// play runs the scenes in order.
func (s *stage) play(ctx context.Context) error {
	scenes := []func(context.Context) error{
		s.nodeDies,
		s.nodeReturns,
		s.nodeStarves,
		s.nodeIsRelieved,
		s.machineLosesPower,
		s.nodeIsRepaired,
		s.recap,
	}
	for _, scene := range scenes {
		if err := scene(ctx); err != nil {
			return fmt.Errorf("%w\nthe manager's log ends:\n%s", err, s.manager.Tail(20))
		}
	}
	return nil
}

func (s *stage) nodeDies(ctx context.Context) error {
	s.announce("The kubelet of %s falls silent. From here on, every line is a change seen through the API.", dyingNode)
	s.fleet.Kubelet(dyingNode).Silence()
	if err := s.awaitPod(ctx, "tolerates-2s", objects.Terminating); err != nil {
		return err
	}
	if err := s.showStatus(ctx, "tolerates-1h", dyingNode); err != nil {
		return err
	}
	return s.awaitPod(ctx, "default-tolerations", objects.Terminating)
}

func (s *stage) nodeReturns(ctx context.Context) error {
	s.announce("The kubelet of %s returns.", dyingNode)
	s.fleet.Kubelet(dyingNode).Resume()
	if err := s.awaitNode(ctx, dyingNode, objects.Untainted); err != nil {
		return err
	}
	if err := s.awaitPod(ctx, "tolerates-1h", objects.PodReady); err != nil {
		return err
	}
	return s.await(ctx, "the kubelet to finish the evicted pods", func() bool { return s.podsLeftOnDyingNode() == 1 })
}

func (s *stage) podsLeftOnDyingNode() int {
	left := 0
	for _, pod := range podsOfTheDyingNode() {
		latest, _ := s.record.Pods.Latest(pod.Name)
		if !latest.Gone {
			left++
		}
	}
	return left
}

func (s *stage) nodeStarves(ctx context.Context) error {
	s.announce("%s is starved of CPU: one heartbeat every %s, so it stays Ready. Its late time adds up.",
		starvingNode, starvedInterval)
	s.fleet.Kubelet(starvingNode).SetRenewInterval(starvedInterval)
	degraded := objects.HasTaint("node-lifecycle-manager.io/degraded", corev1.TaintEffectNoSchedule)
	if err := s.awaitNode(ctx, starvingNode, degraded); err != nil {
		return err
	}
	return s.showStatus(ctx, "degraded: ")
}

func (s *stage) nodeIsRelieved(ctx context.Context) error {
	s.announce("%s gets its CPU back. Its taint comes off after half a window without trouble.", starvingNode)
	s.fleet.Kubelet(starvingNode).SetRenewInterval(renewInterval)
	return s.awaitNode(ctx, starvingNode, func(node *corev1.Node) bool {
		return objects.Untainted(node) && objects.NodeCondition(node, "HeartbeatDegraded").Status == ""
	})
}

func (s *stage) recap(ctx context.Context) error {
	s.announce("The manager has kept the history of all this.")
	return s.showCommand(ctx, "repaired", "history")
}
