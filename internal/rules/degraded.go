package rules

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/hold"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/inventory"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/zones"
)

func (p planner) window() time.Duration { return p.Manager.DegradedNodeWindow.Duration }

// DrainStep is the time between two pods of a drain.
func DrainStep(manager *policy.Manager) time.Duration {
	return manager.DegradedNodeWindow.Duration / 20
}

func (p planner) wantsDegradedTaint() bool {
	return p.Settings.Degraded >= policy.Taint && p.Degraded.Degraded && p.Degraded.Taintable && p.Object.Degraded == v1.ConditionTrue
}

// stillFailing reports whether a node's episodes go on.
func (p planner) stillFailing() bool {
	return !p.Degraded.Dead && (p.Degraded.Failing || p.Now.Sub(p.Degraded.LastCounted) < DrainStep(p.Manager))
}

// reportDegraded keeps the condition in line with the verdict.
func (p planner) reportDegraded() {
	d := &p.Degraded
	if !d.Degraded {
		if p.Object.Degraded != "" && p.Settings.Degraded == policy.Off {
			p.intend(Intent{Send: action.ClearDegraded, Reason: "--degraded-node-action is off"})
		} else if p.Object.Degraded != "" {
			p.intend(Intent{Send: action.ClearDegraded, Reason: "no episode for half the window"})
		}
		return
	}
	intent := Intent{Step: Recover, At: d.LastCounted.Add(p.window() / 2)}
	switch {
	case p.Settings.Degraded >= policy.Taint && !d.Taintable && !d.Dead:
		intent = Intent{Step: AwaitTaintPlace}
	case p.Settings.Degraded == policy.Evict && !d.Tally.WarrantsDrain() && p.stillFailing():
		intent = Intent{Step: AwaitMoreBadTime}
	case d.Failing:
		intent = Intent{Step: StayDegraded}
	}
	// A new process has less evidence than the message that it found, so it leaves that for a while.
	outdated := !p.Manager.DryRun && d.Tally.Degraded() && p.Now.Sub(cmp.Or(d.Reported, p.LedSince)) >= p.window()/2
	if p.Object.Degraded != v1.ConditionTrue || outdated {
		intent.Send, intent.Reason = action.SetDegraded, "Node was "+d.Tally.String()+"."
	}
	p.intend(intent)
}

// drainable leaves a silent node the pods whose owners want them to stay on one.
func (p planner) drainable(pod *inventory.Pod) bool {
	patient := eviction.FirstToleration(pod.Tolerations, &v1.Taint{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoExecute})
	return pod.Movable && !pod.Terminating && !pod.Attempts().Removed &&
		eviction.FirstToleration(pod.Tolerations, &v1.Taint{Key: taints.DegradedKey, Effect: v1.TaintEffectNoSchedule}) == nil &&
		(p.State() != liveness.Confirmed || patient == nil || patient.TolerationSeconds != nil)
}

// drainOrder puts the least important pods first, and among equals those without limits, which are the likely cause.
func drainOrder(a, b *inventory.Pod) int {
	return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.QoS, b.QoS), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// drainPods moves pods off a degraded node, slowly, in the hope of curing it.
func (p planner) drainPods() {
	if p.Settings.Degraded != policy.Evict || !p.wantsDegradedTaint() || !slices.ContainsFunc(p.Object.Taints, taints.IsDegraded) ||
		!p.Degraded.Tally.WarrantsDrain() || p.Degraded.Dead {
		return
	}
	line := p.Seat.Line(zones.Drains)
	pods := slices.DeleteFunc(slices.SortedFunc(slices.Values(p.Pods), drainOrder), func(pod *inventory.Pod) bool { return !p.drainable(pod) })
	if len(pods) == 0 || !p.stillFailing() {
		p.Lines[zones.Drains] = len(pods) > 0 && line.Head() == p.Name
		return
	}
	// Pods that may not go must not keep the zone's other nodes waiting.
	next := slices.IndexFunc(pods, func(pod *inventory.Pod) bool { return p.mayTry(pod.Attempts().Backoff(action.PodRemoval)) })
	if next < 0 || p.removalsHang() {
		p.intend(Intent{Step: Drain, Held: budgetHold(pods[0], time.Time{})})
	} else if p.Lines[zones.Drains] = line.IsNext(p.Name); p.Lines[zones.Drains] {
		p.drain(pods[next], line)
	} else {
		p.intend(Intent{Step: AwaitDrainTurn, About: line.Head()})
	}
}

func (p planner) drain(pod *inventory.Pod, line *zones.Pacer) {
	brake := p.Zones.WaryPace(p.Seat.Zone, p.Node).Brake
	if brake != nil && brake.Cause == records.ZoneDisruption {
		brake.Detail = "zone " + zones.DisplayName(p.Object.Zone) + " is in PartialDisruption, or would be with its late nodes, so nothing is drained"
	}
	intent := Intent{Step: Drain, Held: cmp.Or(p.held(hold.Draining), brake)}
	// The previous leader may have moved a pod just before it went.
	switch opens := cluster.Later(line.Landed(), p.LedSince).Add(DrainStep(p.Manager)); {
	case intent.Held != nil:
	case !p.reached(opens):
		intent.At = opens
	case !slices.ContainsFunc(p.Pods, func(other *inventory.Pod) bool { return other.Attempts().Writing }):
		intent.Send, intent.Pod, intent.Reason = action.DrainPod, pod, "its node is degraded: "+p.Degraded.Tally.String()
	}
	p.intend(intent)
}
