package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/degraded"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

func (e *Engine) drainStep() time.Duration { return e.window() / 20 }

// stillFailing reports whether episodes go on. One that lasts half the window is
// no longer an episode but a dead node, which the lifecycle taints deal with.
func (e *Engine) stillFailing(d *degradation) bool {
	switch {
	case d.excused:
		return false
	case d.bad:
		return e.now.Sub(d.began) < e.window()/2
	}
	return e.now.Sub(d.ended) < e.drainStep()
}

// drainPods moves pods off a degraded node, slowly, in the hope of curing it.
func (e *Engine) drainPods(n *node) (action.Request, bool) {
	const step = "drain one pod"
	d, z := &n.degraded, n.zone
	var pods []*pod
	if e.degradedAction == degraded.Evict && e.wantsDegradedTaint(n) && n.carriesDegradedTaint() && d.tally.WarrantsDrain() {
		pods = slices.DeleteFunc(slices.Clone(n.pods), func(p *pod) bool { return p.leaving() || !degraded.Drainable(p.obj) })
	}
	if len(pods) == 0 || d.bad && e.now.Sub(d.began) >= e.window()/2 {
		if z.draining == n {
			z.draining = nil
		}
		return none()
	}
	if !e.stillFailing(d) {
		return none()
	}
	if z.draining = cmp.Or(z.draining, n); z.draining != n {
		n.expect(step+" once "+z.draining.name+" is done", time.Time{}, nil)
		return none()
	}
	rate, brake := e.waryRate(n)
	if held := cmp.Or(e.evictionHold(), brake); held != nil || rate == 0 {
		n.expect(step, time.Time{}, held)
		return none()
	}
	// The previous leader may have moved a pod just before it went.
	if opens := health.Later(z.drained, e.holds.ledSince).Add(e.drainStep()); e.now.Before(opens) {
		n.expect(step, opens, nil)
		e.wake(n, opens)
		return none()
	}

	slices.SortFunc(pods, func(a, b *pod) int { return degraded.DrainOrder(a.obj, b.obj) })
	if slices.ContainsFunc(n.pods, func(p *pod) bool { return p.work != nil && p.work.writing }) {
		return none()
	}
	for _, p := range pods {
		if e.mayTry(n, &p.w().removal) {
			n.expect(step, time.Time{}, nil)
			return e.removePod(n, p, action.Request{Kind: action.DrainPod, Reason: "its node is degraded: " + d.tally.String()})
		}
	}
	var held *records.Hold
	if pods[0].work.overBudget {
		held = &records.Hold{Cause: records.Budget, Detail: "a PodDisruptionBudget protects pod " + pods[0].obj.Key()}
	}
	n.expect(step, time.Time{}, held)
	return none()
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
