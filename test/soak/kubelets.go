package main

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// silences counts the faults that keep each kubelet silent, since they overlap.
type silences struct {
	mu     sync.Mutex
	causes map[string]int
	// booted has the nodes whose kubelets will return with a new boot ID.
	booted map[string]bool
}

// among returns those of the nodes that are silent.
func (s *silences) among(nodes []string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var silent []string
	for _, node := range nodes {
		if s.causes[node] > 0 {
			silent = append(silent, node)
		}
	}
	return silent
}

// silence gives each node one more cause to be silent.
func (s *soak) silence(nodes ...string) {
	s.silences.mu.Lock()
	defer s.silences.mu.Unlock()
	for _, node := range nodes {
		s.silences.causes[node]++
		s.fleet.Kubelet(node).Silence()
	}
}

// resume takes one cause away. A kubelet returns when it has none left.
func (s *soak) resume(nodes ...string) {
	s.journal.Printf("END of a silence of %v", nodes)
	s.silences.mu.Lock()
	defer s.silences.mu.Unlock()
	for _, node := range nodes {
		s.silences.causes[node]--
		if s.silences.causes[node] > 0 {
			continue
		}
		if s.silences.booted[node] {
			s.fleet.Kubelet(node).Boot()
		} else {
			s.fleet.Kubelet(node).Resume()
		}
		delete(s.silences.booted, node)
	}
}

// boot is resume for a machine that has been off.
func (s *soak) boot(node string) {
	s.silences.mu.Lock()
	s.silences.booted[node] = true
	s.silences.mu.Unlock()
	s.resume(node)
}

func (s *soak) silenceFor(ctx context.Context, length time.Duration, nodes []string) error {
	s.silence(nodes...)
	if err := sleep(ctx, length); err != nil {
		return err
	}
	s.resume(nodes...)
	return nil
}

func (s *soak) setReady(nodes []string, ready bool) {
	for _, node := range nodes {
		s.fleet.Kubelet(node).SetReady(ready)
	}
}

func (s *soak) setSickness(nodes []string, status corev1.ConditionStatus) {
	for _, node := range nodes {
		s.fleet.Kubelet(node).SetCondition(sickness, status)
	}
}

func (s *soak) setRenewInterval(nodes []string, interval time.Duration) {
	for _, node := range nodes {
		s.fleet.Kubelet(node).SetRenewInterval(interval)
	}
}
