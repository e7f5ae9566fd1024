package plan

import (
	"fmt"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/conditions"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// ownTaints says which of the degraded and the unhealthy taint a node should carry.
func ownTaints(v *View) taints.Own {
	if !v.PoliciesRead || v.Settings.Invalid != "" {
		// Nobody can tell what its policy wants, so both stay as they are.
		return taints.Own{Degraded: v.hasTaint(taints.IsDegraded), Unhealthy: v.hasTaint(taints.IsUnhealthy)}
	}
	own := taints.Own{Degraded: wantsDegradedTaint(v)}
	switch v.Errands.Unhealthy {
	case LeaveTaintToRules:
		own.Unhealthy = wantsUnhealthyTaint(v)
	case KeepTaint:
		own.Unhealthy = wantsUnhealthyTaint(v) || v.hasTaint(taints.IsUnhealthy)
		own.Unschedulable = v.hasTaint(taints.IsUnschedulable)
	case AddTaintNow:
		own.Unhealthy = true
	case AdmitDaemonSets:
		own.Unschedulable = true
	case LiftTaintNow:
		own.Unhealthy = false
	}
	return own
}

// unhealthyReason says why a node has the unhealthy taint.
func unhealthyReason(v *View) string {
	if v.Errands.Reason != "" {
		return v.Errands.Reason
	}
	return ruleReason(v)
}

// wantsUnhealthyTaint reports whether a condition rule holds, within the maxAffected of its policy.
func wantsUnhealthyTaint(v *View) bool {
	if v.Conditions.Rule == nil {
		return false
	}
	if v.Conditions.Place == conditions.Undecided {
		return v.hasTaint(taints.IsUnhealthy)
	}
	return v.Conditions.Place == conditions.Placed
}

// ruleReason says which condition rule holds.
func ruleReason(v *View) string {
	rule := v.Conditions.Rule
	if phase := v.Conditions.Phase; phase == conditions.Unresolved || phase == conditions.Recovering {
		return fmt.Sprintf("%s has yet to be healthy for %v (policy %s)",
			rule.Type, rule.Recovery(), v.Settings.Policy)
	}
	return fmt.Sprintf("%s has been %s for %v or more (policy %s)",
		rule.Type, rule.Status, rule.For, v.Settings.Policy)
}

// explainConditionRules says what the condition rules wait for. updateNode and drainPods make their writes.
func explainConditionRules(v *View) decision {
	findings := &v.Conditions
	switch {
	case v.Errands.Reason != "":
		// The other controller says what comes next.
		return decision{}
	case findings.Rule != nil && findings.Place == conditions.Waiting:
		detail := "as many nodes are already tainted as maxAffected of policy " + v.Settings.Policy + " allows"
		return intend(Intent{Step: AddUnhealthyTaint, Held: &records.Hold{Cause: records.MaxAffected, Detail: detail}})
	case findings.Phase == conditions.Recovering:
		return intend(Intent{Step: RemoveUnhealthyTaint, At: findings.Next.At})
	case !findings.Next.At.IsZero():
		return intend(Intent{Step: ApplyRule, About: describeRule(findings.NextRule), At: findings.Next.At})
	case findings.Rule != nil:
		return intend(Intent{Step: StayUnhealthy})
	default:
		return decision{}
	}
}

// describeRule says what a rule is about to do.
func describeRule(rule *policy.Rule) string {
	action := "taint it against new pods"
	switch {
	case rule.Fence:
		action = "cut its power"
	case rule.Repair:
		action = "repair it"
	case rule.Drain:
		action = "drain it"
	}
	return fmt.Sprintf("%s, if %s stays %s", action, rule.Type, rule.Status)
}
