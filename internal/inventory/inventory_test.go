package inventory

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type deaf struct{}

func (deaf) NodeChanged(*Node, *cluster.Node)             {}
func (deaf) LeaseChanged(*Node, *cluster.Lease)           {}
func (deaf) PodChanged(*Node, *cluster.Pod, *cluster.Pod) {}
func (deaf) Rewound()                                     {}

func newInventory() *Inventory { return New(policy.NewBook(records.Settings{}), deaf{}) }

func node(source cluster.Source, name string, uid types.UID, version cluster.Version) cluster.Update {
	return cluster.Update{Source: source, Objects: []cluster.Object{&cluster.Node{Meta: cluster.Meta{Name: name, UID: uid, Version: version}}}}
}

func names(inv *Inventory) (names []string) {
	for n := range inv.Nodes() {
		names = append(names, n.Name)
	}
	return names
}

func TestALaggingWatchDoesNotUndoOurOwnWrite(t *testing.T) {
	inv := newInventory()
	inv.Apply(node(cluster.Fetched, "a", "1", 9), 5, now)
	inv.Apply(node(cluster.Watched, "a", "1", 6), 5, now)
	if got := inv.nodes["a"].Object.Version; got != 9 {
		t.Errorf("our copy has version %v, want 9", got)
	}
}

func TestASlowReadDoesNotBringBackWhatTheWatchSawDeleted(t *testing.T) {
	inv, deletion := newInventory(), node(cluster.Watched, "a", "1", 6)
	deletion.Gone = true
	inv.Apply(node(cluster.Watched, "a", "1", 5), 4, now)
	inv.Apply(deletion, 5, now)
	inv.Apply(node(cluster.Fetched, "a", "1", 5), 6, now)
	if got := names(inv); len(got) > 0 {
		t.Errorf("got %v, want no node", got)
	}
}

func TestAListRemovesOnlyWhatIsOlderThanItself(t *testing.T) {
	inv := newInventory()
	inv.Apply(node(cluster.Watched, "older", "1", 5), 4, now)
	inv.Apply(node(cluster.Watched, "newer", "2", 9), 5, now)
	inv.Apply(cluster.Update{Source: cluster.Listed, Version: 7}, 9, now)
	if got := names(inv); !slices.Equal(got, []string{"newer"}) {
		t.Errorf("got %v, want only the newer", got)
	}
}

func TestANodeInheritsNoAttemptsWithItsName(t *testing.T) {
	inv := newInventory()
	inv.Apply(node(cluster.Watched, "a", "1", 5), 4, now)
	inv.nodes["a"].Sent(&action.Request{Kind: action.MarkUnknown})
	if inv.Apply(node(cluster.Watched, "a", "1", 6), 5, now); !inv.nodes["a"].Attempts().Writing {
		t.Error("a new version forgot the write on its way")
	}
	if inv.Apply(node(cluster.Watched, "a", "2", 7), 6, now); inv.nodes["a"].Attempts().Writing {
		t.Error("a new UID waits for the old one's write")
	}
}
