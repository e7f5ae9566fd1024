package plan

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache/podwatch"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

// mustGo reports whether a release removes a pod.
func (p planner) mustGo(pod *cache.PodInfo) bool {
	if pod.Mirror || pod.ForceDeleted || pod.Attempts().ForceDeleted {
		return false
	}
	return !p.toleratesRelease(pod)
}

// toleratesRelease counts a toleration with a time limit until that has run out.
func (p planner) toleratesRelease(pod *cache.PodInfo) bool {
	clock := eviction.Clock{Taint: taints.OutOfService, Since: p.Now}
	if i := slices.IndexFunc(p.Clocks, func(c eviction.Clock) bool { return taints.IsOutOfService(c.Taint) }); i >= 0 {
		clock = p.Clocks[i]
	}
	_, deadline := p.Settings.Eviction.Deadlines([]eviction.Clock{clock}, p.Object.Ready, pod.Tolerations, pod.Landed)
	return !deadline.Set() || deadline.Toleration != nil && !p.reached(deadline.At)
}

// unreleased reports whether proof would lead to any write.
func (p planner) unreleased() bool {
	return p.Object.Ready != v1.ConditionUnknown || !slices.ContainsFunc(p.Object.Taints, taints.IsOutOfService) ||
		p.Manager.TaintEviction && slices.ContainsFunc(p.Pods, p.mustGo)
}

func (p planner) proofReason() string {
	if word, _ := power.ParseWord(p.Object.Notes[kube.ConfirmedOff]); p.Fence.ByWord {
		return fmt.Sprintf("%.*s has confirmed that it is off", records.LongestName, cmp.Or(word.By, "an operator"))
	}
	return "its fence devices say Off, and its Lease shows no heartbeat"
}

// forces reports whether a pod is to be deleted by force now.
func (p planner) forces(pod *cache.PodInfo) bool {
	return p.Releasing && p.Manager.TaintEviction && p.mustGo(pod)
}

// releasePods ends the pods of a machine that is off. The phase Failed tells their owners that they have stopped.
func (p planner) releasePods() {
	if !p.Releasing || p.Object.Ready != v1.ConditionUnknown || !slices.ContainsFunc(p.Object.Taints, taints.IsOutOfService) {
		return
	}
	for _, pod := range p.Pods {
		if !p.forces(pod) {
			continue
		}
		intent := Intent{Step: Release, Send: action.FailPod, Pod: pod, Reason: "its machine is off: " + p.proofReason()}
		if pod.Finished {
			intent.Send = action.ForceDeletePod
		}
		p.intend(intent)
	}
}

// returnToService takes our taint off a node that is empty and Ready, and switches on one that is empty and off.
func (p planner) returnToService() {
	// One list shows early whether we have the right to it.
	p.WantsVolumes = p.Releasing && (!p.Volumes.Tried() || p.Volumes.Problem() != "")
	if !taints.IsReleased(p.Object) {
		p.Notes[kube.Released] = ""
		return
	}
	back, restart := p.Object.Ready == v1.ConditionTrue && !p.Releasing, p.owesPowerOn()
	switch {
	case p.Fencing.Step != "":
	case !back && !restart:
		p.Fencing = Intent{Step: AwaitReturn}
	case !p.empty():
	case back:
		p.Fencing, p.returning = Intent{Step: Return}, true
	default:
		p.Fencing = p.switchOn()
	}
}

// empty reports whether nothing is left on a node but what tolerates its release, and says what else is.
func (p planner) empty() bool {
	if p.PodsUnknown || p.Coverage != podwatch.Current {
		p.Fencing = Intent{Step: AwaitEmpty, About: "its pods are listed"}
		return false
	}
	if i := slices.IndexFunc(p.Pods, p.mustGo); i >= 0 {
		p.Fencing = Intent{Step: AwaitEmpty, About: "pod " + p.Pods[i].Key() + " is gone"}
		return false
	}
	claims, known := p.Volumes.Of(p.Name)
	i := slices.IndexFunc(claims, func(claim string) bool {
		return !slices.ContainsFunc(p.Pods, func(pod *cache.PodInfo) bool { return slices.Contains(pod.Claims, claim) && p.toleratesRelease(pod) })
	})
	if known && i < 0 {
		return true
	}
	p.Fencing, p.WantsVolumes = Intent{Step: AwaitEmpty, About: "its volumes are listed"}, true
	if i >= 0 {
		p.Fencing.About = "the volume of " + claims[i] + " is detached"
	}
	return false
}
