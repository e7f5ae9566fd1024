package records

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

// Flaw is what is wrong with a node's fence devices. The values are also those of a metric's label.
type Flaw string

// The flaws.
const (
	Unreachable Flaw = "unreachable"
	Untrusted   Flaw = "untrusted"
	Miswired    Flaw = "miswired"
	NoDevice    Flaw = "no_device"
)

// Flaws lists them from the mildest up.
var Flaws = []Flaw{Unreachable, Untrusted, Miswired, NoDevice}

// Disqualifies reports whether the devices prove nothing and are never switched.
func (f Flaw) Disqualifies() bool { return f != "" && f != Unreachable }

// Proof says how we know that a machine is off.
type Proof string

// The kinds of proof.
const (
	ByDevices Proof = "devices"
	ByWord    Proof = "operator"
)

// Machine is a node's power, and what fencing will do about it.
type Machine struct {
	Node  string      `json:"node"`
	Power power.State `json:"power"`
	Proof Proof       `json:"proof,omitempty"`
	// Released says that it has an out-of-service taint, and Devices counts those that we ask.
	Released bool `json:"released,omitempty"`
	Devices  int  `json:"devices"`
	// Detail tells of the Flaw.
	Flaw   Flaw   `json:"flaw,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Stage is that of our latest power-off.
	Stage power.Stage `json:"stage,omitempty"`
	// Step is a stable code for Next.
	Step   string    `json:"step,omitempty"`
	Next   string    `json:"next,omitempty"`
	NextAt time.Time `json:"nextAt,omitzero"`
	Held   *Hold     `json:"held,omitempty"`
}
