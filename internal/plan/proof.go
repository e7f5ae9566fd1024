package plan

import "time"

// Proof is what the rules know of a machine's power: this node's machine is off, until then.
// The zero value is no proof.
type Proof struct {
	// LastKnownOff says that the machine was last known to be off. It is only for the status.
	LastKnownOff bool
	// ReleaseUntil is the time up to which the node may be released. It is zero while something holds that.
	ReleaseUntil time.Time
	// Reason says how we know, for people.
	Reason string
	// TaintTime is the timeAdded of the out-of-service taint, by which we later know that taint for ours.
	TaintTime time.Time
	// TaintOnly keeps the pods for now, because the machine is rebooting and its kubelet might not find the taint.
	TaintOnly bool
	// ResetPending says why the node is sure to go down, although there is no proof yet. It is then marked at once.
	ResetPending string
}
