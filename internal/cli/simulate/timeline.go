package simulate

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// timeline returns the history of the nodes in question, without the traces of the warm-up.
func (w *witness) timeline() []records.Entry {
	machines := w.Recorded.MachinesByNode()
	start := w.Now.UTC().Truncate(time.Millisecond)
	entries := []records.Entry{}
	for _, e := range w.log.Snapshot().Entries {
		if w.isWarmUpTrace(e) || !w.isInQuestion(e) {
			continue
		}
		// Work that was due already is done in the warm-up, and shown at the start. A heartbeat keeps its time.
		if e.Code != records.LastHeartbeat {
			e.At = kube.Later(e.At, start)
		}
		e.Detail = w.retell(e, machines[e.Node])
		entries = append(entries, e)
	}
	slices.SortStableFunc(entries, func(a, b records.Entry) int { return a.At.Compare(b.At) })
	return entries
}

// isWarmUpTrace reports whether only the start of the simulated manager has caused an entry.
func (w *witness) isWarmUpTrace(e records.Entry) bool {
	if !e.At.Before(w.Now) {
		return false
	}
	if e.Code == records.Held {
		return !w.heldAtStart.Has(nodeHold{e.Node, e.Cause.Family()})
	}
	return e.Code == records.WasBlind || e.Code == records.FirstSight
}

// isInQuestion reports whether an entry bears on a node that was asked about.
func (w *witness) isInQuestion(e records.Entry) bool {
	anyNode := func(test func(*kube.Node) bool) bool {
		return slices.ContainsFunc(w.Nodes, func(n *kube.Node) bool { return w.concerns(n.Name) && test(n) })
	}
	switch {
	case e.Node != "":
		return w.concerns(e.Node)
	case e.Code == records.ZoneChanged:
		return anyNode(func(n *kube.Node) bool { return zones.DisplayName(n.Zone) == e.Zone })
	case e.Selector != "":
		selector, err := labels.Parse(e.Selector)
		return err != nil || anyNode(func(n *kube.Node) bool { return selector.Matches(n.Labels.Set()) })
	}
	return true
}

// brakesIn counts the held nodes of a timeline by cause. A node that is held twice counts once.
func brakesIn(entries []records.Entry) []Brake {
	brakes := []Brake{}
	held := map[records.Cause]sets.Set[string]{}
	for _, e := range entries {
		if e.Code != records.Held {
			continue
		}
		if held[e.Cause] == nil {
			held[e.Cause] = sets.New[string]()
			brakes = append(brakes, Brake{Cause: e.Cause, At: e.At, Detail: e.Detail})
		}
		held[e.Cause].Insert(e.Node)
	}
	for i, brake := range brakes {
		brakes[i].Nodes = len(held[brake.Cause])
	}
	return brakes
}
