package devices

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

const (
	// askTimeout allows for a busy BMC, which can take half a minute.
	askTimeout = 40 * time.Second
	// switchTimeout allows for three such answers: the state, the reset, and its task.
	switchTimeout = 3 * askTimeout
)

var errNotAllowed = errors.New("not sent: it was called off, or this manager has stalled or may no longer lead")

// driver is one kind of device, with the settings of one entry.
type driver interface {
	// name is for people, and holds no password.
	name() string
	// address says what the entry switches.
	address() address
	// trustsOff reports whether an Off always means that the machine has no power.
	trustsOff() bool
	// references are the fields that name side files.
	references() []reference
	// login returns the credentials as they are now.
	login(ctx context.Context) (login, error)
	// status asks for the power state. An error wraps errLoginRefused or errLoginInDoubt where that applies.
	status(ctx context.Context, login login) (reading, error)
	// switchTo changes the power state, with errors as for status. It calls allowed as late as it can.
	switchTo(ctx context.Context, login login, state power.State, allowed func() bool) error
}

// login is what a driver tells a device in order to be let in.
type login struct {
	// account is the host and the user name. A device counts wrong passwords for each account.
	account string
	// username and password are from the Secret, or from the entry and its password file. Both may be empty.
	username, password string
	// secrets are that password, and all others in the entry.
	secrets []string
}

// reading is a device's answer.
type reading struct {
	state power.State
	// These are as in power.Answer.
	uuid, reversedUUID, bootStage string
}

// Device is one entry of the device file, or the BMC of one BareMetalHost. It is safe for concurrent use.
type Device struct {
	power.Device
	address  address
	driver   driver
	lockouts *lockouts
}

func newDevice(driver driver, lockouts *lockouts) *Device {
	address := driver.address()
	return &Device{
		Device: power.Device{
			ID:       address.id(),
			Name:     tidyMessage(driver.name()),
			TrustOff: driver.trustsOff(),
		},
		address:  address,
		driver:   driver,
		lockouts: lockouts,
	}
}

// Ask returns what the device says.
func (d *Device) Ask(ctx context.Context) power.Answer {
	var got reading
	err := d.request(ctx, askTimeout, func(ctx context.Context, login login) error {
		var err error
		got, err = d.driver.status(ctx, login)
		return err
	})
	if err != nil {
		return power.Answer{Device: d.Device, State: power.Unknown, Err: err, At: time.Now()}
	}
	return power.Answer{
		Device:       d.Device,
		State:        got.state,
		UUID:         got.uuid,
		ReversedUUID: got.reversedUUID,
		BootStage:    got.bootStage,
		At:           time.Now(),
	}
}

// Set switches the device to On, Off or Shutdown. No request leaves unless allowed agrees at the last moment.
func (d *Device) Set(ctx context.Context, state power.State, allowed func() bool) error {
	if state != power.On && state != power.Off && state != power.Shutdown {
		return fmt.Errorf("a device cannot be switched to %q", state)
	}
	return d.request(ctx, switchTimeout, func(ctx context.Context, login login) error {
		return d.driver.switchTo(ctx, login, state, allowed)
	})
}

// goalOf returns what a device says once a switch to state has taken effect.
func goalOf(state power.State) power.State {
	if state == power.Shutdown {
		return power.Off
	}
	return state
}

// request calls send, unless that could lock the account. Its error holds no password.
func (d *Device) request(ctx context.Context, timeout time.Duration, send func(context.Context, login) error) error {
	login, err := d.driver.login(ctx)
	if err != nil {
		return errors.New(tidyMessage(err.Error()))
	}
	err = d.lockouts.guard(ctx, login, func() error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return send(ctx, login)
	})
	if errors.Is(err, power.ErrNoOrderlyShutdown) {
		return power.ErrNoOrderlyShutdown
	}
	if err != nil {
		// The message is cut only afterwards, since half a password would not be found.
		return errors.New(tidyMessage(redact(err.Error(), login.secrets)))
	}
	return nil
}
