package fencing

import (
	"cmp"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// machine is what fencing knows of one node's power.
type machine struct {
	*Controller
	name string
	// since is when fencing began to concern the node.
	since time.Time
	// node and record are as of the latest reconcile.
	node   engine.NodeSnapshot
	record records.FencedNode

	devices []*device
	asking  probe
	kubelet kubeletProbe

	// Each step keeps here what the next leader need not know.
	deviceProof  deviceProof
	confirmation confirmationCheck
	powerOff     powerOffAttempt
	release      releaseProgress
	drill        drillRun
	repair       repairRun
	watchdog     machineWatchdog
	// holdLifting spaces out the tries to remove our annotation from its BareMetalHost.
	holdLifting backoff
	// maintenance follows whether the node is under maintenance.
	maintenance period
	// silentTogether follows whether the node is one of too many that fell silent together.
	silentTogether period

	// needs is filled in by the steps of one reconcile.
	needs needs
	// idleUntil is when a machine in no trouble is next to be reconciled.
	idleUntil time.Time
	status    records.Machine
	notice    hold.Notice
}

// needs is what the steps ask for, so that they can go on.
type needs struct {
	// errands go to the core.
	errands plan.Errands
	// freshAnswer has the devices asked every 2 s.
	freshAnswer bool
	requeue     kube.Alarm
}

// reconcile takes every step for one machine, as of this moment.
func (m *machine) reconcile(node engine.NodeSnapshot) engine.FencerResult {
	m.node = node
	m.needs = needs{}
	m.record = m.store.nodeRecord(node.Object)
	m.followMaintenance()
	m.followReadiness()
	m.updateDevices()
	if !m.store.loaded {
		// A standby, or a leader that has not read what earlier ones found, only keeps watch.
		m.keepRepairTaint()
		m.publish(m.identifyWithoutRecord(), proof{}, nextStep{})
		return m.result(plan.Proof{}, nextStep{})
	}

	m.finishMove()
	m.watchForMiswiring()
	m.watchForVictims()
	m.undoMiswiredPowerOff()
	m.followPostings()
	m.endPowerOnIfOn()
	m.followWatchdog()
	identity := m.identify()

	var found proof
	var forCore plan.Proof
	next := m.runDrill()
	if !m.record.Drill.Stage.Running() {
		// An Off that counts only after our own switching is proof from the next reconcile on,
		// which the store's write of the stage Proved brings about.
		found = m.findProof(identity)
		switching := m.unlessDevicesAreDark(m.followPowerOff(identity, found))
		var releasing nextStep
		forCore, releasing = m.followRelease(identity, found)
		var resetting nextStep
		forCore.ResetPending, resetting = m.followReset(found)
		repairing := m.followRepair(identity)
		next = m.mostTelling(releasing, cmp.Or(resetting, switching), repairing)
	}

	m.liftLeftoverHold(identity)
	m.askDevices(identity)
	m.needs.errands.RemoveAnnotations = m.movedAnnotations()
	m.saveNodeRecord(m.name, m.record)
	m.publish(identity, found, next)
	return m.result(forCore, next)
}

// result puts together what the engine needs to know.
func (m *machine) result(forCore plan.Proof, next nextStep) engine.FencerResult {
	if m.missed() || m.witnessesMissIt() {
		// The pods are then at hand by the time that there is proof.
		m.needs.errands.WatchPods = true
	}
	if !m.missed() && m.node.Quiet() {
		m.requeueAt(m.missedSince())
	}
	if m.leading && m.notice.Follow(next.held, next.code != "", m.Monitor, &m.needs.requeue) {
		m.Emit(journal.Transition{Kind: fencingHeld, Node: m.node.Object, Hold: next.held})
	}
	result := engine.FencerResult{Proof: forCore, Errands: m.needs.errands, Held: next.held}
	someOff := slices.ContainsFunc(m.devices, (*device).isOff)
	result.Busy = next.code != "" || m.node.Quiet() || m.record.PowerOff.Stage != "" || someOff || m.witnessesMissIt()
	m.idleUntil = time.Time{}
	if result.Busy {
		result.RequeueAt = m.needs.requeue.At
	} else {
		m.idleUntil = m.needs.requeue.At
	}
	return result
}

// requeueAt has the machine reconciled again at a time, unless that has passed.
func (m *machine) requeueAt(at time.Time) { m.needs.requeue.Set(m.now(), at) }

// missed reports whether a renewal is 20% overdue.
func (m *machine) missed() bool { return !m.missedSince().After(m.now()) }

// missedSince returns when a renewal became, or will become, 20% overdue. Blind time does not count.
func (m *machine) missedSince() time.Time { return m.afterSilenceOf(m.node.MissedAfter()) }

// afterSilenceOf returns when the node has been, or will have been, silent for so long.
func (m *machine) afterSilenceOf(length time.Duration) time.Time {
	return m.now().Add(length - m.Liveness.Silence(m.node.TrackedNode))
}

// lastHeard returns the last heartbeat, or else our first sight of the node.
func (m *machine) lastHeard() time.Time {
	heard, _ := m.node.Heard()
	return heard
}

// heardSince reports whether a new heartbeat has followed a time. The first sight of a Lease is none.
func (m *machine) heardSince(at time.Time) bool { return m.node.LastHeartbeat().After(at) }

// leaseReadSince reports whether the API server itself was asked for the node's Lease at or after a time.
func (m *machine) leaseReadSince(at time.Time) bool {
	return !m.node.Attempts().LeaseRead.Asked.Before(at) || m.Monitor.LeasesListedSince(at)
}

// renewalInterval returns how often the node's kubelet renews its Lease.
func (m *machine) renewalInterval() time.Duration {
	const kubeletDefault = 10 * time.Second
	return m.node.Interval(kubeletDefault)
}

// report emits a transition about the node.
func (m *machine) report(kind journal.Kind, detail string) {
	m.Emit(journal.Transition{Kind: kind, Node: m.node.Object, Detail: detail})
}
