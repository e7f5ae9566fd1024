package engine_test

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

// failWhile answers 500 to the requests that match.
func (w *world) failWhile(matches func(action.Request) bool) {
	w.refuse = func(request action.Request) action.Outcome {
		if matches(request) {
			return action.Failed
		}
		return action.OK
	}
}

func TestAFailedNoExecuteTaintIsTriedAgain(t *testing.T) {
	w := populated(t, asDefault, 10, 0)
	w.churnPods()
	tries := 0
	w.failWhile(func(request action.Request) bool {
		if request.Taints.StartsEviction() {
			tries++
		}
		return request.Taints.StartsEviction() && tries == 2
	})
	setAlive(false, w.machines[:2]...)
	w.run(2 * time.Minute)
	if deletions := w.when(action.DeletePod, nil); len(deletions) != 2 || tries != 3 {
		t.Errorf("deletions at %v after %d tries, want 2 after 3", deletions, tries)
	}
}

func TestARestoreWithBumpedRevisionsEvictsForNoLostTaint(t *testing.T) {
	w := populated(t, asDefault, 3, 300)
	m := w.addMachines("a", 1)[0]
	w.addPod(m, tolerate(maintenance, 60))
	backup := m.node
	w.changeNode(m, func(n *cluster.Node) { n.Taints = []v1.Taint{{Key: maintenance, Effect: v1.TaintEffectNoExecute}} })
	w.run(10 * time.Second)
	m.node, w.version = backup, w.version+1e9
	w.run(2 * time.Minute)
	if len(m.pods) != 1 {
		t.Error("the pod was deleted for a taint that the store does not have")
	}
}

func TestOverdueNodesGoAtTheFullRate(t *testing.T) {
	w := populated(t, asDefault, 10, 120)
	setAlive(false, w.machines[:4]...)
	w.run(100 * time.Second)
	w.pause = records.Pause{Until: w.now().Add(5 * time.Minute)}
	w.run(10 * time.Minute)
	if deletions := expectPacedDeletions(t, w, 4); deletions[3]-deletions[0] > 31*time.Second {
		t.Errorf("deletions at %v, want them 10s apart", deletions)
	}
}

func TestAnUnreadableOverdueNodeHoldsUpNoOther(t *testing.T) {
	w := populated(t, asDefault, 10, 120)
	first := w.machines[0]
	first.alive = false
	w.run(2 * interval)
	setAlive(false, w.machines[1:4]...)
	w.run(100 * time.Second)
	w.pause = records.Pause{Until: w.now().Add(5 * time.Minute)}
	w.failWhile(func(request action.Request) bool {
		return request.Kind == action.ReadNode && request.Node.Name == first.node.Name
	})
	w.run(10 * time.Minute)
	if deletions := expectPacedDeletions(t, w, 3); len(first.pods) != 1 {
		t.Errorf("deletions at %v, want one on each of the other 3", deletions)
	}
}

func TestRefusedDeletionsStayPaced(t *testing.T) {
	w := populated(t, asDefault, 10, 120)
	setAlive(false, w.machines[:4]...)
	w.run(100 * time.Second)
	w.pause = records.Pause{Until: w.now().Add(5 * time.Minute)}
	works := w.pause.Until.Add(70 * time.Second)
	w.failWhile(func(request action.Request) bool { return request.Kind == action.DeletePod && w.now().Before(works) })
	w.run(10 * time.Minute)
	expectPacedDeletions(t, w, 4)
}

func TestARefusedOverduePodHoldsUpNoOtherAndIsRetriedInItsTurn(t *testing.T) {
	w := populated(t, asDefault, 10, 120)
	dead := w.machines[:4]
	for _, m := range dead {
		for range 5 {
			w.addPod(m, tolerateDown(120)...)
		}
	}
	setAlive(false, dead...)
	w.run(100 * time.Second)
	w.pause = records.Pause{Until: w.now().Add(5 * time.Minute)}
	refusals := map[string]int{}
	for _, m := range dead {
		refusals[m.pods[0].Name] = 2
	}
	w.failWhile(func(request action.Request) bool {
		if request.Kind != action.DeletePod {
			return false
		}
		refusals[request.Pod.Name]--
		return refusals[request.Pod.Name] >= 0
	})
	w.run(10 * time.Minute)
	for _, m := range dead {
		if deletions := w.when(action.DeletePod, m); len(deletions) != 6 || deletions[5]-deletions[0] > time.Second {
			t.Errorf("%s: deletions at %v, want 6 within one turn", m.node.Name, deletions)
		}
	}
}

func TestARestoreIsNoticedWhileAStaleWatchIsBeingReopened(t *testing.T) {
	w := populated(t, asDefault, 3, 0)
	w.version += 1e6
	w.stalled = [cluster.ResourceCount]bool{true, true, true}
	w.run(time.Minute)
	w.down, w.version = true, 100
	for _, m := range w.machines {
		lease := *m.lease
		lease.Version, m.lease = w.version, &lease
	}
	w.run(time.Minute)
	w.down = false
	w.run(time.Minute)
	if w.sent[action.Relist] == 0 {
		t.Error("nothing was listed again")
	}
}

func TestALongOutageAfterFlappingStillGivesKubeletsTime(t *testing.T) {
	w := populated(t, asDefault, 3, 600)
	m := w.machines[0]
	m.alive = false
	w.run(time.Minute)
	for range 8 {
		w.outage(8 * time.Second)
		w.run(15 * time.Second)
	}
	w.down, m.alive = true, true
	w.run(15 * time.Minute)
	m.alive, w.down = false, false
	w.after(5*time.Second, func() { m.alive = true })
	w.run(time.Minute)
	expectNone(t, "deletions", w.when(action.DeletePod, nil))
}

func TestANodeLongOverdueGetsTimeToReturnAfterAnOutage(t *testing.T) {
	w := populated(t, asDefault, 3, 600)
	m := w.machines[0]
	m.alive = false
	// As if nobody had led.
	unmarkable := w.now().Add(4 * grace)
	w.failWhile(func(request action.Request) bool {
		return request.Kind == action.MarkUnknown && w.now().Before(unmarkable)
	})
	w.run(3 * grace)
	w.outage(grace)
	w.after(3*interval/4, func() { m.alive = true })
	w.run(time.Minute)
	expectNone(t, "marks", w.when(action.MarkUnknown, nil))
}

func TestAStarvedProcessStillEmptiesOnlyTheDeadNode(t *testing.T) {
	expectOnlyTheDeadNodeEmptied(t, 20, func(w *world) {
		w.freeze(3 * interval / 2)
		w.run(3 * interval / 2)
	})
}

func TestEvictionsThatCameDueInOneOfManyStallsArePaced(t *testing.T) {
	w := populated(t, asDefault, 20, 600)
	setAlive(false, w.machines[:6]...)
	w.run(3 * time.Minute)
	firstDue := w.when(action.MarkUnknown, nil)[0] + 600*time.Second
	w.run(firstDue - 212*time.Second - w.elapsed)
	for range 3 {
		w.freeze(time.Minute)
		w.run(45 * time.Second)
	}
	w.run(5 * time.Minute)
	expectPacedDeletions(t, w, 6)
}

func TestASecondLongOutageStillGivesKubeletsTime(t *testing.T) {
	w := populated(t, asDefault, 3, 600)
	m := w.machines[0]
	m.alive = false
	w.run(time.Minute)
	w.outage(6 * time.Minute)
	// This uses up our patience.
	w.run(grace)
	w.outage(10 * time.Minute)
	w.after(interval/2, func() { m.alive = true })
	w.run(time.Minute)
	expectNone(t, "deletions", w.when(action.DeletePod, nil))
}

func TestAMomentOfDeniedAccessHidesNoPause(t *testing.T) {
	w := populated(t, asDefault, 3, 600)
	w.pause = records.Pause{Until: w.now().Add(time.Hour)}
	w.changeNode(w.machines[0], func(n *cluster.Node) { n.Taints = []v1.Taint{{Key: maintenance, Effect: v1.TaintEffectNoExecute}} })
	// An API server that has just started denies everything until it has read RBAC.
	granted := w.now().Add(100 * time.Millisecond)
	w.refuse = func(action.Request) action.Outcome {
		if w.now().Before(granted) {
			return action.Refused
		}
		return action.OK
	}
	w.start()
	w.run(time.Minute)
	expectNone(t, "deletions", w.when(action.DeletePod, nil))
}

func TestAPauseRecordThatCannotBeReadIsNoBlindness(t *testing.T) {
	w := populated(t, asDefault, 3, 0)
	w.failWhile(func(request action.Request) bool { return request.Kind == action.Probe })
	m := w.machines[0]
	m.alive = false
	w.run(2 * time.Minute)
	deadline := m.heard.Sub(epoch) + grace
	expectOneAt(t, "deletion", w.when(action.DeletePod, m), deadline, deadline+time.Second)
}

func TestAPodThatItsKubeletRestoredIsNotMarkedAgain(t *testing.T) {
	w := populated(t, asDefault, 3, 300)
	m := w.machines[0]
	m.alive = false
	w.run(time.Minute)
	w.stalled[cluster.Nodes], w.stalled[cluster.Leases], m.alive = true, true, true
	w.renew(m)
	w.run(time.Minute)
	if marks := w.when(action.MarkPod, m); len(marks) != 1 {
		t.Errorf("marks at %v, want one", marks)
	}
}
