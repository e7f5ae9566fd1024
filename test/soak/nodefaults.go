package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// silences counts the faults that keep each kubelet silent, since they overlap.
type silences struct {
	mu     sync.Mutex
	causes map[string]int
}

func (s *silences) among(nodes []string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return s.causes[node] == 0 })
}

func (s *soak) silence(nodes []string) {
	s.silences.mu.Lock()
	defer s.silences.mu.Unlock()
	for _, node := range nodes {
		s.silences.causes[node]++
		s.fleet.Kubelet(node).Silence()
	}
}

func (s *soak) resume(nodes []string) {
	s.journal.Printf("END of a silence of %v", nodes)
	s.silences.mu.Lock()
	defer s.silences.mu.Unlock()
	for _, node := range nodes {
		if s.silences.causes[node]--; s.silences.causes[node] == 0 {
			s.fleet.Kubelet(node).Resume()
		}
	}
}

// during keeps nodes in a state for a while.
func during(ctx context.Context, length time.Duration, nodes []string, begin, end func([]string)) error {
	begin(nodes)
	if err := sleep(ctx, length); err != nil {
		return err
	}
	end(nodes)
	return nil
}

func (s *soak) setReady(ready bool) func([]string) {
	return func(nodes []string) {
		for _, node := range nodes {
			s.fleet.Kubelet(node).SetReady(ready)
		}
	}
}

// killKubelets has some return just before their deadline, and some by way of Ready=False.
func (s *soak) killKubelets(ctx context.Context, d dice) error {
	nodes, length, rebooting := someOf(d, s.mortalNodes(), 2+d.IntN(5)), d.seconds(4, 20), d.seconds(0, 6)
	s.fault("kubelets die", "%v for %v", nodes, length)
	if err := during(ctx, length, nodes, s.silence, s.setReady(d.IntN(3) == 0)); err != nil {
		return err
	}
	return during(ctx, rebooting, nodes, s.resume, s.setReady(true))
}

// failKubelets has nodes post Ready=False, and then die.
func (s *soak) failKubelets(ctx context.Context, d dice) error {
	nodes, notReady, silent := someOf(d, s.mortalNodes(), 1+d.IntN(3)), d.seconds(1, 6), d.seconds(0, 10)
	s.fault("nodes not ready", "%v for %v, then silent for %v", nodes, notReady, silent)
	if err := during(ctx, notReady, nodes, s.setReady(false), s.silence); err != nil {
		return err
	}
	return during(ctx, silent, nodes, s.setReady(true), s.resume)
}

// loseZone silences a whole zone, which is tainted at its rate, or most of one, which is braked.
func (s *soak) loseZone(ctx context.Context, d dice) error {
	zone := s.zoneOf(oneOf(d, s.allNodes()...))
	nodes := slices.DeleteFunc(s.allNodes(), func(node string) bool { return s.zoneOf(node) != zone })
	nodes, length := someOf(d, nodes, len(nodes)*oneOf(d, 75, 100)/100), d.seconds(14, 22)
	s.fault("zone outage", "%d nodes of %s for %v", len(nodes), zone, length)
	return during(ctx, length, nodes, s.silence, s.resume)
}

// silenceMost trips the mass silence hold, and with every node the full-disruption brake too.
func (s *soak) silenceMost(ctx context.Context, d dice) error {
	nodes, length := someOf(d, s.allNodes(), s.nodes*oneOf(d, 90, 100)/100), d.seconds(9, 14)
	s.fault("mass silence", "%d nodes for %v", len(nodes), length)
	return during(ctx, length, nodes, func(nodes []string) {
		dead := s.silences.among(nodes)
		// The hold is timed from before the silence, so that it ends before any kubelet returns.
		end := time.Now().Add(length)
		s.silence(nodes)
		living := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return slices.Contains(dead, node) })
		s.observer.MassSilence(living, time.Now(), end)
	}, s.resume)
}

// replaceNodes deletes nodes, and registers new ones under their names.
func (s *soak) replaceNodes(ctx context.Context, d dice) error {
	names := someOf(d, s.allNodes()[s.nodes-replaceableCount:], 3)
	s.fault("nodes replaced", "%v", names)
	for _, name := range names {
		s.fleet.Kubelet(name).Stop()
		away, keepLease := d.seconds(0, 2), d.IntN(2) == 0
		err := persist(ctx, func() error {
			err := ignoreNotFound(s.cp.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}))
			if err == nil && !keepLease {
				err = ignoreNotFound(s.cp.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Delete(ctx, name, metav1.DeleteOptions{}))
			}
			if err = errors.Join(err, sleep(ctx, away)); err == nil {
				_, err = s.fleet.Register(ctx, s.newNode(name))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// degradeNodes starves two nodes of one zone, of which only one may be tainted, and makes a third flap.
func (s *soak) degradeNodes(ctx context.Context, d dice) error {
	names := s.allNodes()
	starved, flapping, length := []string{names[0], names[zoneCount]}, names[1], min(d.seconds(40, 70), s.duration)
	s.fault("nodes degraded", "%v starved and %s flapping for %v", starved, flapping, length)
	renewEvery := func(interval time.Duration) func([]string) {
		return func(nodes []string) {
			for _, node := range nodes {
				s.fleet.Kubelet(node).SetRenewInterval(interval)
			}
		}
	}
	defer s.fleet.Kubelet(flapping).Flap(2*time.Second, 2*time.Second)()
	return during(ctx, length, starved, renewEvery(rules.Grace*3/4), renewEvery(rules.RenewInterval))
}
