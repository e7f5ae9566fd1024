package liveness

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// State is how far a node's silence has got. The states are in order.
//
//	Alive             -> Late               two renewal intervals pass
//	Late              -> AwaitingLeaseRead  the grace period ends
//	Late              -> AwaitingSight      it ends while kubelets get time to return from an API server outage
//	AwaitingSight     -> AwaitingLeaseRead  that time is over
//	AwaitingLeaseRead -> AwaitingSight      we become blind
//	AwaitingLeaseRead -> Confirmed          a live read of the Lease shows no renewal
//	Confirmed         -> AwaitingSight      something hints that the kubelet is back (Unconfirm)
//	any state         -> Alive              a heartbeat arrives
//
// Quiet is no state. It lasts from when a node needs watching until its next heartbeat, and begins with Late or,
// on a node with fencing, as soon as one renewal is missed (TrackedNode.MissedAfter).
type State uint8

const (
	// Alive is a node whose heartbeats come in time.
	Alive State = iota
	// Late is a node that has missed two renewals.
	Late
	// AwaitingSight is a node whose grace period is over, while we are blind or have just been.
	AwaitingSight
	// AwaitingLeaseRead is a node whose grace period is over, and that awaits a live read of its Lease.
	AwaitingLeaseRead
	// Confirmed is a node whose silence the API server has confirmed. It may be marked Unknown.
	Confirmed
)

// String returns the state's name.
func (s State) String() string {
	return [...]string{"Alive", "Late", "AwaitingSight", "AwaitingLeaseRead", "Confirmed"}[s]
}

func (s State) pastGrace() bool { return s >= AwaitingSight }

// Countdown is the time that a quiet node has left. It is zero for other nodes.
type Countdown struct {
	// Left is the rest of the grace period.
	Left time.Duration
	// Wait is the time until its Lease is read, unless we become blind. It exceeds Left after an outage.
	Wait time.Duration
	// RequeueAt is when the node needs judging again.
	RequeueAt kube.Alarm
}

// Update moves a node to the state that the time and the latest live read of its Lease call for.
func (t *Tracker) Update(n *TrackedNode) Countdown {
	var countdown Countdown
	if n.Quiet() {
		countdown = t.timeLeft(n)
		t.updateExpiry(n, countdown)
		t.setState(n, t.nextState(n, countdown))
	}
	t.judgeComeback(n, &countdown.RequeueAt)
	return countdown
}

func (t *Tracker) timeLeft(n *TrackedNode) Countdown {
	allowed := n.Grace()
	if n.foundUnknown && n.Object.Ready == v1.ConditionUnknown {
		// Another process has waited out the grace period. What is left is to see that the node is still silent.
		allowed = n.LateAfter()
	}
	var timeToReturn time.Duration
	if n.hasInterval() {
		timeToReturn = n.LateAfter()
	}
	left := allowed - t.monitor.Since(t.graceStart(n))
	countdown := Countdown{Left: left, Wait: max(left, t.monitor.SettlingWait(left, timeToReturn))}

	now := t.monitor.Now()
	countdown.RequeueAt.Set(now, now.Add(n.LateAfter()-t.Silence(n)))
	if !t.monitor.Blind() {
		countdown.RequeueAt.Set(now, now.Add(countdown.Left))
		countdown.RequeueAt.Set(now, now.Add(countdown.Wait))
	}
	return countdown
}

// updateExpiry notes the moment at which all waits are over. Blindness resets it, so earlier reads no longer count.
func (t *Tracker) updateExpiry(n *TrackedNode, countdown Countdown) {
	if t.monitor.Blind() || countdown.Wait > 0 {
		n.expiredAt = time.Time{}
		return
	}
	if n.expiredAt.IsZero() {
		n.expiredAt = t.monitor.Now()
		n.graceEnded = n.expiredAt.Add(countdown.Left)
	}
}

func (t *Tracker) nextState(n *TrackedNode, countdown Countdown) State {
	switch {
	case n.state == Confirmed || t.SilenceVerified(n):
		return Confirmed
	case !n.expiredAt.IsZero():
		return AwaitingLeaseRead
	case countdown.Left <= 0:
		return AwaitingSight
	case t.Late(n):
		return Late
	default:
		return Alive
	}
}

// SilenceVerified reports whether a fresh live read, sent after the node expired, showed no renewal.
func (t *Tracker) SilenceVerified(n *TrackedNode) bool {
	if n.expiredAt.IsZero() {
		return false
	}
	return n.Attempts().LeaseRead.Shows(n.expiredAt, t.monitor.Now()) || t.monitor.LeasesListedSince(n.expiredAt)
}

// Unconfirm takes a Confirmed node back to AwaitingSight, so that its Lease is read again.
func (t *Tracker) Unconfirm(n *TrackedNode) {
	n.expiredAt = time.Time{}
	t.setState(n, AwaitingSight)
}

// becomeAlive starts a node's silence again from now.
func (t *Tracker) becomeAlive(n *TrackedNode) {
	missedCutoff := n.heard.At.Before(t.Cutoff(nil))
	if missedCutoff {
		t.revision++
	}
	n.heard = t.monitor.Stamp()
	t.enqueue(n)
	if n.state == Confirmed {
		t.emit(journal.Transition{Kind: journal.HeardAgain, Node: n.Object})
	}
	n.foundUnknown = false
	n.expiredAt = time.Time{}
	t.setState(n, Alive)
}

func (t *Tracker) setState(n *TrackedNode, state State) {
	if state == n.state {
		return
	}
	if state.pastGrace() && !n.state.pastGrace() {
		t.countDeath(n)
	}
	if n.state.pastGrace() && !state.pastGrace() {
		t.deadCount--
	}
	n.state = state
	t.revision++
	t.emit(journal.Transition{Kind: journal.LivenessChanged, Node: n.Object, Detail: state.String()})
}

func (t *Tracker) countDeath(n *TrackedNode) {
	t.deadCount++
	// A very short grace period ends before the other nodes were due to renew, and so says nothing of them.
	if n.Settings.GracePeriod >= t.monitor.TwoIntervals() {
		t.lastDeadHeard = kube.Later(t.lastDeadHeard, n.heard.At)
	}
}

// graceStart is the start of the node's silence, or the last call of GiveNewGrace if that is later.
func (t *Tracker) graceStart(n *TrackedNode) reachability.Stamp {
	if t.graceRestart.At.After(n.heard.At) {
		return t.graceRestart
	}
	return n.heard
}
