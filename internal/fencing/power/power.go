// Package power is the vocabulary of fencing: what devices say, and what is noted of it on a Node.
package power

import (
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// State is what a device says of a machine.
type State string

// The states. Only Off counts towards proof.
const (
	Unknown State = "Unknown"
	On      State = "On"
	Off     State = "Off"
	// Changing is any other answer, such as PoweringOff.
	Changing State = "Changing"
)

// Device names one entry of the device file. Its address and password stay in package devices.
type Device struct {
	// ID stands for the device's address and plug. A new login does not change it.
	ID string
	// Name is for people.
	Name string
	// TrustOff says that the device answers Off only for a machine that has no power.
	// Many fence agents answer Off for whatever is not On, such as a suspended VM.
	TrustOff bool
}

// Wiring says which devices each node has, by the latest look at the device file.
type Wiring struct {
	// ByNode has the nodes whose entries are all good.
	ByNode map[string][]Device
	// BadEntries says what is wrong with the entries of each other node.
	BadEntries map[string]string
	// Err says why the whole file is unusable. The other fields then come from the last good file, if there was one.
	Err error
}

// Answer is what one device said, and when.
type Answer struct {
	Device Device
	State  State
	// UUID is the system's, if the device tells it.
	UUID string
	// Err says why the State is Unknown. It holds no password.
	Err error
	At  time.Time
}

// Identifies compares a device's UUID with a node's. Unless both exist it neither vouches nor contradicts.
func Identifies(device, node string) (vouches, contradicts bool) {
	a, aErr := uuid.Parse(strings.TrimSpace(device))
	b, bErr := uuid.Parse(strings.TrimSpace(node))
	if blank := []uuid.UUID{uuid.Nil, uuid.Max}; aErr != nil || bErr != nil || slices.Contains(blank, a) || slices.Contains(blank, b) {
		return false, false
	}
	// Firmware disagrees on the byte order of the first three groups.
	swapped := a
	slices.Reverse(swapped[:4])
	slices.Reverse(swapped[4:6])
	slices.Reverse(swapped[6:8])
	vouches = a == b || swapped == b
	return vouches, !vouches
}

// Lists reports whether the note Trusted or Miswired has a device.
func Lists(note string, device Device) bool {
	return slices.Contains(strings.Split(note, ","), device.ID)
}
