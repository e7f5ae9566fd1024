package fencing

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

// answerPatience is how long an operator's confirmation waits for a device that has already failed, or said Off.
const answerPatience = 5 * time.Second

// confirmationCheck is our own check of an operator's confirmation.
type confirmationCheck struct {
	// id is that of the confirmation, and seen when this process first saw it.
	id   string
	seen time.Time
	// leaseRead says that the API server has been asked for the Lease since.
	leaseRead bool
}

// proofByOperator is an operator's confirmation, until the next heartbeat. It needs no policy and no device.
func (m *machine) proofByOperator(identity) proof {
	m.takeConfirmation()
	confirmation := m.record.Confirmation
	if confirmation.ID == "" || m.record.Refused != "" || m.Monitor.Blind() {
		return proof{}
	}
	if m.confirmation.id != confirmation.ID {
		m.confirmation = confirmationCheck{id: confirmation.ID, seen: m.now()}
	}
	// Our copy of the Lease may be older than the operator's.
	m.confirmation.leaseRead = m.confirmation.leaseRead || m.leaseReadSince(m.confirmation.seen)
	if !m.confirmation.leaseRead {
		m.needs.errands.ReadLease = true
		return proof{}
	}
	if !m.missed() {
		return proof{}
	}
	if !confirmation.Force {
		signOfLife, checked := m.checkConfirmation()
		m.record.Refused = signOfLife
		if signOfLife != "" || !checked {
			return proof{}
		}
	}
	reason := fmt.Sprintf("%.*s has confirmed that it is off", records.LongestName, cmp.Or(confirmation.By, "an operator"))
	if confirmation.Reason != "" {
		reason += fmt.Sprintf(" (%.*s)", records.LongestReason, confirmation.Reason)
	}
	return proof{
		source:         records.ByOperator,
		until:          m.now().Add(proofLifetime),
		reason:         reason,
		overridesHolds: true,
		mustStayOff:    true,
	}
}

// hasConfirmation reports whether an operator's confirmation stands, whether or not we have taken it up yet.
func (m *machine) hasConfirmation() bool {
	ordered := m.orders.latest.Confirmations[m.name]
	return m.record.Confirmation.ID != "" || ordered.Stands(m.node.Object, m.node.Lease)
}

// takeConfirmation copies a new confirmation into the node's record, and drops one that a heartbeat has ended.
func (m *machine) takeConfirmation() {
	ordered := m.orders.latest.Confirmations[m.name]
	if ordered.ID != m.record.Confirmation.ID && ordered.Stands(m.node.Object, m.node.Lease) {
		m.record.Confirmation = ordered
		m.record.Refused = ""
	}
	if !m.record.Confirmation.Stands(m.node.Object, m.node.Lease) {
		m.record.Confirmation = records.Confirmation{}
		m.record.Refused = ""
	}
}

// checkConfirmation looks for a sign that the machine runs, and says whether it has finished looking.
func (m *machine) checkConfirmation() (signOfLife string, checked bool) {
	seen := m.confirmation.seen
	kubeletTried := !m.kubelet.asked.Before(seen)
	if kubeletTried && m.kubelet.answers {
		return "its kubelet answers on " + m.node.Object.Kubelet.String(), true
	}
	if !kubeletTried {
		m.tryKubelet(0)
	}

	on := slices.IndexFunc(m.devices, func(d *device) bool {
		return d.saysOn() && m.identifier().identify(d).identified
	})
	devicesAsked := len(m.devices) == 0 || !m.asking.asked.Before(seen)
	if devicesAsked && on >= 0 {
		return m.devices[on].Name + " says that it is On", true
	}
	if devicesAsked {
		return "", kubeletTried
	}
	m.asking.enqueue(m.queues.urgent, m.Monitor, m.askJob)
	// A device that last said On, or has not answered during this silence, may only be slow.
	if on >= 0 || !m.asking.asked.After(m.lastHeard()) {
		return "", false
	}
	giveUp := seen.Add(answerPatience)
	m.requeueAt(giveUp)
	return "", kubeletTried && !m.now().Before(giveUp)
}
