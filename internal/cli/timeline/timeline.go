// Package timeline tells a history, real or simulated, to people.
package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

const (
	// mostLines is the longest timeline that is told entry by entry.
	mostLines = 100
	// oneRun is the longest pause within entries that are told as one line.
	oneRun = 2 * time.Minute
)

// Narrow keeps the entries from a time on that concern some nodes, or the whole cluster. Nil stands for all nodes.
func Narrow(entries []records.Entry, nodes sets.Set[string], since time.Time) []records.Entry {
	return slices.DeleteFunc(entries, func(e records.Entry) bool {
		return e.At.Before(since) || nodes != nil && e.Node != "" && !nodes.Has(e.Node)
	})
}

// run is entries of one kind that follow each other closely.
type run struct {
	records.Entry
	last  time.Time
	nodes []string
	pods  int
}

// Table has a line for each entry or, if there are many and all is false, for each run of them.
func Table(entries []records.Entry, clock func(time.Time) string, all bool) (t table.Table) {
	runs := fold(entries, !all && len(entries) > mostLines)
	if len(runs) > 0 {
		t.Add("TIME", "NODE", "WHAT")
	}
	for _, r := range runs {
		what, where := words(r, clock), r.Node
		if nodes := len(sets.New(r.nodes...)); nodes > 1 {
			where = table.Count(nodes, "node")
		}
		if last := clock(r.last); last != clock(r.At) {
			what += ", until " + last
		}
		t.Add(clock(r.At), where, what)
	}
	if len(runs) < len(entries) {
		t.Add(fmt.Sprintf("These lines stand for %d entries. Name a node, or add -o wide, to see each.", len(entries)))
	}
	return t
}

func fold(entries []records.Entry, together bool) (runs []*run) {
	latest := map[records.Entry]*run{}
	for _, e := range entries {
		kind := records.Entry{Code: e.Code, Taint: e.Taint, Cause: e.Cause, By: e.By}
		r := latest[kind]
		if !together || r == nil || e.Node == "" || e.At.Sub(r.last) > oneRun {
			r = &run{Entry: e}
			r.Count, latest[kind], runs = 0, r, append(runs, r)
		}
		r.last, r.nodes, r.Count = e.At, append(r.nodes, e.Node), r.Count+e.Count
		if e.Pod != "" {
			r.pods++
		}
	}
	return runs
}

var phrases = map[records.Code]string{
	records.LastHeartbeat: "last heartbeat", records.FirstSight: "silent since the leader's start, at least",
	records.MarkedUnknown: "marked Unknown", records.NotReady: "its kubelet reports not Ready",
	records.HeardAgain: "heard again", records.Recovered: "Ready again", records.NodeRemoved: "deleted",
	records.Degraded: "degraded", records.DegradedOver: "no longer degraded",
	records.Fenced: "fenced", records.PoweredOff: "switched off", records.PoweredOn: "switched on", records.DeviceMiswired: "miswired",
	records.TaintAdded: "tainted", records.TaintRemoved: "untainted",
	records.PodEvicted: "evicted", records.PodDrained: "drained", records.PodForced: "deleted by force",
	records.PauseBegan: "paused", records.PauseEnded: "resumed", records.HoldBegan: "began", records.HoldEnded: "ended",
}

// words falls back on the code, which a later release may have added.
func words(r *run, clock func(time.Time) string) string {
	text := cmp.Or(phrases[r.Code], string(r.Code))
	switch r.Code {
	case records.TaintAdded, records.TaintRemoved:
		return text + " " + r.Taint
	case records.PodsMarked:
		return "marked " + table.Count(r.Count, "pod") + " not ready"
	case records.PodEvicted, records.PodDrained, records.PodForced:
		if text += " "; r.pods > 1 {
			text += table.Count(r.pods, "pod")
		} else {
			text += r.Pod
		}
		if r.Taint != "" {
			text += " for " + r.Taint
		}
	case records.Held:
		text = "held (" + string(r.Cause) + ")"
	case records.HoldBegan, records.HoldEnded:
		return "the hold " + string(r.Cause) + " " + text
	case records.ZoneChanged:
		return fmt.Sprintf("zone %s: %s, with %d unhealthy", r.Zone, r.State, r.Count)
	case records.PauseBegan, records.PauseEnded:
		if r.Selector != "" {
			text += " " + r.Selector
		}
		if !r.Until.IsZero() {
			text += " until " + clock(r.Until)
		}
	case records.WasBlind:
		return fmt.Sprintf("the leader was blind for %v", r.Until.Sub(r.At).Round(100*time.Millisecond))
	case records.NewLeader:
		return "new leader " + r.By
	}
	if r.By != "" {
		text += " by " + r.By
	}
	if r.Detail != "" {
		text += ": " + r.Detail
	}
	return text
}
