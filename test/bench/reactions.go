package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/storage"
)

// timelinePoints is the most steps that a line of the chart has.
const timelinePoints = 100

var hasUnreachableTaint = objects.HasTaint(corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute)

// reaction is a controller's first write of one kind to one object.
type reaction struct {
	node string
	at   time.Time
}

// reactionsByName holds the reactions of one kind, by the name of the node or pod.
type reactionsByName map[string]reaction

// reactions records what a controller does about silent nodes.
type reactions struct {
	mu sync.Mutex
	// deadlines has the end of each silent node's grace period.
	deadlines                  map[string]time.Time
	unknown, tainted, notReady reactionsByName
	// mistake spoils the measurement: speed is worth nothing if it comes from acting early.
	mistake error
}

// progress counts the reactions so far.
type progress struct{ unknown, tainted, notReady int }

func newReactions() *reactions {
	return &reactions{
		deadlines: map[string]time.Time{},
		unknown:   reactionsByName{},
		tainted:   reactionsByName{},
		notReady:  reactionsByName{},
	}
}

// expect says that a node has fallen silent.
func (r *reactions) expect(node string, deadline time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.deadlines[node] = deadline
}

func (r *reactions) record(write storage.Write) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch object := write.Object.(type) {
	case *corev1.Node:
		if objects.Unknown(object) {
			r.recordFirst(r.unknown, object.Name, reaction{node: object.Name, at: write.Seen})
		}
		if hasUnreachableTaint(object) {
			r.recordFirst(r.tainted, object.Name, reaction{node: object.Name, at: write.Seen})
		}
	case *corev1.Pod:
		if objects.PodNotReady(object) {
			r.recordFirst(r.notReady, object.Name, reaction{node: object.Spec.NodeName, at: write.Seen})
		}
	}
}

func (r *reactions) recordFirst(kind reactionsByName, name string, seen reaction) {
	if _, known := kind[name]; known {
		return
	}
	kind[name] = seen
	deadline, silent := r.deadlines[seen.node]
	if !silent || seen.at.Before(deadline) {
		r.mistake = fmt.Errorf("%s was changed before the grace period of node %s had ended", name, seen.node)
	}
}

// progress fails once the controller has made a mistake.
func (r *reactions) progress() (progress, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return progress{unknown: len(r.unknown), tainted: len(r.tainted), notReady: len(r.notReady)}, r.mistake
}

// worstDelay measures each reaction from the deadline of its own node, in seconds.
func (r *reactions) worstDelay(kind reactionsByName) float64 {
	var worst time.Duration
	for _, one := range kind {
		worst = max(worst, one.at.Sub(r.deadlines[one.node]))
	}
	return worst.Seconds()
}

// timeline returns the seconds from the first deadline to each further equal share of the reactions.
func (r *reactions) timeline(kind reactionsByName) []float64 {
	firstDeadline := slices.MinFunc(slices.Collect(maps.Values(r.deadlines)), time.Time.Compare)
	inOrder := slices.SortedFunc(maps.Values(kind), func(a, b reaction) int { return a.at.Compare(b.at) })
	shares := min(len(inOrder), timelinePoints)
	var times []float64
	for share := 1; share <= shares; share++ {
		last := inOrder[share*len(inOrder)/shares-1]
		seconds := last.at.Sub(firstDeadline).Seconds()
		times = append(times, math.Round(100*seconds)/100)
	}
	return times
}
