package engine_test

import (
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

func setAlive(alive bool, machines ...*machine) {
	for _, m := range machines {
		m.alive = alive
	}
}

func expectSpacing(t *testing.T, times []time.Duration, least time.Duration) {
	t.Helper()
	for i := 1; i < len(times); i++ {
		if times[i]-times[i-1] < least {
			t.Errorf("writes at %v are less than %v apart", times, least)
		}
	}
}

// expectPacedDeletions wants so many deletions, at no more than the default rate, and returns their times.
func expectPacedDeletions(t *testing.T, w *world, count int) []time.Duration {
	t.Helper()
	deletions := w.when(action.DeletePod, nil)
	if len(deletions) != count {
		t.Fatalf("deletions at %v, want %d", deletions, count)
	}
	expectSpacing(t, deletions, 10*time.Second)
	return deletions
}

func expectNone(t *testing.T, what string, times []time.Duration) {
	t.Helper()
	if len(times) > 0 {
		t.Errorf("%s at %v", what, times)
	}
}

func expectOneAt(t *testing.T, what string, times []time.Duration, earliest, latest time.Duration) {
	t.Helper()
	if len(times) != 1 || times[0] < earliest || times[0] > latest {
		t.Errorf("%s at %v, want once between %v and %v", what, times, earliest, latest)
	}
}

// populated returns a running world of three zones, whose pods tolerate a dead node for some seconds.
func populated(t *testing.T, settings func(*records.Settings), perZone int, seconds int64) *world {
	s := defaults()
	settings(&s.Settings)
	w := newWorld(t, 1, s)
	for _, zone := range []string{"a", "b", "c"} {
		for _, m := range w.addMachines(zone, perZone) {
			w.addPod(m, tolerateDown(seconds)...)
		}
	}
	w.start()
	w.run(time.Minute)
	return w
}

func asDefault(*records.Settings) {}

func holdingMassSilence(s *records.Settings) { s.MassSilenceThreshold = 0.6 }

func TestEachStepComesOnItsDeadline(t *testing.T) {
	w := populated(t, asDefault, 3, 300)
	m := w.machines[0]
	m.alive = false
	w.run(10 * time.Minute)
	const prompt = 50 * time.Millisecond
	deadline := m.heard.Sub(epoch) + grace
	expectOneAt(t, "Unknown", w.when(action.MarkUnknown, nil), deadline, deadline+prompt)
	expectOneAt(t, "both taints", w.when(action.UpdateNode, nil), deadline, deadline+prompt)
	expectOneAt(t, "not ready", w.when(action.MarkPod, nil), deadline, deadline+prompt)
	expectOneAt(t, "deletion", w.when(action.DeletePod, nil), deadline+5*time.Minute, deadline+5*time.Minute+prompt)
}

// expectOnlyTheDeadNodeEmptied kills a node and then repeats a spell of trouble.
func expectOnlyTheDeadNodeEmptied(t *testing.T, spells int, trouble func(*world)) {
	t.Helper()
	w := populated(t, asDefault, 3, 0)
	m := w.machines[0]
	m.alive = false
	for range spells {
		trouble(w)
	}
	expectOneAt(t, "Unknown", w.when(action.MarkUnknown, nil), time.Minute+grace, w.elapsed)
	expectOneAt(t, "deletion", w.when(action.DeletePod, m), time.Minute+grace, w.elapsed)
}

func TestAFlappingAPIServerDelaysDetectionButNotForEver(t *testing.T) {
	expectOnlyTheDeadNodeEmptied(t, 40, func(w *world) {
		w.outage(7 * time.Second)
		w.run(8 * time.Second)
	})
}

func TestThousandsOfLeasesAreCheckedByList(t *testing.T) {
	w := populated(t, asDefault, 1000, 300)
	setAlive(false, w.machines[:2000]...)
	w.run(70 * time.Second)
	if marked, reads := len(w.when(action.MarkUnknown, nil)), w.sent[action.ReadLease]+w.sent[action.List]; marked != 2000 || reads > 300 {
		t.Errorf("%d nodes marked with %d reads, want 2000 with at most 300", marked, reads)
	}
}

func TestALostZoneCostsOneRequestAPodAndFourANode(t *testing.T) {
	w := populated(t, func(s *records.Settings) { s.EvictionRate = 1 }, 100, 300)
	setAlive(false, w.machines[:100]...)
	w.run(5*time.Minute + grace - 2*interval)
	tainted := slices.DeleteFunc(slices.Clone(w.landed), func(r action.Request) bool { return !r.Taints.StartsEviction() })
	forNodes := w.sentBy[engine.LeaseChecks] + w.sentBy[engine.NodeConditions] + w.sentBy[engine.NodeTaints]
	if forPods := w.sentBy[engine.PodReadiness] + w.sentBy[engine.PodRemoval]; len(tainted) != 100 || forNodes > 400 || forPods != 100 {
		t.Errorf("%d nodes tainted, with %d requests for nodes and %d for pods; want 100, at most 400, and 100", len(tainted), forNodes, forPods)
	}
}

func TestEventsAreBoundedWhileTheyCannotBeWritten(t *testing.T) {
	w := newWorld(t, 1, defaults())
	w.addMachines("a", 10500)
	w.refuse = func(request action.Request) action.Outcome {
		if request.Kind == action.WriteEvent {
			return action.Failed
		}
		return action.OK
	}
	w.start()
	w.run(time.Second)
	if dropped := w.engine.Gauges().DroppedEvents; dropped != 500 {
		t.Errorf("dropped %d of 10,500 events, want 500", dropped)
	}
}

func TestARestoredStoreMarksNoLiveNode(t *testing.T) {
	w := populated(t, asDefault, 3, 0)
	w.version += 1e6
	w.run(time.Minute)
	w.version, w.stalled = 100, [cluster.ResourceCount]bool{true, true, true}
	w.run(5 * time.Minute)
	if marks := w.when(action.MarkUnknown, nil); len(marks) > 0 || w.sent[action.Relist] == 0 {
		t.Errorf("marks at %v and %d relists, want none and some", marks, w.sent[action.Relist])
	}
}

func TestMassSilenceHoldsAcrossARestartAndThenExpires(t *testing.T) {
	w := populated(t, holdingMassSilence, 10, 0)
	setAlive(false, w.machines[:20]...)
	began := w.elapsed
	w.run(5 * time.Minute)
	w.start()
	w.run(6 * time.Minute)
	marks := w.when(action.MarkPod, nil)
	if len(marks) == 0 || marks[0] < began+10*time.Minute || marks[0] > began+10*time.Minute+grace {
		t.Errorf("pods were marked at %v, want from 10m after the silence began at %v", marks, began)
	}
	if unknown := w.when(action.MarkUnknown, nil); len(unknown) != 20 || unknown[19] > began+grace+time.Second {
		t.Errorf("nodes went Unknown at %v, want 20 on time", unknown)
	}
}

func TestTheLastNodesBackFromAMassSilenceKeepTheirPods(t *testing.T) {
	w := populated(t, holdingMassSilence, 10, 0)
	setAlive(false, w.machines...)
	w.run(3 * time.Minute)
	setAlive(true, w.machines...)
	w.run(3 * time.Minute)
	if marks, deletions := w.when(action.MarkPod, nil), w.when(action.DeletePod, nil); len(marks)+len(deletions) > 0 {
		t.Errorf("pods marked at %v and deleted at %v", marks, deletions)
	}
}

func TestZonesLostOneAfterAnotherAreNoMassSilence(t *testing.T) {
	w := populated(t, holdingMassSilence, 10, 3600)
	for zone := range 2 {
		setAlive(false, w.machines[10*zone:10*zone+10]...)
		w.run(3 * time.Minute)
		if marked := len(w.when(action.MarkPod, nil)); marked != 10*(zone+1) {
			t.Errorf("%d pods are marked after %d lost zones", marked, zone+1)
		}
	}
}

func TestAfterAPauseOverdueNodesGoOneByOne(t *testing.T) {
	w := populated(t, asDefault, 10, 120)
	setAlive(false, w.machines[:4]...)
	w.run(100 * time.Second)
	w.pause = records.Pause{Until: w.now().Add(10 * time.Minute), Reason: "test"}
	ends := w.pause.Until.Sub(epoch)
	w.run(12 * time.Minute)
	if deletions := expectPacedDeletions(t, w, 4); deletions[0] < ends+2*interval {
		t.Errorf("deletions at %v, want them from two intervals after %v", deletions, ends)
	}
}

func TestANodeThatRefusesWritesHoldsUpNoOther(t *testing.T) {
	w := populated(t, asDefault, 10, 0)
	stubborn := w.machines[0]
	w.refuse = func(request action.Request) action.Outcome {
		if request.Kind == action.UpdateNode && request.Node.Name == stubborn.node.Name {
			return action.Failed
		}
		return action.OK
	}
	stubborn.alive = false
	w.run(30 * time.Second)
	setAlive(false, w.machines[1:4]...)
	w.run(90 * time.Second)
	if deletions := w.when(action.DeletePod, nil); len(deletions) != 3 || stubborn.node.Ready != v1.ConditionUnknown {
		t.Errorf("deletions at %v, want 3", deletions)
	}
}

// described returns what the status record says of a machine.
func (w *world) described(m *machine) (described records.Node) {
	for _, n := range w.recorded.Nodes {
		if n.Name == m.node.Name {
			described = n
		}
	}
	return described
}

func (w *world) expectHeld(m *machine, cause records.Cause) {
	w.tb.Helper()
	if n := w.described(m); n.Held == nil || n.Held.Cause != cause {
		w.tb.Errorf("the status says %+v, held by %+v; want %s", n, n.Held, cause)
	}
}

func TestMassSilenceHoldsAcrossARestartWhileItSpreads(t *testing.T) {
	w := populated(t, holdingMassSilence, 10, 0)
	setAlive(false, w.machines[:20]...)
	w.run(44 * time.Second)
	w.start()
	w.run(8 * time.Minute)
	if marks, deletions := w.when(action.MarkPod, nil), w.when(action.DeletePod, nil); len(marks)+len(deletions) > 0 {
		t.Errorf("pods marked at %v and deleted at %v", marks, deletions)
	}
}

func TestMassSilenceHoldsTheFirstNodeWithAShortGracePeriod(t *testing.T) {
	w := populated(t, func(s *records.Settings) { s.MassSilenceThreshold, s.GracePeriod.Duration = 0.6, 15*time.Second }, 10, 0)
	setAlive(false, w.machines[:20]...)
	w.run(time.Minute)
	expectNone(t, "pods marked", w.when(action.MarkPod, nil))
}

func TestStatusTimesEachTurnInAZone(t *testing.T) {
	w := populated(t, asDefault, 10, 300)
	setAlive(false, w.machines[:5]...)
	w.run(53 * time.Second)
	promised := map[string]time.Time{}
	for _, m := range w.machines[:5] {
		promised[m.node.Name] = w.described(m).NextAt
	}
	w.landed = nil
	w.run(time.Minute)
	kept := 0
	for _, request := range w.landed {
		if request.Taints.StartsEviction() && request.At.Sub(promised[request.Node.Name]).Abs() <= time.Second {
			kept++
		}
	}
	if kept < 3 {
		t.Errorf("%d taints came when promised: %v", kept, promised)
	}
}

func TestStatusNamesTheRarerCauses(t *testing.T) {
	w := populated(t, func(s *records.Settings) { s.EvictionRate = 0 }, 3, 0)
	w.machines[0].alive = false
	w.run(time.Minute)
	w.expectHeld(w.machines[0], records.RateZero)

	w = populated(t, asDefault, 3, 60)
	m := w.machines[0]
	m.alive = false
	w.run(time.Minute)
	w.pause = records.Pause{Until: w.now().Add(10 * time.Second)}
	w.run(8 * time.Second)
	if held := w.described(m).Held; held != nil {
		t.Errorf("a pause that ends before the deadline is blamed: %+v", held)
	}
	w.outage(time.Minute)
	w.run(20 * time.Second)
	w.expectHeld(m, records.Blind)
	w.start()
	w.run(5 * time.Second)
	w.expectHeld(m, records.Backlog)
}
