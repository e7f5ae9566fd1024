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
	// Hash changes with the entry, its passwords aside.
	Hash string
	// Name is for people.
	Name string
}

// Wiring is one look at the device file.
type Wiring struct {
	// ByNode is from the last good file, and Err says why the present one is not.
	ByNode map[string][]Device
	Err    error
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
	return slices.Contains(strings.Split(note, ","), device.Hash)
}
