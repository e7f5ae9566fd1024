package records

import "time"

// PowerState is what fence devices say of a machine.
type PowerState string

// The states. Only PowerOff counts towards proof.
const (
	PowerUnknown PowerState = "Unknown"
	PowerOn      PowerState = "On"
	PowerOff     PowerState = "Off"
	// PowerChanging is any other answer, such as PoweringOff.
	PowerChanging PowerState = "Changing"
)

// Flaw is what is wrong with a node's fence devices. The values are also those of a metric's label.
type Flaw string

// The flaws.
const (
	// Unreachable is a device that is identified, but does not answer now.
	Unreachable Flaw = "unreachable"
	// Unidentified is a device that has neither reported the node's UUID nor passed a drill.
	Unidentified Flaw = "untrusted"
	// Miswired is a device that has been seen to control another machine, or none.
	Miswired Flaw = "miswired"
	// BadEntry is a node whose entry in the device file cannot be used.
	BadEntry Flaw = "bad_entry"
	// NoDevice is a node that has no entry in the device file.
	NoDevice Flaw = "no_device"
)

// Flaws lists the flaws from the mildest up.
var Flaws = []Flaw{Unreachable, Unidentified, Miswired, BadEntry, NoDevice}

// Disqualifies reports whether devices with this flaw prove nothing and are never switched.
func (f Flaw) Disqualifies() bool { return f != "" && f != Unreachable }

// ProofSource says how we know that a machine is off.
type ProofSource string

// The sources of proof.
const (
	ByDevices  ProofSource = "devices"
	ByOperator ProofSource = "operator"
	ByWatchdog ProofSource = "watchdog"
)

// These are the values of Machine.Step that the commands go by.
const (
	StepSwitchOff      = "switch_off"
	StepAwaitProof     = "await_proof"
	StepRenewProof     = "renew_proof"
	StepAwaitWitnesses = "await_witnesses"
	StepAwaitReset     = "await_reset"
)

// Machine is the status of a node's power, and what fencing will do about it.
type Machine struct {
	Node  string      `json:"node"`
	Power PowerState  `json:"power"`
	Proof ProofSource `json:"proof,omitempty"`
	// Released says that the node has an out-of-service taint, and PodsLeft that its release has pods yet to delete.
	Released bool `json:"released,omitempty"`
	PodsLeft bool `json:"podsLeft,omitempty"`
	// Devices counts the devices that we ask.
	Devices int `json:"devices"`
	// OffNeedsSwitching says that the devices' Off counts only after we have switched them off ourselves.
	OffNeedsSwitching bool `json:"offNeedsSwitching,omitempty"`
	// Flaw is the worst among the devices, and Detail tells of it.
	Flaw     Flaw     `json:"flaw,omitempty"`
	Detail   string   `json:"detail,omitempty"`
	Watchdog Watchdog `json:"watchdog,omitzero"`
	// Stage is that of our latest power-off.
	Stage PowerOffStage `json:"stage,omitempty"`
	// Next is the next step, Step its stable code, and NextAt its time if that is known.
	Step   string    `json:"step,omitempty"`
	Next   string    `json:"next,omitempty"`
	NextAt time.Time `json:"nextAt,omitzero"`
	Held   *Hold     `json:"held,omitempty"`
	// Why says what the next step waits for, where that is no hold.
	Why string `json:"why,omitempty"`
	// Repair is the node's repair, if it has one.
	Repair RepairProgress `json:"repair,omitzero"`
}

// FirstFlaw returns the flaw to mend first. A new leader cannot identify a device that does not answer, and no drill
// would help.
func (m Machine) FirstFlaw() Flaw {
	if m.Flaw == Unidentified && m.Power == PowerUnknown && m.Devices > 0 {
		return Unreachable
	}
	return m.Flaw
}

// MachinesByNode returns a new map of the Machines.
func (s *Status) MachinesByNode() map[string]Machine {
	machines := map[string]Machine{}
	for _, machine := range s.Machines {
		machines[machine.Node] = machine
	}
	return machines
}

// PowerOffStage is how far a power-off of ours has got.
type PowerOffStage string

// The stages of a power-off.
const (
	// Intended is recorded before any request to a device.
	Intended PowerOffStage = "intended"
	// Unproved is an intent that has ended without proof. The power may have been cut all the same.
	Unproved PowerOffStage = "unproved"
	// Proved is a machine that is off by our doing.
	Proved PowerOffStage = "proved"
	// Restarted is a machine that has power again, but whose node is not Ready yet.
	Restarted PowerOffStage = "restarted"
	// Over only keeps the machine from being switched off twice in an hour.
	Over PowerOffStage = "over"
)
