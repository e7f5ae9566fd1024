package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/builtin"
)

// NoteStatus adds the leader's status to the timeline: its holds and warnings, the
// zones that are not Normal, and the troubled nodes. With names, it adds only those nodes.
func (w *World) NoteStatus(names ...string) {
	status := w.Status()
	if status == nil {
		w.note(Samples, "status", "nobody leads")
		return
	}
	w.noteTroubledNodes(status.Nodes, names)
	w.noteMachines(status, names)
	if len(names) == 0 {
		w.noteCluster(status)
	}
}

func (w *World) noteTroubledNodes(nodes []records.TroubledNode, names []string) {
	found := false
	for _, node := range nodes {
		if len(names) == 0 || slices.Contains(names, node.Name) {
			w.note(Samples, node.Name, describeTrouble(node))
			found = true
		}
	}
	if !found {
		w.note(Samples, "status", "no node is in trouble")
	}
}

// noteMachines adds what fencing says of the named machines or, without names, of those that need attention.
func (w *World) noteMachines(status *records.Status, names []string) {
	for _, m := range status.Machines {
		wanted := slices.Contains(names, m.Node)
		if len(names) == 0 {
			wanted = m.Next != "" || m.Flaw != ""
		}
		if !wanted {
			continue
		}
		saw := strings.TrimSpace(fmt.Sprint("power ", m.Power, " ", m.Flaw))
		if watchdog := m.Watchdog; watchdog.State != "" {
			saw = strings.TrimSpace(fmt.Sprint("watchdog ", watchdog.State, " ", watchdog.Flaw))
			saw = strings.TrimSuffix(saw+": "+watchdog.Detail, ": ")
		}
		trouble := records.TroubledNode{Saw: saw, Next: m.Next, NextAt: m.NextAt, Held: m.Held}
		w.note(Samples, m.Node, describeTrouble(trouble))
	}
}

func (w *World) noteCluster(status *records.Status) {
	for _, hold := range status.Holds {
		w.note(Samples, "status", describeHold(hold))
	}
	if status.BuiltIn.AnyOn() {
		w.note(Samples, "status", "built-in:", builtin.Describe(status.BuiltIn))
	}
	for _, warning := range status.Warnings {
		w.note(Samples, "status", "warning:", warning)
	}
	for _, zone := range status.Zones {
		if zone.State != "Normal" {
			w.note(Samples, "status", fmt.Sprintf("zone %s is in %s, rate %v", zone.Name, zone.State, zone.Rate))
		}
	}
}

// NoteChangesByOthers adds to the timeline what the stored history says that others did.
func (w *World) NoteChangesByOthers() {
	if w.history == nil {
		return
	}
	for _, e := range w.history.Entries {
		if e.By != "" && e.Node != "" {
			what := strings.TrimSpace(fmt.Sprint(e.Code, " ", e.Pod, e.Taint))
			w.note(Samples, e.Node, "history:", sinceEpoch(e.At), what, "by", e.By)
		}
	}
}

func describeTrouble(node records.TroubledNode) string {
	text := "saw " + node.Saw
	if node.Next != "" {
		text += " | next " + node.Next
	}
	if !node.NextAt.IsZero() {
		text += " at " + sinceEpoch(node.NextAt)
	}
	if node.Held != nil {
		text += " | " + describeHold(*node.Held)
	}
	if node.Failure != "" {
		text += " | failure " + node.Failure
	}
	return text
}

func describeHold(hold records.Hold) string {
	if hold.Until.IsZero() {
		return "held by " + string(hold.Cause)
	}
	return fmt.Sprintf("held by %s until %s", hold.Cause, sinceEpoch(hold.Until))
}
