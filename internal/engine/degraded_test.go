package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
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
