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

	mu     sync.Mutex
	faults map[string]int
}

func newJournal(dir string) (*journal, error) {
	file, err := os.Create(filepath.Join(dir, "journal.log"))
	return &journal{Logger: log.New(file, "", log.Lmicroseconds), file: file, faults: map[string]int{}}, err
}

func (j *journal) close() error { return j.file.Close() }

func (j *journal) write(write storage.Write) {
	switch object := write.Object.(type) {
	case *corev1.Node:
		var taints []string
		for _, taint := range object.Spec.Taints {
			taints = append(taints, taint.ToString())
		}
		j.Printf("node %s pool=%s rack=%s ready=%s degraded=%s sick=%s taints=%v gone=%t", object.Name,
			object.Labels[poolKey], object.Labels[rackKey], objects.NodeCondition(object, corev1.NodeReady).Status,
			objects.NodeCondition(object, "HeartbeatDegraded").Status, objects.NodeCondition(object, sickness).Status, taints, write.Deleted)
	case *corev1.Pod:
		j.Printf("pod %s %s on %s ready=%s disruption=%s terminating=%t gone=%t", object.Name, object.UID, object.Spec.NodeName,
			objects.PodCondition(object, corev1.PodReady).Status, objects.PodCondition(object, corev1.DisruptionTarget).Reason,
			objects.Terminating(object), write.Deleted)
	}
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

// fault records the beginning of a fault.
func (s *soak) fault(kind, format string, args ...any) {
	line := kind + ": " + fmt.Sprintf(format, args...)
	s.journal.countFault(kind)
	s.journal.Print("FAULT ", line)
	if s.verbose {
		s.log.Print(line)
	}
}
