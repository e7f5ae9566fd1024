package cache

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type deaf struct{}

func (deaf) NodeChanged(*NodeInfo, *kube.Node)          {}
func (deaf) LeaseChanged(*NodeInfo, *kube.Lease)        {}
func (deaf) PodChanged(*NodeInfo, *kube.Pod, *kube.Pod) {}
func (deaf) Rewound()                                   {}

func newInventory() *Cache { return New(policy.NewSet(records.Settings{}), deaf{}) }

func node(source kube.Source, name string, uid types.UID, version kube.Version) kube.Update {
	return kube.Update{Source: source, Objects: []kube.Object{&kube.Node{Meta: kube.Meta{Name: name, UID: uid, Version: version}}}}
}

func names(inv *Cache) (names []string) {
	for n := range inv.Nodes() {
		names = append(names, n.Name)
	}
	return names
}

func TestALaggingWatchDoesNotUndoOurOwnWrite(t *testing.T) {
	inv := newInventory()
	inv.Apply(node(kube.Fetched, "a", "1", 9), 5, now)
	inv.Apply(node(kube.Watched, "a", "1", 6), 5, now)
	if got := inv.nodes["a"].Object.Version; got != 9 {
		t.Errorf("our copy has version %v, want 9", got)
	}
}

func TestASlowReadDoesNotBringBackWhatTheWatchSawDeleted(t *testing.T) {
	inv, deletion := newInventory(), node(kube.Watched, "a", "1", 6)
	deletion.Gone = true
	inv.Apply(node(kube.Watched, "a", "1", 5), 4, now)
	inv.Apply(deletion, 5, now)
	inv.Apply(node(kube.Fetched, "a", "1", 5), 6, now)
	if got := names(inv); len(got) > 0 {
		t.Errorf("got %v, want no node", got)
	}
}

func TestAListRemovesOnlyWhatIsOlderThanItself(t *testing.T) {
	inv := newInventory()
	inv.Apply(node(kube.Watched, "older", "1", 5), 4, now)
	inv.Apply(node(kube.Watched, "newer", "2", 9), 5, now)
	inv.Apply(kube.Update{Source: kube.Listed, Version: 7}, 9, now)
	if got := names(inv); !slices.Equal(got, []string{"newer"}) {
		t.Errorf("got %v, want only the newer", got)
	}
}

func TestANodeInheritsNoAttemptsWithItsName(t *testing.T) {
	inv := newInventory()
	inv.Apply(node(kube.Watched, "a", "1", 5), 4, now)
	inv.nodes["a"].Sent(&action.Request{Kind: action.MarkUnknown})
	if inv.Apply(node(kube.Watched, "a", "1", 6), 5, now); !inv.nodes["a"].Attempts().Writing {
		t.Error("a new version forgot the write on its way")
	}
	if inv.Apply(node(kube.Watched, "a", "2", 7), 6, now); inv.nodes["a"].Attempts().Writing {
		t.Error("a new UID waits for the old one's write")
	}
}
