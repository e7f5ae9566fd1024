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

// reaction is a controller's first write of one kind to one object.
type reaction struct {
	node string
	at   time.Time
}

// reactions records what a controller does about silent nodes.
type reactions struct {
	mu        sync.Mutex
	deadlines map[string]time.Time
	// These are by the name of the node or pod.
	unknown, tainted, notReady map[string]reaction
	// mistake spoils the measurement: speed is worth nothing if it comes from acting early.
	mistake error
}

func newReactions() *reactions {
	return &reactions{
		deadlines: map[string]time.Time{},
		unknown:   map[string]reaction{}, tainted: map[string]reaction{}, notReady: map[string]reaction{},
	}
}

func (r *reactions) expect(node string, deadline time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.deadlines[node] = deadline
}

func (r *reactions) record(write storage.Write) {
	r.mu.Lock()
	defer r.mu.Unlock()
	note := func(happened bool, kind map[string]reaction, name, node string) {
		if _, known := kind[name]; known || !happened {
			return
		}
		kind[name] = reaction{node, write.Seen}
		if deadline, silent := r.deadlines[node]; !silent || write.Seen.Before(deadline) {
			r.mistake = fmt.Errorf("%s was changed before the grace period of node %s had ended", name, node)
		}
	}
	switch object := write.Object.(type) {
	case *corev1.Node:
		note(objects.Unknown(object), r.unknown, object.Name, object.Name)
		note(objects.Taint(object, corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute).Key != "", r.tainted, object.Name, object.Name)
	case *corev1.Pod:
		note(objects.PodNotReady(object), r.notReady, object.Name, object.Spec.NodeName)
	}
}

func (r *reactions) progress() (unknown, tainted, notReady int, mistake error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.unknown), len(r.tainted), len(r.notReady), r.mistake
}

// worstDelay measures each reaction from the deadline of its own node, in seconds.
func (r *reactions) worstDelay(kind map[string]reaction) float64 {
	var worst time.Duration
	for _, one := range kind {
		worst = max(worst, one.at.Sub(r.deadlines[one.node]))
	}
	return worst.Seconds()
}

func (r *reactions) timeline(kind map[string]reaction) []float64 {
	origin := slices.MinFunc(slices.Collect(maps.Values(r.deadlines)), time.Time.Compare)
	sorted := slices.SortedFunc(maps.Values(kind), func(a, b reaction) int { return a.at.Compare(b.at) })
	times := make([]float64, min(len(sorted), timelinePoints))
	for i := range times {
		times[i] = math.Round(100*sorted[(i+1)*len(sorted)/len(times)-1].at.Sub(origin).Seconds()) / 100
	}
	return times
}
