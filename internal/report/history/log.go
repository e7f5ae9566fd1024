// Package history keeps the transitions that explain an incident, and hands them from leader to leader.
//
// Every replica turns the transitions that are worth keeping into entries (entries.go), and collects them in a Log
// that is small enough for one ConfigMap (log.go). Only the leader writes that ConfigMap. A new leader first reads it,
// and adds what it saw as a standby and the last leader did not, so the time between two leaders is covered too
// (recorder.go and merge.go).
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
	// maxSize keeps the record inside a ConfigMap's megabyte even if no name in it can be compressed.
	maxSize = 900 << 10
	// trimmedSize leaves room after trimming, so that it is seldom needed.
	trimmedSize = maxSize * 9 / 10
	// markingPeriod is the time within which marking a node's pods not Ready makes one entry.
	markingPeriod = 5 * time.Minute
)

// endsMarking has the codes that come between two outages of a node.
// MarkedUnknown would not do, because a pod's write can be answered before the node's.
var endsMarking = []records.Code{records.HeardAgain, records.Recovered, records.NotReady, records.NodeRemoved}

// Log is a History that grows. The zero value is empty.
type Log struct {
	// header is the History without its entries. It says what was dropped or lost.
	header  records.History
	entries []packedEntry
	// size is the sum of sizeOf over the entries.
	size int
	// marking has the index of each node's latest PodsMarked entry, while more pods may be added to it.
	marking map[string]int
}

// packedEntry is an entry in a quarter of the memory: what many entries have in common is kept once.
type packedEntry struct {
	atMilli int64
	count   int
	node    string
	pod     string
	common  unique.Handle[records.Entry]
}

func pack(e records.Entry) packedEntry {
	common := e
	common.At = time.Time{}
	common.Count = 0
	common.Node = ""
	common.Pod = ""
	return packedEntry{atMilli: e.At.UnixMilli(), count: e.Count, node: e.Node, pod: e.Pod, common: unique.Make(common)}
}

func (p packedEntry) at() time.Time { return time.UnixMilli(p.atMilli).UTC() }

func (p packedEntry) unpack() records.Entry {
	e := p.common.Value()
	e.At = p.at()
	e.Count = p.count
	e.Node = p.node
	e.Pod = p.pod
	return e
}

// sizeOf estimates an entry's compressed size from above.
func sizeOf(e *records.Entry) int {
	const overhead = 12
	return overhead + len(e.Node) + len(e.Pod) + len(e.Zone) + len(e.Selector) + len(e.By) + len(e.Detail)
}

// Take adds the entries for a transition, and reports whether it had any. It drops nothing, however large the Log is.
func (l *Log) Take(t journal.Transition) bool {
	entries := entriesOf(t)
	for _, e := range entries {
		e.At = e.At.UTC().Truncate(time.Millisecond)
		e.Until = e.Until.UTC().Truncate(time.Millisecond)
		e.Detail = fmt.Sprintf("%.*s", longestDetail, e.Detail)
		l.add(e)
	}
	return len(entries) > 0
}

func (l *Log) add(e records.Entry) {
	if e.Code == records.PodsMarked {
		l.addMarking(e)
		return
	}
	if slices.Contains(endsMarking, e.Code) {
		delete(l.marking, e.Node)
	}
	l.append(e)
}

// addMarking counts marked pods into the node's latest PodsMarked entry if that is recent, or else starts a new one.
func (l *Log) addMarking(e records.Entry) {
	i, ok := l.marking[e.Node]
	if ok && e.At.Sub(l.entries[i].at()) < markingPeriod {
		l.entries[i].count += e.Count
		return
	}
	if l.marking == nil {
		l.marking = map[string]int{}
	}
	l.marking[e.Node] = len(l.entries)
	l.append(e)
}

func (l *Log) append(e records.Entry) {
	l.entries = append(l.entries, pack(e))
	l.size += sizeOf(&e)
}

// unpacked returns the entries in the order in which they were added.
func (l *Log) unpacked() []records.Entry {
	entries := make([]records.Entry, len(l.entries))
	for i, packed := range l.entries {
		entries[i] = packed.unpack()
	}
	return entries
}

// Snapshot returns a copy in the order of time.
func (l *Log) Snapshot() *records.History {
	history := l.header
	history.Entries = l.unpacked()
	slices.SortStableFunc(history.Entries, func(a, b records.Entry) int { return a.At.Compare(b.At) })
	return &history
}

// logOf returns a Log with a History's header and entries.
func logOf(history records.History) Log {
	log := Log{header: history}
	log.header.Entries = nil
	for _, e := range history.Entries {
		log.add(e)
	}
	return log
}

// trim drops the oldest entries once the Log is too large. Entries about single pods go first while they take up
// over half of it, or the pods of one lost zone would push out the entries that say how it was lost.
func (l *Log) trim() {
	if l.size <= maxSize {
		return
	}
	entries := l.Snapshot().Entries
	excess := l.size - trimmedSize
	podExcess := min(max(sizeOfPodEntries(entries)-maxSize/2, 0), excess)
	otherExcess := excess - podExcess

	*l = Log{header: l.header}
	for _, e := range entries {
		switch {
		case e.Pod != "" && podExcess > 0:
			podExcess -= sizeOf(&e)
			l.header.DroppedPods = records.Gap{Count: l.header.DroppedPods.Count + 1, Until: e.At}
		case otherExcess > 0:
			otherExcess -= sizeOf(&e)
			l.header.Dropped = records.Gap{Count: l.header.Dropped.Count + 1, Until: e.At}
		default:
			l.add(e)
		}
	}
}

func sizeOfPodEntries(entries []records.Entry) int {
	size := 0
	for i := range entries {
		if entries[i].Pod != "" {
			size += sizeOf(&entries[i])
		}
	}
	return size
}
