// Package engine makes every decision. It takes what was observed and the time,
// and hands out requests one by one; it does no I/O and starts no goroutine.
//
// Work follows from state. Whenever something about a node changes, or a time
// that it asked for comes, the node is planned again from scratch, and a request
// is built only at the moment at which it can be sent. So there is no queued
// decision that could go stale.
package engine

import (
	"maps"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/degraded"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/slots"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/zones"
)

// Tick is the longest that a caller may leave between two calls of Advance.
const Tick = 250 * time.Millisecond

// Settings are fixed for the life of an Engine.
type Settings struct {
	records.Settings
	Identity, Version string
	// RetryPeriod is how often a leader renews its Lease; 0 without an election.
	RetryPeriod time.Duration
	DryRun      bool
	// Freshness is how long a read may stand for the present.
	Freshness time.Duration
}

// Engine holds all that we know. It is not safe for concurrent use.
type Engine struct {
	settings       Settings
	zonePolicy     zones.Policy
	evictionPolicy eviction.Policy
	degradedAction degraded.Action
	log            klog.Logger
	now            time.Time

	nodes map[string]*node
	// troubled holds the nodes whose plan depends on more than their own state.
	troubled  map[string]*node
	nodeCount int
	zones     map[string]*zone
	// census counts the nodes that are not excluded from disruption checks, and everyone all.
	census, everyone zones.Count

	tracker *health.Tracker
	rhythm  rhythm
	// graceFloor gives every node a new grace period at once.
	graceFloor health.Stamp

	sight    sight
	views    [cluster.ResourceCount]view
	checks   leaseChecks
	holds    holds
	handover handover
	gates    gates
	history  badTime
	status   statusRecord
	events   eventBacklog

	dirty     fifo[*node]
	timers    timerHeap
	queues    [ClassCount]fifo[*node]
	slots     [ClassCount]*slots.Pool
	lastClass Class
}

// New returns an Engine that knows nothing and does not lead.
func New(settings Settings, log klog.Logger, now time.Time) *Engine {
	e := &Engine{
		settings: settings,
		zonePolicy: zones.Policy{
			Rate: settings.EvictionRate, SecondaryRate: settings.SecondaryEvictionRate,
			LargeSize: settings.LargeClusterSize, UnhealthyShare: settings.UnhealthyZoneThreshold,
		},
		evictionPolicy: eviction.Policy{DefaultTimeout: settings.PodEvictionTimeout.Duration},
		degradedAction: degraded.ParseAction(settings.DegradedNodeAction),
		log:            log,
		now:            now,
		nodes:          map[string]*node{},
		troubled:       map[string]*node{},
		zones:          map[string]*zone{},
		tracker:        health.NewTracker(),
		rhythm:         rhythm{leases: map[time.Duration]int{}},
		sight:          sight{answered: now, wrote: now},
		history:        badTime{nodes: map[string]*node{}, late: map[*node]time.Time{}},
	}
	for class, count := range slotCounts {
		e.slots[class] = slots.NewPool(count)
	}
	// A request that hangs keeps its seat in the API server, where our priority level may have under 50.
	e.slots[PodRemoval] = e.slots[PodReadiness]
	e.refreshGates()
	return e
}

// Synced reports whether all three resources have been listed.
func (e *Engine) Synced() bool {
	return !slices.ContainsFunc(e.views[:], func(v view) bool { return !v.synced })
}

// Lead makes the Engine hand out writes. Call it once, when Synced.
func (e *Engine) Lead(now time.Time) {
	e.setTime(now)
	e.holds.ledSince = e.now
	// A process that starts cold cannot yet tell which kubelets are on their way back.
	e.holds.resumeAfterHold(health.Later(e.now, e.holds.synced.Add(e.twoIntervals())), e.now.Add(e.twoIntervals()))
	e.handover = handover{pending: !e.settings.DryRun, began: e.sight.Stamp(e.now)}
	for _, n := range sorted(e.nodes) {
		if n.obj != nil {
			e.announceRegistered(n)
			e.touch(n)
		}
	}
}

func (e *Engine) leading() bool { return !e.holds.ledSince.IsZero() }

// Advance brings every plan up to date. Call it after inputs and before Next.
func (e *Engine) Advance(now time.Time) {
	e.setTime(now)
	e.judgeSight()
	for p := e.tracker.Expire(e.now); p != nil; p = e.tracker.Expire(e.now) {
		e.touch(e.nodes[p.Name])
	}
	for n := e.timers.popDue(e.now); n != nil; n = e.timers.popDue(e.now) {
		e.touch(n)
	}
	e.sweepHistories()
	e.sweepZones()
	e.logZoneStates()
	// Plans move the gates, and the gates move plans.
	for e.refreshGates(); e.dirty.len() > 0; e.refreshGates() {
		for e.dirty.len() > 0 {
			e.plan(e.dirty.pop())
		}
	}
}

// WakeAt returns when Advance next has something to do, at the latest one Tick on.
func (e *Engine) WakeAt() time.Time {
	if e.dirty.len() > 0 {
		return e.now
	}
	at := e.now.Add(Tick)
	if p, due := e.tracker.Next(); p != nil && due.Before(at) {
		at = due
	}
	if len(e.timers) > 0 && e.timers[0].wakeAt.Before(at) {
		at = e.timers[0].wakeAt
	}
	return at
}

// setTime never goes back: inputs are stamped by several goroutines.
func (e *Engine) setTime(now time.Time) { e.now = health.Later(e.now, now) }

// touch has a node planned again.
func (e *Engine) touch(n *node) {
	if n != nil && !n.dirty {
		n.dirty = true
		e.dirty.push(n)
	}
}

func (e *Engine) touchTroubled() {
	for _, n := range sorted(e.troubled) {
		e.touch(n)
	}
}

func (e *Engine) plan(n *node) {
	n.dirty = false
	e.timers.cancel(n)
	if n.obj == nil {
		return
	}
	n.outlook = outlook{}
	e.judgeSilence(n)
	e.comebackHold(n)
	e.trackEpisode(n)
	if e.leading() {
		e.queueForTaint(n)
		for class, step := range steps {
			if step == nil {
				continue
			}
			if _, wanted := step(e, n); wanted && !n.queued[class] {
				n.queued[class] = true
				e.queues[class].push(n)
			}
		}
		e.announceHold(n)
	}

	_, was := e.troubled[n.name]
	troubled := n.pulse.Quiet() || n.obj.Unhealthy() || len(n.clocks) > 0 || n.outOfService() || n.degraded.is || !n.wakeAt.IsZero() || n.outlook.failure != ""
	if troubled {
		e.troubled[n.name] = n
	} else {
		delete(e.troubled, n.name)
	}
	e.status.changed = e.status.changed || troubled || was
}

// sorted keeps runs repeatable where the order of a map would decide who goes first.
func sorted(nodes map[string]*node) []*node {
	list := make([]*node, 0, len(nodes))
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		list = append(list, nodes[name])
	}
	return list
}
