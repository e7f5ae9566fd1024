package rules

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/taints"
)

// Evidence returns what is wrong with a node; "" if nothing is worth telling.
func Evidence(v *View, plan *Plan) string {
	var saw []string
	note := func(holds bool, text string) {
		if holds {
			saw = append(saw, text)
		}
	}
	switch {
	case v.Fence.Proved || v.Fence.WasOff:
		saw = append(saw, "proved off")
	case v.State() == liveness.Confirmed:
		saw = append(saw, "silent")
	case v.Object.Ready == "":
		saw = append(saw, "has never posted its status")
	case v.State() >= liveness.Late:
		saw = append(saw, "late")
	case v.Presumed():
		saw = append(saw, "Unknown at first sight")
	case v.Object.Ready == v1.ConditionUnknown:
		saw = append(saw, "renews its Lease but has not posted its status")
	}
	note(v.Object.Ready == v1.ConditionFalse, "its kubelet reports not Ready")
	if v.Degraded.Degraded && v.Degraded.Tally.Degraded() {
		saw = append(saw, "degraded: "+v.Degraded.Tally.String())
	} else {
		note(v.Degraded.Degraded, "degraded earlier")
	}
	if v.Conditions.Rule != nil {
		saw = append(saw, ruleReason(v))
	} else {
		note(!v.Conditions.Next.At.IsZero(), "has a condition that a rule of its policy acts on")
	}
	for _, clock := range v.Clocks {
		note((plan.Deadlines > 0 || v.PodsUnknown && plan.Failure != "") && !taints.IsLifecycle(clock.Taint), "has taint "+clock.Taint.ToString())
	}
	note(LeftOutOfService(v.Object), "is Ready but still has the taint "+v1.TaintNodeOutOfService)
	stuck := StuckPods(v.Node)
	note(stuck > 0, podCount(stuck)+" stuck Terminating")
	note(len(saw) == 0 && plan.Failure != "", "a write fails")
	return strings.Join(saw, "; ")
}

// LeftOutOfService reports whether a node is back, and somebody has yet to take their taint off.
func LeftOutOfService(n *cluster.Node) bool {
	return n.Ready == v1.ConditionTrue && slices.ContainsFunc(n.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeOutOfService })
}

// StuckPods counts the deleted pods that no kubelet is there to finish.
func StuckPods(n *liveness.Node) (count int) {
	for _, pod := range n.Pods {
		if n.State() >= liveness.Lapsed && n.Object.Ready == v1.ConditionUnknown && pod.Terminating {
			count++
		}
	}
	return count
}
