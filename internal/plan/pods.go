package plan

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache/podwatch"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
)

// podListsASec bounds the repeated lists that stand in for the watches of pods.
const podListsASec = 10

// retriedLists bounds the failed lists that are sent again while a read stays fresh, in which the budget allows at least 8 requests.
const retriedLists = 4

// followPods has a node's pods watched while they can matter. Fetching them while it
// is late means that they are there at its deadline, on a standby too.
func (p planner) followPods() {
	p.PodsMatter = p.State() >= liveness.Late || p.Object.Unhealthy() || len(p.Clocks) > 0 || p.Degraded.Degraded || p.Conditions.Drain || p.Errands.WatchPods
	atStake := p.State() == liveness.Confirmed || p.releasing() || len(p.Clocks) > 0 || p.Conditions.Drain
	if atStake && p.PodsUnknown {
		p.intend(Intent{Step: ListPods, Held: p.held(hold.Marking)})
	}
	list, spacing := &p.Attempts().PodList, time.Duration(p.Troubled)*time.Second/podListsASec
	switch {
	case !p.PodsMatter || p.Coverage == podwatch.Current:
	case p.Coverage == podwatch.Unlisted:
		// After a failure a watch stands in, and more tries must leave the budget to the pods that it brings.
		if p.mayTry(&list.Backoff) && (list.Failures == 0 || p.reached(list.Sent.Add(time.Duration(p.Troubled)*p.Manager.Freshness/retriedLists))) {
			p.intend(Intent{Send: action.List})
		}
	// A pool that has always had its taint can wait for the wide list.
	case !atStake || p.LedSince.IsZero() || p.Coverage == podwatch.Awaited && !p.Object.Unhealthy() && !p.Conditions.Drain && !p.newlyTainted():
	case p.reached(list.Sent.Add(max(p.Monitor.SamplePeriod(), p.Manager.Freshness, spacing))):
		p.intend(Intent{Send: action.List})
	}
}

func (p planner) newlyTainted() bool {
	return slices.ContainsFunc(p.Clocks, func(clock eviction.Clock) bool { return clock.Since.After(p.Monitor.Synced()) })
}

// markPods takes the pods of an Unknown and silent node out of service, those that take traffic first.
func (p planner) markPods() {
	if p.State() < liveness.Late && !p.releasing() || p.Settings.KeepPodsReady || !slices.ContainsFunc(p.Pods, func(pod *cache.PodInfo) bool { return pod.Ready }) {
		return
	}
	p.WantsServices = true
	if p.State() != liveness.Confirmed && !p.releasing() || p.Object.Ready != v1.ConditionUnknown {
		return
	}
	if held := p.held(hold.Marking); held != nil && !p.releasing() {
		p.intend(Intent{Step: MarkPods, Held: held})
		return
	}
	for _, pod := range p.Pods {
		if !pod.Ready || p.forces(pod) {
			continue
		}
		intent := Intent{Step: MarkPods, Send: action.MarkPodNotReady, Pod: pod, Reason: "its node is Unknown and silent"}
		if p.Traffic.Reaches(pod.Pod) {
			intent.Class = action.TrafficPods
		}
		p.intend(intent)
	}
}
