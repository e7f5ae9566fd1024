package journal

import (
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/plain"
)

// failureLogPeriod keeps the failed writes of an outage from flooding the log.
const failureLogPeriod = 10 * time.Second

// Log returns a Stream that writes log lines.
func Log(log klog.Logger, dryRun bool) Stream {
	l := &logger{log: log, dryRun: dryRun, failures: map[action.Kind]failureLog{}}
	return l.take
}

type logger struct {
	log      klog.Logger
	dryRun   bool
	failures map[action.Kind]failureLog
}

// failureLog says when a failure of one kind of write was last logged, and how many have been skipped since.
type failureLog struct {
	logged  time.Time
	skipped int
}

func (l *logger) take(t Transition) {
	if t.Kind.Log != nil {
		t.Kind.Log(l.about(t), t)
		return
	}
	result := t.Result
	if result == nil || result.Outcome == action.Missing {
		return
	}
	switch {
	case result.Outcome == action.OK:
		l.logChange(t)
	case result.WriteFailed():
		l.logFailedWrite(t)
	default:
		l.about(t).V(3).Info("A request did not succeed", "action", result.Kind, "err", result.Err)
	}
}

// about returns a logger that names the pod and the node of a transition.
func (l *logger) about(t Transition) klog.Logger {
	log := l.log
	if t.Pod != nil {
		log = log.WithValues("pod", t.Pod.Key())
	}
	if t.Node != nil {
		log = log.WithValues("node", t.Node.Name)
	}
	return log
}

func (l *logger) logFailedWrite(t Transition) {
	kind := t.Result.Kind
	failures := l.failures[kind]
	if t.At.Sub(failures.logged) < failureLogPeriod {
		failures.skipped++
		l.failures[kind] = failures
		return
	}
	err := errors.New(plain.Text(t.Result.Err.Error()))
	l.about(t).Error(err, "A write failed", "action", kind, "unloggedFailures", failures.skipped)
	l.failures[kind] = failureLog{logged: t.At}
}

func (l *logger) logChange(t Transition) {
	result := t.Result
	traits := result.Kind.Traits()
	if traits.Did == "" {
		return
	}
	log := l.about(t)
	if update, ok := result.Body.(action.NodeChange); ok {
		log = withTaints(log, "addTaints", update.Taints.Added)
		log = withTaints(log, "removeTaints", update.Taints.Removed)
		if len(result.Node.LabelFixes) > 0 {
			log = log.WithValues("setLabels", result.Node.LabelFixes)
		}
	}
	reason := plain.Text(result.Why().Reason)
	if l.dryRun {
		log.Info("Dry run: would "+traits.Would, "reason", reason)
		return
	}
	log.V(traits.Verbosity).Info(traits.Did, "reason", reason)
}

func withTaints(log klog.Logger, key string, taints []v1.Taint) klog.Logger {
	if len(taints) == 0 {
		return log
	}
	names := make([]string, len(taints))
	for i := range taints {
		names[i] = taints[i].ToString()
	}
	return log.WithValues(key, names)
}

// says returns the Log of a Kind whose line is always the same.
func says(message string) func(klog.Logger, Transition) {
	return func(log klog.Logger, _ Transition) { log.Info(message) }
}

func formatTime(at time.Time) string { return at.Format(time.RFC3339) }
