package plan

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// markUnknown marks a node whose grace period is over, or that is proved off.
func (p planner) markUnknown() {
	if p.releasing() && p.Object.Ready != v1.ConditionUnknown {
		p.intend(Intent{Step: MarkUnknown, Send: action.MarkUnknown, Reason: p.Proof.Reason})
		return
	}
	if !p.Quiet() || p.Object.Ready == v1.ConditionUnknown {
		return
	}
	intent, blind := Intent{Step: MarkUnknown}, p.Monitor.Blind()
	if blind || p.Silence.Wait > max(p.Silence.Left, 0) {
		intent.Held = p.Monitor.Hold()
	}
	if !blind && p.Silence.Wait > 0 {
		intent.At = p.Now.Add(p.Silence.Wait)
	}
	if since, deadline := p.Expired(); !since.IsZero() && !p.LedSince.IsZero() {
		heard, _ := p.Heard()
		intent.Send, intent.Deadline.At = action.MarkUnknown, deadline
		intent.Reason = fmt.Sprintf("no heartbeat for %v, and %v are allowed", p.Now.Sub(heard).Round(time.Second), p.Grace())
	}
	p.intend(intent)
}

// checkLease takes the second look at an expired node. Where neither the watch nor
// a list works, it also reads the Lease of any quiet node once in a renewal interval.
func (p planner) checkLease() {
	a, confirmed := p.Attempts(), p.State() == liveness.Confirmed
	if since, _ := p.Expired(); since.IsZero() || confirmed && p.Object.Ready == v1.ConditionUnknown || p.LeaseShown {
		if p.Quiet() && p.Lease != nil && p.Monitor.LeasesUnlisted() && p.reached(a.LeaseRead.Sent.Add(p.Monitor.Interval())) {
			p.intend(Intent{Send: action.ReadLease})
		}
	} else if !a.Writing && (!confirmed || p.mayTry(a.Backoff(action.NodeConditions))) && p.read(&a.LeaseRead, action.ReadLease) != "" {
		// The taint that follows needs a fresh look at the pause: ask for both at once.
		p.lookAtPause()
		p.intend(Intent{Send: action.ReadLease})
	}
}
