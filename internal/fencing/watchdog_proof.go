package fencing

import (
	"fmt"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/manager"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
)

// machineWatchdog is what this process knows of one node's watchdog.
type machineWatchdog struct {
	// record and verdict are as of this reconcile, and zero unless the node's policy asks for a watchdog.
	record  watchdog.Record
	verdict manager.Verdict
	// missedSince is since when most of its witnesses say that they do not hear it; zero if they do not.
	missedSince time.Time
	// armNow asks the agent to arm although no pod needs that. Each reconcile must set it again.
	armNow bool
	// doubted is the last heartbeat of the latest silence for which we have doubted our watch.
	doubted time.Time

	reset resetWatch
}

// resetWatch is what we have seen of one revocation.
type resetWatch struct {
	epoch string
	// proved is when a consistent read was sent that showed the revocation after the reset was due.
	proved time.Time
	// tainted is our first sight of the out-of-service taint, and leaseRead says that the Lease was read since.
	tainted   time.Time
	leaseRead bool
	// due says that we have seen the reset's time pass, and posted is the kubelet's latest status as of then.
	due    bool
	posted time.Time
	// overran says that the machine ran on after that time.
	overran bool
	// void keeps a verdict's HeardLate until the record has it.
	void bool
}

// followWatchdog reads the node's record, and revokes it if the node has lost its permit.
func (m *machine) followWatchdog() {
	w := &m.watchdog
	w.armNow = false
	record, exists := m.watchdogRecord(m.name)
	if !exists || m.node.Settings.Watchdog() == nil {
		*w = machineWatchdog{}
		return
	}
	ledger := m.watchdogs.ledger
	w.record = record
	if w.reset.epoch != record.State.Epoch {
		w.reset = resetWatch{epoch: record.State.Epoch}
	}
	if !ledger.Missed(m.name) {
		w.missedSince = time.Time{}
	} else if w.missedSince.IsZero() {
		w.missedSince = m.now()
	}
	m.countWitnessesThatAreOff()
	w.verdict = ledger.VerdictOn(m.name, m.kubeletFacts())
	m.keepVoid()
	m.watchForOverrun()

	if !m.watchdogIsArmed() || m.node.Holds.Against(hold.Releasing) != nil {
		return
	}
	if ledger.Lost(m.now(), m.name, m.kubeletFacts()) {
		reason := fmt.Sprintf("the agents on other nodes have not heard it for %v", record.State.ResetAfter)
		m.revoke(watchdog.Revocation{Reason: reason, Lost: true}, func() {})
	}
	if m.missed() && w.missedSince.IsZero() && !w.doubted.Equal(m.lastHeard()) {
		// Either only its kubelet has stopped, or our watch hides the witnesses' reports.
		w.doubted = m.lastHeard()
		m.doubtWatchdogRecords()
	}
}

// watchdogIsArmed reports whether the record could be revoked now.
func (m *machine) watchdogIsArmed() bool {
	record := m.watchdog.record
	return record.State.Phase == watchdog.Armed && !record.Revoked() && record.State.BootID == m.node.Object.BootID
}

// witnessesMissIt reports whether the node's witnesses have stopped hearing it since its last heartbeat.
func (m *machine) witnessesMissIt() bool { return m.watchdog.missedSince.After(m.lastHeard()) }

// witnessesHearIt reports whether the node's agent shows that its machine has power.
func (m *machine) witnessesHearIt() bool {
	return m.watchdogIsArmed() && m.watchdog.missedSince.IsZero()
}

func (m *machine) kubeletFacts() manager.Kubelet {
	facts := manager.Kubelet{BootID: m.node.Object.BootID}
	facts.Heartbeat = m.node.Object.Heartbeat.UTC().Format(time.RFC3339)
	if lease := m.node.Lease; lease != nil {
		facts.Heartbeat += " " + lease.Renewed.UTC().Format(time.RFC3339Nano)
	}
	// A heartbeat that comes as a blind spell ends may be of any age.
	if beat := m.node.LastHeartbeat(); beat.Sub(m.Monitor.BlindnessEnded()) > echoPatience {
		facts.Heard = beat
	}
	return facts
}

// revoke has the record revoked, unless a write is on its way. It calls done if that works.
func (m *machine) revoke(revocation watchdog.Revocation, done func()) {
	record := m.watchdog.record
	orders := record.Orders
	orders.Revocation = revocation
	orders.Revocation.Epoch = record.State.Epoch
	orders.Revocation.Heartbeat = m.kubeletFacts().Heartbeat
	m.requeueAt(m.now().Add(time.Second))
	m.writeWatchdogOrders(JobRevokeWatchdog, record, orders, func(err error) {
		if err == nil {
			m.report(watchdogRevoked, revocation.Reason)
			done()
		}
	})
}

// keepVoid stores that a heartbeat came too late for the revoked boot. After a blind spell or a restart we no
// longer know when it came.
func (m *machine) keepVoid() {
	w := &m.watchdog
	w.reset.void = w.reset.void || w.verdict.HeardLate && !m.Monitor.Blind()
	if !w.reset.void || !w.record.Revoked() || w.record.Revocation.Void {
		return
	}
	w.verdict.Void = true
	orders := w.record.Orders
	orders.Revocation.Void = true
	m.requeueAt(m.now().Add(time.Second))
	m.writeWatchdogOrders(JobAssignWatchdog, w.record, orders, func(error) {})
}

// watchForOverrun finds a watchdog that has not reset its machine in time. The finding lasts until a drill passes.
func (m *machine) watchForOverrun() {
	w := &m.watchdog
	node := m.node.Object
	if resetBy := w.verdict.ResetBy; !w.reset.due && !resetBy.IsZero() && m.now().After(resetBy) && m.Monitor.Settled() {
		w.reset.due = true
		w.reset.posted = node.Heartbeat
	}
	// A Lease has no boot ID, but each status that a kubelet posts has.
	postedSince := w.reset.due && !node.Heartbeat.Equal(w.reset.posted) && node.BootID == w.record.State.BootID
	w.reset.overran = w.record.State.Outlived || postedSince
	if w.reset.overran && m.store.record.Devices[watchdogID(m.name)].Miswired == "" {
		const why = "did not reset its machine in time"
		m.report(deviceMiswired, "its watchdog "+why)
		m.saveFinding(watchdogID(m.name), records.DeviceFinding{Miswired: why})
	}
}

// proofByWatchdog is a revocation whose time is up, with no heartbeat since.
func (m *machine) proofByWatchdog(identity) proof {
	w := &m.watchdog
	if !m.awaitsReset() || w.verdict.ResetBy.IsZero() {
		return proof{}
	}
	if repair := m.record.Repair; rebootPhase(repair) != "" && repair.Attempt.Drained {
		// A drained node is about to return, and the pods that it still has belong there.
		return proof{}
	}
	if m.now().Before(w.verdict.ResetBy) {
		m.requeueAt(w.verdict.ResetBy)
		return proof{}
	}
	if w.reset.proved.IsZero() && !m.Monitor.Blind() {
		w.reset.proved, _ = m.revokedAsOf(m.name, w.reset.epoch, w.verdict.ResetBy)
	}
	if !w.verdict.Proves(w.reset.proved) {
		m.requeueAt(m.now().Add(engine.Tick))
		return proof{}
	}
	found := proof{source: records.ByWatchdog, reason: "its watchdog has reset it", rebooting: true}
	if !m.Monitor.Blind() {
		found.until = m.now().Add(proofLifetime)
	}
	return found
}

// leaseReadSinceTaint reports whether a read of the Lease has followed the out-of-service taint, and asks for
// one if not. A kubelet that starts after that read finds the taint, and so runs none of the pods that we delete.
func (m *machine) leaseReadSinceTaint() bool {
	reset := &m.watchdog.reset
	if !slices.ContainsFunc(m.node.Object.Taints, taints.IsOutOfService) {
		reset.tainted, reset.leaseRead = time.Time{}, false
		return false
	}
	if reset.tainted.IsZero() {
		reset.tainted = m.now()
	}
	reset.leaseRead = reset.leaseRead || m.leaseReadSince(reset.tainted)
	m.needs.errands.ReadLease = m.needs.errands.ReadLease || !reset.leaseRead
	return reset.leaseRead
}

// awaitsReset reports whether the record is revoked, and that can still lead to proof.
func (m *machine) awaitsReset() bool {
	w := &m.watchdog
	return w.record.Revoked() && !w.verdict.Void && m.distrustOf(w.record).flaw == ""
}

// followReset returns what the core may do before there is proof, and what we wait for.
func (m *machine) followReset(found proof) (lost string, next nextStep) {
	w := &m.watchdog
	if !m.awaitsReset() || found.lastKnownOff() {
		return "", nextStep{}
	}
	m.needs.errands.WatchPods = true
	if w.record.Revocation.Lost && m.node.Holds.Against(hold.Releasing) == nil {
		lost = w.record.Revocation.Reason
	}
	if w.verdict.ResetBy.IsZero() {
		// A witness may be proved off meanwhile.
		m.requeueAt(m.now().Add(time.Second))
		return lost, stepAwaitWitnesses
	}
	return lost, stepAwaitReset.expectedAt(w.verdict.ResetBy)
}
