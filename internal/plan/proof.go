package plan

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
)

// How often a node's devices are asked.
const (
	eagerAsking = 2 * time.Second
	// eagerFor is how long that lasts once a renewal is missed.
	eagerFor      = 2 * time.Minute
	patientAsking = 30 * time.Second
	routineAsking = 10 * time.Minute
)

// weighProof has the Lease read after an Off, and says whether the node is to be released.
func (p planner) weighProof() {
	f := p.Fence
	if !f.Concerned {
		return
	}
	var held *records.Hold
	if !f.ByWord && (f.Proved || f.WasOff) {
		held = p.held(hold.Releasing)
	}
	p.Releasing = f.Proved && f.Vetting.IsZero() && held == nil
	switch unfinished := p.unreleased(); {
	case f.Unchecked && !p.Monitor.Blind() && (unfinished || !f.WasOff || f.Cut.Underway() || p.Object.Notes[kube.ConfirmedOff] != "" && !f.ByWord):
		p.intend(Intent{Send: action.ReadLease})
	case !unfinished || !f.Proved && !f.WasOff:
	case !f.Vetting.IsZero():
		p.Fencing = Intent{Step: Vet, At: f.Vetting}
	case held != nil:
		p.Fencing = Intent{Step: Release, Held: held}
	case !f.Proved:
		p.Fencing, p.wantsAnswer = Intent{Step: RenewProof}, true
	default:
		p.Fencing = Intent{Step: Release}
		p.lookBeforeActing()
	}
}

// lookBeforeActing reports whether the Lease and the pause were read just now, and has them read if not.
func (p planner) lookBeforeActing() bool {
	fresh := p.leaseFresh()
	if !fresh {
		p.intend(Intent{Send: action.ReadLease})
	}
	return p.lookAtPause() && fresh
}

// askDevices comes last among the rules, since the others may want a fresh answer.
func (p planner) askDevices() {
	f, asking := p.Fence, &p.Attempts().PowerAsk
	if len(f.Devices) == 0 || asking.Busy {
		return
	}
	if p.Monitor.Blind() {
		p.AskAt = p.Now.Add(reachability.EagerPeriod)
		return
	}
	failing := !f.Answered && f.Power != power.Changing && !asking.Sent.IsZero()
	period, class := routineAsking, action.PowerSurveys
	switch {
	case f.Cut.Stage == power.Intended, f.Missed && p.Now.Sub(f.MissedSince) < eagerFor, p.wantsAnswer && !failing:
		period, class = eagerAsking, action.PowerChecks
	case f.Missed:
		period = patientAsking
	case f.Watchful:
		period = p.Interval(p.Monitor.Interval())
	}
	first := f.Missed && asking.Sent.Before(f.MissedSince)
	if failing && !first && f.Cut.Stage != power.Intended {
		// Devices that hang must not keep the slots from those that answer.
		class = action.PowerRetries
	}
	switch due := asking.Sent.Add(period); {
	case first || !p.Now.Before(due):
		p.intend(Intent{Send: action.AskPower, Class: class})
	case period == eagerAsking:
		p.wake(due)
	default:
		p.AskAt = due
	}
}
