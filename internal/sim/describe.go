package sim

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// This file puts changes to nodes and pods into the words of the timeline.

// nodeChanged tells of a new version of a Node. The topic says who made it.
func (w *World) nodeChanged(by Topic, before, after *kube.Node) {
	if w.Hooks.NodeChanged != nil {
		w.Hooks.NodeChanged(before, after)
	}
	if w.Hooks.Noted == nil {
		return
	}
	switch {
	case before == nil:
		w.note(by, after.Name, "created")
	case after == nil:
		w.note(by, before.Name, "deleted")
	default:
		w.note(by, after.Name, describeNodeChange(before, after)+signature(by))
	}
}

// signature tells the built-in controllers' changes from the manager's, which look the same.
func signature(by Topic) string {
	if by == BuiltIn {
		return " (built-in)"
	}
	return ""
}

func describeNodeChange(before, after *kube.Node) string {
	words := slices.Concat(
		changedConditions(before, after),
		taintsOnlyIn("-", before.Taints, after.Taints),
		taintsOnlyIn("+", after.Taints, before.Taints),
	)
	if swapped := after.Annotations[kube.SwappedAtAnnotation]; swapped != before.Annotations[kube.SwappedAtAnnotation] {
		// An annotation that was removed gives the zero time.
		at, _ := time.Parse(time.RFC3339, swapped)
		words = append(words, "swapped-at="+sinceEpoch(at))
	}
	if before.Unschedulable != after.Unschedulable {
		words = append(words, fmt.Sprint("unschedulable=", after.Unschedulable))
	}
	if len(before.LabelFixes) != len(after.LabelFixes) {
		words = append(words, fmt.Sprint("wrong-labels=", len(after.LabelFixes)))
	}
	if len(words) == 0 {
		return "written again"
	}
	return strings.Join(words, " ")
}

func changedConditions(before, after *kube.Node) []string {
	return slices.Concat(
		anyChange(v1.NodeReady, before.Ready, after.Ready),
		changeOfTruth(v1.NodeMemoryPressure, before.MemoryPressure, after.MemoryPressure),
		changeOfTruth(v1.NodeDiskPressure, before.DiskPressure, after.DiskPressure),
		changeOfTruth(v1.NodePIDPressure, before.PIDPressure, after.PIDPressure),
		changeOfTruth(v1.NodeNetworkUnavailable, before.NetworkUnavailable, after.NetworkUnavailable),
		anyChange(kube.DegradedCondition, before.Degraded, after.Degraded),
	)
}

// anyChange returns a word for a condition's new status, or none if it is the same.
func anyChange(name v1.NodeConditionType, before, after v1.ConditionStatus) []string {
	if before == after {
		return nil
	}
	if after == "" {
		after = "none"
	}
	return []string{fmt.Sprintf("%s=%s", name, after)}
}

// changeOfTruth is anyChange for a condition whose way between False and Unknown only repeats that of Ready.
func changeOfTruth(name v1.NodeConditionType, before, after v1.ConditionStatus) []string {
	if before != v1.ConditionTrue && after != v1.ConditionTrue {
		return nil
	}
	return anyChange(name, before, after)
}

// taintsOnlyIn names the taints that others lacks, without the prefixes of their keys.
func taintsOnlyIn(sign string, taints, others []v1.Taint) []string {
	var words []string
	for _, taint := range taints {
		inOthers := slices.ContainsFunc(others, func(other v1.Taint) bool { return taint.MatchTaint(&other) })
		if !inOthers {
			words = append(words, fmt.Sprintf("%s%s:%s", sign, path.Base(taint.Key), taint.Effect))
		}
	}
	return words
}

// podChanged tells of a new version of a pod. The topic says who made it.
func (w *World) podChanged(by Topic, before, after *kube.Pod) {
	if by == Writes {
		// The manager's writes are told by their kind, which the pod does not show.
		return
	}
	switch {
	case before == nil:
		w.note(by, after.Name, "created")
	case after == nil:
		w.note(by, before.Name, "gone")
	case after.Terminating && !before.Terminating:
		w.note(by, after.Name, "terminating"+signature(by))
	case after.Ready && !before.Ready:
		w.note(by, after.Name, "Ready=True")
	case by == BuiltIn:
		w.note(by, after.Name, "Ready=False"+signature(by))
	default:
		w.note(by, after.Name, "edited")
	}
}

var podWriteWords = map[action.Kind]string{
	action.MarkPodNotReady:     "Ready=False",
	action.SetDisruptionTarget: "DisruptionTarget=True",
	action.DeletePod:           "deleted",
	action.EvictPod:            "evicted",
	action.DrainPod:            "drained",
	action.FailPod:             "Failed",
	action.ForceDeletePod:      "deleted by force",
}

func describePodWrite(kind action.Kind) string {
	if words, ok := podWriteWords[kind]; ok {
		return words
	}
	return string(kind)
}

// sinceEpoch writes a time as a timeline does.
func sinceEpoch(at time.Time) string {
	if at.IsZero() {
		return "none"
	}
	return at.Sub(Epoch).Truncate(briefPrecision).String()
}
