package journal

import (
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/plain"
)

// What others do in our place. Each of these has the other's name as its By.
var (
	MarkedByOther = &Definition{
		Code: "marked_by_other", History: records.MarkedUnknown, Log: saysBy("Another client marked a node Unknown"),
	}
	TaintedByOther = &Definition{Code: "tainted_by_other", Log: saysBy("Another client tainted a node")}
	EvictedByOther = &Definition{
		Code: "evicted_by_other", History: records.PodEvicted, Log: saysBy("Another client evicted a pod"),
	}
	DeletedByOther = &Definition{
		Code: "deleted_by_other", History: records.PodDeleted, Log: saysBy("Another client deleted a pod"),
	}
)

// BuiltInSeen says that a built-in controller was seen at work where nothing else showed that it runs.
var BuiltInSeen = &Definition{Code: "built_in_seen", Log: func(log klog.Logger, t Transition) {
	log.Info("The built-in controller runs, and ignores our pauses and timeouts", "builtIn", plain.Text(t.Detail))
}}

func saysBy(message string) func(klog.Logger, Transition) {
	return func(log klog.Logger, t Transition) { log.V(2).Info(message, "by", t.By) }
}
