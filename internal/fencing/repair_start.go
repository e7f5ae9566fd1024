package fencing

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/conditions"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

// trouble is why a node should be repaired.
type trouble struct {
	// reason is empty unless the repair is due now. at is when it will be if nothing changes, or zero.
	reason string
	at     time.Time
}

// followReadiness notes since when the node has not been Ready. A standby does so too.
func (m *machine) followReadiness() {
	node := m.node.Object
	switch {
	case !node.Unhealthy():
		m.repair.notReadySince = time.Time{}
	case !m.repair.notReadySince.IsZero():
		return
	case node.Ready == v1.ConditionUnknown && !node.ReadySince.IsZero() && node.ReadySince.Before(m.since):
		// An earlier leader wrote that time. A kubelet's own clock could be wrong by any amount.
		m.repair.notReadySince = node.ReadySince
	default:
		m.repair.notReadySince = m.now()
	}
}

// findTrouble looks for a condition rule that holds, and for a node that has not been Ready for too long.
func (r *repair) findTrouble() trouble {
	for _, rule := range r.node.Conditions.Holding {
		if rule.Repair && r.postedInThisBoot(rule.Type) {
			return trouble{reason: fmt.Sprintf("%s has been %s for %v or more", rule.Type, rule.Status, rule.For)}
		}
	}
	soonest := r.node.Conditions.NextRepair
	if r.settings.NotReadyFor > 0 && !r.run.notReadySince.IsZero() {
		due := r.run.notReadySince.Add(r.settings.NotReadyFor)
		if !due.After(r.now()) {
			return trouble{reason: fmt.Sprintf("it has not been Ready for %v or more", r.settings.NotReadyFor)}
		}
		soonest.Set(r.now(), due)
	}
	return trouble{at: soonest.At}
}

// inService is the stage of a node that is not under repair. It begins one when the node breaks.
func (r *repair) inService() records.RepairStage {
	r.forgetOldSteps()
	if r.settings == nil {
		return r.Stage
	}
	found := r.findTrouble()
	if found.reason == "" {
		if !found.at.IsZero() {
			r.requeueAt(found.at)
			r.next = stepBeginRepair.saying(r.describeRepairToCome()).expectedAt(found.at)
		}
		return r.Stage
	}
	if r.node.Conditions.Rule != nil && r.node.Conditions.Place == conditions.Undecided {
		// The core is about to say whether maxAffected has room for it.
		return r.Stage
	}
	if held := r.heldFromBeginning(); held != nil {
		r.requeueAt(r.now().Add(repairPeriod))
		r.next = stepBeginRepair.saying(r.describeRepairToCome()).heldBy(held)
		return r.Stage
	}
	r.begin(found.reason)
	return r.escalate("it has broken again within a day: " + found.reason)
}

// begin takes the node out of service. The steps of an earlier repair still count, if they are remembered.
func (r *repair) begin(reason string) {
	*r.RepairProgress = records.RepairProgress{Stage: r.Stage, Began: r.now(), Reason: reason, StepsTaken: r.StepsTaken}
	r.noteSymptoms()
	r.report(repairStarted, reason)
}

// forgetOldSteps lets a node that has stayed healthy for a day start from the first step again.
func (r *repair) forgetOldSteps() {
	if r.Stage != records.RepairReturned {
		return
	}
	r.requeueAt(r.Deadline)
	if r.StepsTaken == 0 || !r.now().Before(r.Deadline) {
		*r.RepairProgress = records.RepairProgress{}
	}
}

// heldFromBeginning keeps a repair from starting on a node that is expected to be down, or is one of very many.
func (r *repair) heldFromBeginning() *records.Hold {
	check := r.safeguardCheck()
	return cmp.Or(check.coreHolds(), check.underMaintenance(), check.wideSilence(), r.beyondMaxAffected())
}

// beyondMaxAffected counts the nodes under repair, those given up, and those that condition rules hold.
func (r *repair) beyondMaxAffected() *records.Hold {
	// The core gives out the places of the nodes that a rule holds, and has counted all tainted nodes for that.
	byRule := r.node.Conditions.Rule != nil
	placed := byRule && r.node.Conditions.Place == conditions.Placed
	all, out := 1, 0
	for other := range r.othersOfPolicy(r.machines) {
		all++
		underRepair := r.store.record.Nodes[other.name].Repair.Stage.OutOfService()
		if underRepair || !placed && other.hasUnhealthyTaint() {
			out++
		}
	}
	if byRule == placed && out < r.node.Settings.MostAffected(all) {
		return nil
	}
	return maxAffectedHold(r.node.Settings)
}

func (m *machine) hasUnhealthyTaint() bool {
	return slices.ContainsFunc(m.node.Object.Taints, taints.IsUnhealthy)
}
