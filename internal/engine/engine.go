// Package engine joins the packages that watch, assess and decide. It takes what was observed and the time, and
// hands out requests one by one. It does no I/O and starts no goroutine. Its caller repeats four calls:
//
//	Observe  takes in a change of a Node, a Lease or a pod, and enqueues the node (observe.go).
//	Advance  makes a new plan for each node that is enqueued, or whose timer is due (reconcile.go).
//	Next     builds the most urgent request that any plan has (dispatch.go).
//	Done     takes in the result of that request, and enqueues its node again (results.go).
//
// A heartbeat in time only moves a timestamp. When heartbeats stop, Advance gets the node from the liveness tracker,
// and from there on package plan says what happens to it.
//
// Work follows from state. A node is always planned from scratch, and a request is built only at the moment at
// which it can be sent. So no queued decision can go stale.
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
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/builtin"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/conditions"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/degraded"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/gaps"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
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

// Engine holds all that the manager knows. It is not safe for concurrent use.
type Engine struct {
	settings policy.ManagerSettings

	// What we know of the cluster.
	cache     *cache.Cache
	policySet *policy.Set
	podWatch  *podwatch.Watcher
	traffic   *traffic.Services

	// What we make of that. The monitor is also the clock.
	monitor    *reachability.Monitor
	liveness   *liveness.Tracker
	conditions *conditions.Tracker
	degraded   *degraded.Tracker
	zones      *zones.Zones
	builtIn    *builtin.Tracker
	holds      *hold.Set
	fencer     Fencer

	// nodes has every Node object.
	nodes map[string]*node
	// troubled has the nodes whose plan depends on more than their own state. Each of them has a plan.
	troubled map[string]*node
	// awaitingPauseRead has the nodes that cannot go on without a live read of the pauses.
	awaitingPauseRead map[string]*node
	// queue has the nodes to plan now, and timers those to plan later.
	queue      fifo.Queue[*node]
	timers     timers
	dispatcher dispatcher

	// What we report.
	subscriber   journal.Stream
	events       journal.Events
	history      *history.Recorder
	gaps         *gaps.Meter
	policyStatus *policystatus.Tracker
	publisher    publisher
}

// node ties together what each package knows of one Node object.
type node struct {
	*liveness.TrackedNode
	membership      zones.Membership
	renewals        gaps.Renewals
	badTime         degraded.BadTime
	conditionTimers conditions.Timers
	notice          hold.Notice
	// fenced is the Fencer's latest answer.
	fenced FencerResult
	// plan is the latest one. It is nil while the node needs nothing.
	plan *plan.Plan

	// enqueued says that the node is in the Engine's queue, and dispatching in which of the dispatcher's.
	enqueued    bool
	dispatching [action.ClassCount]bool
	timer       timer
	// deleted says that the Node is gone. The node may still be in a queue.
	deleted bool
}

// New returns an Engine that knows nothing and does not lead. All that happens is reported to subscriber.
func New(settings policy.ManagerSettings, subscriber journal.Stream, now time.Time) *Engine {
	e := &Engine{
		settings:          settings,
		fencer:            noFencer{},
		nodes:             map[string]*node{},
		troubled:          map[string]*node{},
		awaitingPauseRead: map[string]*node{},
		dispatcher:        newDispatcher(),
		subscriber:        subscriber,
	}
	e.monitor = reachability.NewMonitor(&e.settings, e.emit, now)

	e.policySet = policy.NewSet(settings.Settings)
	e.cache = cache.New(e.policySet, observer{e})
	e.podWatch = podwatch.NewWatcher(e.monitor, e.emit, settings.GracePeriod.Duration, e.cache.KeepPods)
	e.traffic = traffic.New(e.monitor, e.emit)

	e.liveness = liveness.NewTracker(e.monitor, e.emit)
	e.conditions = conditions.NewTracker(e.monitor)
	e.degraded = degraded.NewTracker(settings.Settings, e.monitor, e.liveness, e.emit)
	e.zones = zones.New(settings.Settings, e.monitor, e.liveness, e.emit, e.enqueueNamed)
	e.holds = hold.NewSet(hold.Env{
		Settings: &e.settings,
		Monitor:  e.monitor,
		Cache:    e.cache,
		Liveness: e.liveness,
		Zones:    e.zones,
		PodWatch: e.podWatch,
		Emit:     e.emit,
	})

	e.history = history.NewRecorder(e.monitor, e.emit)
	e.gaps = gaps.NewMeter(e.monitor, e.emit)
	e.policyStatus = policystatus.NewTracker(&e.settings, e.policySet)
	e.builtIn = builtin.NewTracker(settings.BuiltInController, e.builtInChanged)
	e.policyStatus.SetBuiltIn(e.builtIn.Verdict())
	return e
}

// Synced reports whether Nodes and Leases have been listed.
func (e *Engine) Synced() bool { return !e.monitor.Synced().IsZero() }

// PodsListed reports whether Nodes, Leases and the pods that matter have been listed.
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
	for _, n := range byName(e.nodes) {
		e.emit(journal.Transition{Kind: journal.NodeRegistered, Node: n.Object})
		e.enqueue(n)
	}
}

func (e *Engine) leading() bool { return !e.holds.Handover.Began().IsZero() }

// Inherit takes over the mass silence in another leader's status record, which a dry run does not read for itself.
func (e *Engine) Inherit(recorded *records.Status) { e.holds.Handover.Inherit(recorded) }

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

// byName sorts nodes. It keeps runs repeatable where the order of a map would decide who goes first.
func byName(nodes map[string]*node) []*node {
	return slices.SortedFunc(maps.Values(nodes), func(a, b *node) int { return strings.Compare(a.Name, b.Name) })
}
