// Package liveness follows each node's heartbeats, and says how dead it looks.
// Only time in which we could have heard counts as silence.
package liveness

import (
	"container/list"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// State is how far a node's silence has got. A heartbeat takes any state back to Alive.
type State uint8

const (
	// Alive is a node that is heard in time.
	Alive State = iota
	// Late has missed two renewals.
	Late
	// Lapsed is past its grace period, but we are blind or have just been.
	Lapsed
	// Expired is past its grace period, and awaits a second look at its Lease.
	Expired
	// Confirmed is silent by the API server's own word.
	Confirmed
)

func (s State) String() string {
	return [...]string{"Alive", "Late", "Lapsed", "Expired", "Confirmed"}[s]
}

// TrackedNode is the liveness of one Node object.
type TrackedNode struct {
	*cache.NodeInfo
	state State
	// heard is the last heartbeat, or else our first sight.
	heard reachability.Stamp
	// foundUnknown says that it was Unknown at first sight, and has not been heard since.
	foundUnknown bool
	// beat is the last heartbeat other than a first sight.
	beat time.Time
	// expired is from when a look at its Lease counts, and deadline when its grace period ended.
	expired, deadline time.Time
	outage            outage

	lane  *lane
	place *list.Element
}

// State returns the state as last judged.
func (n *TrackedNode) State() State { return n.state }

// FoundUnknown reports whether it was Unknown at first sight, and has not been heard since.
func (n *TrackedNode) FoundUnknown() bool { return n.foundUnknown }

// Heard returns the last heartbeat, or else our first sight, and which of the two it is.
func (n *TrackedNode) Heard() (at time.Time, heartbeat bool) { return n.heard.At, !n.beat.IsZero() }

// Beat returns the last heartbeat that was no first sight; zero if there was none.
func (n *TrackedNode) Beat() time.Time { return n.beat }

// Expired returns from when a look at its Lease counts, which is zero while none does, and when its grace period ended.
func (n *TrackedNode) Expired() (since, deadline time.Time) { return n.expired, n.deadline }

// Grace returns the silence that it is allowed.
func (n *TrackedNode) Grace() time.Duration {
	if n.Object.Ready == "" {
		return n.Settings.StartupGracePeriod
	}
	return n.Settings.GracePeriod
}

func (n *TrackedNode) renews() bool { return n.Lease != nil && n.Lease.Interval > 0 }

// LateAfter returns the silence that makes it Late.
func (n *TrackedNode) LateAfter() time.Duration {
	if n.renews() {
		return min(2*n.Lease.Interval, n.Grace())
	}
	return n.Grace()
}

// Interval returns how often it renews, or the usual interval if it does not say.
func (n *TrackedNode) Interval(usual time.Duration) time.Duration {
	if n.renews() {
		return n.Lease.Interval
	}
	return usual
}

// Missed returns the silence after which a renewal is 20% behind its time.
func Missed(interval time.Duration) time.Duration { return interval * 6 / 5 }

// MissedAfter returns the silence from which its fence devices are asked why.
func (n *TrackedNode) MissedAfter() time.Duration {
	if n.renews() {
		return min(Missed(n.Lease.Interval), n.Grace())
	}
	return n.Grace()
}

// quietAfter returns the silence from which it needs judging.
func (n *TrackedNode) quietAfter() time.Duration {
	if n.Settings.Fencing != nil {
		return n.MissedAfter()
	}
	return n.LateAfter()
}

// Tracker holds the liveness of all nodes.
type Tracker struct {
	monitor *reachability.Monitor
	emit    journal.Stream
	lanes   []*lane
	quiet   map[*TrackedNode]struct{}
	// nodes counts all, and dead those that are Lapsed or beyond.
	nodes, dead int
	// victimHeard is the last heartbeat of the node that most recently ran out of time.
	victimHeard time.Time
	// newGrace is when every node last got a new grace period.
	newGrace reachability.Stamp
	revision uint64
}

// NewTracker returns an empty Tracker.
func NewTracker(s *reachability.Monitor, emit journal.Stream) *Tracker {
	return &Tracker{monitor: s, emit: emit, quiet: map[*TrackedNode]struct{}{}}
}

// Revision moves whenever what Doubtful yields may have changed, so that a count of those nodes can be kept.
func (t *Tracker) Revision() uint64 { return t.revision }

// Living counts the nodes that are Alive or Late.
func (t *Tracker) Living() int { return t.nodes - t.dead }

// Add starts to follow a node. Its first sight is a heartbeat, unless it is known to be down.
func (t *Tracker) Add(object *cache.NodeInfo) *TrackedNode {
	n := &TrackedNode{NodeInfo: object, heard: t.monitor.Stamp(), foundUnknown: object.Object.Ready == v1.ConditionUnknown}
	t.nodes++
	t.leaveLane(n)
	switch {
	case n.foundUnknown:
	case n.Object.Ready == "" && n.Lease == nil && !t.monitor.Listed(kube.Nodes):
		// Later on we see a node as it is created, or else were blind when it was.
		n.heard.At = kube.NotBefore(n.Object.Created, t.monitor.Now())
	default:
		t.enterLane(n, n.quietAfter())
	}
	t.followReadiness(n)
	return n
}

// Forget stops following a node.
func (t *Tracker) Forget(n *TrackedNode) {
	t.leaveLane(n)
	delete(t.quiet, n)
	if t.nodes--; n.state >= Lapsed {
		t.dead--
	}
}

// NodeChanged takes in a new version of a Node, which a kubelet may have written.
func (t *Tracker) NodeChanged(n *TrackedNode, old *kube.Node) {
	t.revision++
	t.followReadiness(n)
	if !n.Quiet() && n.quietAfter() < n.lane.allowance {
		// Its settings have changed, and its lane would give it too long.
		t.leaveLane(n)
	}
	unknown := n.Object.Ready == v1.ConditionUnknown
	if !n.Object.Heartbeat.Equal(old.Heartbeat) && (!n.Object.Heartbeat.IsZero() || !unknown) || old.Ready == "" && n.Object.Ready != "" && !unknown {
		t.heartbeat(n, true)
	}
}

// LeaseChanged takes in a new version of a Lease, and reports whether it is news for a node in trouble.
func (t *Tracker) LeaseChanged(n *TrackedNode, old *kube.Lease) bool {
	switch {
	case n.Lease == nil || old != nil && old.Renewed.Equal(n.Lease.Renewed):
		return false
	case old == nil && n.foundUnknown && !t.monitor.Listed(kube.Leases):
		// Finding the Lease of a node that was down before we started is no sign of life.
		n.heard = t.monitor.Stamp()
		t.revision++
		return true
	}
	return t.heartbeat(n, old != nil)
}

func (t *Tracker) heartbeat(n *TrackedNode, again bool) (news bool) {
	if news = n.Quiet(); n.heard.At.Before(t.Cutoff(nil)) {
		t.revision++
	}
	if n.heard = t.monitor.Stamp(); again {
		n.beat = n.heard.At
	}
	if again && n.Object.Ready == v1.ConditionUnknown && n.outage.returned.At.IsZero() {
		n.outage.returned, news = n.heard, true
	}
	if t.enterLane(n, n.quietAfter()); n.state == Confirmed {
		t.emit(journal.Transition{Kind: journal.HeardAgain, Node: n.Object})
	}
	n.foundUnknown, n.expired = false, time.Time{}
	t.become(n, Alive)
	return news
}

// Doubt asks for another second look at a Confirmed node.
func (t *Tracker) Doubt(n *TrackedNode) {
	n.expired = time.Time{}
	t.become(n, Lapsed)
}

func (t *Tracker) become(n *TrackedNode, state State) {
	switch {
	case state == n.state:
		return
	case n.state < Lapsed && state >= Lapsed:
		// An impatient policy's node runs out of time before the others could have been heard, and says nothing of them.
		if t.dead++; n.Settings.GracePeriod >= t.monitor.TwoIntervals() {
			t.victimHeard = kube.Later(t.victimHeard, n.heard.At)
		}
	case n.state >= Lapsed && state < Lapsed:
		t.dead--
	}
	n.state = state
	t.revision++
	t.emit(journal.Transition{Kind: journal.LivenessChanged, Node: n.Object, Detail: state.String()})
}

// Silence returns for how long we could have heard a node, and did not.
func (t *Tracker) Silence(n *TrackedNode) time.Duration { return t.monitor.Since(n.heard) }

// Late reports whether a node is Late or beyond at this moment, judged or not.
func (t *Tracker) Late(n *TrackedNode) bool {
	return n.Quiet() && (n.state == Confirmed || t.monitor.Since(n.heard) >= n.LateAfter())
}

// Silence is what Judge expects for a node.
type Silence struct {
	// Left is the rest of a quiet node's grace period, and Wait the time until it is Expired, if we see.
	Left, Wait time.Duration
	// RequeueAt is when it needs judging again.
	RequeueAt kube.Alarm
}

// Judge moves a node to the state that the time, and the latest look at its Lease, call for.
func (t *Tracker) Judge(n *TrackedNode) (v Silence) {
	if now := t.monitor.Now(); n.Quiet() {
		v = t.judgeSilence(n, now)
	}
	t.judgeOutage(n, &v.RequeueAt)
	return v
}

func (t *Tracker) judgeSilence(n *TrackedNode, now time.Time) (v Silence) {
	v.RequeueAt.Set(now, now.Add(n.LateAfter()-t.monitor.Since(n.heard)))
	allowed, toReturn := n.Grace(), time.Duration(0)
	if n.foundUnknown && n.Object.Ready == v1.ConditionUnknown {
		// Somebody has waited out its grace period; what is left is to see that it is still silent.
		allowed = n.LateAfter()
	}
	if n.renews() {
		toReturn = n.LateAfter()
	}
	v.Left = allowed - t.monitor.Since(t.graceStart(n))
	v.Wait = max(v.Left, t.monitor.SettlingWait(v.Left, toReturn))
	if !t.monitor.Blind() {
		v.RequeueAt.Set(now, now.Add(v.Left))
		v.RequeueAt.Set(now, now.Add(v.Wait))
	}
	if t.monitor.Blind() || v.Wait > 0 {
		n.expired = time.Time{}
	} else if n.expired.IsZero() {
		n.expired, n.deadline = now, now.Add(v.Left)
	}
	switch {
	case n.state == Confirmed || t.Shown(n):
		t.become(n, Confirmed)
	case !n.expired.IsZero():
		t.become(n, Expired)
	case v.Left <= 0:
		t.become(n, Lapsed)
	case t.Late(n):
		t.become(n, Late)
	default:
		t.become(n, Alive)
	}
	return v
}

// Shown reports whether the API server showed no heartbeat just now, when asked after the node had expired.
func (t *Tracker) Shown(n *TrackedNode) bool {
	return !n.expired.IsZero() && (n.Attempts().LeaseRead.Shows(n.expired, t.monitor.Now()) || t.monitor.LeasesShown(n.expired))
}

// graceStart is the later of the last heartbeat and the last new grace period for all.
func (t *Tracker) graceStart(n *TrackedNode) reachability.Stamp {
	if t.newGrace.At.After(n.heard.At) {
		return t.newGrace
	}
	return n.heard
}

// Cutoff returns the time by which every live node was heard after a silent one. With a
// short grace period, the nodes that died with it are not Late yet when it expires.
// Nil stands for the node that most recently ran out of time.
func (t *Tracker) Cutoff(victim *TrackedNode) time.Time {
	switch {
	case victim == nil && t.dead > 0:
		return t.victimHeard.Add(t.monitor.Interval())
	case victim != nil && (victim.state == Confirmed || victim.foundUnknown):
		return t.graceStart(victim).At.Add(t.monitor.Interval())
	}
	return time.Time{}
}
