package liveness

import (
	"cmp"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// comebackIntervals covers the minute and more for which a returning kubelet's
// own Node informer may back off, before which it posts no status.
const comebackIntervals = 9

// outage is the time from a node's ceasing to be Ready until it is Ready again.
type outage struct {
	began time.Time
	// returned is its kubelet's first heartbeat while it was Unknown.
	returned reachability.Stamp
	comeback Comeback
}

// Comeback is the wait for an Unknown node whose kubelet is heard again. There is one in an outage.
type Comeback struct {
	// Until is set while the wait lasts.
	Until time.Time
	// Ended is when it ended. What came due before that stays until Lingers.
	Ended, Lingers time.Time
}

// Comeback returns the wait as last judged.
func (n *TrackedNode) Comeback() Comeback { return n.outage.comeback }

func (t *Tracker) followReadiness(n *TrackedNode) {
	if n.Object.Ready == v1.ConditionTrue {
		n.outage = outage{}
	} else {
		n.outage.began = cmp.Or(n.outage.began, t.monitor.Now())
	}
}

func (t *Tracker) judgeOutage(n *TrackedNode, again *kube.Alarm) {
	if n.outage.returned.At.IsZero() {
		return
	}
	c, now, interval := &n.outage.comeback, t.monitor.Now(), t.monitor.Interval()
	if n.renews() {
		interval = min(n.Lease.Interval, n.Grace())
	}
	switch left := comebackIntervals*interval - t.monitor.Since(n.outage.returned); {
	case n.Object.Ready == v1.ConditionUnknown && n.state < Lapsed && left > 0:
		c.Until = now.Add(left)
		again.Set(now, c.Until)
	case !c.Until.IsZero():
		// Kubelets often return by way of Ready=False.
		*c = Comeback{Ended: now, Lingers: now.Add(min(2*interval, left))}
	}
}

// GiveNewGrace starts every node's grace period again.
func (t *Tracker) GiveNewGrace() { t.newGrace = t.monitor.Stamp() }

// NewGrace returns, for a node that has been down since before GiveNewGrace, when that
// grace period would end if we were never blind, and how much of it is really left.
func (t *Tracker) NewGrace(n *TrackedNode) (ends time.Time, left time.Duration) {
	if n.outage.began.IsZero() || n.outage.began.After(t.newGrace.At) {
		return time.Time{}, 0
	}
	return t.newGrace.At.Add(n.Grace()), n.Grace() - t.monitor.Since(t.newGrace)
}
