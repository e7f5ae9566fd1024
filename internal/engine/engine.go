// Package engine joins the packages that watch, judge and decide. It takes what was
// observed and the time, and hands out requests one by one; it does no I/O and starts
// no goroutine.
//
// Work follows from state. Whenever something about a node changes, or a time that it
// asked for comes, the node is planned again from scratch, and a request is built only
// at the moment at which it can be sent. So no queued decision can go stale.
package engine

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache/podwatch"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache/traffic"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/conditions"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/degraded"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/gaps"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/fifo"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy/policystatus"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/history"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Tick is the longest that a caller may leave between two calls of Advance.
const Tick = reachability.Tick

// Engine is not safe for concurrent use.
type Engine struct {
	settings   policy.ManagerSettings
	subscriber journal.Stream

	monitor      *reachability.Monitor
	policySet    *policy.Set
	policyStatus *policystatus.Tracker
	cache        *cache.Cache
	conditions   *conditions.Tracker
	liveness     *liveness.Tracker
	zones        *zones.Zones
	degraded     *degraded.Tracker
	podWatch     *podwatch.Watcher
	traffic      *traffic.Services
	fencer       Fencer
	holds        *hold.Set
	events       journal.Events
	history      *history.Recorder
	gaps         *gaps.Meter
	publisher    publisher

	// nodes has every Node object, and troubled those whose plan depends on more than their own state.
	nodes, troubled map[string]*node
	// awaitingPause has those that cannot go on without a fresh look at the pause.
	awaitingPause map[string]*node
	unplanned     fifo.Queue[*node]
	timers        timers
	sender        sender
	// view is kept only to spare an allocation for each plan.
	view plan.View
}

// node ties together what each package knows of one Node object.
type node struct {
	*liveness.TrackedNode
	membership zones.Membership
	renewals   gaps.Renewals
	badTime    degraded.BadTime
	timing     conditions.Timers
	notice     hold.Notice
	// fenced is the Fencer's latest answer.
	fenced FencerResult
	// plan is nil while the node needs nothing.
	plan *plan.Plan

	unplanned, gone bool
	queued          [action.ClassCount]bool
	timer           timer
}

// New returns an Engine that knows nothing and does not lead. All that happens goes to subscriber.
func New(settings policy.ManagerSettings, subscriber journal.Stream, now time.Time) *Engine {
	e := &Engine{
		settings: settings, subscriber: subscriber, sender: newSender(),
		nodes: map[string]*node{}, troubled: map[string]*node{}, awaitingPause: map[string]*node{},
	}
	e.monitor = reachability.NewMonitor(&e.settings, e.emit, now)
	e.history, e.gaps = history.NewRecorder(e.monitor, e.emit), gaps.NewMeter(e.monitor, e.emit)
	e.policySet = policy.NewSet(settings.Settings)
	e.policyStatus = policystatus.NewTracker(&e.settings, e.policySet)
	e.cache = cache.New(e.policySet, observer{e})
	e.conditions = conditions.NewTracker(e.monitor)
	e.liveness = liveness.NewTracker(e.monitor, e.emit)
	e.zones = zones.New(settings.Settings, e.monitor, e.liveness, e.emit, e.enqueueNamed)
	e.degraded = degraded.NewTracker(settings.Settings, e.monitor, e.liveness, e.emit)
	e.podWatch = podwatch.NewWatcher(e.monitor, e.emit, settings.GracePeriod.Duration, e.cache.KeepPods)
	e.traffic = traffic.New(e.monitor, e.emit)
	e.fencer = noFencer{}
	e.holds = hold.NewSet(hold.Env{
		Settings: &e.settings, PolicySet: e.policySet, Monitor: e.monitor, Cache: e.cache, Liveness: e.liveness, Zones: e.zones,
		PodWatch: e.podWatch, Emit: e.emit,
	})
	return e
}

// emit is the one stream of transitions.
func (e *Engine) emit(t journal.Transition) {
	t.At = e.monitor.Now()
	if e.subscriber(t); !e.settings.DryRun {
		if e.history.Take(t); e.leading() {
			e.events.Take(t)
		}
	}
	switch t.Kind {
	case journal.BecameBlind:
		e.degraded.Blinded(t.Since)
	case journal.StoreRewound:
		e.podWatch.Rewound()
	case journal.BlindnessEnded, journal.SharedLatenessEnded:
		e.enqueueAll(e.troubled)
	}
}

// Synced reports whether Nodes and Leases have been listed.
func (e *Engine) Synced() bool { return !e.monitor.Synced().IsZero() }

// PodsListed reports whether the pods that matter have been too.
func (e *Engine) PodsListed() bool {
	for name := range e.troubled {
		if unknown, _ := e.podWatch.Unknown(name); unknown {
			return false
		}
	}
	return e.Synced()
}

// Lead makes the Engine hand out writes. Call it once, when Synced.
func (e *Engine) Lead(now time.Time) {
	e.monitor.SetTime(now)
	e.holds.Handover.Begin()
	e.fencer.Lead()
	e.emit(journal.Transition{Kind: journal.Led, Detail: e.settings.Identity})
	for _, n := range sorted(e.nodes) {
		e.emit(journal.Transition{Kind: journal.NodeRegistered, Node: n.Object})
		e.enqueue(n)
	}
}

// Inherit takes over another leader's running waits, which a dry run does not read for itself.
func (e *Engine) Inherit(recorded *records.Status) { e.holds.Handover.Inherit(recorded) }

func (e *Engine) leading() bool { return !e.holds.Handover.Began().IsZero() }

// Stalled records that this process did not run between two times.
func (e *Engine) Stalled(from, now time.Time) {
	e.monitor.SetTime(now)
	e.monitor.Stalled(from)
}

// WriteSeen records proof that the API server takes writes.
func (e *Engine) WriteSeen(now time.Time) {
	e.monitor.SetTime(now)
	e.monitor.WriteSeen()
}

// Advance brings every plan up to date. Call it after inputs and before Next.
func (e *Engine) Advance(now time.Time) {
	e.monitor.SetTime(now)
	e.monitor.Judge(e.leading(), e.publisher.writing)
	for n := e.liveness.PopQuiet(); n != nil; n = e.liveness.PopQuiet() {
		e.enqueueNamed(n.Name)
	}
	for n := e.timers.popDue(e.monitor.Now()); n != nil; n = e.timers.popDue(e.monitor.Now()) {
		e.enqueue(n)
	}
	for _, name := range e.degraded.Sweep() {
		e.enqueueNamed(name)
	}
	e.zones.Judge()
	e.tallyPolicies()
	// Planning a node judges its liveness, which can start a hold, which changes other plans.
	for e.judgeCluster(); e.unplanned.Len() > 0; e.judgeCluster() {
		for e.unplanned.Len() > 0 {
			n := e.unplanned.Pop()
			n.unplanned = false
			e.replan(n)
		}
	}
}

func (e *Engine) judgeCluster() {
	for _, name := range e.conditions.Share() {
		e.enqueueNamed(name)
	}
	if followed, held := e.podWatch.Judge(len(e.nodes)), e.holds.Judge(); followed || held {
		e.publisher.changed = true
		e.enqueueAll(e.troubled)
	}
	e.fencer.Advance(e.holds.On(nil))
}

// WakeAt returns when Advance next has something to do, at the latest one Tick on.
func (e *Engine) WakeAt() time.Time {
	now := e.monitor.Now()
	_, quiet := e.liveness.Next()
	alarm := kube.Alarm{At: now.Add(Tick)}
	alarm.Set(time.Time{}, quiet)
	if alarm.Set(time.Time{}, e.timers.next()); e.unplanned.Len() > 0 {
		return now
	}
	return alarm.At
}

// enqueue has a node planned again.
func (e *Engine) enqueue(n *node) {
	if n != nil && !n.unplanned {
		n.unplanned = true
		e.unplanned.Push(n)
	}
}

func (e *Engine) enqueueNamed(name string) { e.enqueue(e.nodes[name]) }

func (e *Engine) enqueueAll(nodes map[string]*node) {
	for _, n := range sorted(nodes) {
		e.enqueue(n)
	}
}

// sorted keeps runs repeatable where the order of a map would decide who goes first.
func sorted(nodes map[string]*node) []*node {
	return slices.SortedFunc(maps.Values(nodes), func(a, b *node) int { return strings.Compare(a.Name, b.Name) })
}
