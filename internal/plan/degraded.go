package plan

import (
	"cmp"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

func (p planner) window() time.Duration { return p.Manager.DegradedNodeWindow.Duration }

// drainStep is the time between two pods of a degraded node's drain.
func (p planner) drainStep() time.Duration { return p.window() / 20 }

func (p planner) wantsDegradedTaint() bool {
	return p.Settings.Degraded >= policy.Taint && p.Degraded.Degraded && p.Degraded.Taintable && p.Object.Degraded == v1.ConditionTrue
}

// stillFailing reports whether a node's episodes go on.
func (p planner) stillFailing() bool {
	return !p.Degraded.Dead && (p.Degraded.Failing || p.Now.Sub(p.Degraded.LastCounted) < p.drainStep())
}

// reportDegraded keeps the condition in line with the verdict.
func (p planner) reportDegraded() {
	d := &p.Degraded
	if !p.PoliciesRead {
		return
	}
	if !d.Degraded {
		reason := "no episode for half the window"
		if p.Settings.Degraded == policy.Off && p.Settings.Policy != "" {
			reason = "policy " + p.Settings.Policy + " has no degraded action"
		} else if p.Settings.Degraded == policy.Off {
			reason = "--degraded-node-action is off"
		}
		if p.Object.Degraded != "" {
			p.intend(Intent{Send: action.ClearDegraded, Reason: reason})
		}
		return
	}
	intent := Intent{Step: Recover, At: d.LastCounted.Add(p.window() / 2)}
	switch {
	case p.Settings.Degraded >= policy.Taint && !d.Taintable && !d.Dead:
		intent = Intent{Step: AwaitTaintPlace}
	case p.Settings.Degraded == policy.Evict && !d.Tally.WarrantsDrain() && p.stillFailing():
		intent = Intent{Step: AwaitMoreBadTime}
	case d.Failing:
		intent = Intent{Step: StayDegraded}
	}
	// A new process has less evidence than the message that it found, so it leaves that for a while.
	outdated := !p.Manager.DryRun && d.Tally.Degraded() && p.Now.Sub(cmp.Or(d.Reported, p.LedSince)) >= p.window()/2
	if p.Object.Degraded != v1.ConditionTrue || outdated {
		intent.Send, intent.Reason = action.SetDegraded, "Node was "+d.Tally.String()+"."
	}
	p.intend(intent)
}
