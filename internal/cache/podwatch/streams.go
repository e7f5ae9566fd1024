package podwatch

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Next returns the request that opens or closes a watch, or nil.
func (f *Watcher) Next() *action.Request {
	if f.requests.Len() == 0 {
		return nil
	}
	return f.requests.Pop()
}

// open starts a watch in the place of any earlier one: from where that was, if it was listed.
func (f *Watcher) open(node string, s *stream) {
	f.opened++
	s.id = f.opened
	watch := kube.PodWatch{ID: s.id, Node: node}
	if s.listed {
		watch.From = s.Position()
	}
	f.requests.Push(&action.Request{Kind: action.WatchPods, Resource: kube.Pods, Watch: watch})
}

func (f *Watcher) close(node string, s *stream) {
	if s.id != 0 {
		f.requests.Push(&action.Request{Kind: action.UnwatchPods, Resource: kube.Pods, Watch: kube.PodWatch{Node: node}})
	}
	s.id, s.listed = 0, false
	delete(f.owing, node)
}

// Take passes news of pods to apply, with how far their watch had come, unless we do not
// follow them. It returns the node, if any, whose Coverage has changed.
func (f *Watcher) Take(update kube.Update, apply func(kube.Update, kube.Version)) (changed string) {
	name := update.OnNode
	if update.Source == kube.Fetched && len(update.Objects) > 0 {
		name = update.Objects[0].(*kube.Pod).Node
	}
	n := f.nodes[name]
	key, s := name, f.wide
	switch {
	case name == everyNode || f.isWide():
		key = everyNode
	case n != nil:
		s = &n.stream
	default:
		return ""
	}
	switch {
	case s == nil, update.Watch != 0 && update.Watch != s.id:
		return ""
	case update.Source == kube.Ended:
		f.restart(key, s)
		return name
	case update.Source == kube.Listed && !s.listed && f.wide == nil:
		update.Source = kube.Relisted
	}
	apply(update, s.Position())
	f.record(key, s, update)
	if n != nil && (n.shown.IsZero() || update.Source == kube.Relisted) {
		n.shown = cmp.Or(n.shown, f.monitor.Now())
		return name
	}
	return ""
}

func (f *Watcher) record(key string, s *stream, update kube.Update) {
	if s.Record(update, f.monitor.Now()); s.Owes() && s.listed {
		f.owing[key] = s
	} else {
		delete(f.owing, key)
	}
	switch {
	case update.Source == kube.Watched:
		f.delivered = f.monitor.Now()
	case update.Source != kube.Relisted:
	case key != everyNode:
		s.listed = true
		f.open(key, s)
	default:
		s.listed, f.switched = true, true
		for _, name := range slices.Sorted(maps.Keys(f.nodes)) {
			n := f.nodes[name]
			n.shown = cmp.Or(n.shown, f.monitor.Now())
			f.close(name, &n.stream)
		}
	}
}

// restart has a watch begin again with a list. The wide one makes its own.
func (f *Watcher) restart(key string, s *stream) {
	if f.close(key, s); key == everyNode {
		f.widened, f.switched = f.monitor.Now(), true
		f.open(key, s)
	}
}

// Rewound starts all watches again, because the store went back in time.
func (f *Watcher) Rewound() {
	for _, name := range slices.Sorted(maps.Keys(f.nodes)) {
		f.restart(name, &f.nodes[name].stream)
	}
	if f.switched = true; f.wide != nil {
		f.restart(everyNode, f.wide)
	}
}

// ListFailed tries the other way: a watch that begins with the present pods, although
// it cannot say when it has shown them all.
func (f *Watcher) ListFailed(node string) {
	if n := f.nodes[node]; n != nil && n.id == 0 && !f.isWide() {
		if _, watches := f.Counts(); watches <= mostWatches {
			f.open(node, &n.stream)
		}
	}
}

func (f *Watcher) judgeDebts(now time.Time) {
	var stale []string
	for name, s := range f.owing {
		if s.Stale(now, f.delivered) {
			stale = append(stale, name)
		}
	}
	slices.Sort(stale)
	for _, name := range stale {
		if s := f.owing[name]; s.Reopen(now, f.delivered) {
			if !f.stale || name == stale[0] {
				f.emit(journal.Transition{Kind: journal.WatchBehind, Detail: kube.Pods.String(), Since: s.OwedSince()})
			}
			f.open(name, s)
		}
	}
	f.stale = len(stale) > 0
}

// Stale reports whether a watch is known to be behind.
func (f *Watcher) Stale() bool { return f.stale }

// Sample reports whether to test a watch now, by listing its node's pods. That others deliver says nothing of it.
func (f *Watcher) Sample() bool {
	now, period := f.monitor.Now(), f.monitor.SamplePeriod()
	if f.stale || len(f.nodes) == 0 || now.Sub(f.sampled) < period {
		return false
	}
	f.sampled = now
	return true
}
