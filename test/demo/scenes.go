package main

import (
	"context"
	"errors"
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

func (s *stage) nodeDies(ctx context.Context) error {
	s.announce("The kubelet of %s falls silent. From here on, every line is a change seen through the API.", dyingNode)
	s.fleet.Kubelet(dyingNode).Silence()
	if err := await(ctx, s, &s.record.Pods, "tolerates-2s", objects.Terminating); err != nil {
		return err
	}
	if err := s.status(ctx, "tolerates-1h", dyingNode); err != nil {
		return err
	}
	return await(ctx, s, &s.record.Pods, "default-tolerations", objects.Terminating)
}

func (s *stage) nodeReturns(ctx context.Context) error {
	s.announce("The kubelet of %s returns.", dyingNode)
	s.fleet.Kubelet(dyingNode).Resume()
	if err := errors.Join(
		await(ctx, s, &s.record.Nodes, dyingNode, objects.Untainted),
		await(ctx, s, &s.record.Pods, "tolerates-1h", objects.PodReady),
	); err != nil {
		return err
	}
	return poll(ctx, "the kubelet to finish the evicted pods", func(context.Context) (bool, error) {
		left := 0
		for _, pod := range podsOfTheDyingNode() {
			if latest, _ := s.record.Pods.Latest(pod.Name); !latest.Gone {
				left++
			}
		}
		s.printTimeline()
		return left == 1, nil
	})
}

func (s *stage) nodeStarves(ctx context.Context) error {
	s.announce("%s is starved of CPU: one heartbeat every %s, so it stays Ready. Its late time adds up.", starvingNode, starvedInterval)
	s.fleet.Kubelet(starvingNode).SetRenewInterval(starvedInterval)
	if err := await(ctx, s, &s.record.Nodes, starvingNode, objects.HasTaint("node-lifecycle-manager.io/degraded", corev1.TaintEffectNoSchedule)); err != nil {
		return err
	}
	return s.status(ctx, "degraded: ")
}

func (s *stage) nodeIsRelieved(ctx context.Context) error {
	s.announce("%s gets its CPU back. It is released after half a window without trouble.", starvingNode)
	s.fleet.Kubelet(starvingNode).SetRenewInterval(renewInterval)
	return await(ctx, s, &s.record.Nodes, starvingNode, func(node *corev1.Node) bool {
		return objects.Untainted(node) && objects.NodeCondition(node, "HeartbeatDegraded").Status == ""
	})
}

func (s *stage) recap(ctx context.Context) error {
	s.announce("The manager has kept the history of all this.")
	return s.command(ctx, "deleted by force", "history")
}
