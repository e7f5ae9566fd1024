// Package device is a machine's watchdog: the Linux device, or a stand-in for tests.
package device

import (
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

// StandInPrefix begins the name of a stand-in device, and the path of its socket follows.
const StandInPrefix = "stand-in:"

// Device is one watchdog. Inspect may be called on any goroutine, and the rest on one.
type Device interface {
	// Inspect says what can be known without opening the device, which would start it.
	Inspect() watchdog.Device
	// Open starts the device. If it fails, the device does not run by our doing.
	Open() error
	// SetTimeout sets the shortest timeout from watchdog.ShortestTimeout up, and returns what the driver made of it.
	SetTimeout() (time.Duration, error)
	Feed() error
	// Close stops the device.
	Close() error
}

// Named returns the device that --watchdog names. It touches nothing.
func Named(name string) Device {
	if socket, is := strings.CutPrefix(name, StandInPrefix); is {
		return &standIn{socket: socket}
	}
	return &kernelDevice{path: name}
}
