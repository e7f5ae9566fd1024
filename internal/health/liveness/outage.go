package liveness

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// comebackIntervals is the length of a Comeback in renewal intervals. A returning kubelet renews its Lease at once,
// but posts no status while its own Node informer backs off, which can take over a minute.
const comebackIntervals = 9

// outage lasts from when a node stops being Ready until it is Ready again.
type outage struct {
	// began is zero while the node is Ready.
	began time.Time
	// returned is the kubelet's first heartbeat while the node was Unknown.
	returned reachability.Stamp
	comeback Comeback
}

func (o *outage) kubeletReturned() bool { return !o.returned.At.IsZero() }

// Comeback is the wait for the status of an Unknown node whose kubelet is heard again. An outage has at most one, so
// a kubelet that keeps crashing cannot put off evictions for ever.
type Comeback struct {
	// Until is set while the wait lasts.
	Until time.Time
	// Ended is when the wait ended. Evictions that came due before that are held until Lingers.
	Ended   time.Time
	Lingers time.Time
}

// Comeback returns the wait as last judged.
func (n *TrackedNode) Comeback() Comeback { return n.outage.comeback }

// trackOutage begins or ends a node's outage according to its Ready condition.
func (t *Tracker) trackOutage(n *TrackedNode) {
	if n.Object.Ready == v1.ConditionTrue {
		n.outage = outage{}
	} else if n.outage.began.IsZero() {
		n.outage.began = t.monitor.Now()
	}
}

func (t *Tracker) judgeComeback(n *TrackedNode, requeueAt *kube.Alarm) {
	if !n.outage.kubeletReturned() {
		return
	}
	now := t.monitor.Now()
	interval := t.monitor.Interval()
	if n.hasInterval() {
		interval = min(n.Lease.Interval, n.Grace())
	}
	left := comebackIntervals*interval - t.monitor.Since(n.outage.returned)

	comeback := &n.outage.comeback
	awaitsStatus := n.Object.Ready == v1.ConditionUnknown && !n.state.pastGrace()
	if awaitsStatus && left > 0 {
		comeback.Until = now.Add(left)
		requeueAt.Set(now, comeback.Until)
		return
	}
	if !comeback.Until.IsZero() {
		// Kubelets often post Ready=False for a moment before Ready=True.
		*comeback = Comeback{Ended: now, Lingers: now.Add(min(2*interval, left))}
	}
}

// GiveNewGrace starts every node's grace period again.
func (t *Tracker) GiveNewGrace() { t.graceRestart = t.monitor.Stamp() }

// NewGrace describes the grace period that GiveNewGrace gave to a node that has been down since before then. It
// returns when that would end if we were never blind, and how much is really left. Both are zero for other nodes.
func (t *Tracker) NewGrace(n *TrackedNode) (ends time.Time, left time.Duration) {
	wasDown := !n.outage.began.IsZero() && !n.outage.began.After(t.graceRestart.At)
	if !wasDown {
		return time.Time{}, 0
	}
	return t.graceRestart.At.Add(n.Grace()), n.Grace() - t.monitor.Since(t.graceRestart)
}
