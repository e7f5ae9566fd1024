package plan

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

// Evidence returns what is wrong with a node, in words and as codes; none if nothing is worth telling.
func Evidence(v *View, plan *Plan) (words string, signs []records.Sign) {
	var saw []string
	note := func(holds bool, sign records.Sign, text string) bool {
		if holds {
			saw, signs = append(saw, text), append(signs, sign)
		}
		return holds
	}
	switch {
	case note(v.Proof.Off, records.ProvedOff, "proved off"):
	case note(v.State() == liveness.Confirmed, records.Silent, "silent"):
	case note(v.Object.Ready == "", records.NeverPosted, "has never posted its status"):
	case note(v.State() >= liveness.Late, records.Late, "late"):
	case note(v.FoundUnknown(), records.FoundUnknown, "Unknown at first sight"):
	case note(v.Object.Ready == v1.ConditionUnknown, records.RenewsOnly, "renews its Lease but has not posted its status"):
	}
	note(v.Object.Ready == v1.ConditionFalse, records.ReportsNotReady, "its kubelet reports not Ready")
	if v.Degraded.Degraded && v.Degraded.Tally.Degraded() {
		note(true, records.IsDegraded, "degraded: "+v.Degraded.Tally.String())
	} else {
		note(v.Degraded.Degraded, records.IsDegraded, "degraded earlier")
	}
	if v.Conditions.Rule != nil {
		note(true, records.RuleHolds, ruleReason(v))
	} else {
		note(!v.Conditions.Next.At.IsZero(), records.RulePending, "has a condition that a rule of its policy acts on")
	}
	for _, clock := range v.Clocks {
		matters := plan.Deadlines > 0 || v.PodsUnknown && plan.Failure != ""
		note(matters && !taints.IsLifecycle(clock.Taint), records.ForeignTaint, "has taint "+clock.Taint.ToString())
	}
	note(LeftOutOfService(v.Object), records.LeftOutOfService, "is Ready but still has the taint "+v1.TaintNodeOutOfService)
	stuck := StuckPods(v.TrackedNode)
	note(stuck > 0, records.StuckPods, podCount(stuck)+" stuck Terminating")
	note(len(saw) == 0 && plan.Failure != "", records.WriteFails, "a write fails")
	return strings.Join(saw, "; "), slices.Compact(signs)
}

// LeftOutOfService reports whether a node is back, and somebody has yet to take their taint off.
func LeftOutOfService(n *kube.Node) bool {
	return n.Ready == v1.ConditionTrue && slices.ContainsFunc(n.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeOutOfService })
}

// StuckPods counts the deleted pods that no kubelet is there to finish.
func StuckPods(n *liveness.TrackedNode) (count int) {
	for _, pod := range n.Pods {
		if n.State() >= liveness.Lapsed && n.Object.Ready == v1.ConditionUnknown && pod.Terminating {
			count++
		}
	}
	return count
}
