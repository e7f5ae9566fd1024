package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
)

// evictPods removes the pods whose tolerations have run out.
func (p planner) evictPods() {
	outlook, due := p.duePods()
	if outlook.About = podCount(p.Deadlines); p.Deadlines > 0 && p.Manager.TaintEviction {
		p.intend(outlook)
	} else if p.Deadlines > 0 {
		p.intend(Intent{Step: LeaveEviction, About: outlook.About})
	}
	awaitsTurn := func(intent Intent) bool {
		return intent.Overdue && p.Membership.AwaitsTurn(intent.Pod, p.Holds.Resumed)
	}
	for _, intent := range due {
		// A pod that cannot be removed must not keep the whole zone waiting.
		p.Queues[zones.BacklogQueue] = awaitsTurn(intent) && p.mayTryRemoval(intent.Pod) || p.Queues[zones.BacklogQueue]
	}
	p.Queues[zones.BacklogQueue] = p.Queues[zones.BacklogQueue] && !p.removalsHang()
	itsTurn := p.Queues[zones.BacklogQueue] && p.backlogOpen()
	for _, intent := range due {
		if itsTurn || !awaitsTurn(intent) {
			p.evict(intent)
		}
	}
}

// duePods returns the outlook for all pods, and the pods that may go now but for pacing.
func (p planner) duePods() (outlook Intent, due []Intent) {
	if len(p.Clocks) == 0 && !slices.ContainsFunc(p.Pods, func(pod *cache.PodInfo) bool { return pod.EvictionScheduled }) {
		return outlook, nil
	}
	lifecycleHold, otherHold := p.held(hold.Evicting), p.held(hold.EvictingForOthers)
	for _, pod := range p.Pods {
		// A kubelet would only put a mirror pod back.
		if pod.Mirror || pod.Terminating && (pod.DisruptionTarget || pod.Attempts().StatusRefused) {
			continue
		}
		if pod.Attempts().Removed || pod.Attempts().ForceDeleted || p.forces(pod) && pod.Attempts().Backoff(action.PodRelease).Failures == 0 {
			continue
		}
		lifecycle, other := p.deadlines(pod)
		first := eviction.Earlier(lifecycle, other)
		if first.Set() && !pod.Terminating {
			p.Deadlines, outlook.Deadline = p.Deadlines+1, eviction.Earlier(outlook.Deadline, first)
			outlook.Held = cmp.Or(outlook.Held, delaying(lifecycleHold, lifecycle), delaying(otherHold, other))
		}
		switch lingering, overdue := p.Holds.Lingering, lifecycle.At.Before(p.Holds.Resumed); {
		case !p.Manager.TaintEviction:
		case other.Due(p.Now) && otherHold == nil:
			due = append(due, Intent{Pod: pod, Deadline: other, Waited: p.waited(pod, first)})
		case !lifecycle.Due(p.Now) || lifecycleHold != nil:
		case lifecycle.At.Before(lingering.Ended) && !p.reached(lingering.Opens):
			outlook.Held = cmp.Or(outlook.Held, lingering.Lingering)
		// A pod that is leaving anyway takes no turn.
		case !pod.Terminating || !overdue || p.reached(p.Holds.Opens):
			due = append(due, Intent{Pod: pod, Deadline: lifecycle, Overdue: overdue && !pod.Terminating, Waited: p.waited(pod, first)})
		}
	}
	outlook.Step, outlook.At = Evict, outlook.Deadline.At
	return outlook, due
}

// deadlines returns a pod's first under the lifecycle taints and under all others, and notes if it gained or lost any.
func (p planner) deadlines(pod *cache.PodInfo) (lifecycle, other eviction.Deadline) {
	if lifecycle, other = p.Settings.Eviction.Deadlines(p.Clocks, p.Object.Ready, pod.Tolerations, pod.Landed); p.Zones.Cluster().Down() {
		lifecycle = eviction.Deadline{}
	}
	p.wake(lifecycle.At)
	p.wake(other.At)
	if doomed := lifecycle.Set() || other.Set(); doomed && !pod.EvictionScheduled {
		p.EvictionScheduled = append(p.EvictionScheduled, pod)
	} else if !doomed && pod.EvictionScheduled {
		p.EvictionCancelled = append(p.EvictionCancelled, pod)
	}
	return lifecycle, other
}

// delaying returns a hold unless it will be over by the deadline.
func delaying(hold *records.Hold, deadline eviction.Deadline) *records.Hold {
	if hold == nil || !deadline.Set() || !hold.Until.IsZero() && hold.Until.Before(deadline.At) {
		return nil
	}
	return hold
}

// mayTryRemoval reports whether neither the removal nor a read before it is backed off.
func (p planner) mayTryRemoval(pod *cache.PodInfo) bool {
	return p.mayTry(pod.Attempts().Backoff(action.PodRemoval)) && p.mayTry(&pod.Attempts().Read.Backoff) && p.mayTry(&p.Attempts().Read.Backoff)
}

// backlogOpen reports whether it is this node's turn to lose its overdue pods.
func (p planner) backlogOpen() bool {
	held := &records.Hold{Cause: records.Backlog, Detail: "its pods came due while nothing could be evicted, and such nodes go one by one"}
	if line := p.Membership.Queue(zones.BacklogQueue); line.IsNext(p.Name) {
		if held.Until = kube.Later(p.Holds.Opens, line.OpensAt(cmp.Or(p.Zones.RatesFor(p.Settings).Rate, p.Zones.Rate))); p.reached(held.Until) {
			return true
		}
	}
	p.intend(Intent{Held: held})
	return false
}

// waited returns how long this leader and the one before have waited for a pod's budget, since its present deadline.
func (p planner) waited(pod *cache.PodInfo, deadline eviction.Deadline) cache.Waited {
	budget, held := &pod.Attempts().Budget, p.InheritedWait
	switch {
	case !budget.Since.At.IsZero():
		return budget.By(p.Monitor).After(deadline.At)
	// New settings can move a deadline into the past, when its budget was not asked.
	case held.Until.IsZero() || p.SettingsChanged.After(cmp.Or(held.Since, p.LedSince)):
		return cache.Waited{Began: p.Now}
	}
	// The record tells of one pod on the node, and an older release's not of when its wait began.
	began := cmp.Or(held.Since, deadline.At)
	spent := min(p.Settings.BudgetWait-held.Until.Sub(p.LedSince), p.LedSince.Sub(began))
	return cache.Waited{Spent: spent, Began: began}.After(deadline.At)
}

// evict picks the request for a due pod: the Eviction API while its budget has time, then the condition, then the deletion.
func (p planner) evict(intent Intent) {
	pod, wait := intent.Pod, p.Settings.BudgetWait
	budget := &pod.Attempts().Budget
	switch ends := p.Now.Add(wait - intent.Waited.Spent); {
	case wait > 0 && !pod.Terminating && (!p.reached(ends) || !budget.Asked || budget.Unanswered):
		intent.Send, intent.Held = action.EvictPod, budgetHold(pod, intent.Waited.Began, ends)
	case !pod.DisruptionTarget && !pod.Attempts().StatusRefused:
		intent.Send = action.SetDisruptionTarget
	default:
		intent.Send = action.DeletePod
	}
	p.intend(intent)
}

// budgetHold returns nil unless a budget refused the pod's latest eviction.
func budgetHold(pod *cache.PodInfo, since, until time.Time) *records.Hold {
	if !pod.Attempts().OverBudget {
		return nil
	}
	return &records.Hold{Cause: records.Budget, Since: since, Until: until, Detail: "a PodDisruptionBudget protects pod " + pod.Key()}
}
