package zones

import (
	"maps"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// Queue returns the queue of one kind in which the node waits, or would wait.
func (m *Membership) Queue(kind QueueKind) *Queue { return m.group.queues[kind] }

// SetQueues puts a node into the wanted queues, and takes it out of the others.
func (zs *Zones) SetQueues(m *Membership, wanted [QueueKindCount]bool) {
	for kind, queue := range m.group.queues {
		if wanted[kind] {
			queue.add(m.node.Name)
		} else {
			zs.dequeue(queue, m.node.Name)
		}
	}
}

// dequeue takes a node out of a queue. If that makes another node the head, the other needs a new plan.
func (zs *Zones) dequeue(queue *Queue, node string) {
	oldHead := queue.head
	queue.remove(node)
	if queue.head != oldHead {
		zs.enqueue(queue.head)
	}
}

// NextTaintAt returns when the node may be tainted at a pace. It also returns when the taint
// that is in flight was sent, if there is one. Under a Brake, all the zone's groups share the rate.
func (m *Membership) NextTaintAt(pace Pace) (opens, inFlight time.Time) {
	for _, group := range m.Zone.groups {
		if group != m.group && pace.Brake == nil {
			continue
		}
		// A write that hangs may take effect at any time, so it counts as if it had.
		lastTaint := kube.Later(group.queues[TaintQueue].lastWrite, group.taintInFlight)
		opens = kube.Later(opens, lastTaint.Add(Spacing(pace.Rate)))
		opens = kube.Later(opens, group.taintUncertainUntil)
		inFlight = kube.Later(inFlight, group.taintInFlight)
	}
	return opens, inFlight
}

// AdoptNextTaintAt keeps the node's queue closed until a time. It is only for simulations.
func (m *Membership) AdoptNextTaintAt(opens time.Time) { m.group.taintUncertainUntil = opens }

// EstimateTaintTimes estimates when each node in a TaintQueue will get its taint. It leaves out queues at rate 0.
func (zs *Zones) EstimateTaintTimes() map[string]time.Time {
	estimates := map[string]time.Time{}
	for _, zone := range zs.byKey {
		for _, group := range zone.groups {
			if group.pace.Rate <= 0 {
				continue
			}
			queue := group.queues[TaintQueue]
			at := kube.Later(queue.NextWriteAt(group.pace.Rate), zs.monitor.Now())
			for _, node := range queue.inOrder() {
				estimates[node] = at
				at = at.Add(Spacing(group.pace.Rate))
			}
		}
	}
	return estimates
}

// MustJoinBacklog reports whether the node must get through the BacklogQueue before an overdue pod may be removed.
// resumed is when evictions last resumed.
func (m *Membership) MustJoinBacklog(pod *cache.PodInfo, resumed time.Time) bool {
	if m.admittedAt.Before(resumed) {
		return true
	}
	// A pod whose removal failed queues again once another node has been admitted.
	// Otherwise the pods of many nodes would go together when removals work again.
	anotherAdmitted := m.group.lastAdmission.After(m.admittedAt)
	return anotherAdmitted && m.failedSinceAdmission(pod)
}

func (m *Membership) failedSinceAdmission(pod *cache.PodInfo) bool {
	return pod != nil && pod.Attempts().FailedTurn.Equal(m.admittedAt)
}

// Sent records a request for a node. It writes the node's group into the request for a taint, for TaintDone to read.
func (zs *Zones) Sent(m *Membership, request *action.Request) {
	if request.StartsEviction() {
		// An earlier taint that is still in flight is no longer tracked, and so counts as written.
		m.Queue(TaintQueue).recordWrite(m.group.taintInFlight)
		m.group.taintInFlight = request.At
		update := request.NodeChange()
		update.Queue = m.group.name
		request.Body = update
		return
	}
	removesOverduePod := request.PodChange().Overdue && request.Kind.Traits().Removes
	if removesOverduePod && m.Queue(BacklogQueue).head == m.node.Name {
		zs.admit(m, request.At)
	}
}

// admit lets the head of the BacklogQueue through. All its overdue pods may then go.
func (zs *Zones) admit(m *Membership, at time.Time) {
	m.admittedAt = at
	m.group.lastAdmission = at
	backlog := m.Queue(BacklogQueue)
	backlog.recordWrite(at)
	zs.dequeue(backlog, m.node.Name)
}

// TaintDone spaces a zone's next taint from one that took effect, or may have.
func (zs *Zones) TaintDone(result action.Result) {
	zone := zs.byKey[result.Node.Zone]
	if zone == nil {
		return
	}
	group := zone.groups[result.NodeChange().Queue]
	if group == nil {
		return
	}
	if group.taintInFlight.Equal(result.At) {
		group.taintInFlight = time.Time{}
	}

	now := zs.monitor.Now()
	queue := group.queues[TaintQueue]
	hung := now.Sub(result.At) >= zs.monitor.Interval()
	if hung {
		queue.recordWrite(result.At)
	}
	switch result.Outcome {
	case action.OK, action.Lost:
		queue.recordWrite(now)
	case action.Failed:
		group.taintUncertainUntil = now.Add(min(Spacing(zs.Rate), time.Second))
	}

	// Under a Brake, the heads of the other groups have waited for this answer too.
	for _, name := range slices.Sorted(maps.Keys(zone.groups)) {
		zs.enqueue(zone.groups[name].queues[TaintQueue].head)
	}
}

// RemovalDone spaces the next node of a queue from when a pod's removal took effect. pod is nil if it is gone.
func (zs *Zones) RemovalDone(m *Membership, pod *cache.PodInfo, result action.Result) {
	mayHaveWorked := result.Outcome == action.OK || result.Outcome == action.Lost
	if result.Kind == action.DrainPod && mayHaveWorked {
		m.Queue(DrainQueue).recordWrite(zs.monitor.Now())
		return
	}
	if result.PodChange().Overdue {
		zs.overdueRemovalDone(m, pod, result)
	}
}

func (zs *Zones) overdueRemovalDone(m *Membership, pod *cache.PodInfo, result action.Result) {
	if result.WriteFailed() {
		if pod != nil {
			pod.EditAttempts().FailedTurn = m.admittedAt
		}
		return
	}
	if !result.Kind.Traits().Removes {
		return
	}
	firstOfNode := result.At.Equal(m.admittedAt)
	retryWorked := result.Outcome == action.OK && m.failedSinceAdmission(pod)
	if firstOfNode || retryWorked {
		m.Queue(BacklogQueue).recordWrite(zs.monitor.Now())
	}
}
