package records

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WatchdogState says whether a node's watchdog can give proof. The values are also those of a metric's label.
type WatchdogState string

// The states.
const (
	WatchdogArmed    WatchdogState = "armed"
	WatchdogNotArmed WatchdogState = "not_armed"
	// WatchdogRevoked is a watchdog that has reset its machine, or is about to.
	WatchdogRevoked WatchdogState = "revoked"
)

// WatchdogStates lists the states.
var WatchdogStates = []WatchdogState{WatchdogArmed, WatchdogNotArmed, WatchdogRevoked}

// WatchdogFlaw is what keeps a node from being armed when it needs to be. The values are also those of a
// metric's label.
type WatchdogFlaw string

// The flaws.
const (
	NoAgent WatchdogFlaw = "no_agent"
	// UnfitWatchdog is a device that is missing, busy, or of a kind that the agent refuses.
	UnfitWatchdog WatchdogFlaw = "unfit_device"
	// NotHardware and Undrilled are devices that the policy does not accept.
	NotHardware WatchdogFlaw = "not_hardware"
	Undrilled   WatchdogFlaw = "undrilled"
	// MiswiredWatchdog is a device that has failed to reset its machine in time.
	MiswiredWatchdog WatchdogFlaw = "miswired"
	TooFewNodes      WatchdogFlaw = "too_few_nodes"
	// UnreachableWitnesses is an agent that gets no yes, as when a firewall blocks the port.
	UnreachableWitnesses WatchdogFlaw = "unreachable_witnesses"
	// UnusableRecords says that the manager cannot read or write the agents' records.
	UnusableRecords WatchdogFlaw = "unusable_records"
)

// Watchdog is the status of one node's watchdog. It is the zero value unless the node's policy asks for one.
type Watchdog struct {
	State WatchdogState `json:"state"`
	Flaw  WatchdogFlaw  `json:"flaw,omitempty"`
	// Detail says why it is not armed, or why it is revoked.
	Detail    string   `json:"detail,omitempty"`
	Driver    string   `json:"driver,omitempty"`
	Witnesses []string `json:"witnesses,omitempty"`
	// Timeout is the device's. It is known once the node has been armed.
	Timeout metav1.Duration `json:"timeout,omitzero"`
}
