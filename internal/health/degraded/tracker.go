// Package degraded adds up the time in which a node is late or not Ready, to
// find nodes that never stay down long enough to be evicted.
package degraded

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// standing says what becomes of an episode's time.
type standing uint8

const (
	counted standing = iota
	// suspended time is not counted until our own view is good again.
	suspended
	// excused episodes began with those of many other nodes or met a scoped pause, and never count.
	excused
)

// BadTime is one node's bad time.
type BadTime struct {
	live       *liveness.TrackedNode
	membership *zones.Membership
	everReady  bool
	// off says that its settings had no use for bad time at the last look.
	off bool
	// bad says that an episode is open. The next fields describe it, or else the latest one.
	bad      bool
	standing standing
	// entered says that episodes has it already.
	entered bool
	// beganLate says that it began with lateness rather than with not being Ready.
	beganLate    bool
	began, ended time.Time

	episodes   *episodes
	assessment Assessment
}

// Assessment is what a node's bad time comes to.
type Assessment struct {
	Degraded bool
	Tally    Tally
	// Taintable says that it has one of its zone's few places for the taint.
	Taintable bool
	// Failing says that it is in an episode that is its own, and Dead that this has lasted
	// too long to be one. Such a node is for the lifecycle taints to deal with.
	Failing, Dead bool
	// LastCounted is the end of the latest bad time that counted, and Reported when its condition was last written.
	LastCounted, Reported time.Time
}

// Tracker holds the bad time of all nodes.
type Tracker struct {
	window, period time.Duration
	monitor        *reachability.Monitor
	liveness       *liveness.Tracker
	emit           journal.Stream

	// tracked has the nodes with episodes that count, or an open one.
	tracked map[string]*BadTime
	// late has the living nodes that were late recently, with when that ended.
	late map[*BadTime]time.Time
	// shared says that so many are late together that the cause must lie outside them.
	shared bool
	swept  time.Time
}

// NewTracker returns an empty Tracker.
func NewTracker(flags records.Settings, s *reachability.Monitor, tracker *liveness.Tracker, emit journal.Stream) *Tracker {
	window := flags.DegradedNodeWindow.Duration
	return &Tracker{
		window: window, period: min(flags.MonitorPeriod.Duration, window/40), monitor: s, liveness: tracker, emit: emit,
		tracked: map[string]*BadTime{}, late: map[*BadTime]time.Time{},
	}
}

// NewNode returns a node without bad time.
func NewNode(live *liveness.TrackedNode, seat *zones.Membership) BadTime {
	return BadTime{live: live, membership: seat}
}

// Forget stops following a node.
func (t *Tracker) Forget(n *BadTime) {
	delete(t.tracked, n.live.Name)
	delete(t.late, n)
}

// Assessment returns a node's, as of the last sweep.
func (t *Tracker) Assessment(n *BadTime) Assessment {
	v := n.assessment
	v.Failing, v.Dead = n.bad && n.standing != excused, n.bad && t.monitor.Now().Sub(n.began) >= t.window/2
	return v
}

// Reported notes that a node's condition was written.
func (t *Tracker) Reported(n *BadTime) { n.assessment.Reported = t.monitor.Now() }

// NodeChanged takes over another process's verdict, which is how it survives a restart or failover.
func (t *Tracker) NodeChanged(n *BadTime, old *kube.Node, leading bool) {
	if n.off {
		old = nil
	}
	n.off = n.live.Settings.Degraded == policy.Off
	was, is := old != nil && old.Degraded == v1.ConditionTrue, n.live.Object.Degraded == v1.ConditionTrue
	switch v := &n.assessment; {
	case n.off:
		n.clear()
		n.bad = false
		t.Forget(n)
	case is && !was && !v.Degraded:
		v.Degraded, v.LastCounted, n.everReady = true, t.monitor.Now(), true
		n.episodes, t.tracked[n.live.Name] = cmp.Or(n.episodes, &episodes{}), n
	case was && !is && v.Degraded && !leading:
		n.clear()
	}
	n.assessment.Taintable = n.assessment.Taintable || (old == nil || !leading) && n.tainted()
	t.Judge(n)
}

func (n *BadTime) tainted() bool { return slices.ContainsFunc(n.live.Object.Taints, taints.IsDegraded) }

func (n *BadTime) clear() {
	n.episodes, n.assessment = nil, Assessment{LastCounted: n.assessment.LastCounted}
}

// Judge opens and closes a node's episodes.
func (t *Tracker) Judge(n *BadTime) {
	now, ready := t.monitor.Now(), n.live.Object.Ready == v1.ConditionTrue
	if n.everReady = n.everReady || ready; n.off || !n.everReady {
		return
	}
	late := t.liveness.Late(n.live)
	t.noteLateness(n, late)
	switch bad := late || !ready; {
	case bad && !n.bad:
		// A kubelet that boots renews its Lease before it reports that it is not Ready yet.
		sameReboot := !late && n.beganLate && now.Sub(n.ended) <= n.live.LateAfter()
		excuse := t.shared || sameReboot && n.standing == excused
		n.bad, n.began, n.beganLate, n.entered, n.standing = true, now, late, n.entered && sameReboot, suspended
		if t.tracked[n.live.Name] = n; excuse {
			n.standing = excused
		}
	case !bad && n.bad:
		if n.bad, n.ended = false, now; n.standing == counted && n.episodes != nil {
			n.episodes.end(now)
			n.assessment.LastCounted = now
		}
	}
	if n.bad && n.live.Pause != nil {
		if n.standing == counted && n.episodes != nil {
			n.episodes.end(now)
		}
		n.standing = excused
	}
	if n.bad && n.standing == suspended && t.monitor.Settled() && !t.shared {
		n.episodes = cmp.Or(n.episodes, &episodes{})
		n.episodes.begin(now, n.entered)
		n.standing, n.entered = counted, true
	}
}

func (t *Tracker) noteLateness(n *BadTime, late bool) {
	switch ended, recent := t.late[n]; {
	case n.live.State() >= liveness.Lapsed || n.live.Pause != nil:
		delete(t.late, n)
	case late:
		t.late[n] = time.Time{}
		t.judgeSharedLateness()
	case recent && ended.IsZero():
		t.late[n] = t.monitor.Now()
	}
}

func (t *Tracker) judgeSharedLateness() {
	was := t.shared
	if t.shared = len(t.late) > max(2, t.liveness.Living()/5); t.shared && !was {
		t.retract(t.monitor.Now().Add(-t.monitor.TwoIntervals()), excused)
	} else if was && !t.shared {
		t.emit(journal.Transition{Kind: journal.SharedLatenessEnded})
	}
}

// Blinded takes back the bad time since our own view failed.
func (t *Tracker) Blinded(since time.Time) { t.retract(since, suspended) }

// retract gives a standing to the episodes that began since a moment, and suspends older ones.
func (t *Tracker) retract(since time.Time, recent standing) {
	for _, n := range t.tracked {
		if n.episodes != nil {
			n.episodes.retract(since)
		}
		if !n.began.Before(since) {
			n.standing, n.entered = max(n.standing, recent), false
		} else if n.bad && n.standing == counted {
			n.standing, n.assessment.LastCounted = suspended, since
		}
	}
}
