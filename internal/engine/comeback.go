package engine

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

// comebackIntervals covers the minute and more for which a returning kubelet's
// own Node informer may back off, before which it posts no status.
const comebackIntervals = 9

// comeback is the wait for an Unknown node whose kubelet is heard again. There is one in an outage.
type comeback struct {
	heard   health.Stamp
	waiting bool
	// ended is when the wait ended. What came due before that stays until lingers.
	ended, lingers time.Time
}

// heardAgain takes in a heartbeat that is more than a first sight.
func (e *Engine) heardAgain(n *node) {
	n.heard = true
	if n.obj.Ready == v1.ConditionUnknown && n.comeback.heard.At.IsZero() {
		n.comeback.heard = e.sight.Stamp(e.now)
		e.touch(n)
	}
	e.heartbeat(n)
}

// followReadiness notes the start and the end of a node's outage.
func (e *Engine) followReadiness(n *node) {
	switch {
	case n.obj.Ready == v1.ConditionTrue:
		n.wentDown, n.comeback = time.Time{}, comeback{}
	case n.wentDown.IsZero():
		n.wentDown = e.now
	}
}

// comebackHold returns what keeps the pods of a returning node, or nil.
func (e *Engine) comebackHold(n *node) *records.Hold {
	c := &n.comeback
	if c.heard.At.IsZero() {
		return nil
	}
	interval := e.interval()
	if n.renews() {
		interval = min(n.lease.Interval, e.grace(n))
	}
	ends := e.now.Add(comebackIntervals*interval - e.sight.Since(c.heard, e.now))
	was := c.waiting
	if c.waiting = n.obj.Ready == v1.ConditionUnknown && !n.overdue && e.now.Before(ends); c.waiting {
		e.wake(n, ends)
		return &records.Hold{Cause: records.Returning, Detail: "its kubelet is heard again, and gets time to post its status", Until: ends}
	}
	if was {
		// Kubelets often return by way of Ready=False.
		c.ended, c.lingers = e.now, e.now.Add(min(2*interval, ends.Sub(e.now)))
	}
	return nil
}

// resumed is when a node's lifecycle evictions last became possible.
func (e *Engine) resumed(n *node) time.Time {
	resumed := health.Later(e.holds.resumed, n.comeback.ended)
	if e.wasDownWithAll(n) {
		resumed = health.Later(resumed, e.graceFloor.At.Add(e.grace(n)))
	}
	return resumed
}

func (e *Engine) wasDownWithAll(n *node) bool {
	return !n.wentDown.IsZero() && !n.wentDown.After(e.graceFloor.At)
}

// newGraceHold spares a node that is still down just after a full disruption,
// because zones come back one after another.
func (e *Engine) newGraceHold(n *node) *records.Hold {
	left := e.grace(n) - e.sight.Since(e.graceFloor, e.now)
	if !e.wasDownWithAll(n) || left <= 0 {
		return nil
	}
	e.wake(n, e.now.Add(left))
	return &records.Hold{Cause: records.FullDisruption, Detail: "a full disruption has just ended, and every node has a new grace period", Until: e.now.Add(left)}
}

// noticeEndOfFullDisruption gives a process that starts cold the new grace period
// too, if every Ready node has only just come back.
func (e *Engine) noticeEndOfFullDisruption() {
	grace := e.settings.GracePeriod.Duration
	for _, n := range e.nodes {
		if n.obj != nil && n.obj.Ready == v1.ConditionTrue && (!n.obj.Excluded || e.census.Nodes == 0) &&
			(e.now.Sub(n.obj.ReadySince) > grace || n.obj.ReadySince.Sub(n.obj.Created) <= grace) {
			return
		}
	}
	if whole := e.wholeCluster(); whole.Unhealthy > 0 && !whole.Down() {
		e.graceFloor = e.sight.Stamp(e.now)
	}
}
