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

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/conditions"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/degraded"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fifo"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/following"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/gaps"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/history"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/hold"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/inventory"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/journal"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/roster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/rules"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sight"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/traffic"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/volumes"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/zones"
)

// Tick is the longest that a caller may leave between two calls of Advance.
const Tick = sight.Tick

// Engine is not safe for concurrent use.
type Engine struct {
	settings   policy.Manager
	subscriber journal.Stream

	sight      *sight.Sight
	book       *policy.Book
	roster     *roster.Roster
	inventory  *inventory.Inventory
	conditions *conditions.Tracker
	liveness   *liveness.Tracker
	zones      *zones.Zones
	degraded   *degraded.Tracker
	following  *following.Follower
	traffic    *traffic.Services
	fencing    *fencing.Tracker
	volumes    *volumes.Attachments
	holds      *hold.Set
	events     journal.Events
	history    *history.Recorder
	gaps       *gaps.Meter
	publisher  publisher

	// nodes has every Node object, and troubled those whose plan depends on more than their own state.
	nodes, troubled map[string]*node
	// awaitingPause has those that cannot go on without a fresh look at the pause.
	awaitingPause map[string]*node
	unplanned     fifo.Queue[*node]
	timers        timers
	sender        sender
	// view is kept only to spare an allocation for each plan.
	view rules.View
}

// node ties together what each package knows of one Node object.
type node struct {
	*liveness.Node
	seat                zones.Seat
	renewals            gaps.Node
	badTime             degraded.Node
	timing              conditions.Node
	notice, fenceNotice hold.Notice
	// plan is nil while the node needs nothing.
	plan *rules.Plan
	// failedOff is its last request to switch off, if that failed. It may have worked all the same.
	failedOff *action.Result

	unplanned, gone bool
	queued          [action.ClassCount]bool
	timer           timer
}

// New returns an Engine that knows nothing and does not lead. All that happens goes to subscriber.
func New(settings policy.Manager, subscriber journal.Stream, now time.Time) *Engine {
	e := &Engine{
		settings: settings, subscriber: subscriber, sender: newSender(),
		nodes: map[string]*node{}, troubled: map[string]*node{}, awaitingPause: map[string]*node{},
	}
	e.sight = sight.New(&e.settings, e.emit, now)
	e.history, e.gaps = history.NewRecorder(e.sight, e.emit), gaps.NewMeter(e.sight, e.emit)
	e.book = policy.NewBook(settings.Settings)
	e.roster = roster.New(&e.settings, e.book)
	e.inventory = inventory.New(e.book, observer{e})
	e.conditions = conditions.NewTracker(e.sight)
	e.liveness = liveness.NewTracker(e.sight, e.emit)
	e.zones = zones.New(settings.Settings, e.sight, e.liveness, e.emit, e.touchNamed)
	e.degraded = degraded.NewTracker(settings.Settings, e.sight, e.liveness, e.emit)
	e.following = following.New(e.sight, e.emit, settings.GracePeriod.Duration, e.inventory.KeepPods)
	e.traffic = traffic.New(e.sight, e.emit)
	e.fencing, e.volumes = fencing.NewTracker(e.sight, e.liveness, e.emit), volumes.New(e.sight)
	e.holds = hold.NewSet(hold.Env{
		Settings: &e.settings, Book: e.book, Sight: e.sight, Inventory: e.inventory, Liveness: e.liveness, Zones: e.zones,
		Following: e.following, Fencing: e.fencing, Emit: e.emit,
	})
	return e
}

// emit is the one stream of transitions.
func (e *Engine) emit(t journal.Transition) {
	t.At = e.sight.Now()
	if e.subscriber(t); !e.settings.DryRun {
		if e.history.Take(t); e.leading() {
			e.events.Take(t)
		}
	}
	switch t.Kind {
	case journal.Blinded:
		e.degraded.Blinded(t.Since)
	case journal.StoreRewound:
		e.following.Rewound()
	case journal.Sighted, journal.SharedLatenessEnded:
		e.touchAll(e.troubled)
	}
}

// Synced reports whether Nodes and Leases have been listed.
func (e *Engine) Synced() bool { return !e.sight.Synced().IsZero() }

// PodsListed reports whether the pods that matter have been too.
func (e *Engine) PodsListed() bool {
	for name := range e.troubled {
		if unknown, _ := e.following.Unknown(name); unknown {
			return false
		}
	}
	return e.Synced()
}

// Lead makes the Engine hand out writes. Call it once, when Synced.
func (e *Engine) Lead(now time.Time) {
	e.sight.SetTime(now)
	e.holds.Handover.Begin()
	e.emit(journal.Transition{Kind: journal.Led, Detail: e.settings.Identity})
	for _, n := range sorted(e.nodes) {
		e.emit(journal.Transition{Kind: journal.NodeRegistered, Node: n.Object})
		e.touch(n)
	}
}

// GoOn takes over another leader's running waits, which a dry run does not read for itself.
func (e *Engine) GoOn(recorded *records.Status) { e.holds.Handover.GoOn(recorded) }

func (e *Engine) leading() bool { return !e.holds.Handover.Began().IsZero() }

// Stalled records that this process did not run between two times.
func (e *Engine) Stalled(from, now time.Time) {
	e.sight.SetTime(now)
	e.sight.Stalled(from)
}

// WriteSeen records proof that the API server takes writes.
func (e *Engine) WriteSeen(now time.Time) {
	e.sight.SetTime(now)
	e.sight.WriteSeen()
}

// Advance brings every plan up to date. Call it after inputs and before Next.
func (e *Engine) Advance(now time.Time) {
	e.sight.SetTime(now)
	e.sight.Judge(e.leading(), e.publisher.writing)
	for n := e.liveness.PopQuiet(); n != nil; n = e.liveness.PopQuiet() {
		e.touchNamed(n.Name)
	}
	for n := e.timers.popDue(e.sight.Now()); n != nil; n = e.timers.popDue(e.sight.Now()) {
		e.touch(n)
	}
	for _, name := range append(e.degraded.Sweep(), e.fencing.Sweep()...) {
		e.touchNamed(name)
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
		e.touchNamed(name)
	}
	e.publisher.changed = e.fencing.Changed() || e.publisher.changed
	if followed, held := e.following.Judge(len(e.nodes)), e.holds.Judge(); followed || held {
		e.publisher.changed = true
		e.touchAll(e.troubled)
	}
}

// WakeAt returns when Advance next has something to do, at the latest one Tick on.
func (e *Engine) WakeAt() time.Time {
	now := e.sight.Now()
	_, quiet := e.liveness.Next()
	alarm := cluster.Alarm{At: now.Add(Tick)}
	alarm.Set(time.Time{}, quiet)
	if alarm.Set(time.Time{}, e.timers.next()); e.unplanned.Len() > 0 {
		return now
	}
	return alarm.At
}

// touch has a node planned again.
func (e *Engine) touch(n *node) {
	if n != nil && !n.unplanned {
		n.unplanned = true
		e.unplanned.Push(n)
	}
}

func (e *Engine) touchNamed(name string) { e.touch(e.nodes[name]) }

func (e *Engine) touchAll(nodes map[string]*node) {
	for _, n := range sorted(nodes) {
		e.touch(n)
	}
}

// sorted keeps runs repeatable where the order of a map would decide who goes first.
func sorted(nodes map[string]*node) []*node {
	return slices.SortedFunc(maps.Values(nodes), func(a, b *node) int { return strings.Compare(a.Name, b.Name) })
}
