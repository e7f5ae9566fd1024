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

type noObserver struct{}

func (noObserver) NodeChanged(*NodeInfo, *kube.Node)          {}
func (noObserver) LeaseChanged(*NodeInfo, *kube.Lease)        {}
func (noObserver) PodChanged(*NodeInfo, *kube.Pod, *kube.Pod) {}
func (noObserver) Rewound()                                   {}

func newCache() *Cache { return New(policy.NewSet(records.Settings{}), noObserver{}) }

func node(source kube.Source, name string, uid types.UID, version kube.Version) kube.Update {
	object := &kube.Node{Meta: kube.Meta{Name: name, UID: uid, Version: version}}
	return kube.Update{Source: source, Objects: []kube.Object{object}}
}

func names(c *Cache) []string {
	var names []string
	for n := range c.Nodes() {
		names = append(names, n.Name)
	}
	return names
}

func TestALaggingWatchDoesNotUndoOurOwnWrite(t *testing.T) {
	c := newCache()
	c.Apply(node(kube.Fetched, "a", "1", 9), 5, now)
	c.Apply(node(kube.Watched, "a", "1", 6), 5, now)
	if got := c.nodes["a"].Object.Version; got != 9 {
		t.Errorf("our copy has version %v, want 9", got)
	}
}

func TestASlowReadDoesNotBringBackWhatTheWatchSawDeleted(t *testing.T) {
	c := newCache()
	deletion := node(kube.Watched, "a", "1", 6)
	deletion.Gone = true
	c.Apply(node(kube.Watched, "a", "1", 5), 4, now)
	c.Apply(deletion, 5, now)
	c.Apply(node(kube.Fetched, "a", "1", 5), 6, now)
	if got := names(c); len(got) > 0 {
		t.Errorf("got %v, want no node", got)
	}
}

func TestAListRemovesOnlyWhatIsOlderThanItself(t *testing.T) {
	c := newCache()
	c.Apply(node(kube.Watched, "older", "1", 5), 4, now)
	c.Apply(node(kube.Watched, "newer", "2", 9), 5, now)
	c.Apply(kube.Update{Source: kube.Listed, Version: 7}, 9, now)
	if got := names(c); !slices.Equal(got, []string{"newer"}) {
		t.Errorf("got %v, want only the newer", got)
	}
}

func TestANodeInheritsNoAttemptsWithItsName(t *testing.T) {
	c := newCache()
	c.Apply(node(kube.Watched, "a", "1", 5), 4, now)
	c.nodes["a"].Sent(&action.Request{Kind: action.MarkUnknown})
	c.Apply(node(kube.Watched, "a", "1", 6), 5, now)
	if !c.nodes["a"].Attempts().Writing {
		t.Error("a new version forgot the write on its way")
	}
	c.Apply(node(kube.Watched, "a", "2", 7), 6, now)
	if c.nodes["a"].Attempts().Writing {
		t.Error("a new UID waits for the old one's write")
	}
}
