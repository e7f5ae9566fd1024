//go:build !linux

package device

import (
	"errors"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

var errNotLinux = errors.New("a watchdog needs Linux")

type kernelDevice struct{ path string }

func (*kernelDevice) Inspect() watchdog.Device {
	return watchdog.Device{Problem: errNotLinux.Error()}
}

func (*kernelDevice) Open() error                        { return errNotLinux }
func (*kernelDevice) SetTimeout() (time.Duration, error) { return 0, errNotLinux }
func (*kernelDevice) Feed() error                        { return errNotLinux }
func (*kernelDevice) Close() error                       { return errNotLinux }
