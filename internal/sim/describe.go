package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// This file puts changes and the status into the words of the timeline.

func (w *World) nodeChanged(by Topic, before, after *kube.Node) {
	if w.Hooks.NodeChanged != nil {
		w.Hooks.NodeChanged(before, after)
	}
	switch {
	case w.Hooks.Noted == nil:
	case before == nil:
		w.note(by, after.Name, "created")
	case after == nil:
		w.note(by, before.Name, "deleted")
	default:
		w.note(by, after.Name, cmp.Or(strings.Join(nodeDifferences(before, after), " "), "written again"))
	}
}

func nodeDifferences(before, after *kube.Node) (words []string) {
	for _, c := range []struct {
		name          v1.NodeConditionType
		before, after v1.ConditionStatus
		// usual says whether the condition is worth telling even when it is not True.
		usual bool
	}{
		{v1.NodeReady, before.Ready, after.Ready, true},
		{v1.NodeMemoryPressure, before.MemoryPressure, after.MemoryPressure, false},
		{v1.NodeDiskPressure, before.DiskPressure, after.DiskPressure, false},
		{v1.NodePIDPressure, before.PIDPressure, after.PIDPressure, false},
		{v1.NodeNetworkUnavailable, before.NetworkUnavailable, after.NetworkUnavailable, false},
		{kube.DegradedCondition, before.Degraded, after.Degraded, true},
	} {
		if c.before != c.after && (c.usual || c.before == v1.ConditionTrue || c.after == v1.ConditionTrue) {
			words = append(words, fmt.Sprintf("%s=%s", c.name, cmp.Or(c.after, "none")))
		}
	}
	words = append(words, taintsOnlyIn("-", before.Taints, after.Taints)...)
	words = append(words, taintsOnlyIn("+", after.Taints, before.Taints)...)
	if before.Annotations[kube.SwappedAtAnnotation] != after.Annotations[kube.SwappedAtAnnotation] {
		at, _ := time.Parse(time.RFC3339, after.Annotations[kube.SwappedAtAnnotation])
		words = append(words, "swapped-at="+sinceEpoch(at))
	}
	if before.Unschedulable != after.Unschedulable {
		words = append(words, fmt.Sprint("unschedulable=", after.Unschedulable))
	}
	if len(before.LabelFixes) != len(after.LabelFixes) {
		words = append(words, fmt.Sprint("wrong-labels=", len(after.LabelFixes)))
	}
	return words
}

// taintsOnlyIn names the taints that others lacks, without the prefixes of their keys.
func taintsOnlyIn(sign string, taints, others []v1.Taint) (words []string) {
	for _, t := range taints {
		if !slices.ContainsFunc(others, func(other v1.Taint) bool { return t.MatchTaint(&other) }) {
			words = append(words, fmt.Sprintf("%s%s:%s", sign, t.Key[strings.LastIndex(t.Key, "/")+1:], t.Effect))
		}
	}
	return words
}

func (w *World) podChanged(by Topic, before, after *kube.Pod) {
	switch {
	// The manager's writes are told by their kind, which the pod does not show.
	case w.Hooks.Noted == nil, by == Writes:
	case before == nil:
		w.note(by, after.Name, "created")
	case after == nil:
		w.note(by, before.Name, "gone")
	case after.Terminating && !before.Terminating:
		w.note(by, after.Name, "terminating")
	case after.Ready && !before.Ready:
		w.note(by, after.Name, "Ready=True")
	default:
		w.note(by, after.Name, "edited")
	}
}

func describePodWrite(kind action.Kind) string {
	return cmp.Or(map[action.Kind]string{
		action.MarkPodNotReady: "Ready=False", action.SetDisruptionTarget: "DisruptionTarget=True",
		action.DeletePod: "deleted", action.EvictPod: "evicted", action.DrainPod: "drained",
		action.FailPod: "Failed", action.ForceDeletePod: "deleted by force",
	}[kind], string(kind))
}

// NoteStatus adds the leader's status to the timeline: its holds and warnings, the
// zones that are not Normal, and the troubled nodes. With names, it adds only those nodes.
func (w *World) NoteStatus(names ...string) {
	status := w.Status()
	if status == nil {
		w.note(Samples, "status", "nobody leads")
		return
	}
	found := false
	for _, n := range status.Nodes {
		if len(names) == 0 || slices.Contains(names, n.Name) {
			w.note(Samples, n.Name, describeTrouble(n))
			found = true
		}
	}
	for _, m := range status.Machines {
		if slices.Contains(names, m.Node) || len(names) == 0 && (m.Next != "" || m.Flaw != "") {
			w.note(Samples, m.Node, describeTrouble(records.TroubledNode{Saw: strings.TrimSpace(fmt.Sprint("power ", m.Power, " ", m.Flaw)), Next: m.Next, NextAt: m.NextAt, Held: m.Held}))
		}
	}
	if !found {
		w.note(Samples, "status", "no node is in trouble")
	}
	if len(names) > 0 {
		return
	}
	for _, hold := range status.Holds {
		w.note(Samples, "status", describeHold(hold))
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

func describeTrouble(n records.TroubledNode) string {
	text := "saw " + n.Saw
	if n.Next != "" {
		text += " | next " + n.Next
	}
	if !n.NextAt.IsZero() {
		text += " at " + sinceEpoch(n.NextAt)
	}
	if n.Held != nil {
		text += " | " + describeHold(*n.Held)
	}
	if n.Failure != "" {
		text += " | failure " + n.Failure
	}
	return text
}

func describeHold(hold records.Hold) string {
	if hold.Until.IsZero() {
		return "held by " + string(hold.Cause)
	}
	return fmt.Sprintf("held by %s until %s", hold.Cause, sinceEpoch(hold.Until))
}

func sinceEpoch(at time.Time) string {
	if at.IsZero() {
		return "none"
	}
	return at.Sub(Epoch).Truncate(100 * time.Millisecond).String()
}
