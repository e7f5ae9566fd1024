// Package podwatch decides whose pods we watch. Only the pods of a node in trouble
// can matter, so each such node gets a list and a watch of its own, and the pods of
// the others cost nothing. When too many are in trouble, one wide watch is cheaper.
package podwatch

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/fifo"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

const (
	// mostWatches bounds the narrow watches. It covers a lost zone of the largest cluster.
	mostWatches = 2000
	// fewestForWide keeps a small cluster from switching back and forth.
	fewestForWide = 100
	// everyNode stands for a node's name in the wide watch.
	everyNode = ""
)

// Coverage says how well we know a node's pods.
type Coverage uint8

const (
	// Unlisted pods need the list from which their watch starts.
	Unlisted Coverage = iota
	// Awaited pods will come with the list from which the wide watch starts, which takes long.
	Awaited
	// Behind is a watch that is known or suspected to lag.
	Behind
	// Current is a watch that works, for all we know.
	Current
)

// stream is one watch of pods.
type stream struct {
	reachability.Watch
	// id tells its events from those of an earlier watch; 0 while none is open.
	id uint64
	// listed says that it goes on from a complete list.
	listed bool
}

// followed is a node whose pods matter, or did a moment ago.
type followed struct {
	stream
	// released is zero while they matter. shown is when we first saw them, or that there are none.
	since, released, shown time.Time
}

// Watcher holds the watches.
type Watcher struct {
	monitor *reachability.Monitor
	emit    journal.Stream
	// linger keeps a node that flaps from being listed again and again.
	linger time.Duration
	// keepPods drops the pods of all nodes but those that keep accepts.
	keepPods func(keep func(node string) bool)

	nodes map[string]*followed
	// wide is nil unless all pods are watched. It takes over from the narrow watches once it is listed.
	wide *stream
	// widened is when it last began with a list.
	widened  time.Time
	requests fifo.Queue[*action.Request]
	opened   uint64

	// owing has the watches that owe us an event, by node. All share one connection,
	// so when one is stale we suspect them all.
	owing                                map[string]*stream
	stale, dropped, switched, hasProblem bool
	delivered, sampled, swept            time.Time
}

// NewWatcher returns a Follower of no node.
func NewWatcher(s *reachability.Monitor, emit journal.Stream, linger time.Duration, keepPods func(keep func(node string) bool)) *Watcher {
	return &Watcher{monitor: s, emit: emit, linger: linger, keepPods: keepPods, nodes: map[string]*followed{}, owing: map[string]*stream{}}
}

// Want says whether a node's pods matter.
func (f *Watcher) Want(node string, matter bool) {
	switch n, now := f.nodes[node], f.monitor.Now(); {
	case n == nil && matter:
		f.nodes[node] = &followed{since: now}
		if f.isWide() {
			f.nodes[node].shown = now
		}
	case n == nil:
	case matter:
		n.released = time.Time{}
	default:
		n.released = cmp.Or(n.released, now)
	}
}

// Forget stops following a node at once.
func (f *Watcher) Forget(node string) {
	if n := f.nodes[node]; n != nil {
		f.close(node, &n.stream)
		delete(f.nodes, node)
		f.dropped = true
	}
}

func (f *Watcher) isWide() bool { return f.wide != nil && f.wide.listed }

// Coverage returns how well we know a node's pods.
func (f *Watcher) Coverage(node string) Coverage {
	n := f.nodes[node]
	switch listed := f.isWide() || n != nil && n.listed; {
	case listed && f.stale:
		return Behind
	case listed:
		return Current
	case f.wide != nil:
		return Awaited
	}
	return Unlisted
}

// Unknown reports whether a node's pods matter and we have yet to see any. If that
// took long, it also returns when it ended.
func (f *Watcher) Unknown(node string) (unknown bool, ended time.Time) {
	n := f.nodes[node]
	switch {
	case n == nil:
		return false, time.Time{}
	case n.shown.Sub(n.since) > f.monitor.TwoIntervals():
		return false, n.shown
	}
	return n.shown.IsZero(), time.Time{}
}

// Problem says so if the list of all pods is long in coming; "" otherwise.
func (f *Watcher) Problem() string {
	if f.wide == nil || f.wide.listed || f.monitor.Now().Sub(f.widened) < f.monitor.TwoIntervals() {
		return ""
	}
	return "the list of all pods has not come yet, so the pods of Ready nodes with an old NoExecute taint are unknown"
}

// Counts returns the number of nodes that are followed, and of open watches.
func (f *Watcher) Counts() (nodes, watches int) {
	for _, n := range f.nodes {
		if n.id != 0 {
			watches++
		}
	}
	if f.wide != nil {
		watches++
	}
	return len(f.nodes), watches
}

// Judge picks the cheaper way to watch in a cluster of so many nodes, repairs what
// lags, and reports whether any node's Coverage may have changed.
func (f *Watcher) Judge(clusterSize int) (changed bool) {
	now := f.monitor.Now()
	// Half the limit ends the wide watch, so that a count near the limit does not switch again and again.
	switch limit := min(max(clusterSize/2, fewestForWide), mostWatches); {
	case f.wide == nil && len(f.nodes) > limit:
		f.widen()
	case f.wide != nil && len(f.nodes) <= limit/2 && !f.stale && !f.wide.Owes():
		f.narrow()
	}
	if now.Sub(f.swept) >= time.Second {
		f.swept = now
		f.sweep(now)
	}
	wasStale, hadProblem := f.stale, f.hasProblem
	f.hasProblem = f.Problem() != ""
	f.judgeDebts(now)
	changed, f.switched = f.switched || f.stale != wasStale || f.hasProblem != hadProblem, false
	return changed
}

func (f *Watcher) sweep(now time.Time) {
	var over []string
	for name, n := range f.nodes {
		if !n.released.IsZero() && now.Sub(n.released) >= f.linger {
			over = append(over, name)
		}
	}
	slices.Sort(over)
	for _, name := range over {
		f.Forget(name)
	}
	if f.dropped && f.wide == nil {
		f.dropped = false
		f.keepPods(func(node string) bool { return f.nodes[node] != nil })
	}
}

func (f *Watcher) widen() {
	f.emit(journal.Transition{Kind: journal.PodWatchWidened})
	f.wide, f.widened, f.switched = &stream{}, f.monitor.Now(), true
	f.open(everyNode, f.wide)
}

// narrow needs no list: each node's watch goes on from where the wide one was.
// That must owe nothing, or every node would inherit a debt that only one can pay.
func (f *Watcher) narrow() {
	f.emit(journal.Transition{Kind: journal.PodWatchNarrowed})
	for _, name := range slices.Sorted(maps.Keys(f.nodes)) {
		if n := f.nodes[name]; f.wide.listed {
			n.stream = stream{Watch: f.wide.Watch, listed: true}
			f.open(name, &n.stream)
		}
	}
	f.close(everyNode, f.wide)
	f.wide, f.switched, f.dropped = nil, true, true
}
