package device

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

// longestTimeout is where the search for a timeout gives up.
const longestTimeout = 2 * time.Minute

// kernelDevice is a watchdog under /dev.
type kernelDevice struct {
	path string
	fd   int
}

func (d *kernelDevice) Inspect() watchdog.Device {
	if d.path == "" {
		return watchdog.Device{Problem: "the agent has no --watchdog"}
	}
	var stat unix.Stat_t
	if err := unix.Stat(d.path, &stat); err != nil {
		return watchdog.Device{Problem: fmt.Sprintf("%s: %v; is the watchdog's driver loaded?", d.path, err)}
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFCHR {
		return watchdog.Device{Problem: d.path + " is not a character device"}
	}
	// /dev/watchdog has numbers of its own, and is another name for the first device.
	const alias = "sys/dev/char/10:130"
	folder := fmt.Sprintf("sys/dev/char/%d:%d", unix.Major(stat.Rdev), unix.Minor(stat.Rdev))
	if folder == alias {
		folder = "sys/class/watchdog/watchdog0"
	}
	device := describe(os.DirFS("/"), folder)
	if device.Problem != "" {
		device.Problem = d.path + ": " + device.Problem
	}
	return device
}

func (d *kernelDevice) Open() error {
	// The driver may have been loaded anew since the last look.
	if problem := d.Inspect().Problem; problem != "" {
		return errors.New(problem)
	}
	fd, err := unix.Open(d.path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EBUSY) {
		return fmt.Errorf("%s is open in another program; if that is systemd, set RuntimeWatchdogSec=0", d.path)
	}
	if err != nil {
		return fmt.Errorf("opening %s: %w", d.path, err)
	}
	d.fd = fd

	info, err := unix.IoctlGetWatchdogInfo(fd)
	if err == nil && info.Options&unix.WDIOF_MAGICCLOSE == 0 {
		err = errors.New("it lacks the magic close, so a crash of the agent would stop it")
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%s: %w", d.path, err), d.Close())
	}
	return nil
}

// SetTimeout tries one timeout after another. A refusal does not feed the device.
func (d *kernelDevice) SetTimeout() (time.Duration, error) {
	for wanted := watchdog.ShortestTimeout; wanted <= longestTimeout; wanted += time.Second {
		err := unix.IoctlSetPointerInt(d.fd, unix.WDIOC_SETTIMEOUT, int(wanted.Seconds()))
		if errors.Is(err, unix.EINVAL) {
			continue
		}
		// Some drivers have one timeout only.
		if err != nil && !errors.Is(err, unix.EOPNOTSUPP) {
			return 0, fmt.Errorf("setting the timeout of %s: %w", d.path, err)
		}
		return d.timeout()
	}
	return 0, fmt.Errorf("%s accepts no timeout from %v to %v", d.path, watchdog.ShortestTimeout, longestTimeout)
}

// timeout reads the timeout back, because a driver may round it.
func (d *kernelDevice) timeout() (time.Duration, error) {
	seconds, err := unix.IoctlGetUint32(d.fd, unix.WDIOC_GETTIMEOUT)
	if err != nil {
		return 0, fmt.Errorf("reading the timeout of %s: %w", d.path, err)
	}
	timeout := time.Duration(seconds) * time.Second
	if timeout < watchdog.ShortestTimeout {
		return 0, fmt.Errorf("%s keeps a timeout of %v, which is too short to be safe", d.path, timeout)
	}
	return timeout, nil
}

func (d *kernelDevice) Feed() error {
	if _, err := unix.Write(d.fd, []byte{0}); err != nil {
		return fmt.Errorf("feeding %s: %w", d.path, err)
	}
	return nil
}

func (d *kernelDevice) Close() error {
	const magic = "V"
	_, err := unix.Write(d.fd, []byte(magic))
	if err := errors.Join(err, unix.Close(d.fd)); err != nil {
		return fmt.Errorf("stopping %s: %w", d.path, err)
	}
	return nil
}
