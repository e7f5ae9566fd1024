package engine

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/degraded"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/zones"
)

func (e *Engine) drainStep() time.Duration { return e.window() / 20 }

// stillFailing reports whether a node's episodes go on.
func (e *Engine) stillFailing(n *node) bool {
	d := &n.degraded
	return !e.dead(n) && (d.failing() || e.now.Sub(d.lastCounted) < e.drainStep())
}

// drainable leaves a silent node the pods whose owners want them to stay on one.
func drainable(n *node, p *pod) bool {
	if n.silent {
		t := eviction.FirstToleration(p.obj.Tolerations, &v1.Taint{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoExecute})
		if t != nil && t.TolerationSeconds == nil {
			return false
		}
	}
	return !p.leaving() && degraded.Drainable(p.obj)
}

// drainPods moves pods off a degraded node, slowly, in the hope of curing it.
func (e *Engine) drainPods(n *node) (action.Request, bool) {
	const step = "drain one pod"
	d, z := &n.degraded, n.zone
	var pods []*pod
	if e.degradedAction == degraded.Evict && e.wantsDegradedTaint(n) && n.carriesDegradedTaint() && d.tally.WarrantsDrain() {
		pods = slices.DeleteFunc(slices.Clone(n.pods), func(p *pod) bool { return !drainable(n, p) })
	}
	if len(pods) == 0 || e.dead(n) {
		z.stopDraining(n)
		return none()
	}
	if !e.stillFailing(n) {
		return none()
	}
	slices.SortFunc(pods, func(a, b *pod) int { return degraded.DrainOrder(a.obj, b.obj) })
	next := slices.IndexFunc(pods, func(p *pod) bool { return e.mayTry(n, &p.w().removal) })
	if next < 0 || e.removalsHang(n) {
		// Pods that may not go must not keep the zone's other nodes waiting.
		z.stopDraining(n)
		n.expect(step, time.Time{}, budgetHold(pods[0], time.Time{}))
		return none()
	}
	if z.draining = cmp.Or(z.draining, n); z.draining != n {
		n.expect(step+" once "+z.draining.name+" is done", time.Time{}, nil)
		return none()
	}
	_, brake := e.waryRate(n)
	if brake != nil && brake.Cause == records.ZoneDisruption {
		brake.Detail = "zone " + zones.DisplayName(z.key) + " is in PartialDisruption, or would be with its late nodes, so nothing is drained"
	}
	if held := cmp.Or(e.evictionHold(), brake); held != nil {
		n.expect(step, time.Time{}, held)
		return none()
	}
	// The previous leader may have moved a pod just before it went.
	if opens := health.Later(z.drained, e.holds.ledSince).Add(e.drainStep()); e.now.Before(opens) {
		n.expect(step, opens, nil)
		e.wake(n, opens)
		return none()
	}
	n.expect(step, time.Time{}, nil)
	if slices.ContainsFunc(n.pods, func(p *pod) bool { return p.work != nil && p.work.writing }) {
		return none()
	}
	return e.removePod(n, pods[next], action.Request{Kind: action.DrainPod, Reason: "its node is degraded: " + d.tally.String()})
}

func (z *zone) stopDraining(n *node) {
	if z.draining == n {
		z.draining = nil
	}
}

func (e *Engine) drainDone(n *node, p *pod, result action.Result) {
	if result.Outcome == action.OK || result.Outcome == action.Lost {
		n.zone.drained = e.now
	}
	if p != nil && result.Outcome != action.OK && result.Outcome != action.Outdated {
		// Passed over until the next step, so that the pods behind it get their turn.
		p.work.removal.notBefore = health.Later(p.work.removal.notBefore, e.now.Add(e.drainStep()))
	}
}
