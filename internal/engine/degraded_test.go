package engine_test

import (
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/taints"
)

func TestANodeThatRenewsEvery45SecondsIsReportedWithinFiveMinutes(t *testing.T) {
	w := newWorld(t, 1, defaults())
	starved := w.addMachines("a", 1000)[0]
	starved.every = 45 * time.Second
	w.start()
	w.run(5 * time.Minute)
	reports := w.when(action.SetDegraded, nil)
	if len(reports) != 1 || len(w.when(action.SetDegraded, starved)) != 1 || len(w.when(action.MarkUnknown, nil)) > 0 {
		t.Fatalf("reports at %v and marks at %v, want one report of the starved node", reports, w.when(action.MarkUnknown, nil))
	}
	t.Logf("reported after %v", reports[0].Round(time.Second))
}

func TestRepeatedLossOfTheLoadBalancerDegradesNoNode(t *testing.T) {
	for _, outage := range []time.Duration{40 * time.Second, 3 * time.Minute} {
		w := newWorld(t, 1, defaults())
		cutOff := w.addMachines("a", 20)[:8]
		w.start()
		for range 12 {
			setAlive(false, cutOff...)
			w.run(outage)
			setAlive(true, cutOff...)
			w.run(50 * time.Second)
		}
		if reports := w.when(action.SetDegraded, nil); len(reports) > 0 {
			t.Errorf("outages of %v: reports at %v", outage, reports)
		}
	}
}

func TestDrainsGoOneNodePerZoneAtATime(t *testing.T) {
	settings := defaults()
	settings.DegradedNodeAction = "evict"
	w := newWorld(t, 1, settings)
	starved := w.addMachines("a", 40)[:3]
	for _, m := range starved {
		m.every = 45 * time.Second
		for range 3 {
			w.addPod(m, tolerateDown(300)...)
		}
	}
	w.start()
	w.run(30 * time.Minute)

	tainted := slices.DeleteFunc(slices.Clone(starved), func(m *machine) bool { return !slices.ContainsFunc(m.node.Taints, taints.IsDegraded) })
	if len(tainted) != 2 {
		t.Fatalf("%d of 40 nodes are tainted, want 2", len(tainted))
	}
	var order []string
	for _, request := range w.landed {
		if request.Kind == action.DrainPod {
			order = append(order, request.Node.Name)
		}
	}
	if len(order) != 6 || len(slices.Compact(slices.Clone(order))) != 2 {
		t.Errorf("pods left %v, want three from one node, then three from another", order)
	}
	expectSpacing(t, w.when(action.DrainPod, nil), time.Minute)
}

func TestAStalledLeaseWatchDegradesNoNode(t *testing.T) {
	w := newWorld(t, 1, defaults())
	w.addMachines("a", 2)
	w.start()
	for range 60 {
		w.stalled[cluster.Leases] = true
		w.run(45 * time.Second)
		w.unstall(cluster.Leases)
		w.run(5 * time.Second)
	}
	if len(w.landed) != 2 {
		t.Errorf("got %d writes, want only the two RegisteredNode events", len(w.landed))
	}
}

// flap has a node be Ready for a moment every four minutes, and calls during in each episode.
func (w *world) flap(m *machine, times int, during func()) {
	for range times {
		m.ready = false
		w.run(30 * time.Second)
		during()
		w.run(195 * time.Second)
		m.ready = true
		w.run(15 * time.Second)
	}
}

func TestBlindSpellsOnlyInterruptAnEpisode(t *testing.T) {
	w := newWorld(t, 1, defaults())
	m := w.addMachines("a", 10)[0]
	w.start()
	w.flap(m, 3, func() {
		w.engine.Stalled(w.now().Add(-2*time.Second), w.now())
	})
	expectOneAt(t, "the report", w.when(action.SetDegraded, m), 8*time.Minute, 10*time.Minute)
}

func TestSharedLatenessKeepsNoNodeDegraded(t *testing.T) {
	w := newWorld(t, 1, defaults())
	machines := w.addMachines("a", 10)
	w.start()
	w.flap(machines[0], 3, func() {})
	cured := w.elapsed
	for range 3 {
		w.run(5 * time.Minute)
		setAlive(false, machines[:6]...)
		w.run(35 * time.Second)
		setAlive(true, machines[:6]...)
	}
	expectOneAt(t, "the release", w.when(action.ClearDegraded, nil), cured+9*time.Minute, cured+11*time.Minute)
}

// twoStarved returns a world with the evict action and two starved nodes, of which the first is ahead.
func twoStarved(t *testing.T, zoneSize int) (w *world, first, second *machine) {
	settings := defaults()
	settings.DegradedNodeAction = "evict"
	w = newWorld(t, 1, settings)
	machines := w.addMachines("a", zoneSize)
	first, second = machines[0], machines[1]
	first.every = 45 * time.Second
	w.after(2*time.Minute, func() { second.every = 45 * time.Second })
	w.addPod(first, v1.Toleration{Key: v1.TaintNodeUnreachable, Operator: v1.TolerationOpExists})
	w.addPod(second, tolerateDown(300)...)
	w.start()
	return w, first, second
}

func TestABudgetOnOneNodeHoldsUpNoOtherDrain(t *testing.T) {
	w, first, second := twoStarved(t, 40)
	w.refuse = func(request action.Request) action.Outcome {
		if request.Kind == action.DrainPod && request.Node.Name == first.node.Name {
			return action.OverBudget
		}
		return action.OK
	}
	w.run(20 * time.Minute)
	if len(first.pods) != 1 || len(second.pods) != 0 {
		t.Errorf("%d and %d pods are left, want 1 and 0", len(first.pods), len(second.pods))
	}
	w.expectHeld(first, records.Budget)
}

func TestADegradedNodeThatDiesKeepsItsPodsAndGivesUpItsPlace(t *testing.T) {
	w, first, second := twoStarved(t, 10)
	w.run(5 * time.Minute)
	first.alive = false
	w.run(15 * time.Minute)
	if len(first.pods) != 1 || len(second.pods) != 0 {
		t.Errorf("%d and %d pods are left, want 1 and 0", len(first.pods), len(second.pods))
	}
}
