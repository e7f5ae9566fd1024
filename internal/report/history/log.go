// Package history keeps the transitions that explain an incident, and hands them from leader to leader.
package history

import (
	"fmt"
	"slices"
	"time"
	"unique"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

const (
	// mostWeight keeps the record inside a ConfigMap's megabyte even if no name in it can be compressed.
	mostWeight = 900 << 10
	// oneMarking is the time within which the marks of one node's pods make one entry.
	oneMarking = 5 * time.Minute
)

// endsMarking has what comes between two outages. MarkedUnknown would not do: a pod's mark can be answered before the node's.
var endsMarking = []records.Code{records.HeardAgain, records.Recovered, records.NotReady, records.NodeRemoved}

// Log is a History that grows. The zero value is empty, and has no bound.
type Log struct {
	// missing is the History but for its entries.
	missing records.History
	entries []compact
	weight  int
	// marking has the place of each node's latest entry of marks.
	marking map[string]int
}

// compact is an entry in a quarter of the memory: what many entries have in common is kept once.
type compact struct {
	atMilli   int64
	count     int
	node, pod string
	common    unique.Handle[records.Entry]
}

func compactOf(e records.Entry) compact {
	c := compact{atMilli: e.At.UnixMilli(), count: e.Count, node: e.Node, pod: e.Pod}
	e.At, e.Count, e.Node, e.Pod = time.Time{}, 0, "", ""
	c.common = unique.Make(e)
	return c
}

func (c compact) at() time.Time { return time.UnixMilli(c.atMilli).UTC() }

func (c compact) entry() records.Entry {
	e := c.common.Value()
	e.At, e.Count, e.Node, e.Pod = c.at(), c.count, c.node, c.pod
	return e
}

// weigh estimates an entry's compressed size from above.
func weigh(e *records.Entry) int {
	const overhead = 12
	return overhead + len(e.Node) + len(e.Pod) + len(e.Zone) + len(e.Selector) + len(e.By) + len(e.Detail)
}

// Take is a journal.Stream. It reports whether the Log has changed.
func (l *Log) Take(t journal.Transition) (changed bool) {
	for _, e := range entriesOf(t) {
		e.At, e.Until, e.Detail = e.At.UTC().Truncate(time.Millisecond), e.Until.UTC().Truncate(time.Millisecond), fmt.Sprintf("%.*s", longestDetail, e.Detail)
		l.add(e)
		changed = true
	}
	return changed
}

func (l *Log) add(e records.Entry) {
	switch i, marking := l.marking[e.Node]; {
	case slices.Contains(endsMarking, e.Code):
		delete(l.marking, e.Node)
	case e.Code != records.PodsMarked:
	case marking && e.At.Sub(l.entries[i].at()) < oneMarking:
		l.entries[i].count += e.Count
		return
	case l.marking == nil:
		l.marking = map[string]int{e.Node: len(l.entries)}
	default:
		l.marking[e.Node] = len(l.entries)
	}
	l.entries, l.weight = append(l.entries, compactOf(e)), l.weight+weigh(&e)
}

// Snapshot returns a copy in the order of time.
func (l *Log) Snapshot() *records.History {
	h := l.missing
	h.Entries = make([]records.Entry, len(l.entries))
	for i, c := range l.entries {
		h.Entries[i] = c.entry()
	}
	slices.SortStableFunc(h.Entries, func(a, b records.Entry) int { return a.At.Compare(b.At) })
	return &h
}

// trim drops the oldest entries once there are too many, and a tenth more so that it is seldom needed. Those
// of single pods go first while they take over half, or one lost zone's would push out how it was lost.
func (l *Log) trim() {
	if l.weight <= mostWeight {
		return
	}
	entries, excess, podExcess := l.Snapshot().Entries, l.weight-mostWeight*9/10, -mostWeight/2
	for i := range entries {
		if entries[i].Pod != "" {
			podExcess += weigh(&entries[i])
		}
	}
	podExcess = max(min(podExcess, excess), 0)
	excess -= podExcess
	l.entries, l.weight, l.marking = nil, 0, nil
	for _, e := range entries {
		switch {
		case e.Pod != "" && podExcess > 0:
			podExcess, l.missing.DroppedPods = podExcess-weigh(&e), records.Gap{Count: l.missing.DroppedPods.Count + 1, Until: e.At}
		case excess > 0:
			excess, l.missing.Dropped = excess-weigh(&e), records.Gap{Count: l.missing.Dropped.Count + 1, Until: e.At}
		default:
			l.add(e)
		}
	}
}
