package plan

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
)

// EvictionSchedule tells which of a node's pods have a deadline.
type EvictionSchedule struct {
	// Pods counts those that have one, and are not terminating yet.
	Pods int
	// Scheduled are the pods that have gained a deadline since the last plan, and Cancelled those that have lost it.
	Scheduled, Cancelled []*cache.PodInfo
}

// evictions is what evictPods decides.
type evictions struct {
	decision
	schedule EvictionSchedule
	// queued says that the node waits in its zone's backlog.
	queued bool
}

// evictPods removes the pods whose tolerations of the node's NoExecute taints have run out.
//
// A pod is overdue if a lifecycle taint made it due while nothing could be evicted. So that the end of a hold does
// not empty many nodes at once, the nodes with such pods form a backlog in each zone, and take turns.
func evictPods(v *View) evictions {
	var e evictions
	wasScheduled := func(pod *cache.PodInfo) bool { return pod.EvictionScheduled }
	if !v.HasNoExecuteTaint() && !slices.ContainsFunc(v.Pods, wasScheduled) {
		return e
	}
	pods := evictionCandidates(v)
	e.schedule = scheduleOf(pods)
	e.Wait = awaitDeadlines(v, pods)
	e.add(announceEvictions(v, pods, e.schedule.Pods))

	turn := awaitBacklogTurn(v, pods)
	e.queued = turn.queued
	e.add(turn.decision)

	for i := range pods {
		pod := &pods[i]
		if pod.state.due() && (turn.granted || !needsBacklogTurn(v, pod)) {
			intent, wait := nextRemovalStep(v, pod)
			e.intents = append(e.intents, intent)
			e.include(wait)
		}
	}
	return e
}

// candidate is a pod that a NoExecute taint may evict.
type candidate struct {
	*cache.PodInfo
	// lifecycle is the pod's first deadline under the not-ready and unreachable taints, and other that under the rest.
	lifecycle, other eviction.Deadline
	state            evictionState
}

func (c *candidate) firstDeadline() eviction.Deadline { return eviction.Earlier(c.lifecycle, c.other) }

// evictionState says whether a pod may be evicted now.
type evictionState uint8

const (
	// notDue is a pod whose deadline is yet to come.
	notDue evictionState = iota
	// withheld is a pod whose eviction a hold stops, or is left to kube-controller-manager.
	withheld
	// delayedOnNode is an overdue pod that waits a little longer, after a hold on its node alone has ended.
	delayedOnNode
	// delayedInCluster is an overdue pod that is terminating anyway. It takes no turn, but awaits the backlog's start.
	delayedInCluster
	// overdue is a pod that goes in its node's turn.
	overdue
	// dueForLifecycleTaint and dueForOtherTaint are pods that go now.
	dueForLifecycleTaint
	dueForOtherTaint
)

func (s evictionState) due() bool {
	return s == overdue || s == dueForLifecycleTaint || s == dueForOtherTaint
}

// evictionCandidates returns the pods that are left to evict, with their deadlines.
func evictionCandidates(v *View) []candidate {
	fullDisruption := v.Zones.Cluster().Down()
	candidates := make([]candidate, 0, len(v.Pods))
	for _, pod := range v.Pods {
		if !evictable(v, pod) {
			continue
		}
		c := candidate{PodInfo: pod}
		c.lifecycle, c.other = v.Settings.Eviction.Deadlines(v.Clocks, v.Object.Ready, pod.Tolerations, pod.ArrivedAt)
		if fullDisruption {
			c.lifecycle = eviction.Deadline{}
		}
		c.state = evictionStateOf(v, &c)
		candidates = append(candidates, c)
	}
	return candidates
}

// evictable reports whether an eviction would still do anything to a pod.
func evictable(v *View, pod *cache.PodInfo) bool {
	if pod.Mirror {
		// Its kubelet would only put it back.
		return false
	}
	attempts := pod.Attempts()
	if attempts.Removed || attempts.ForceDeleted {
		return false
	}
	// A pod that is terminating still gets its DisruptionTarget condition, which Jobs' failure policies read.
	conditionSettled := pod.DisruptionTarget || attempts.StatusRefused
	if pod.Terminating && conditionSettled {
		return false
	}
	beingReleased := releasedNow(v, pod) && attempts.Backoff(action.PodRelease).Failures == 0
	return !beingReleased
}

func evictionStateOf(v *View, pod *candidate) evictionState {
	if !v.Manager.TaintEviction {
		return withheld
	}
	holds := &v.Holds
	if pod.other.Due(v.Now) && holds.Against(hold.EvictingForOthers) == nil {
		return dueForOtherTaint
	}
	if !pod.lifecycle.Due(v.Now) {
		return notDue
	}
	if holds.Against(hold.Evicting) != nil {
		return withheld
	}

	cameDueDuringNodeHold := pod.lifecycle.At.Before(holds.JustEnded.Ended)
	cameDueDuringAnyHold := pod.lifecycle.At.Before(holds.Resumed)
	if cameDueDuringNodeHold && v.Now.Before(holds.JustEnded.BacklogStarts) {
		return delayedOnNode
	}
	if !cameDueDuringAnyHold {
		return dueForLifecycleTaint
	}
	if !pod.Terminating {
		return overdue
	}
	if v.Now.Before(holds.BacklogStarts) {
		return delayedInCluster
	}
	return dueForLifecycleTaint
}

func scheduleOf(pods []candidate) EvictionSchedule {
	var schedule EvictionSchedule
	for i := range pods {
		pod := &pods[i]
		hasDeadline := pod.lifecycle.Set() || pod.other.Set()
		if hasDeadline && !pod.Terminating {
			schedule.Pods++
		}
		if hasDeadline && !pod.EvictionScheduled {
			schedule.Scheduled = append(schedule.Scheduled, pod.PodInfo)
		}
		if !hasDeadline && pod.EvictionScheduled {
			schedule.Cancelled = append(schedule.Cancelled, pod.PodInfo)
		}
	}
	return schedule
}

// awaitDeadlines waits for the first moment at which a pod's evictionState may change.
func awaitDeadlines(v *View, pods []candidate) Wait {
	wait := waitForHold(v, hold.Evicting|hold.EvictingForOthers)
	for i := range pods {
		pod := &pods[i]
		wait.RequeueAt.Set(v.Now, pod.lifecycle.At)
		wait.RequeueAt.Set(v.Now, pod.other.At)
		if pod.state == delayedOnNode {
			wait.RequeueAt.Set(v.Now, v.Holds.JustEnded.BacklogStarts)
		}
		if pod.state == delayedInCluster {
			wait.RequeueAt.Set(v.Now, v.Holds.BacklogStarts)
		}
	}
	return wait
}

// announceEvictions says in the status when the first of so many scheduled pods goes, and what delays any.
func announceEvictions(v *View, pods []candidate, scheduled int) decision {
	if scheduled == 0 {
		return decision{}
	}
	if !v.Manager.TaintEviction {
		return intend(Intent{Step: LeaveEviction, About: podCount(scheduled)})
	}
	var first eviction.Deadline
	var held *records.Hold
	for i := range pods {
		pod := &pods[i]
		if !pod.Terminating {
			first = eviction.Earlier(first, pod.firstDeadline())
		}
		if held == nil {
			held = holdOnPod(v, pod)
		}
	}
	return intend(Intent{Step: Evict, About: FirstOf(scheduled), At: first.At, Held: held})
}

// holdOnPod returns what will keep a pod past its deadline, or nil.
func holdOnPod(v *View, pod *candidate) *records.Hold {
	if held := v.Holds.Against(hold.Evicting); !pod.Terminating && outlasts(held, pod.lifecycle) {
		return held
	}
	if held := v.Holds.Against(hold.EvictingForOthers); !pod.Terminating && outlasts(held, pod.other) {
		return held
	}
	if pod.state == delayedOnNode {
		return v.Holds.JustEnded.BacklogReason
	}
	return nil
}

// outlasts reports whether a hold may still be there at a deadline.
func outlasts(held *records.Hold, deadline eviction.Deadline) bool {
	if held == nil || !deadline.Set() {
		return false
	}
	return held.Until.IsZero() || !held.Until.Before(deadline.At)
}

// nextRemovalStep picks the next request for a due pod. The Eviction API is asked while the pod's disruption budget has
// time, if it is given any. Then comes the DisruptionTarget condition, and then the deletion.
func nextRemovalStep(v *View, pod *candidate) (Intent, Wait) {
	attempts := pod.Attempts()
	budget := &attempts.Budget
	intent := Intent{
		Pod:      pod.PodInfo,
		Deadline: pod.lifecycle,
		Overdue:  pod.state == overdue,
		Waited:   budget.WaitedSince(pod.firstDeadline().At, v.Monitor),
	}
	if pod.state == dueForOtherTaint {
		intent.Deadline = pod.other
	}

	if v.Settings.BudgetWait > 0 && !pod.Terminating {
		ends := v.Now.Add(v.Settings.BudgetWait - intent.Waited.Spent)
		// However short the wait, the budget must have given an answer.
		if v.Now.Before(ends) || !budget.Answered() {
			intent.Send = action.EvictPod
			intent.Held = budgetHold(pod.PodInfo, intent.Waited.Began, ends)
			return intent, waitUntil(v, ends)
		}
	}
	if pod.DisruptionTarget || attempts.StatusRefused {
		intent.Send = action.DeletePod
	} else {
		intent.Send = action.SetDisruptionTarget
	}
	return intent, Wait{}
}

// budgetHold returns nil unless a disruption budget refused the pod's latest eviction.
func budgetHold(pod *cache.PodInfo, since, until time.Time) *records.Hold {
	if !pod.Attempts().OverBudget {
		return nil
	}
	detail := "a PodDisruptionBudget protects pod " + pod.Key()
	return &records.Hold{Cause: records.Budget, Detail: detail, Since: since, Until: until}
}
