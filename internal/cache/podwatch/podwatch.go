// Package podwatch decides whose pods we watch.
//
// Only the pods of a node in trouble can matter. So each such node gets a list and a watch of its own, and the pods of
// healthy nodes cost nothing. When many nodes are in trouble, one cluster-wide watch is cheaper and takes over, until
// they are few again.
//
// The Watcher does no I/O. It hands out the requests that open and close watches, and is shown what those deliver.
// It reopens a watch that lags, and says for each node how far the cache's pods can be trusted (Coverage).
package podwatch

import (
	"maps"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/fifo"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

const (
	// mostNodeWatches bounds the watches of single nodes. It covers a lost zone of the largest cluster.
	mostNodeWatches = 2000
	// fewestForClusterWatch keeps a small cluster from switching back and forth.
	fewestForClusterWatch = 100
	sweepPeriod           = time.Second
)

// Coverage says how well we know a node's pods.
type Coverage uint8

const (
	// Unlisted means that the pods need the list from which their watch starts.
	Unlisted Coverage = iota
	// Awaited means that the pods will come with the list of all pods, which takes long.
	Awaited
	// Behind means that the watch is known or suspected to lag.
	Behind
	// Current means that the watch works, for all we know.
	Current
)

// watchedNode is a node whose pods matter, or did a moment ago.
type watchedNode struct {
	// stream is closed while the cluster-wide watch serves.
	stream      stream
	wantedSince time.Time
	// unwantedSince is zero while the pods matter.
	unwantedSince time.Time
	// knownSince is when we first saw the pods, or that there are none.
	knownSince time.Time
}

func (n *watchedNode) markKnown(now time.Time) {
	if n.knownSince.IsZero() {
		n.knownSince = now
	}
}

// Watcher tracks the watches of pods.
type Watcher struct {
	monitor *reachability.Monitor
	emit    journal.Stream
	// linger is how long a watch stays open once it is unwanted, so that a node that flaps is not listed each time.
	linger time.Duration
	// keepPods drops from the cache the pods of all nodes but those that keep accepts.
	keepPods func(keep func(node string) bool)

	nodes map[string]*watchedNode
	// cluster is the watch of all pods, or nil. It takes over from the nodes' own watches once it is listed.
	cluster *stream
	// clusterListStarted is when the cluster-wide watch last asked for its list.
	clusterListStarted time.Time

	requests fifo.Queue[*action.Request]
	lastID   uint64

	// behind has the streams that have yet to deliver an event that we know of, by node.
	behind map[string]*stream
	// stale says that one of them has been behind for too long. All share one connection, so we then suspect them all.
	stale     bool
	lastEvent time.Time

	// coverageChanged says that Update has yet to report a change that concerns all nodes.
	coverageChanged bool
	hadProblem      bool
	// cacheHasSurplus says that the cache may hold pods of nodes that are no longer watched.
	cacheHasSurplus bool
	lastSample      time.Time
	lastSweep       time.Time
}

// NewWatcher returns a Watcher that watches no pods.
func NewWatcher(
	monitor *reachability.Monitor,
	emit journal.Stream,
	linger time.Duration,
	keepPods func(keep func(node string) bool),
) *Watcher {
	return &Watcher{
		monitor:  monitor,
		emit:     emit,
		linger:   linger,
		keepPods: keepPods,
		nodes:    map[string]*watchedNode{},
		behind:   map[string]*stream{},
	}
}

// Want records whether a node's pods matter.
func (w *Watcher) Want(node string, matter bool) {
	n := w.nodes[node]
	if n == nil {
		if matter {
			w.add(node)
		}
		return
	}
	if matter {
		n.unwantedSince = time.Time{}
	} else if n.unwantedSince.IsZero() {
		n.unwantedSince = w.monitor.Now()
	}
}

func (w *Watcher) add(node string) {
	n := &watchedNode{stream: stream{node: node}, wantedSince: w.monitor.Now()}
	if w.clusterListed() {
		n.markKnown(w.monitor.Now())
	}
	w.nodes[node] = n
}

// Forget stops watching a node's pods at once.
func (w *Watcher) Forget(node string) {
	n := w.nodes[node]
	if n == nil {
		return
	}
	w.close(&n.stream)
	delete(w.nodes, node)
	w.cacheHasSurplus = true
}

// sortedNodes keeps the order of a map from deciding the order of requests.
func (w *Watcher) sortedNodes() []*watchedNode {
	nodes := make([]*watchedNode, 0, len(w.nodes))
	for _, name := range slices.Sorted(maps.Keys(w.nodes)) {
		nodes = append(nodes, w.nodes[name])
	}
	return nodes
}

func (w *Watcher) clusterListed() bool { return w.cluster != nil && w.cluster.listed }

// Coverage returns how well we know a node's pods.
func (w *Watcher) Coverage(node string) Coverage {
	n := w.nodes[node]
	nodeListed := n != nil && n.stream.listed
	listed := nodeListed || w.clusterListed()
	switch {
	case listed && w.stale:
		return Behind
	case listed:
		return Current
	case w.cluster != nil:
		return Awaited
	default:
		return Unlisted
	}
}

// Unknown reports whether a node's pods matter and we have yet to see them.
// If we have seen them, but that took long, it returns when the wait ended.
func (w *Watcher) Unknown(node string) (unknown bool, ended time.Time) {
	n := w.nodes[node]
	if n == nil {
		return false, time.Time{}
	}
	if n.knownSince.Sub(n.wantedSince) > w.monitor.TwoIntervals() {
		return false, n.knownSince
	}
	return n.knownSince.IsZero(), time.Time{}
}

// Problem returns a message for the operator if the list of all pods is long in coming, and otherwise "".
func (w *Watcher) Problem() string {
	awaited := w.cluster != nil && !w.cluster.listed
	if !awaited || w.monitor.Now().Sub(w.clusterListStarted) < w.monitor.TwoIntervals() {
		return ""
	}
	return "the list of all pods has not come yet, so the pods of Ready nodes with an old NoExecute taint are unknown"
}

// Counts returns the number of nodes whose pods are watched, and the number of open watches.
func (w *Watcher) Counts() (nodes, watches int) {
	for _, n := range w.nodes {
		if n.stream.isOpen() {
			watches++
		}
	}
	if w.cluster != nil {
		watches++
	}
	return len(w.nodes), watches
}

// Update picks the cheaper way to watch in a cluster of so many nodes, closes unwanted
// watches, and reopens those that lag. It reports whether any node's Coverage may have changed.
func (w *Watcher) Update(clusterSize int) bool {
	w.chooseScope(clusterSize)
	w.sweep()

	hasProblem := w.Problem() != ""
	wasStale := w.stale
	w.reopenStale()

	changed := w.coverageChanged || w.stale != wasStale || hasProblem != w.hadProblem
	w.coverageChanged = false
	w.hadProblem = hasProblem
	return changed
}

func (w *Watcher) chooseScope(clusterSize int) {
	limit := min(max(clusterSize/2, fewestForClusterWatch), mostNodeWatches)
	if w.cluster == nil {
		if len(w.nodes) > limit {
			w.switchToClusterWatch()
		}
		return
	}
	// The way back is at half the limit, so that a count near the limit does not switch again and again.
	fewAgain := len(w.nodes) <= limit/2
	// Each node's watch would inherit the missing event, which only one of them could ever deliver.
	lags := w.stale || w.cluster.progress.Behind()
	if fewAgain && !lags {
		w.switchToNodeWatches()
	}
}

func (w *Watcher) switchToClusterWatch() {
	w.emit(journal.Transition{Kind: journal.PodWatchWidened})
	w.cluster = &stream{node: allNodes}
	w.restart(w.cluster)
}

// switchToNodeWatches needs no list: each node's watch goes on from where the cluster-wide one was.
func (w *Watcher) switchToNodeWatches() {
	w.emit(journal.Transition{Kind: journal.PodWatchNarrowed})
	if w.cluster.listed {
		for _, n := range w.sortedNodes() {
			n.stream.progress = w.cluster.progress
			n.stream.listed = true
			w.open(&n.stream)
		}
	}
	w.close(w.cluster)
	w.cluster = nil
	w.coverageChanged = true
	w.cacheHasSurplus = true
}

// sweep closes the watches that have been unwanted for long enough, and drops their pods from the cache.
func (w *Watcher) sweep() {
	now := w.monitor.Now()
	if now.Sub(w.lastSweep) < sweepPeriod {
		return
	}
	w.lastSweep = now

	var expired []string
	for name, n := range w.nodes {
		if !n.unwantedSince.IsZero() && now.Sub(n.unwantedSince) >= w.linger {
			expired = append(expired, name)
		}
	}
	slices.Sort(expired)
	for _, name := range expired {
		w.Forget(name)
	}
	if w.cacheHasSurplus && w.cluster == nil {
		w.cacheHasSurplus = false
		w.keepPods(func(node string) bool { return w.nodes[node] != nil })
	}
}
