package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/conditions"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

const (
	// longestTermination is how long the pods that a condition rule has evicted keep their node's turn while they stop.
	longestTermination = time.Minute
	// drainRecheck is how often a condition rule's drain looks again at what others keep it waiting for.
	drainRecheck = time.Second
)

// drain is one reason to move a node's pods with the Eviction API.
type drain struct {
	// taintKey is that of the NoSchedule taint that goes with the drain. Pods that tolerate it stay.
	taintKey string
	reason   string
	// spacing is the time between two pods. It is zero for a condition rule, whose pods go as fast as they may.
	spacing time.Duration
	// suspended says that the drain moves no pod for now, but keeps its turn.
	suspended bool
}

// dueDrain returns the drain that a node is due for, or nil. Its taint comes first, or the pods might come back.
func dueDrain(v *View) *drain {
	ruleDrains := v.Conditions.Drain && v.Conditions.Place == conditions.Placed
	repairDrains := v.Errands.Drain && v.Manager.TaintEviction
	if (ruleDrains || repairDrains) && v.hasTaint(taints.IsUnhealthy) {
		return &drain{taintKey: taints.UnhealthyKey, reason: unhealthyReason(v)}
	}

	if v.Settings.Degraded != policy.Evict || v.Degraded.Dead || !v.Degraded.Tally.WarrantsDrain() {
		return nil
	}
	if !ownTaints(v).Degraded || !v.hasTaint(taints.IsDegraded) {
		return nil
	}
	// A degraded node is drained slowly, in the hope that losing one pod cures it.
	return &drain{
		taintKey:  taints.DegradedKey,
		reason:    "its node is degraded: " + v.Degraded.Tally.String(),
		spacing:   degradedDrainSpacing(v),
		suspended: !stillFailing(v),
	}
}

// drainTurn is what drainPods decides.
type drainTurn struct {
	decision
	// queued says that the node has, or takes, its zone's one turn to be drained.
	queued bool
	// taintKey is that of the drain that is due, if one is.
	taintKey string
}

// drainPods moves pods off a degraded or unhealthy node, one node in a zone at a time.
func drainPods(v *View) drainTurn {
	var turn drainTurn
	d := dueDrain(v)
	if d == nil {
		return turn
	}
	turn.taintKey = d.taintKey
	queue := v.Membership.Queue(zones.DrainQueue)
	hasTurn := queue.Head() == v.Name
	if hasTurn && d.spacing == 0 && slices.ContainsFunc(v.Pods, leaving) {
		// Such a drain is over in a moment, so its turn lasts until its pods have stopped.
		turnEnds := queue.LastWrite().Add(longestTermination)
		turn.queued = v.Now.Before(turnEnds)
		turn.Wait = waitUntil(v, turnEnds)
	}

	pods := podsToDrain(v, d)
	if len(pods) == 0 {
		return turn
	}
	if d.suspended {
		turn.queued = hasTurn
		return turn
	}

	// A node that could not use the turn does not take it, so that it keeps no other node waiting.
	pod, wait := nextPodToDrain(v, pods)
	turn.include(wait)
	switch {
	case pod == nil:
		turn.intents = []Intent{{Step: Drain, Held: budgetHold(pods[0], time.Time{}, time.Time{})}}
	case v.Holds.OnNodeAlone(hold.Draining):
		turn.intents = []Intent{{Step: Drain, Held: v.Holds.Against(hold.Draining)}}
		turn.include(waitForHold(v, hold.Draining))
	case v.Settings.EvictionRate != nil && *v.Settings.EvictionRate == 0:
		turn.intents = []Intent{{Step: Drain, Held: drainBrake(v)}}
	case queue.IsNext(v.Name):
		turn.queued = true
		turn.add(drainPod(v, d, pod, queue.LastWrite()))
	default:
		turn.add(awaitDrainTurn(v, d, queue.Head()))
	}
	return turn
}

// podsToDrain returns the pods that a drain has yet to move, in their order.
func podsToDrain(v *View, d *drain) []*cache.PodInfo {
	var pods []*cache.PodInfo
	for _, pod := range v.Pods {
		if drainable(v, d, pod) {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, drainOrder)
	return pods
}

// DrainMoves reports whether a drain that goes with a taint is to move a pod: one that its owner would start
// elsewhere, and that does not tolerate the taint.
func DrainMoves(pod *kube.Pod, taintKey string) bool {
	taint := v1.Taint{Key: taintKey, Effect: v1.TaintEffectNoSchedule}
	return pod.Movable && eviction.FirstToleration(pod.Tolerations, &taint) == nil
}

func drainable(v *View, d *drain, pod *cache.PodInfo) bool {
	if !DrainMoves(pod.Pod, d.taintKey) || leaving(pod) {
		return false
	}
	// A silent node keeps the pods whose owners want them to stay on one for ever.
	unreachable := v1.Taint{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoExecute}
	toleration := eviction.FirstToleration(pod.Tolerations, &unreachable)
	staysForEver := toleration != nil && toleration.TolerationSeconds == nil
	return !v.confirmedSilent() || !staysForEver
}

func leaving(pod *cache.PodInfo) bool { return pod.Terminating || pod.Attempts().Removed }

// drainOrder puts the least important pods first, and among equals those without limits, which are the likely cause.
func drainOrder(a, b *cache.PodInfo) int {
	return cmp.Or(
		cmp.Compare(a.Priority, b.Priority),
		cmp.Compare(a.QoS, b.QoS),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
	)
}

// nextPodToDrain returns the first pod whose removal is not backed off. It is nil too while removals hang.
func nextPodToDrain(v *View, pods []*cache.PodInfo) (*cache.PodInfo, Wait) {
	var wait Wait
	for _, pod := range pods {
		ok, podWait := mayTry(v, pod.Attempts().Backoff(action.PodRemoval))
		wait.include(podWait)
		if !ok {
			continue
		}
		hanging, untilHanging := removalsHang(v)
		wait.include(untilHanging)
		if hanging {
			return nil, wait
		}
		return pod, wait
	}
	return nil, wait
}

// awaitDrainTurn waits for the drain of another node.
func awaitDrainTurn(v *View, d *drain, other string) decision {
	intent := Intent{Step: AwaitDrainTurn, About: other}
	if d.spacing > 0 {
		return intend(intent)
	}
	intent.Held = v.Holds.Against(hold.Draining)
	// Only the node that has the turn is in the queue, so nothing tells the others when the turn is free.
	return decision{intents: []Intent{intent}, Wait: waitUntil(v, v.Now.Add(drainRecheck))}
}

// drainPod evicts one pod of the node that has the turn. previous is when the zone's last pod was drained.
func drainPod(v *View, d *drain, pod *cache.PodInfo, previous time.Time) decision {
	held := v.Holds.Against(hold.Draining)
	if held == nil {
		held = drainBrake(v)
	}
	if held != nil {
		waiting := intend(Intent{Step: Drain, Held: held})
		if d.spacing == 0 {
			// Other nodes' recovery can lift a brake.
			waiting.Wait = waitUntil(v, v.Now.Add(drainRecheck))
		}
		return waiting
	}

	// The previous leader may have drained a pod just before it went.
	earliest := kube.Later(previous, v.LeaderSince).Add(d.spacing)
	// An operator gets time to undo a change of policy.
	earliest = kube.Later(earliest, v.SettingsChanged.Add(v.Monitor.TwoIntervals()))
	if v.Now.Before(earliest) {
		return decision{intents: []Intent{{Step: Drain, At: earliest}}, Wait: waitUntil(v, earliest)}
	}

	beingWritten := func(other *cache.PodInfo) bool { return other.Attempts().Writing }
	if slices.ContainsFunc(v.Pods, beingWritten) {
		return intend(Intent{Step: Drain})
	}
	return intend(Intent{Step: Drain, Send: action.DrainPod, Pod: pod, Reason: d.reason, RetryDelay: d.spacing})
}

// drainBrake returns what slows the taints of the node's zone, or nil. Whatever slows those stops a drain.
func drainBrake(v *View) *records.Hold {
	brake := v.Zones.PaceCountingLateNodes(v.Membership.Zone, v.TrackedNode).Brake
	if brake == nil || brake.Cause != records.ZoneDisruption {
		return brake
	}
	detail := fmt.Sprintf("so many nodes of zone %s are unhealthy or late that none is drained",
		zones.DisplayName(v.Object.Zone))
	return &records.Hold{Cause: records.ZoneDisruption, Detail: detail}
}
