package plan

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

// Evidence is what is wrong with a node, for the status. The zero value says that nothing is.
type Evidence struct {
	// Signs are stable codes.
	Signs   []records.Sign
	phrases []string
}

// String gives the evidence in words.
func (e Evidence) String() string { return strings.Join(e.phrases, "; ") }

func (e *Evidence) add(sign records.Sign, phrase string) {
	if !slices.Contains(e.Signs, sign) {
		e.Signs = append(e.Signs, sign)
	}
	e.phrases = append(e.phrases, phrase)
}

// Diagnose returns what is wrong with a node.
func Diagnose(v *View, plan *Plan) Evidence {
	var e Evidence
	if sign, phrase := silenceSign(v); sign != "" {
		e.add(sign, phrase)
	}
	if v.Object.Ready == v1.ConditionFalse {
		e.add(records.ReportsNotReady, "its kubelet reports not Ready")
	}

	if v.Degraded.Degraded && v.Degraded.Tally.Degraded() {
		e.add(records.IsDegraded, "degraded: "+v.Degraded.Tally.String())
	} else if v.Degraded.Degraded {
		e.add(records.IsDegraded, "degraded earlier")
	}

	switch {
	case v.Errands.Reason != "":
		e.add(records.UnderRepair, v.Errands.Reason)
	case v.Conditions.Rule != nil:
		e.add(records.RuleHolds, ruleReason(v))
	case v.Conditions.NextRule != nil:
		rule := v.Conditions.NextRule
		e.add(records.RulePending, fmt.Sprintf("%s is %s", rule.Type, rule.Status))
	}

	// Other people's taints are worth a line only if they evict a pod, or might for all we know.
	cannotListPods := v.PodsUnknown && plan.Failure != ""
	if plan.Evictions.Pods > 0 || cannotListPods {
		for _, clock := range v.Clocks {
			if !taints.IsLifecycle(clock.Taint) {
				e.add(records.ForeignTaint, "has taint "+clock.Taint.ToString())
			}
		}
	}

	if LeftOutOfService(v.Object) {
		e.add(records.LeftOutOfService, "is Ready but still has the taint "+v1.TaintNodeOutOfService)
	}
	if stuck := StuckPods(v.TrackedNode); stuck > 0 {
		e.add(records.StuckPods, podCount(stuck)+" stuck Terminating")
	}
	if len(e.Signs) == 0 && plan.Failure != "" {
		e.add(records.WriteFails, "a write to it keeps failing")
	}
	return e
}

// silenceSign returns the strongest sign that a node is down. It is empty if there is none.
func silenceSign(v *View) (records.Sign, string) {
	switch {
	case v.Proof.LastKnownOff:
		return records.ProvedOff, "known to be off"
	case v.confirmedSilent():
		return records.Silent, "silent"
	case v.Object.Ready == "":
		return records.NeverPosted, "has never posted its status"
	case v.State() >= liveness.Late:
		return records.Late, "late with its heartbeat"
	case v.FoundUnknown():
		return records.FoundUnknown, "Unknown since before this leader started"
	case v.unknown():
		return records.RenewsOnly, "renews its Lease but has not posted its status"
	default:
		return "", ""
	}
}

// LeftOutOfService reports whether a node is back, and somebody has yet to take their taint off.
func LeftOutOfService(n *kube.Node) bool {
	hasKey := func(taint v1.Taint) bool { return taint.Key == v1.TaintNodeOutOfService }
	return n.Ready == v1.ConditionTrue && slices.ContainsFunc(n.Taints, hasKey)
}

// StuckPods counts the deleted pods that no kubelet is there to finish.
func StuckPods(n *liveness.TrackedNode) int {
	if n.State() < liveness.AwaitingSight || n.Object.Ready != v1.ConditionUnknown {
		return 0
	}
	count := 0
	for _, pod := range n.Pods {
		if pod.Terminating {
			count++
		}
	}
	return count
}
