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

func newFollower() *Watcher {
	discard := func(journal.Transition) {}
	s := reachability.NewMonitor(&policy.ManagerSettings{}, discard, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	return NewWatcher(s, discard, time.Minute, func(func(string) bool) {})
}

func takes(f *Watcher, update kube.Update) (applied bool) {
	f.Take(update, func(kube.Update, kube.Version) { applied = true })
	return applied
}

var list = kube.Update{Source: kube.Listed, OnNode: "a", Version: 7}

func TestOnlyAWantedNodeGetsAWatchAndItGoesOnFromTheList(t *testing.T) {
	f := newFollower()
	if takes(f, list) || f.Next() != nil {
		t.Error("took the pods of a node that nobody wants")
	}
	if f.Want("a", true); f.Coverage("a") != Unlisted || !takes(f, list) || f.Coverage("a") != Current {
		t.Errorf("want the list to make it Current, got %v", f.Coverage("a"))
	}
	if r := f.Next(); r == nil || r.Kind != action.WatchPods || r.Watch.Node != "a" || r.Watch.From != list.Version {
		t.Errorf("got %+v, want a watch of its pods from the list's version", r)
	}
}

func TestNewsFromAReplacedWatchIsIgnored(t *testing.T) {
	f := newFollower()
	f.Want("a", true)
	takes(f, list)
	event := kube.Update{Source: kube.Watched, OnNode: "a", Watch: f.Next().Watch.ID, Objects: []kube.Object{&kube.Pod{}}}
	if !takes(f, event) {
		t.Error("ignored the open watch")
	}
	f.Rewound()
	if takes(f, list); takes(f, event) {
		t.Error("took news from the watch before it")
	}
}

func TestTheWideWatchBeginsOverHalfTheClusterAndEndsAtAQuarter(t *testing.T) {
	const clusterSize = 400
	f := newFollower()
	for _, step := range []struct {
		followed int
		wide     bool
	}{{200, false}, {201, true}, {101, true}, {100, false}} {
		for i := range clusterSize {
			if i < step.followed {
				f.Want(strconv.Itoa(i), true)
			} else {
				f.Forget(strconv.Itoa(i))
			}
		}
		if f.Judge(clusterSize); (f.Coverage("0") == Awaited) != step.wide {
			t.Errorf("%+v: the coverage is %v", step, f.Coverage("0"))
		}
	}
}
