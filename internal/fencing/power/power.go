// Package power is the vocabulary of fencing: fence devices, and what they say.
package power

import (
	"errors"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

// State is what a device says of a machine.
type State = records.PowerState

// The states. Only Off counts towards proof.
const (
	Unknown  = records.PowerUnknown
	On       = records.PowerOn
	Off      = records.PowerOff
	Changing = records.PowerChanging
)

// Shutdown is for switching only, and no device says it. It asks the operating system to shut down, as a short
// press of the power button does. Only a later Off shows that it did.
const Shutdown State = "Shutdown"

// ErrNoOrderlyShutdown is the answer to Shutdown where no device offers one. Nothing was switched.
var ErrNoOrderlyShutdown = errors.New("it offers no orderly shutdown")

// Device names one entry of the device file. Its address and password stay in package devices.
type Device struct {
	// ID stands for the device's address and plug. A new login does not change it.
	ID string
	// Name is for people.
	Name string
	// TrustOff says that the device answers Off only for a machine that has no power.
	// Many fence agents answer Off for whatever is not On, such as a suspended VM.
	TrustOff bool
	// Claimed says that the Node itself names the device, as its BareMetalHost. A kubelet can name any.
	Claimed bool
}

// Answer is what one device said, and when.
type Answer struct {
	Device Device
	State  State
	// UUID is the system's, if the device tells it.
	UUID string
	// ReversedUUID is the same from its other end, if the device leaves open which end comes first.
	ReversedUUID string
	// BootStage is how far the machine's boot has got, if the device tells it and the boot is not over.
	BootStage string
	// Err says why the State is Unknown. It holds no password.
	Err error
	At  time.Time
}

// IDs returns the IDs of some devices.
func IDs(devices []Device) []string {
	var ids []string
	for _, device := range devices {
		ids = append(ids, device.ID)
	}
	return ids
}
