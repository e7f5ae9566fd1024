package fencing

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
)

// silent reports whether the node has been silent for as long as a power-off would need.
func (r *repair) silent() bool {
	confirmed := r.node.State() == liveness.Confirmed && r.node.Object.Ready == v1.ConditionUnknown
	return confirmed && !r.afterSilenceOf(r.threeRenewals()).After(r.now())
}

// readyForStep reports whether the node is drained, or is silent and so cannot be.
func (r *repair) readyForStep() bool {
	if r.silent() {
		return true
	}
	// A node that is late may be either, unless our own step is what has stopped its kubelet.
	stoppedByUs := r.Stage == records.RepairInStep && r.Attempt.Drained && !r.run.step.untouched
	return r.notDrained() == "" && (!r.missed() || stoppedByUs)
}

// notDrained says what keeps the node from counting as drained; "" if nothing does.
func (r *repair) notDrained() string {
	if !r.hasUnhealthyTaint() {
		return "it does not have its taint yet"
	}
	if !r.node.PodsCurrent {
		return "its pods are not listed yet"
	}
	for _, pod := range r.node.Pods {
		if plan.DrainMoves(pod.Pod, taints.UnhealthyKey) && !pod.ForceDeleted {
			return "pod " + pod.Key() + " is still there"
		}
	}
	return ""
}

// safeguardCheck returns the check of a power-off. For a node that lives, it waives the kubelet's answer.
func (r *repair) safeguardCheck() powerOffCheck {
	lives := !r.missed() || r.Stage == records.RepairInStep && r.Attempt.Drained && r.notDrained() == ""
	return powerOffCheck{machine: r.machine, identity: r.identity, cause: powerOffCause{byRule: lives}}
}

func (r *repair) coreHold() *records.Hold { return r.safeguardCheck().coreHolds() }

// stepSafeguards are the reasons not to switch a machine off that hold every step of a repair too.
var stepSafeguards = slices.Concat(
	[]safeguard{powerOffCheck.controlPlane, powerOffCheck.underMaintenance, powerOffCheck.powerBusy},
	doubtSafeguards,
)

// rebootSafeguards hold only a step that switches the power.
var rebootSafeguards = []safeguard{powerOffCheck.confirmedOff, powerOffCheck.maxAtOnce}

// heldFromStep returns what keeps a step from acting on the node, or nil.
func (r *repair) heldFromStep(action api.RepairAction) *records.Hold {
	check := r.safeguardCheck()
	held := check.first(stepSafeguards)
	if held == nil && action == api.Reboot {
		held = check.first(rebootSafeguards)
	}
	if held == nil && r.Stage == records.RepairWaiting {
		held = r.awaitsTurn()
	}
	if held == nil {
		held = check.handOverIfOwnNode()
	}
	return held
}

// powerBusy lets a power-off or a power-on end before a step begins.
func (c powerOffCheck) powerBusy() *records.Hold {
	stage := c.record.PowerOff.Stage
	_, switchingOn := c.store.record.PowerOns[c.name]
	if stage != records.Intended && stage != records.Unproved && !switchingOn {
		return nil
	}
	return &records.Hold{Cause: records.Unconfirmed, Detail: "its machine is being switched off or on"}
}

// awaitsTurn lets one node of a policy be in a step at a time.
func (r *repair) awaitsTurn() *records.Hold {
	for other := range r.othersOfPolicy(r.busy) {
		if r.store.record.Nodes[other.name].Repair.Stage == records.RepairInStep {
			return &records.Hold{Cause: records.MaxAtOnce, Detail: other.name + " is in a step of its own repair"}
		}
	}
	return nil
}

// ensureFreshFor reports whether all that a step rests on is fresh, and asks for what is not.
func (r *repair) ensureFreshFor(action api.RepairAction) bool {
	asksDevices := action == api.Reboot && len(r.devices) > 0
	return r.ensureFresh(asksDevices, r.safeguardCheck().triesKubelet())
}

// waiveOwnMaintenance keeps the signs of maintenance that a step causes from holding the repair back.
// A waiver ends with its sign.
func (m *machine) waiveOwnMaintenance(signs []string) {
	progress := &m.record.Repair
	acting := progress.Stage == records.RepairInStep && !m.repair.step.untouched
	var waived []string
	for _, sign := range signs {
		// A reboot only shows as a shutdown and a boot. Remediators and autoscalers also cordon and taint.
		byReboot := progress.Attempt.Action == api.Reboot && (sign == kubeletShutsDown || sign == bmcTellsOfBoot)
		caused := acting && (byReboot || progress.Attempt.Accepted)
		if caused || slices.Contains(progress.Waived, sign) {
			waived = append(waived, sign)
		}
	}
	progress.Waived = waived
}
