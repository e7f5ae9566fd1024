package journal

import (
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/plain"
)

const failureLogPeriod = 10 * time.Second

// Log returns a Stream that writes log lines.
func Log(log klog.Logger, dryRun bool) Stream {
	failures := map[action.Kind]failureLog{}
	return func(t Transition) {
		switch r := t.Result; {
		case t.Kind.Log != nil:
			t.Kind.Log(about(log, t), t)
		case r == nil || r.Outcome == action.Missing:
		case r.Outcome == action.OK:
			logChange(log, t, dryRun)
		case !r.WriteFailed():
			about(log, t).V(3).Info("A request did not succeed", "action", r.Kind, "err", r.Err)
		case t.At.Sub(failures[r.Kind].logged) < failureLogPeriod:
			failures[r.Kind] = failureLog{failures[r.Kind].logged, failures[r.Kind].skipped + 1}
		default:
			about(log, t).Error(errors.New(plain.Text(r.Err.Error())), "A write failed", "action", r.Kind, "unloggedFailures", failures[r.Kind].skipped)
			failures[r.Kind] = failureLog{logged: t.At}
		}
	}
}

// failureLog keeps the failed writes of an outage from flooding the log.
type failureLog struct {
	logged  time.Time
	skipped int
}

func about(log klog.Logger, t Transition) klog.Logger {
	if t.Pod != nil {
		log = log.WithValues("pod", t.Pod.Key())
	}
	if t.Node != nil {
		log = log.WithValues("node", t.Node.Name)
	}
	return log
}

func logChange(log klog.Logger, t Transition, dryRun bool) {
	r, traits := t.Result, t.Result.Kind.Traits()
	message, verbosity := traits.Did, traits.Verbosity
	if message == "" {
		return
	} else if dryRun {
		message, verbosity = "Dry run: would "+traits.Would, 0
	}
	log = withTaints(withTaints(about(log, t), "addTaints", r.Taints.Added), "removeTaints", r.Taints.Removed)
	if r.Kind == action.UpdateNode && len(r.Node.LabelFixes) > 0 {
		log = log.WithValues("setLabels", r.Node.LabelFixes)
	}
	log.V(verbosity).Info(message, "reason", plain.Text(r.Reason))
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
