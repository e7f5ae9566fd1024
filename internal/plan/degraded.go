package plan

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// degradedWindow is the time over which a node's episodes of lateness are added up.
func degradedWindow(v *View) time.Duration { return v.Manager.DegradedNodeWindow.Duration }

// degradedDrainSpacing is the time between two pods of a degraded node's drain.
func degradedDrainSpacing(v *View) time.Duration { return degradedWindow(v) / 20 }

// wantsDegradedTaint reports whether a degraded node should carry its taint. The condition is written first.
func wantsDegradedTaint(v *View) bool {
	if v.Settings.Degraded < policy.Taint {
		return false
	}
	return v.Degraded.Degraded && v.Degraded.Taintable && v.Object.Degraded == v1.ConditionTrue
}

// stillFailing reports whether a node's episodes go on.
func stillFailing(v *View) bool {
	if v.Degraded.Dead {
		return false
	}
	return v.Degraded.Failing || v.Now.Sub(v.Degraded.LastCounted) < degradedDrainSpacing(v)
}

// reportDegraded sets the degraded condition on a node that keeps being late, and removes it when that stops.
func reportDegraded(v *View) decision {
	if !v.PoliciesRead {
		return decision{}
	}
	if !v.Degraded.Degraded {
		return clearDegraded(v)
	}
	intent := nextDegradedStep(v)
	if v.Object.Degraded != v1.ConditionTrue || degradedMessageOutdated(v) {
		intent.Send = action.SetDegraded
		intent.Reason = "Node was " + v.Degraded.Tally.String() + "."
	}
	return intend(intent)
}

// clearDegraded removes the condition from a node that is not degraded.
func clearDegraded(v *View) decision {
	if v.Object.Degraded == "" {
		return decision{}
	}
	intent := Intent{Send: action.ClearDegraded}
	switch {
	case v.Settings.Degraded != policy.None:
		intent.Reason = "its heartbeats have been steady for half of --degraded-node-window"
	case v.Settings.Policy != "":
		intent.Reason = "policy " + v.Settings.Policy + " has no degraded action"
	default:
		intent.Reason = "--degraded-node-action is off"
	}
	return intend(intent)
}

// nextDegradedStep says what a degraded node waits for.
func nextDegradedStep(v *View) Intent {
	assessment := &v.Degraded
	switch {
	case v.Settings.Degraded >= policy.Taint && !assessment.Taintable && !assessment.Dead:
		return Intent{Step: AwaitTaintPlace}
	case v.Settings.Degraded == policy.Evict && !assessment.Tally.WarrantsDrain() && stillFailing(v):
		return Intent{Step: AwaitMoreBadTime}
	case assessment.Failing:
		return Intent{Step: StayDegraded}
	default:
		return Intent{Step: Recover, At: assessment.LastCounted.Add(degradedWindow(v) / 2)}
	}
}

// degradedMessageOutdated reports whether the figures in the condition's message are half a window old.
func degradedMessageOutdated(v *View) bool {
	if v.Manager.DryRun || !v.Degraded.Tally.Degraded() {
		return false
	}
	written := v.Degraded.Reported
	if written.IsZero() {
		// A new leader has less evidence than the message that it found, so it leaves that for a while.
		written = v.LeaderSince
	}
	return v.Now.Sub(written) >= degradedWindow(v)/2
}
