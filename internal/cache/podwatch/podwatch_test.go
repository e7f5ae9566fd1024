package podwatch

import (
	"strconv"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

func newWatcher() *Watcher {
	discard := func(journal.Transition) {}
	monitor := reachability.NewMonitor(&policy.ManagerSettings{}, discard, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	return NewWatcher(monitor, discard, time.Minute, func(func(string) bool) {})
}

// offer shows the Watcher an update, and reports whether that reached the cache.
func offer(w *Watcher, update kube.Update) bool {
	applied := false
	w.Take(update, func(kube.Update, kube.Version) { applied = true })
	return applied
}

var list = kube.Update{Source: kube.Listed, OnNode: "a", Version: 7}

func TestAnUnwantedNodeGetsNoWatch(t *testing.T) {
	w := newWatcher()
	if offer(w, list) {
		t.Error("its pods reached the cache")
	}
	if request := w.Next(); request != nil {
		t.Errorf("got the request %+v", request)
	}
}

func TestAWantedNodeIsWatchedFromItsList(t *testing.T) {
	w := newWatcher()
	w.Want("a", true)
	if got := w.Coverage("a"); got != Unlisted {
		t.Errorf("the coverage before the list is %v, want Unlisted", got)
	}
	if !offer(w, list) {
		t.Error("the list did not reach the cache")
	}
	if got := w.Coverage("a"); got != Current {
		t.Errorf("the coverage after the list is %v, want Current", got)
	}
	want := kube.PodWatch{ID: 1, Node: "a", From: list.Version}
	if request := w.Next(); request == nil || request.Kind != action.WatchPods || request.PodWatch() != want {
		t.Errorf("got %+v, want a request for the watch %+v", request, want)
	}
}

func TestEventsFromAReplacedWatchAreDropped(t *testing.T) {
	w := newWatcher()
	w.Want("a", true)
	offer(w, list)
	id := w.Next().PodWatch().ID
	event := kube.Update{Source: kube.Watched, OnNode: "a", Watch: id, Objects: []kube.Object{&kube.Pod{}}}
	if !offer(w, event) {
		t.Error("dropped an event of the open watch")
	}
	w.Rewound()
	offer(w, list)
	if offer(w, event) {
		t.Error("took an event of the watch before it")
	}
}

func TestTheClusterWatchBeginsOverHalfTheNodesAndEndsAtAQuarter(t *testing.T) {
	const clusterSize = 400
	w := newWatcher()
	steps := []struct {
		wanted int
		want   Coverage
	}{{200, Unlisted}, {201, Awaited}, {101, Awaited}, {100, Unlisted}}
	for _, step := range steps {
		for i := range clusterSize {
			if i < step.wanted {
				w.Want(strconv.Itoa(i), true)
			} else {
				w.Forget(strconv.Itoa(i))
			}
		}
		w.Update(clusterSize)
		if got := w.Coverage("0"); got != step.want {
			t.Errorf("with %d nodes wanted the coverage is %v, want %v", step.wanted, got, step.want)
		}
	}
}
