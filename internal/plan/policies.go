package plan

import (
	"fmt"
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/conditions"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
)

// askKubelet gets a second opinion on a silent node, once in a renewal interval.
func (p planner) askKubelet() {
	if until, asks := hold.AsksKubelet(p.TrackedNode, p.Now); asks {
		if p.wake(until); p.reached(p.Attempts().Handshake.Sent.Add(p.Monitor.Interval())) {
			p.intend(Intent{Send: action.Handshake})
		}
	}
}

// ownTaints says which of our own two taints a node should carry.
func (p planner) ownTaints() taints.Own {
	has := taints.Own{Degraded: slices.ContainsFunc(p.Object.Taints, taints.IsDegraded), Unhealthy: slices.ContainsFunc(p.Object.Taints, taints.IsUnhealthy)}
	if !p.PoliciesRead || p.Settings.Invalid != "" {
		return has
	}
	place := p.Conditions.Place
	return taints.Own{
		Degraded:  p.wantsDegradedTaint(),
		Unhealthy: p.Conditions.Rule != nil && !p.Errands.LiftUnhealthyTaint && (place == conditions.Placed || place == conditions.Undecided && has.Unhealthy),
	}
}

// ruleReason says which condition rule holds.
func ruleReason(v *View) string {
	rule := v.Conditions.Rule
	if phase := v.Conditions.Phase; phase == conditions.Unresolved || phase == conditions.Recovering {
		return fmt.Sprintf("%s has yet to be healthy for %v, by a rule of policy %s", rule.Type, rule.Recovery(), v.Settings.Policy)
	}
	return fmt.Sprintf("%s has been %s for %v or more, against a rule of policy %s", rule.Type, rule.Status, rule.For, v.Settings.Policy)
}

// followConditions tells of what the condition rules wait for. Their taint and their drain are made by other rules.
func (p planner) followConditions() {
	switch c := p.Conditions; {
	case c.Rule != nil && c.Place == conditions.Waiting:
		p.intend(Intent{Step: AddUnhealthyTaint, Held: &records.Hold{
			Cause: records.MaxAffected, Detail: "condition rules already hold as many nodes as maxAffected of policy " + p.Settings.Policy + " allows",
		}})
	case c.Phase == conditions.Recovering:
		p.intend(Intent{Step: RemoveUnhealthyTaint, At: c.Next.At})
	case !c.Next.At.IsZero():
		p.intend(Intent{Step: ApplyRule, At: c.Next.At})
	case c.Rule != nil:
		p.intend(Intent{Step: StayUnhealthy})
	}
}
