// Package degraded finds the nodes that fail often, but never stay down for long enough to lose their pods.
//
// Each stretch of time in which a node is late or not Ready is an episode. An episode counts only if it is the node's
// own fault: not while we are blind, not while the node is paused, and not when many nodes are late together
// (episode.go). The episodes that count are added up over a sliding window (history.go).
//
// A periodic sweep calls a node degraded once it has three episodes that take up a tenth of the window, and recovered
// after half a window without one. It also picks the few nodes of each zone that may be tainted for it (sweep.go).
package degraded

import (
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

// BadTime is what the Tracker knows of one node.
type BadTime struct {
	node       *liveness.TrackedNode
	membership *zones.Membership
	everReady  bool
	// disabled says that the node's settings turn this package off.
	disabled bool
	// episode is the ongoing episode, or else the latest.
	episode episode
	// history is nil for a node with nothing against it, which most are.
	history    *history
	assessment Assessment
}

// Assessment is what a node's bad time comes to.
type Assessment struct {
	Degraded bool
	Tally    Tally
	// Taintable says that the node is one of the few in its zone that may have the degraded taint.
	Taintable bool
	// Failing says that the node is in an episode that is not excused.
	Failing bool
	// Dead says that the episode has lasted for half the window. Such a node is left to the lifecycle taints.
	Dead bool
	// LastCounted is the end of the latest bad time that counted.
	LastCounted time.Time
	// Reported is when the node's HeartbeatDegraded condition was last written.
	Reported time.Time
}

// Tracker holds the bad time of all nodes.
type Tracker struct {
	window      time.Duration
	sweepPeriod time.Duration
	monitor     *reachability.Monitor
	liveness    *liveness.Tracker
	emit        journal.Stream

	// tracked has the nodes with a history or an ongoing episode, by name.
	tracked map[string]*BadTime
	// recentlyLate has the living nodes that are late or just were, each with when that ended, or else zero.
	recentlyLate map[*BadTime]time.Time
	// manyLate says that so many nodes are late together that the cause must lie outside them.
	manyLate  bool
	lastSweep time.Time
}

// NewTracker returns a Tracker without nodes.
func NewTracker(
	flags records.Settings,
	monitor *reachability.Monitor,
	tracker *liveness.Tracker,
	emit journal.Stream,
) *Tracker {
	window := flags.DegradedNodeWindow.Duration
	return &Tracker{
		window:       window,
		sweepPeriod:  min(flags.MonitorPeriod.Duration, window/40),
		monitor:      monitor,
		liveness:     tracker,
		emit:         emit,
		tracked:      map[string]*BadTime{},
		recentlyLate: map[*BadTime]time.Time{},
	}
}

// NewNode returns the BadTime of a node that has none yet.
func NewNode(node *liveness.TrackedNode, membership *zones.Membership) BadTime {
	return BadTime{node: node, membership: membership}
}

// Forget stops tracking a node.
func (t *Tracker) Forget(n *BadTime) {
	delete(t.tracked, n.node.Name)
	delete(t.recentlyLate, n)
}

// Assessment returns a node's Assessment. Failing and Dead are current, and the rest is as of the last sweep.
func (t *Tracker) Assessment(n *BadTime) Assessment {
	assessment := n.assessment
	if n.episode.ongoing {
		assessment.Failing = n.episode.state != excused
		assessment.Dead = t.monitor.Now().Sub(n.episode.began) >= t.window/2
	}
	return assessment
}

// Reported records that a node's HeartbeatDegraded condition was written.
func (t *Tracker) Reported(n *BadTime) { n.assessment.Reported = t.monitor.Now() }

// NodeChanged records a new version of a Node, or new settings for it. old is nil for a node that is new to us.
func (t *Tracker) NodeChanged(n *BadTime, old *kube.Node, leading bool) {
	if n.disabled {
		// What was written while we did not look is new to us.
		old = nil
	}
	n.disabled = n.node.Settings.Degraded == policy.None
	if n.disabled {
		n.reset()
		n.episode.ongoing = false
		t.Forget(n)
	} else {
		t.adoptCondition(n, old, leading)
	}
	taintedByAnother := (old == nil || !leading) && n.tainted()
	if taintedByAnother {
		n.assessment.Taintable = true
	}
	t.Update(n)
}

// adoptCondition takes over what another process wrote in a node's HeartbeatDegraded
// condition. That is how a node stays degraded across a restart or a change of leader.
func (t *Tracker) adoptCondition(n *BadTime, old *kube.Node, leading bool) {
	wasSet := old != nil && old.Degraded == v1.ConditionTrue
	isSet := n.node.Object.Degraded == v1.ConditionTrue
	if isSet == wasSet || isSet == n.assessment.Degraded {
		return
	}
	if isSet {
		n.assessment.Degraded = true
		n.assessment.LastCounted = t.monitor.Now()
		n.everReady = true
		n.ensureHistory()
		t.tracked[n.node.Name] = n
	} else if !leading {
		n.reset()
	}
}

func (n *BadTime) tainted() bool { return slices.ContainsFunc(n.node.Object.Taints, taints.IsDegraded) }

func (n *BadTime) ensureHistory() {
	if n.history == nil {
		n.history = &history{}
	}
}

// reset forgets all that counted against a node.
func (n *BadTime) reset() {
	n.history = nil
	n.assessment = Assessment{LastCounted: n.assessment.LastCounted}
}
