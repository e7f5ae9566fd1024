package plan

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache/podwatch"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
)

const (
	// podListsPerSecond bounds the repeated lists, over all nodes, that stand in for watches of pods.
	podListsPerSecond = 10
	// retriesPerFreshness bounds the failed lists that are sent again while a live read stays fresh.
	// The rate limit allows at least 8 requests in that time.
	retriesPerFreshness = 4
)

// podsMatter reports whether a node's pods are to be watched. Starting while it is only late means that they are
// there at its deadline, on a standby too.
func podsMatter(v *View) bool {
	inTrouble := v.State() >= liveness.Late || v.Object.Unhealthy() || v.Degraded.Degraded
	return inTrouble || v.HasNoExecuteTaint() || v.Conditions.Drain || v.Errands.WatchPods
}

// podsAtStake reports whether a rule would act on the node's pods if it knew them.
func podsAtStake(v *View) bool {
	down := v.confirmedSilent() || v.offOrResetPending()
	draining := v.Conditions.Drain || v.Errands.Drain
	return down || draining || v.HasNoExecuteTaint()
}

// listPods lists a node's pods to start their watch, and again while that watch cannot be relied on.
func listPods(v *View) decision {
	var d decision
	if podsAtStake(v) && v.PodsUnknown {
		d.intents = []Intent{{Step: ListPods, Held: v.Holds.Against(hold.Marking)}}
		d.Wait = waitForHold(v, hold.Marking)
	}
	if !podsMatter(v) || v.Coverage == podwatch.Current {
		return d
	}
	if v.Coverage == podwatch.Unlisted {
		d.add(firstPodList(v))
	} else {
		d.add(pollPods(v))
	}
	return d
}

// firstPodList sends the list from which the watch of a node's pods starts.
func firstPodList(v *View) decision {
	list := &v.Attempts().PodList
	ok, wait := mayTry(v, &list.Backoff)
	d := decision{Wait: wait}
	if !ok {
		return d
	}
	var earliest time.Time
	if list.Failures > 0 {
		// A watch stands in for a failed list, and more tries must leave the rate limit to the pods that it brings.
		earliest = list.Sent.Add(time.Duration(v.TroubledNodes) * v.Manager.Freshness / retriesPerFreshness)
	}
	d.add(sendAt(v, action.List, earliest))
	return d
}

// pollPods lists the pods again and again, in the place of a watch that lags or has yet to start.
func pollPods(v *View) decision {
	if !podsAtStake(v) || !v.leading() {
		return decision{}
	}
	// A pool that has always had its taint can wait for the list of the whole cluster's pods.
	urgent := v.Object.Unhealthy() || v.Conditions.Drain || v.Errands.Drain || newlyTainted(v)
	if v.Coverage == podwatch.Awaited && !urgent {
		return decision{}
	}
	fairShare := time.Duration(v.TroubledNodes) * time.Second / podListsPerSecond
	period := max(v.Monitor.SamplePeriod(), v.Manager.Freshness, fairShare)
	return sendAt(v, action.List, v.Attempts().PodList.Sent.Add(period))
}

// newlyTainted reports whether the node got a NoExecute taint after this process first listed the nodes.
func newlyTainted(v *View) bool {
	synced := v.Monitor.Synced()
	return slices.ContainsFunc(v.Clocks, func(clock eviction.Clock) bool { return clock.Since.After(synced) })
}

// mayMarkPodsSoon reports whether a node that looks dead has pods that markPods would mark.
func mayMarkPodsSoon(v *View) bool {
	looksDead := v.State() >= liveness.Late || v.offOrResetPending()
	if !looksDead || v.Settings.KeepPodsReady {
		return false
	}
	return slices.ContainsFunc(v.Pods, func(pod *cache.PodInfo) bool { return pod.Ready })
}

// markPods sets Ready=False on the pods of an Unknown and silent node. Those behind a Service go first.
func markPods(v *View) decision {
	dead := v.confirmedSilent() || v.offOrResetPending()
	if !dead || !v.unknown() || !mayMarkPodsSoon(v) {
		return decision{}
	}
	d := decision{Wait: waitForHold(v, hold.Marking)}
	if held := v.Holds.Against(hold.Marking); held != nil && !v.offOrResetPending() {
		d.intents = []Intent{{Step: MarkPods, Held: held}}
		return d
	}
	const reason = "its node is Unknown and silent"
	for i, pod := range v.Pods {
		if !pod.Ready || releasedNow(v, pod) {
			continue
		}
		intent := Intent{Step: MarkPods, Send: action.MarkPodNotReady, Pod: pod, Reason: reason}
		if v.Traffic.Reaches(pod.Pod) {
			intent.Class = action.TrafficPods
		}
		if d.intents == nil {
			d.intents = make([]Intent, 0, len(v.Pods)-i)
		}
		d.intents = append(d.intents, intent)
	}
	return d
}
