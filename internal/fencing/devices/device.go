package devices

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

const (
	// askTimeout outlasts the 20 s that fence_ipmilan takes to give up on a dead BMC.
	askTimeout    = 30 * time.Second
	switchTimeout = time.Minute

	largestPassword = 4 << 10
	longestError    = 300
)

// driver is one way to reach a machine's power.
type driver interface {
	// prepare checks the entry, with an error that starts with the path of the bad field.
	prepare(folder string) error
	name() string
	// fingerprint is all of the entry but its passwords, and outlets only what says which devices it switches.
	fingerprint() string
	outlets() []string
	// secrets are the passwords, which an error must not repeat.
	secrets() []string
	ask(ctx context.Context) (state power.State, uuid string, err error)
	// set asks mayAct as late as it can.
	set(ctx context.Context, state power.State, mayAct func() bool) error
}

// Device is one entry of the file.
type Device struct {
	power.Device
	driver
}

var errNotLeading = errors.New("it was called off, or this process may have lost its Lease or was held up")

// Ask returns what the device says.
func (d *Device) Ask(ctx context.Context) power.Answer {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	state, uuid, err := d.ask(ctx)
	if err != nil {
		state = power.Unknown
	}
	return power.Answer{Device: d.Device, State: state, UUID: uuid, Err: d.redact(err), At: time.Now()}
}

// Set switches the device on or off.
func (d *Device) Set(ctx context.Context, state power.State, mayAct func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, switchTimeout)
	defer cancel()
	return d.redact(d.set(ctx, state, mayAct))
}

// redact takes the passwords out of an error, since devices and agents repeat what they were told.
func (d *Device) redact(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	// The longest first, in case one is a part of another.
	for _, secret := range slices.SortedFunc(slices.Values(d.secrets()), func(a, b string) int { return len(b) - len(a) }) {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return fmt.Errorf("%.*s", longestError, strings.Join(strings.Fields(text), " "))
}

// readPassword is called at each use, so that a new password needs no restart. "" has none.
func readPassword(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := readUpTo(path, largestPassword)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	password := strings.TrimRight(string(text), "\r\n")
	if err == nil && (password == "" || !isOneLine(password)) {
		err = fmt.Errorf("%s must hold one line", path)
	}
	return password, err
}

func isOneLine(text string) bool { return !strings.ContainsAny(text, "\n\r\x00") }

// within makes a path that is not empty absolute.
func within(folder string, path *string) {
	if *path != "" && !filepath.IsAbs(*path) {
		*path = filepath.Join(folder, *path)
	}
}
