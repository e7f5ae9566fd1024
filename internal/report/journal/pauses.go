package journal

import (
	"cmp"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/plain"
)

func logPaused(log klog.Logger, t Transition) {
	pause := t.Pause
	until := formatTime(pause.Until)
	reason := plain.Text(pause.Reason)
	if pause.WholeCluster() {
		log.Info("Paused: no NoExecute taints and no deletions", "until", until, "reason", reason)
		return
	}
	log.Info("Paused some nodes",
		"scope", plain.Text(pause.Scope()), "until", until, "reason", reason, "by", plain.Text(pause.By))
}

func logResumed(log klog.Logger, t Transition) {
	if t.Pause.WholeCluster() {
		log.Info("The pause is over")
		return
	}
	log.Info("A pause of some nodes is over", "scope", plain.Text(t.Pause.Scope()))
}

func pausedEvent(t Transition) *action.Event {
	pause := t.Pause
	by := cmp.Or(pause.By, "somebody")
	message := fmt.Sprintf("Paused %s until %s, by %s: %s", pause.Scope(), formatTime(pause.Until), by, pause.Reason)
	return pauseEvent(pause, "Paused", message)
}

func resumedEvent(t Transition) *action.Event {
	return pauseEvent(t.Pause, "Resumed", fmt.Sprintf("The pause of %s is over", t.Pause.Scope()))
}

// pauseEvent returns an event about the ConfigMap that stores a pause.
func pauseEvent(pause *records.ScopedPause, reason, message string) *action.Event {
	record := records.Home.ScopedPausesName
	if pause.WholeCluster() {
		record = records.Home.PauseName
	}
	return &action.Event{
		Kind:    "ConfigMap",
		Record:  record,
		Type:    v1.EventTypeNormal,
		Reason:  reason,
		Message: plain.Text(message),
		Source:  records.FieldManager,
		// Every leader finds the same pause, and only the first is to tell of it.
		Occasion: fmt.Sprint(reason, pause.Scope(), pause.Until.Unix()),
	}
}
