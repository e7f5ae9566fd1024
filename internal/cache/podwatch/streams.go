package podwatch

import (
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// allNodes stands for a node's name in the cluster-wide watch.
const allNodes = ""

// stream is one watch of pods, however often it is reopened.
type stream struct {
	node     string
	progress reachability.Watch
	// id tells the events of the open watch from those of an earlier one. It is 0 while none is open.
	id uint64
	// listed says that the stream goes on from a complete list.
	listed bool
}

func (s *stream) isOpen() bool { return s.id != 0 }

// Next returns the next request that opens or closes a watch, or nil.
func (w *Watcher) Next() *action.Request {
	if w.requests.Len() == 0 {
		return nil
	}
	return w.requests.Pop()
}

// open starts a watch in the place of any earlier one. A stream that is listed goes on from where it was.
func (w *Watcher) open(s *stream) {
	w.lastID++
	s.id = w.lastID
	watch := kube.PodWatch{ID: s.id, Node: s.node}
	if s.listed {
		watch.From = s.progress.Position()
	}
	w.requests.Push(&action.Request{Kind: action.WatchPods, Body: action.OfPodWatch{Watch: watch}})
}

func (w *Watcher) close(s *stream) {
	if s.isOpen() {
		watch := kube.PodWatch{Node: s.node}
		w.requests.Push(&action.Request{Kind: action.UnwatchPods, Body: action.OfPodWatch{Watch: watch}})
	}
	s.id = 0
	s.listed = false
	delete(w.behind, s.node)
}

// restart has a stream begin again from a list. The cluster-wide watch
// makes its own. A node's stream stays closed until the node's plan has asked for one.
func (w *Watcher) restart(s *stream) {
	w.close(s)
	if s.node == allNodes {
		w.clusterListStarted = w.monitor.Now()
		w.coverageChanged = true
		w.open(s)
	}
}

// Take passes an update of pods to apply, together with the position of their watch. It drops an update of pods that
// are not watched. It returns the name of the node whose Coverage has changed, or "".
func (w *Watcher) Take(update kube.Update, apply func(kube.Update, kube.Version)) string {
	node := nodeOf(update)
	s := w.streamFor(node)
	if s == nil {
		return ""
	}
	fromReplacedWatch := update.Watch != 0 && update.Watch != s.id
	if fromReplacedWatch {
		return ""
	}
	if update.Source == kube.Ended {
		w.restart(s)
		return node
	}
	startsWatch := update.Source == kube.Listed && !s.listed && w.cluster == nil
	if startsWatch {
		update.Source = kube.Relisted
	}
	apply(update, s.progress.Position())
	w.record(s, update)

	n := w.nodes[node]
	if n == nil {
		return ""
	}
	if n.knownSince.IsZero() || update.Source == kube.Relisted {
		n.markKnown(w.monitor.Now())
		return node
	}
	return ""
}

// nodeOf returns the node whose pods an update is about, or allNodes.
func nodeOf(update kube.Update) string {
	if update.Source == kube.Fetched && len(update.Objects) > 0 {
		return update.Objects[0].(*kube.Pod).Node
	}
	return update.OnNode
}

// streamFor returns the stream that serves a node, or nil.
func (w *Watcher) streamFor(node string) *stream {
	if node == allNodes || w.clusterListed() {
		return w.cluster
	}
	if n := w.nodes[node]; n != nil {
		return &n.stream
	}
	return nil
}

func (w *Watcher) record(s *stream, update kube.Update) {
	s.progress.Record(update, w.monitor.Now())
	if s.listed && s.progress.Behind() {
		w.behind[s.node] = s
	} else {
		delete(w.behind, s.node)
	}
	switch update.Source {
	case kube.Watched:
		w.lastEvent = w.monitor.Now()
	case kube.Relisted:
		w.listArrived(s)
	}
}

// listArrived opens a node's watch from its list. The cluster-wide watch is open already, and now takes over.
func (w *Watcher) listArrived(s *stream) {
	s.listed = true
	if s.node != allNodes {
		w.open(s)
		return
	}
	w.coverageChanged = true
	for _, n := range w.sortedNodes() {
		n.markKnown(w.monitor.Now())
		w.close(&n.stream)
	}
}

// Rewound starts all watches again from lists, because resourceVersions have gone backwards.
func (w *Watcher) Rewound() {
	for _, n := range w.sortedNodes() {
		w.restart(&n.stream)
	}
	if w.cluster != nil {
		w.restart(w.cluster)
	}
	w.coverageChanged = true
}

// ListFailed tries the other way to learn of a node's pods: a watch that begins with the
// present ones. Such a watch cannot say when it has shown them all, so the node stays Unlisted.
func (w *Watcher) ListFailed(node string) {
	n := w.nodes[node]
	if n == nil || n.stream.isOpen() || w.clusterListed() {
		return
	}
	_, watches := w.Counts()
	if watches <= mostNodeWatches {
		w.open(&n.stream)
	}
}

// reopenStale finds the streams that have been behind for too long, and reopens those that are due.
func (w *Watcher) reopenStale() {
	now := w.monitor.Now()
	var stale []string
	for node, s := range w.behind {
		if s.progress.Stale(now, w.lastEvent) {
			stale = append(stale, node)
		}
	}
	slices.Sort(stale)
	for i, node := range stale {
		s := w.behind[node]
		if !s.progress.ReopenDue(now, w.lastEvent) {
			continue
		}
		// While the trouble lasts, the first stream is reported for all.
		if !w.stale || i == 0 {
			since := s.progress.BehindSince()
			w.emit(journal.Transition{Kind: journal.WatchBehind, Detail: kube.Pods.String(), Since: since})
		}
		s.progress.Reopened(now)
		w.open(s)
	}
	w.stale = len(stale) > 0
}

// Stale reports whether some watch has been behind for too long.
func (w *Watcher) Stale() bool { return w.stale }

// Sample reports whether to test one watch now, by listing its node's pods, and if so counts
// the test as made. That other watches deliver says nothing of a watch that does not.
func (w *Watcher) Sample() bool {
	now := w.monitor.Now()
	due := now.Sub(w.lastSample) >= w.monitor.SamplePeriod()
	if !due || w.stale || len(w.nodes) == 0 {
		return false
	}
	w.lastSample = now
	return true
}
