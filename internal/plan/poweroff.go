package plan

import (
	"cmp"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/conditions"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
)

const (
	controlPlaneLabel = "node-role.kubernetes.io/control-plane"
	// RecentAnswer is how old a device's On, or a kubelet's failure to answer, may be when we switch.
	RecentAnswer = 5 * time.Second
	// powerOnRest is how long a machine gets to show that it is switched on.
	powerOnRest = 30 * time.Second
)

// switchOff cuts the power of a machine that hangs, or that a condition rule gives up on.
// Each request passes all the checks again, so an intent alone switches nothing.
func (p planner) switchOff() {
	f := p.Fence
	intended := f.Cut.Stage == power.Intended
	p.Switching = intended
	if !p.Settings.PowersOff() || f.Proved || f.WasOff || f.Cut.Stage == power.Proved || taints.IsReleased(p.Object) ||
		!p.Conditions.Fence && p.State() < liveness.Late && !intended {
		return
	}
	if intended && f.Switched {
		// Unless it still says Off, somebody else may be booting it.
		p.Fencing, p.Spared = Intent{Step: AwaitProof}, f.Power != power.Off
		return
	}
	if p.Fencing = (Intent{Step: SwitchOff, Held: p.forbidsSwitchOff()}); p.Fencing.Held != nil || !p.dueForSwitchOff() {
		p.Spared = true
		return
	}
	if p.Fencing.Held = cmp.Or(p.held(hold.SwitchingOff), p.lifeSigns()); p.Fencing.Held != nil {
		return
	}
	p.Switching = true
	if p.Fencing.Held = p.limits(); p.Fencing.Held != nil || p.Conditions.Place == conditions.Undecided {
		return
	}
	if p.Attempts().Switch.Busy || !p.mayTry(&p.Attempts().Switch.Backoff) || !p.looksAgain() {
		return
	}
	reason := fmt.Sprintf("it is On, and has been silent for over %v", p.Grace()+p.Settings.Fencing.After)
	if p.Conditions.Fence {
		reason = ruleReason(p.View)
	}
	if intended && power.ParseCut(p.Object.Notes[kube.PowerOff]).Stage == power.Intended {
		p.intend(Intent{Send: action.PowerOff, Reason: reason})
	} else {
		p.Notes[kube.PowerOff], p.noteReason = power.Cut{Stage: power.Intended, Began: p.Now}.String(), "it is about to be switched off: "+reason
	}
}

// forbidsSwitchOff returns a reason that lies in the node itself, or nil.
func (p planner) forbidsSwitchOff() *records.Hold {
	f, set := p.Fence, p.Object.Labels.Set()
	refused := &records.Hold{Cause: records.NeverSwitched}
	switch rested := f.Cut.Began.Add(fencing.Rest); {
	case set.Has(controlPlaneLabel):
		refused.Detail = "it is a control-plane node"
	case p.Manager.RunsOn(p.Name) || p.Manager.RunsOn(set[v1.LabelHostname]):
		refused.Detail = "this manager runs on it"
	case f.Flaw.Disqualifies():
		refused.Detail = f.Detail
	case f.Cycled:
		refused.Detail = "it has been off since its last heartbeat, and may be booting"
	case p.Object.Notes[kube.ConfirmedOff] != "":
		refused.Detail = "an operator has confirmed that it is off"
	case f.Cut.Stage != "" && f.Cut.Stage != power.Intended && !p.reached(rested):
		refused.Detail, refused.Until = "it was switched off less than an hour ago", rested
	default:
		return nil
	}
	return refused
}

func (p planner) dueForSwitchOff() bool {
	if p.Conditions.Fence {
		return true
	}
	wait := p.Silence.Left + p.Settings.Fencing.After
	if wait > 0 {
		p.Fencing.At = p.Now.Add(wait)
		p.wake(p.Fencing.At)
	}
	return wait <= 0 && p.State() == liveness.Confirmed && p.Object.Ready == v1.ConditionUnknown
}

func (p planner) asksKubeletBeforeSwitchOff() bool {
	return !p.Conditions.Fence && p.Settings.KubeletAnswersHold > 0 && p.Object.Kubelet.IsValid()
}

// lifeSigns holds a machine whose kubelet answers, and one of which not every device can say that it is On.
func (p planner) lifeSigns() *records.Hold {
	a := p.Attempts()
	if p.asksKubeletBeforeSwitchOff() && a.KubeletAnswers {
		if p.reached(a.Handshake.Sent.Add(p.Monitor.Interval())) {
			p.intend(Intent{Send: action.Handshake})
		}
		return &records.Hold{Cause: records.KubeletAnswers, Detail: "its kubelet answers"}
	}
	if f := p.Fence; !f.Answered || f.Power != power.On {
		return &records.Hold{Cause: records.Unconfirmed, Detail: cmp.Or(f.Detail, "its devices do not say On")}
	}
	return nil
}

// limits returns what the policy's other nodes mean for this one, or nil.
func (p planner) limits() *records.Hold {
	switch {
	case p.Conditions.Place == conditions.Waiting:
		return &records.Hold{Cause: records.MaxAffected, Detail: "as many nodes are out as maxAffected of policy " + p.Settings.Policy + " allows"}
	case !p.SwitchTurn:
		return &records.Hold{Cause: records.MaxAtOnce, Detail: "as many machines are being switched off as maxAtOnce of policy " + p.Settings.Policy + " allows"}
	}
	return nil
}

// looksAgain reports whether all that a power-off rests on is fresh, and asks for what is not.
func (p planner) looksAgain() bool {
	a, fresh := p.Attempts(), true
	if !a.PowerAsk.Shows(time.Time{}, p.Now) {
		fresh, p.wantsAnswer = false, true
	}
	if p.asksKubeletBeforeSwitchOff() && !a.Handshake.Shows(p.Now.Add(-RecentAnswer), p.Now) {
		fresh = false
		p.intend(Intent{Send: action.Handshake})
	}
	// These are quick, so they come last. The Node has the labels, the condition and the intent.
	if fresh && !a.Read.Shows(time.Time{}, p.Now) {
		p.intend(Intent{Send: action.ReadNode, Class: action.NodeTaints})
		p.lookBeforeActing()
		return false
	}
	return fresh && p.lookBeforeActing()
}

// owesPowerOn never holds for a machine that somebody else has switched off, or vouches for.
func (p planner) owesPowerOn() bool {
	f := p.Fence
	return p.Settings.PowersOff() && p.Settings.Fencing.PowerOn && f.Cut.Stage == power.Proved && !f.Flaw.Disqualifies() &&
		p.Object.Notes[kube.ConfirmedOff] == ""
}

func (p planner) switchOn() Intent {
	held := p.held(hold.Releasing)
	p.wantsAnswer = held == nil
	if held == nil && p.Fence.Power == power.Off && p.reached(p.Attempts().PoweredOn.Add(powerOnRest)) && !p.Attempts().Switch.Busy && p.lookAtPause() {
		p.intend(Intent{Send: action.PowerOn, Reason: "it is empty"})
	}
	return Intent{Step: SwitchOn, Held: held}
}
