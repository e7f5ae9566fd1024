package engine

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

const (
	// From this many waiting checks on, or beyond this many a second, one list replaces them.
	manyChecks       = 8
	singleChecksASec = 20
)

// leaseChecks counts the Leases read one by one in the present second.
type leaseChecks struct {
	second time.Time
	single int
}

func (e *Engine) grace(n *node) time.Duration {
	if n.obj.Ready == "" {
		return e.settings.StartupGracePeriod.Duration
	}
	return e.settings.GracePeriod.Duration
}

func (n *node) renews() bool { return n.lease != nil && n.lease.Interval > 0 }

func (e *Engine) lateAfter(n *node) time.Duration {
	if n.renews() {
		return min(2*n.lease.Interval, e.grace(n))
	}
	return e.grace(n)
}

func (e *Engine) late(n *node) bool {
	return n.pulse.Quiet() && e.sight.Since(n.pulse.Heard, e.now) >= e.lateAfter(n)
}

func (e *Engine) firstSight(n *node) {
	n.pulse.Name = n.name
	switch {
	case n.obj.Ready == v1.ConditionUnknown:
		n.presumed = true
		e.tracker.Presume(&n.pulse, e.sight.Stamp(e.now))
	case n.obj.Ready == "" && n.lease == nil && !e.views[cluster.Nodes].synced:
		// Later on we see a node as it is created, or else were blind when it was.
		created := e.sight.Stamp(e.now)
		created.At = cluster.NotBefore(n.obj.Created, e.now)
		e.tracker.Presume(&n.pulse, created)
	default:
		e.heartbeat(n)
	}
}

func (e *Engine) heartbeat(n *node) {
	wasQuiet := n.pulse.Quiet()
	e.tracker.Beat(&n.pulse, e.sight.Stamp(e.now), e.lateAfter(n))
	if wasQuiet {
		if n.silent {
			e.log.Info("A silent node is heard again", "node", n.name)
		}
		n.presumed, n.silent, n.expired = false, false, time.Time{}
		e.setOverdue(n, false)
		e.trackEpisode(n)
		e.touch(n)
	}
}

// graceStart is the later of the last heartbeat and the last new grace period for all.
func (e *Engine) graceStart(n *node) health.Stamp {
	if e.graceFloor.At.After(n.pulse.Heard.At) {
		return e.graceFloor
	}
	return n.pulse.Heard
}

func (e *Engine) setOverdue(n *node, overdue bool) {
	switch {
	case overdue && !n.overdue:
		e.history.overdue++
		e.holds.mass.victimHeard = health.Later(e.holds.mass.victimHeard, n.pulse.Heard.At)
	case !overdue && n.overdue:
		e.history.overdue--
	}
	n.overdue = overdue
}

// judgeSilence works out whether a quiet node's time is up.
func (e *Engine) judgeSilence(n *node) {
	if !n.pulse.Quiet() {
		return
	}
	e.wake(n, e.now.Add(e.lateAfter(n)-e.sight.Since(n.pulse.Heard, e.now)))
	allowed := e.grace(n)
	if n.presumed && n.obj.Ready == v1.ConditionUnknown {
		// Somebody has waited out its grace period; what is left is to see that it is still silent.
		allowed = e.lateAfter(n)
	}
	left := allowed - e.sight.Since(e.graceStart(n), e.now)
	e.setOverdue(n, left <= 0 || n.silent)

	wait := max(left, e.settlingWait(n, left))
	blind := e.sight.Blind() != 0
	switch {
	case blind || wait > 0:
		n.expired = time.Time{}
	case n.expired.IsZero():
		n.expired, n.deadline = e.now, e.now.Add(left)
	}
	if !blind {
		e.wake(n, e.now.Add(left))
		e.wake(n, e.now.Add(wait))
	}
	if n.obj.Ready != v1.ConditionUnknown {
		at, held := e.now.Add(wait), (*records.Hold)(nil)
		if blind || wait > max(left, 0) {
			held = e.blindHold()
		}
		if blind || wait <= 0 {
			at = time.Time{}
		}
		n.expect("mark Unknown", at, held)
	}
	n.silent = n.silent || e.confirmedSilent(n)
}

// settlingWait is the time that a node, with so much of its grace period left, still
// gets to return after blindness. With a flapping API server that ends with our patience.
func (e *Engine) settlingWait(n *node, left time.Duration) time.Duration {
	s := &e.sight
	// Time that it was overdue before the trouble began, say while nobody led, uses none up.
	wait := min(s.settled.Sub(e.now), max(left, -s.Since(s.doubted, e.now))+e.patience())
	if regained, _ := s.Regained(); n.renews() && !regained.IsZero() {
		wait = max(wait, min(regained.Add(e.lateAfter(n)).Sub(e.now), left+e.patience()))
	}
	return wait
}

// confirmedSilent reports whether the API server showed no heartbeat just now,
// when asked after the node's time was up.
func (e *Engine) confirmedSilent(n *node) bool {
	return !n.expired.IsZero() &&
		(n.w().leaseRead.shows(n.expired, e.now) || e.views[cluster.Leases].poll.shows(n.expired, e.now))
}

func (e *Engine) checkLease(n *node) (action.Request, bool) {
	if n.expired.IsZero() || n.silent && n.obj.Ready == v1.ConditionUnknown || e.confirmedSilent(n) {
		return e.readLateLease(n)
	}
	w := n.w()
	if w.leaseRead.busy || w.writing || n.silent && !e.mayTry(n, &w.mark) || !e.mayTry(n, &w.leaseRead.retry) {
		return none()
	}
	// The taint that follows needs a fresh look at the pause: ask for both at once.
	e.pauseIsFresh(n)
	return action.Request{Kind: action.ReadLease, Resource: cluster.Leases, Node: n.obj}, true
}

// readLateLease stands in for the watch and the lists, once in a renewal interval.
func (e *Engine) readLateLease(n *node) (action.Request, bool) {
	if !n.pulse.Quiet() || !e.gates.leasesUnlisted || n.lease == nil {
		return none()
	}
	r := &n.w().leaseRead
	if due := r.sent.Add(e.interval()); e.now.Before(due) {
		e.wake(n, due)
		return none()
	}
	if r.busy || !e.mayTry(n, &r.retry) {
		return none()
	}
	return action.Request{Kind: action.ReadLease, Resource: cluster.Leases, Node: n.obj}, true
}

// nextLeaseCheck reads few Leases one by one, which is quick, and many by list
// unless lists are slow or fail.
func (e *Engine) nextLeaseCheck() (action.Request, bool) {
	v, c := &e.views[cluster.Leases], &e.checks
	if e.now.Sub(c.second) >= time.Second {
		*c = leaseChecks{second: e.now}
	}
	spent := c.single >= singleChecksASec
	switch waiting := e.queues[LeaseChecks].len(); {
	case waiting == 0:
		return none()
	case v.poll.busy && e.now.Sub(v.polled) < e.settings.Freshness && v.poll.failures == 0:
		return none()
	case (waiting >= manyChecks || spent) && !v.poll.busy && !e.backedOff(&v.poll.retry):
		if !e.mayPoll(v, Tick) {
			return none()
		}
		return e.poll(action.Request{Kind: action.List, Resource: cluster.Leases})
	}
	request, ok := e.nextOf(LeaseChecks)
	if ok {
		c.single++
	}
	return request, ok
}

func (e *Engine) markUnknown(n *node) (action.Request, bool) {
	if n.obj.Ready == v1.ConditionUnknown || !e.confirmedSilent(n) {
		return none()
	}
	return e.writeNode(n, &n.w().mark, action.Request{
		Kind: action.MarkUnknown, Due: n.deadline,
		Reason: fmt.Sprintf("no heartbeat for %v, and %v are allowed", e.now.Sub(n.pulse.Heard.At).Round(time.Second), e.grace(n)),
	})
}

func (e *Engine) findAndMarkPods(n *node) (action.Request, bool) {
	if request, ok := e.markPods(n); ok {
		return request, true
	}
	return e.relistPods(n)
}

func (e *Engine) markPods(n *node) (action.Request, bool) {
	if !n.silent || n.obj.Ready != v1.ConditionUnknown {
		return none()
	}
	held := e.markingHold()
	for _, p := range n.pods {
		if !p.obj.InService {
			continue
		}
		if n.expect("mark pods not ready", time.Time{}, held); held != nil {
			break
		}
		if request, ok := e.writePod(n, p, &p.w().mark, action.Request{Kind: action.MarkPod, Reason: "its node is Unknown and silent"}); ok {
			return request, true
		}
	}
	return none()
}
