package fencing

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
)

// longestTaintWrite is more than the API server allows a request. A taint that has not shown by then never will.
const longestTaintWrite = 2 * time.Minute

// releaseProgress is what this process has seen of a release.
type releaseProgress struct {
	// taintSeen says that the Node has had the taint of the record.
	taintSeen bool
	volumes   volumeWait
	// poweredOn is when the devices last took a request to switch on.
	poweredOn time.Time
	// powerOnIgnored says that they took one, and the machine stayed off.
	powerOnIgnored bool
}

// followRelease turns proof into what the core needs for a release. Afterwards it brings the node back.
func (m *machine) followRelease(identity identity, found proof) (plan.Proof, nextStep) {
	m.followTaint(found)
	forCore := plan.Proof{LastKnownOff: found.lastKnownOff()}
	var held *records.Hold
	if !found.overridesHolds {
		held = m.node.Holds.Against(hold.Releasing)
	}
	if found.stands(m.now()) && held == nil && m.recordTaint() {
		forCore.ReleaseUntil = found.until
		forCore.Reason = found.reason
		forCore.TaintTime = m.record.TaintTime
		forCore.TaintOnly = found.rebooting && !m.leaseReadSinceTaint()
		m.attachments.wantFirstList()
	}

	switch {
	case !forCore.LastKnownOff || !m.needsRelease():
		return forCore, m.bringBack(identity, found)
	case held != nil:
		return forCore, stepRelease.heldBy(held)
	case !found.stands(m.now()):
		return forCore, stepRenewProof
	}
	return forCore, stepRelease
}

// hasTaintOf reports whether a Node has the out-of-service taint that we added at a time.
// An operator's has another time, or none.
func hasTaintOf(node *kube.Node, added time.Time) bool {
	return slices.ContainsFunc(node.Taints, func(t v1.Taint) bool {
		sameTime := t.TimeAdded != nil && t.TimeAdded.Time.Equal(added)
		return taints.IsOutOfService(t) && t.Value == taints.OutOfService.Value && sameTime
	})
}

func (m *machine) hasOurTaint() bool { return hasTaintOf(m.node.Object, m.record.TaintTime) }

// followTaint forgets the taint of the record once it has come off, or can no longer come.
func (m *machine) followTaint(found proof) {
	if m.record.TaintTime.IsZero() {
		return
	}
	if m.hasOurTaint() {
		m.release.taintSeen = true
		return
	}
	lastChance := m.record.TaintTime.Add(longestTaintWrite)
	m.requeueAt(lastChance)
	if m.release.taintSeen || !found.stands(m.now()) && !m.now().Before(lastChance) {
		m.record.TaintTime = time.Time{}
		m.release = releaseProgress{}
	}
}

// recordTaint stores the time of the taint before the core adds it, so that any leader knows that
// taint for ours. It reports whether the release may go on.
func (m *machine) recordTaint() bool {
	if slices.ContainsFunc(m.node.Object.Taints, taints.IsOutOfService) {
		return true
	}
	if m.record.TaintTime.IsZero() {
		m.record.TaintTime = m.now().Truncate(time.Second)
	}
	if m.store.saved.Nodes[m.name].TaintTime.Equal(m.record.TaintTime) {
		return true
	}
	// A record that cannot be written must not stop a failover. At worst, the taint stays for an operator to remove.
	const patience = 2 * time.Second
	giveUp := m.record.TaintTime.Add(patience)
	m.requeueAt(giveUp)
	return m.store.retry.err != nil || !m.now().Before(giveUp)
}

// bringBack waits until a released node is empty. Then it takes our taint off if the node is heard
// again, or switches the machine on if we owe it that. The node need not be Ready: its network
// plugin may be among the pods that the taint keeps away.
func (m *machine) bringBack(identity identity, found proof) nextStep {
	heardAgain := m.hasOurTaint() && m.heardSince(m.record.TaintTime) && !m.missed()
	released := slices.ContainsFunc(m.node.Object.Taints, taints.IsOutOfService)
	owesPowerOn := released && m.owesPowerOn(identity, found)
	if !heardAgain && !owesPowerOn {
		m.release.volumes = volumeWait{}
		if m.hasOurTaint() {
			return stepAwaitReturn
		}
		return nextStep{}
	}
	if awaited := m.awaitEmpty(); awaited != "" {
		return nextStep{code: "await_empty", text: "wait until " + awaited}
	}
	if heardAgain {
		m.needs.errands.RemoveOutOfService = "it is empty and heard again"
		return stepReturn
	}
	return m.switchOnAfterRelease()
}

// awaitEmpty says what must happen before nothing is left on the node but what tolerates its release.
// It returns "" if nothing must.
func (m *machine) awaitEmpty() string {
	if !m.node.PodsCurrent {
		return "its pods are listed"
	}
	staying := sets.New[string]()
	for _, pod := range m.node.Pods {
		if plan.DueForRelease(m.node.NodeInfo, pod, m.now()) {
			m.release.volumes = volumeWait{}
			return "pod " + pod.Key() + " is gone"
		}
		if !pod.ForceDeleted && !pod.Attempts().ForceDeleted {
			staying.Insert(pod.Claims...)
		}
	}
	return m.awaitDetach(staying)
}
