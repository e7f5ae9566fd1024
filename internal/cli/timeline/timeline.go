// Package timeline prints a history, real or simulated, as a table for people.
package timeline

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

const (
	// maxRows is the longest timeline that gets a row for each entry.
	maxRows = 100
	// maxGapInRow is the longest time between two entries that share a row.
	maxGapInRow = 2 * time.Minute
)

// Narrow keeps the entries, from a time on, that concern some nodes or the whole cluster. A nil set
// stands for all nodes.
func Narrow(entries []records.Entry, nodes sets.Set[string], since time.Time) []records.Entry {
	return slices.DeleteFunc(entries, func(e records.Entry) bool {
		ofAnotherNode := nodes != nil && e.Node != "" && !nodes.Has(e.Node)
		return ofAnotherNode || e.At.Before(since)
	})
}

// Table has a row for each entry. In a long timeline, entries of one kind that follow each other
// closely share a row, unless wide is set.
func Table(entries []records.Entry, formatTime func(time.Time) string, wide bool) table.Table {
	if len(entries) == 0 {
		return nil
	}
	rows := rowsOf(entries, !wide && len(entries) > maxRows)
	t := table.Table{{"TIME", "NODE", "WHAT"}}
	for _, r := range rows {
		where := r.Node
		if len(r.nodes) > 1 {
			where = table.Count(len(r.nodes), "node")
		}
		what := r.describe(formatTime)
		first := formatTime(r.At)
		if last := formatTime(r.last); last != first {
			what += ", until " + last
		}
		t.Add(first, where, what)
	}
	if len(rows) < len(entries) {
		t.Add(fmt.Sprintf("These lines stand for %d entries. Name a node, or add -o wide, to see each.", len(entries)))
	}
	return t
}

// row is one or more entries of one kind.
type row struct {
	// Entry is the first entry. The other fields sum up all of them.
	records.Entry
	last  time.Time
	nodes sets.Set[string]
	pods  int
	total int
	// detailsDiffer says that the entries' details have only their gist in common.
	detailsDiffer bool
}

// accepts reports whether an entry of the row's kind may join it. An entry about the whole cluster never does.
func (r *row) accepts(e records.Entry) bool {
	return e.Node != "" && e.At.Sub(r.last) <= maxGapInRow
}

func (r *row) add(e records.Entry) {
	r.last = e.At
	r.nodes.Insert(e.Node)
	r.total += e.Count
	if e.Detail != r.Detail {
		r.detailsDiffer = true
	}
	if e.Pod != "" {
		r.pods++
	}
}

// kind is what entries must have in common to share a row.
type kind struct {
	code  records.Code
	cause records.Cause
	taint string
	by    string
	gist  string
	// pauseEnd is when a pause of single nodes ends.
	pauseEnd time.Time
}

func kindOf(e records.Entry) kind {
	k := kind{code: e.Code, cause: e.Cause, taint: e.Taint, by: e.By, gist: table.Gist(e.Detail, e.Node)}
	if e.Code == records.PauseBegan {
		k.pauseEnd = e.Until.UTC()
	}
	return k
}

func rowsOf(entries []records.Entry, share bool) []*row {
	var rows []*row
	latest := map[kind]*row{}
	for _, e := range entries {
		k := kindOf(e)
		joinsLatest := share && latest[k] != nil && latest[k].accepts(e)
		if !joinsLatest {
			latest[k] = &row{Entry: e, nodes: sets.New[string]()}
			rows = append(rows, latest[k])
		}
		latest[k].add(e)
	}
	return rows
}
