package fencing

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
)

// deviceProof is what a node's devices have proved so far.
type deviceProof struct {
	// until is when the latest proof lapses; zero if there is none.
	until time.Time
	// lastOff is when all devices last said Off, whether or not that counted.
	lastOff time.Time
}

// proofByDevices is an Off from every identified device, followed by a read of the Lease that shows no new heartbeat.
func (m *machine) proofByDevices(identity identity) proof {
	p := &m.deviceProof
	if m.allDevices(m.saysOffSinceLastHeard) {
		_, p.lastOff = m.latestOffs()
	}
	m.recordSeenOff()
	// A healthy node also shows no new heartbeat for most of each interval, so a renewal must be overdue,
	// unless its witnesses have stopped hearing it.
	looksDead := m.missed() || m.witnessesMissIt()
	if !identity.identified || !m.offLeadsToRelease() || !looksDead {
		p.until = time.Time{}
		return proof{}
	}
	triesKubelet := identity.byDrill || m.node.Settings.KubeletAnswersHold > 0
	if !m.allDevices(m.offCounts) {
		p.until = time.Time{}
		if m.node.Settings.KubeletAnswersHold > 0 && !m.kubelet.sent.After(m.lastHeard()) {
			// A dead machine takes 2 s not to answer, which need not add to the failover.
			m.tryKubelet(0)
		}
		return proof{}
	}
	if p.until.IsZero() || m.needsRelease() {
		m.renewDeviceProof(triesKubelet)
	}
	if p.until.IsZero() {
		return proof{}
	}
	found := proof{source: records.ByDevices, reason: "its fence devices say Off, and its Lease shows no heartbeat"}
	// What was asked before a blind spell, a freeze above all, may be of any age.
	if !m.Monitor.Blind() && m.allDevices(m.askedSinceBlindness) {
		found.until = p.until
	}
	return found
}

// recordSeenOff tells the next leader that a silent machine has been off, and so may be booting.
// After a release, the taint says as much.
func (m *machine) recordSeenOff() {
	if m.heardSince(m.record.SeenOff) {
		m.record.SeenOff = time.Time{}
	}
	lastOff := m.deviceProof.lastOff
	unreleased := m.node.Object.Ready == v1.ConditionUnknown && m.record.TaintTime.IsZero()
	if unreleased && m.record.PowerOff.Stage == none && m.record.SeenOff.IsZero() && lastOff.After(m.lastHeard()) {
		m.record.SeenOff = lastOff
	}
}

// offLeadsToRelease reports whether the node is to be released if its machine is off.
func (m *machine) offLeadsToRelease() bool {
	if repair := m.record.Repair; rebootMayHaveItOff(repair) {
		// A drained node is about to be switched on again, and the pods that it still has belong there.
		return !repair.Attempt.Drained
	}
	// What we have switched off is released even if its policy has gone since. Else it would just stay off.
	return m.node.Settings.Fencing != nil || m.record.PowerOff.Stage == records.Proved
}

// renewDeviceProof turns the latest Offs into proof, once the checks that must follow them are done.
func (m *machine) renewDeviceProof(triesKubelet bool) {
	oldest, newest := m.latestOffs()
	until := oldest.Add(proofLifetime)
	if m.Monitor.Blind() || !m.allDevices(m.askedSinceBlindness) || !m.now().Before(until) {
		m.needs.freshAnswer = m.node.Holds.Against(hold.Releasing) == nil
		return
	}
	if triesKubelet && !m.kubeletKeepsSilent() {
		m.deviceProof.until = time.Time{}
		m.tryKubelet(eagerPeriod)
		return
	}
	if len(m.possibleVictims()) > 0 {
		return
	}
	if !m.leaseReadSince(newest) {
		m.needs.errands.ReadLease = true
		return
	}
	m.deviceProof.until = until
}

// kubeletKeepsSilent reports whether the kubelet has failed to answer, recently and since the last heartbeat.
func (m *machine) kubeletKeepsSilent() bool {
	k := &m.kubelet
	return !k.answers && k.asked.After(m.lastHeard()) && m.now().Sub(k.answered) < proofLifetime
}

// offCounts reports whether a device's Off means that its machine has no power.
func (m *machine) offCounts(d *device) bool {
	if !m.saysOffSinceLastHeard(d) || !d.off.lived.IsZero() || m.switchingOn() {
		return false
	}
	// Many fence agents say Off for whatever is not On, such as a suspended VM.
	return d.TrustOff || m.switchedOffByUs(d)
}

func (m *machine) saysOffSinceLastHeard(d *device) bool { return d.off.asked.After(m.lastHeard()) }

func (m *machine) askedSinceBlindness(d *device) bool {
	return !d.off.asked.Before(m.Monitor.BlindnessEnded())
}

// latestOffs returns the oldest and the newest among each device's latest Off.
func (m *machine) latestOffs() (oldest, newest time.Time) {
	byAge := func(a, b *device) int { return a.off.answered.Compare(b.off.answered) }
	return slices.MinFunc(m.devices, byAge).off.answered, slices.MaxFunc(m.devices, byAge).off.answered
}
