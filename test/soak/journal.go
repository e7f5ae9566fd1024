package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/storage"
)

// journal keeps faults and the writes to nodes and pods in one file, to explain a violation.
type journal struct {
	*log.Logger
	file *os.File

	mu sync.Mutex
	// faults counts those of each kind.
	faults map[string]int
}

func newJournal(dir string) (*journal, error) {
	file, err := os.Create(filepath.Join(dir, "journal.log"))
	if err != nil {
		return nil, err
	}
	return &journal{Logger: log.New(file, "", log.Lmicroseconds), file: file, faults: map[string]int{}}, nil
}

func (j *journal) close() error { return j.file.Close() }

func (j *journal) recordWrite(write storage.Write) {
	switch object := write.Object.(type) {
	case *corev1.Node:
		j.Printf("%s gone=%t", describeNode(object), write.Deleted)
	case *corev1.Pod:
		j.Printf("%s gone=%t", describePod(object), write.Deleted)
	}
}

func describeNode(node *corev1.Node) string {
	var taints []string
	for _, taint := range node.Spec.Taints {
		taints = append(taints, taint.ToString())
	}
	ready := objects.NodeCondition(node, corev1.NodeReady).Status
	degraded := objects.NodeCondition(node, "HeartbeatDegraded").Status
	sick := objects.NodeCondition(node, sickness).Status
	return fmt.Sprintf("node %s pool=%s rack=%s ready=%s degraded=%s sick=%s taints=%v",
		node.Name, node.Labels[poolKey], node.Labels[rackKey], ready, degraded, sick, taints)
}

func describePod(pod *corev1.Pod) string {
	ready := objects.PodCondition(pod, corev1.PodReady).Status
	disruption := objects.PodCondition(pod, corev1.DisruptionTarget).Reason
	return fmt.Sprintf("pod %s %s on %s ready=%s disruption=%s terminating=%t",
		pod.Name, pod.UID, pod.Spec.NodeName, ready, disruption, objects.Terminating(pod))
}

func (j *journal) countFault(kind string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.faults[kind]++
}

func (j *journal) faultCounts() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(j.faults)) {
		counts = append(counts, fmt.Sprintf("%s %d", kind, j.faults[kind]))
	}
	return strings.Join(counts, ", ")
}

// logFault records the beginning of a fault.
func (s *soak) logFault(kind, format string, args ...any) {
	line := kind + ": " + fmt.Sprintf(format, args...)
	s.journal.countFault(kind)
	s.journal.Print("FAULT ", line)
	if s.verbose {
		s.log.Print(line)
	}
}
