package plan

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// backlogTurn is how far a node has got towards losing its overdue pods.
type backlogTurn struct {
	decision
	// queued says that the node waits in its zone's backlog, and granted that its overdue pods may go now.
	queued, granted bool
}

// needsBacklogTurn reports whether a pod may only go in a turn that its node has yet to take.
func needsBacklogTurn(v *View, pod *candidate) bool {
	return pod.state == overdue && v.Membership.MustJoinBacklog(pod.PodInfo, v.Holds.Resumed)
}

// awaitBacklogTurn lets a zone's nodes lose their overdue pods one by one, at the eviction rate.
func awaitBacklogTurn(v *View, pods []candidate) backlogTurn {
	var turn backlogTurn
	turn.queued, turn.Wait = couldUseBacklogTurn(v, pods)
	if !turn.queued {
		return turn
	}

	var earliest time.Time
	if queue := v.Membership.Queue(zones.BacklogQueue); queue.IsNext(v.Name) {
		earliest = kube.Later(v.Holds.BacklogStarts, queue.NextWriteAt(backlogRate(v)))
		if !v.Now.Before(earliest) {
			turn.granted = true
			return turn
		}
	}
	turn.include(waitUntil(v, earliest))
	turn.intents = []Intent{{Held: &records.Hold{
		Cause:  records.Backlog,
		Detail: "evictions were on hold, and now the nodes catch up one by one",
		Until:  earliest,
	}}}
	return turn
}

// couldUseBacklogTurn reports whether a pod that needs the turn could be removed in it. A pod that cannot be
// removed must not keep the whole zone waiting.
func couldUseBacklogTurn(v *View, pods []candidate) (bool, Wait) {
	var wait Wait
	removable := false
	nodeRead := &v.Attempts().Read
	for i := range pods {
		pod := &pods[i]
		if !needsBacklogTurn(v, pod) {
			continue
		}
		attempts := pod.Attempts()
		ok, podWait := mayTry(v, attempts.Backoff(action.PodRemoval), &attempts.Read.Backoff, &nodeRead.Backoff)
		wait.include(podWait)
		if ok {
			removable = true
		}
	}
	if !removable {
		return false, wait
	}
	hanging, untilHanging := removalsHang(v)
	wait.include(untilHanging)
	return !hanging, wait
}

// backlogRate returns the eviction rate of the node's policy, or that of the flag if the policy's is 0.
func backlogRate(v *View) float64 {
	if rate := v.Zones.RatesFor(v.Settings).Rate; rate != 0 {
		return rate
	}
	return v.Zones.Rate
}
