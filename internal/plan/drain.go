package plan

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/conditions"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// longestLeaving is how long the pods that a condition rule has evicted keep their node's turn while they stop.
const longestLeaving = time.Minute

// drain is one reason to move a node's pods with the Eviction API.
type drain struct {
	// taint is the node's mark of it. Pods that tolerate it stay.
	taint  string
	reason string
	// step is the time between two pods, and active false while the drain rests but keeps its turn.
	step   time.Duration
	active bool
}

// drainOf returns the drain that a node is due for, or nil. It waits for the taint, or the pods might come straight back.
func (p planner) drainOf() *drain {
	switch own := p.ownTaints(); {
	case p.Conditions.Drain && p.Conditions.Place == conditions.Placed && slices.ContainsFunc(p.Object.Taints, taints.IsUnhealthy):
		return &drain{taint: taints.UnhealthyKey, reason: ruleReason(p.View), active: true}
	case p.Settings.Degraded == policy.Evict && own.Degraded && slices.ContainsFunc(p.Object.Taints, taints.IsDegraded) && p.Degraded.Tally.WarrantsDrain() && !p.Degraded.Dead:
		// Slowly, in the hope of curing it.
		return &drain{taint: taints.DegradedKey, reason: "its node is degraded: " + p.Degraded.Tally.String(), step: p.drainStep(), active: p.stillFailing()}
	}
	return nil
}

// drainable leaves a silent node the pods whose owners want them to stay on one.
func (p planner) drainable(pod *cache.PodInfo, d *drain) bool {
	patient := eviction.FirstToleration(pod.Tolerations, &v1.Taint{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoExecute})
	return pod.Movable && !leaving(pod) &&
		eviction.FirstToleration(pod.Tolerations, &v1.Taint{Key: d.taint, Effect: v1.TaintEffectNoSchedule}) == nil &&
		(p.State() != liveness.Confirmed || patient == nil || patient.TolerationSeconds != nil)
}

func leaving(pod *cache.PodInfo) bool { return pod.Terminating || pod.Attempts().Removed }

// drainOrder puts the least important pods first, and among equals those without limits, which are the likely cause.
func drainOrder(a, b *cache.PodInfo) int {
	return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.QoS, b.QoS), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// drainPods moves pods off a degraded or unhealthy node, one node in a zone at a time.
func (p planner) drainPods() {
	d := p.drainOf()
	if d == nil {
		return
	}
	line := p.Membership.Queue(zones.DrainQueue)
	itsTurn := line.Head() == p.Name
	// A drain without steps is over in a moment, so its turn lasts until its pods have stopped.
	p.Queues[zones.DrainQueue] = itsTurn && d.step == 0 && slices.ContainsFunc(p.Pods, leaving) && !p.reached(line.Landed().Add(longestLeaving))
	pods := slices.DeleteFunc(slices.SortedFunc(slices.Values(p.Pods), drainOrder), func(pod *cache.PodInfo) bool { return !p.drainable(pod, d) })
	if len(pods) == 0 {
		return
	}
	if !d.active {
		p.Queues[zones.DrainQueue] = itsTurn
		return
	}
	next := slices.IndexFunc(pods, func(pod *cache.PodInfo) bool { return p.mayTry(pod.Attempts().Backoff(action.PodRemoval)) })
	// Pods that may not go must not keep the zone's other nodes waiting.
	switch {
	case next < 0 || p.removalsHang():
		p.intend(Intent{Step: Drain, Held: budgetHold(pods[0], time.Time{}, time.Time{})})
	case p.Holds.Alone&hold.Draining != 0:
		p.intend(Intent{Step: Drain, Held: p.held(hold.Draining)})
	case p.Settings.Rate != nil && *p.Settings.Rate == 0:
		p.intend(Intent{Step: Drain, Held: p.Zones.PaceCountingLateNodes(p.Membership.Zone, p.TrackedNode).Brake})
	case line.IsNext(p.Name):
		p.Queues[zones.DrainQueue] = true
		p.drainPod(pods[next], d, line)
	default:
		intent := Intent{Step: AwaitDrainTurn, About: line.Head()}
		if d.step == 0 {
			// The line has no queue, so that nobody is woken when it is free.
			p.wake(p.Now.Add(time.Second))
			intent.Held = p.held(hold.Draining)
		}
		p.intend(intent)
	}
}

func (p planner) drainPod(pod *cache.PodInfo, d *drain, line *zones.Queue) {
	brake := p.Zones.PaceCountingLateNodes(p.Membership.Zone, p.TrackedNode).Brake
	if brake != nil && brake.Cause == records.ZoneDisruption {
		brake.Detail = "zone " + zones.DisplayName(p.Object.Zone) + " is in PartialDisruption, or would be with its late nodes, so nothing is drained"
	}
	intent := Intent{Step: Drain, Held: cmp.Or(p.held(hold.Draining), brake)}
	// The previous leader may have moved a pod just before it went.
	opens := kube.Later(line.Landed(), p.LedSince).Add(d.step)
	switch opens = kube.Later(opens, p.SettingsChanged.Add(p.Monitor.TwoIntervals())); {
	case intent.Held != nil && d.step == 0:
		// Other nodes' recovery can lift a brake.
		p.wake(p.Now.Add(time.Second))
	case intent.Held != nil:
	case !p.reached(opens):
		intent.At = opens
	case !slices.ContainsFunc(p.Pods, func(other *cache.PodInfo) bool { return other.Attempts().Writing }):
		intent.Send, intent.Pod, intent.Reason, intent.Rest = action.DrainPod, pod, d.reason, d.step
	}
	p.intend(intent)
}
