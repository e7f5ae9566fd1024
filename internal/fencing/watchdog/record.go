package watchdog

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"
)

// Record is the Lease of one agent. What its slices hold is never changed in place.
type Record struct {
	// Node is the name of the node, and of the Lease.
	Node    string
	UID     string
	Version uint64
	// State is written by the agent, and Orders by the manager.
	State State
	Orders
	// Dismissed has the key of an agent that must not arm, because it is about to be uninstalled.
	Dismissed string
}

// Orders is the manager's part of a record.
type Orders struct {
	Assignment Assignment
	Revocation Revocation
	// Readers has the ReaderID of each agent whose watch shows the record, in order.
	Readers []string
}

// ReaderID stands for a node in a label's key, for which its name may be too long.
func ReaderID(node string) string {
	sum := sha256.Sum256([]byte(node))
	return hex.EncodeToString(sum[:10])
}

// Revoked reports whether the record's present epoch is revoked.
func (r Record) Revoked() bool {
	return r.State.Phase == Armed && r.State.Epoch != "" && r.Revocation.Epoch == r.State.Epoch
}

// Arm says when an agent is to arm. The empty value is never.
type Arm string

// The occasions.
const (
	// ArmWhenNeeded is while the node runs a pod that needs a release in order to move.
	ArmWhenNeeded Arm = "WhenNeeded"
	// ArmNow is for a drill or a repair.
	ArmNow Arm = "Now"
)

// Assignment is the terms on which an agent is to arm next.
type Assignment struct {
	Arm        Arm           `json:"arm,omitempty"`
	ResetAfter time.Duration `json:"resetAfter,omitempty"`
	// Witnesses are in order.
	Witnesses []string `json:"witnesses,omitempty"`
	// NodeUID is that of the Node which owns the Lease.
	NodeUID string `json:"nodeUID,omitempty"`
}

// Equal reports whether two assignments are the same.
func (a Assignment) Equal(b Assignment) bool {
	return a.Arm == b.Arm && a.ResetAfter == b.ResetAfter && a.NodeUID == b.NodeUID &&
		slices.Equal(a.Witnesses, b.Witnesses)
}

// Revocation ends the permits of one epoch.
type Revocation struct {
	Epoch  string `json:"epoch"`
	Reason string `json:"reason"`
	// Heartbeat names the kubelet's last heartbeat, so that any leader can tell when another has come.
	Heartbeat string `json:"heartbeat"`
	// Lost says that the node was cut off or dead, as opposed to being reset by our choice.
	Lost bool `json:"lost,omitempty"`
	// Void says that the next boot may have been heard, so that this epoch never gives proof.
	Void bool `json:"void,omitempty"`
}

// Phase is how far an epoch has got. It never goes back. The empty value is disarmed.
type Phase string

// The phases.
const (
	Disarmed Phase = ""
	// Arming is an agent that waits for its witnesses' first yes.
	Arming Phase = "Arming"
	// Armed is an agent whose device runs. Only such a record can be revoked.
	Armed Phase = "Armed"
)

// State is the agent's part of a record.
type State struct {
	// Serial rises with each write, so that each gives a new resourceVersion.
	Serial uint64 `json:"serial"`
	BootID string `json:"bootID"`
	// Key is the public key of this process, and Address the IP address and port on which it is a witness.
	Key     string `json:"key"`
	Address string `json:"address"`
	Device  Device `json:"device"`
	// Needed says that the node runs a pod that needs a release in order to move.
	Needed bool `json:"needed,omitempty"`
	// Stopped says that the agent has exited in order.
	Stopped bool `json:"stopped,omitempty"`

	// Epoch names one time of being armed, and is never used again. The next four fields belong to it.
	Epoch      string        `json:"epoch,omitempty"`
	Phase      Phase         `json:"phase,omitempty"`
	ResetAfter time.Duration `json:"resetAfter,omitempty"`
	Timeout    time.Duration `json:"timeout,omitempty"`
	Witnesses  []string      `json:"witnesses,omitempty"`
	// Renewals counts the writes that gave a permit.
	Renewals uint64 `json:"renewals,omitempty"`

	// Unreachable has the witnesses, past and present, from which the agent got no yes.
	Unreachable []string `json:"unreachable,omitempty"`
	// Outlived says that this boot went on running when its watchdog should have reset it.
	Outlived bool `json:"outlived,omitempty"`
	// Reports is what the agent has to tell as a witness.
	Reports []Report `json:"reports,omitempty"`
}

// Device describes a watchdog device.
type Device struct {
	// Driver is the name that the device gives itself.
	Driver string `json:"driver,omitempty"`
	// Hardware is false for softdog, and in a virtual machine.
	Hardware bool `json:"hardware,omitempty"`
	// Problem says why the device cannot be used; "" if nothing is known against it.
	Problem string `json:"problem,omitempty"`
}

// Report is a witness's word on one epoch of another agent.
type Report struct {
	Node  string `json:"node"`
	Epoch string `json:"epoch"`
	// SinceYes is how long ago the witness last said yes, as of when it sent the write.
	SinceYes time.Duration `json:"sinceYes"`
	// Acknowledged says that the witness has seen the revocation, and will never say yes again.
	Acknowledged bool `json:"acknowledged,omitempty"`
}

// Update is news from a list or a watch of records. Updates come in the order of their versions.
type Update struct {
	Records []Record
	// Complete says that the records are a whole list, and Gone that they were deleted.
	Complete, Gone bool
}
