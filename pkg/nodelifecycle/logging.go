package nodelifecycle

import (
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plain"
)

const failureLogPeriod = 10 * time.Second

// actionPhrases says what was done, and what a dry run would have done.
var actionPhrases = map[action.Kind][2]string{
	action.MarkUnknown:   {"Marked node Unknown", "mark node Unknown"},
	action.UpdateNode:    {"Updated node", "update node"},
	action.SetDegraded:   {"Reported node as degraded", "report node as degraded"},
	action.ClearDegraded: {"Removed the degraded condition", "remove the degraded condition"},
	action.MarkPod:       {"Marked pod not ready", "mark pod not ready"},
	action.DeletePod:     {"Evicted pod", "evict pod"},
	action.EvictPod:      {"Evicted pod within its budget", "evict pod if its budget allows"},
	action.DrainPod:      {"Drained pod", "drain pod if its budget allows"},
}

// logAction writes one line for each change that landed.
func logAction(log klog.Logger, result action.Result, dryRun bool) {
	phrases, worthALine := actionPhrases[result.Kind]
	if !worthALine || result.Outcome != action.OK {
		return
	}
	message := phrases[0]
	switch {
	case dryRun:
		message = "Dry run: would " + phrases[1]
	case result.Kind == action.MarkPod:
		// A lost zone has thousands, and the node's line says it all.
		log = log.V(2)
	}
	log = about(log, result.Request)
	if added := result.Taints.Added; len(added) > 0 {
		log = log.WithValues("addTaints", taintNames(added))
	}
	if removed := result.Taints.Removed; len(removed) > 0 {
		log = log.WithValues("removeTaints", taintNames(removed))
	}
	if result.Kind == action.UpdateNode && len(result.Node.LabelFixes) > 0 {
		log = log.WithValues("setLabels", result.Node.LabelFixes)
	}
	log.Info(message, "reason", result.Reason)
}

func about(log klog.Logger, request action.Request) klog.Logger {
	if request.Pod != nil {
		log = log.WithValues("pod", request.Pod.Key())
	}
	if request.Node != nil {
		log = log.WithValues("node", request.Node.Name)
	}
	return log
}

func taintNames(taints []v1.Taint) []string {
	names := make([]string, len(taints))
	for i := range taints {
		names[i] = taints[i].ToString()
	}
	return names
}

// failureLog reports failed writes without letting an outage flood the log.
type failureLog struct {
	logged  map[action.Kind]time.Time
	skipped map[action.Kind]int
}

func (f *failureLog) note(log klog.Logger, result action.Result, now time.Time) {
	if result.Outcome == action.OK || result.Outcome == action.Missing {
		return
	}
	if f.logged == nil {
		f.logged, f.skipped = map[action.Kind]time.Time{}, map[action.Kind]int{}
	}
	switch kind := result.Kind; {
	case !result.WriteFailed():
		about(log, result.Request).V(3).Info("A request did not succeed", "action", kind, "err", result.Err)
	case now.Sub(f.logged[kind]) < failureLogPeriod:
		f.skipped[kind]++
	default:
		about(log, result.Request).Error(errors.New(plain.Text(result.Err.Error())), "A write failed", "action", kind, "unloggedFailures", f.skipped[kind])
		f.logged[kind], f.skipped[kind] = now, 0
	}
}
