package plan

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

// ReleaseTakes says whether a release deletes a pod, and for how long the pod tolerates the
// out-of-service taint before that.
func ReleaseTakes(pod *kube.Pod) (takes bool, after time.Duration) {
	if pod.Mirror {
		return false, 0
	}
	clocks := []eviction.Clock{{Taint: taints.OutOfService}}
	_, deadline := eviction.Policy{}.Deadlines(clocks, v1.ConditionUnknown, pod.Tolerations, time.Time{})
	return deadline.Set(), deadline.Allowed
}

// DueForRelease reports whether a release has yet to delete a pod, and may do so now.
func DueForRelease(node *cache.NodeInfo, pod *cache.PodInfo, now time.Time) bool {
	takes, after := ReleaseTakes(pod.Pod)
	if !takes || pod.ForceDeleted || pod.Attempts().ForceDeleted {
		return false
	}
	if after == 0 {
		return true
	}
	for _, clock := range node.Clocks {
		if taints.IsOutOfService(clock.Taint) {
			return !now.Before(kube.Later(clock.Since, pod.ArrivedAt).Add(after))
		}
	}
	return false
}

// NeedsRelease reports whether proof of power-off would lead to any write.
func NeedsRelease(node *cache.NodeInfo, deletesPods bool, now time.Time) bool {
	if !outOfService(node.Object) {
		return true
	}
	isDue := func(pod *cache.PodInfo) bool { return DueForRelease(node, pod, now) }
	return deletesPods && slices.ContainsFunc(node.Pods, isDue)
}

// outOfService reports whether a Node is Unknown and has the out-of-service taint.
func outOfService(node *kube.Node) bool {
	return node.Ready == v1.ConditionUnknown && slices.ContainsFunc(node.Taints, taints.IsOutOfService)
}

// releasedNow reports whether a pod is to be deleted by force now. The other rules leave such a pod alone.
func releasedNow(v *View, pod *cache.PodInfo) bool {
	return v.mayRelease() && v.Manager.TaintEviction && DueForRelease(v.NodeInfo, pod, v.Now)
}

// prepareRelease makes the live reads on which each write of a release rests.
func prepareRelease(v *View) decision {
	if v.Proof.ResetPending != "" && !v.unknown() && !v.leaseFresh() {
		return intend(Intent{Send: action.ReadLease})
	}
	if !v.mayRelease() || !NeedsRelease(v.NodeInfo, v.Manager.TaintEviction, v.Now) {
		return decision{}
	}
	d := decision{Wait: waitForPauseRead(v)}
	if !v.leaseFresh() {
		d.intents = []Intent{{Send: action.ReadLease}}
	}
	return d
}

// mayAddOutOfService reports whether a node that is proved off may get the out-of-service taint now.
// The attach/detach controller believes that taint even on a Ready node, so Unknown comes first.
func mayAddOutOfService(v *View) bool {
	return v.mayRelease() && v.unknown() && v.leaseFresh() && v.PauseFresh
}

// releasePods ends the pods of a machine that is off. The phase Failed tells their owners that they have stopped.
// That takes two writes: FailPod makes a pod Finished, and the next plan then deletes it by force.
func releasePods(v *View) decision {
	if !v.mayRelease() || !outOfService(v.Object) || v.Proof.TaintOnly {
		return decision{}
	}
	// Only a StatefulSet's pod cannot be replaced while it exists, so those go first, on all nodes.
	var stateful, others []Intent
	for _, pod := range v.Pods {
		if !releasedNow(v, pod) {
			continue
		}
		intent := Intent{Step: Release, Send: action.FailPod, Pod: pod, Reason: "its machine is off: " + v.Proof.Reason}
		if pod.Finished || pod.Attempts().StatusRefused {
			intent.Send = action.ForceDeletePod
		}
		if pod.Stateful {
			intent.Class = action.StatefulRelease
			stateful = append(stateful, intent)
		} else {
			others = append(others, intent)
		}
	}
	return decision{intents: append(stateful, others...)}
}
