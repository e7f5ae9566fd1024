package devices

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

const (
	// Metal3 keeps a host off for as long as it has an annotation with this prefix and any key.
	holdPrefix = "reboot.metal3.io/"
	// HoldAnnotation is our own.
	HoldAnnotation = holdPrefix + "node-lifecycle-manager"
	hardHold       = `{"mode":"hard"}`

	// annotateTimeout is short, because Metal3's webhook may have run on the very machine that hangs.
	annotateTimeout = 5 * time.Second
)

// managedBMC is the driver for a BMC that Metal3 also controls, and would switch back on within a minute.
// We still ask and switch the BMC ourselves, since Metal3's operator may be slow, or down with the node.
type managedBMC struct {
	driver
	host    BareMetalHost
	cluster Cluster
}

func (m managedBMC) switchTo(ctx context.Context, login login, state power.State, allowed func() bool) error {
	if !allowed() {
		return errNotAllowed
	}
	switch state {
	case power.Off:
		return m.switchOff(ctx, login, allowed)
	case power.On:
		return m.switchOn(ctx, login, allowed)
	default:
		// A shutdown sets no hold. Metal3's soft one turns into a power cut by itself, past all our safeguards.
		return m.driver.switchTo(ctx, login, state, allowed)
	}
}

// switchOff cuts the power even if it cannot set the hold. Proof lasts only while the BMC says Off, so that is safe.
func (m managedBMC) switchOff(ctx context.Context, login login, allowed func() bool) error {
	_, holdErr := m.annotate(ctx, hardHold)
	err := m.driver.switchTo(ctx, login, power.Off, allowed)
	if err != nil {
		return errors.Join(err, m.takeBackHold(ctx, login, err))
	}
	if holdErr != nil {
		return fmt.Errorf("it is switched off, but Metal3 may switch it back on: %w", holdErr)
	}
	return nil
}

// takeBackHold keeps Metal3 from carrying out, at some later time, a power-off that failed or was called off.
func (m managedBMC) takeBackHold(ctx context.Context, login login, cause error) error {
	ctx = context.WithoutCancel(ctx)
	// A request is also called off because the machine has gone off. A wrong password is not sent once more.
	loginFailed := errors.Is(cause, errLoginRefused) || errors.Is(cause, errLoginInDoubt)
	if !loginFailed && m.isOff(ctx, login) {
		return nil
	}
	_, err := m.annotate(ctx, "")
	return err
}

func (m managedBMC) isOff(ctx context.Context, login login) bool {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	got, err := m.status(ctx, login)
	return err == nil && got.state == power.Off
}

// switchOn leaves a machine off that somebody else has told Metal3 to keep off.
func (m managedBMC) switchOn(ctx context.Context, login login, allowed func() bool) error {
	wanted, err := m.liftHoldIfSet(ctx)
	if err != nil {
		return err
	}
	if wanted.Offline {
		return fmt.Errorf("the BareMetalHost %s has online: false", m.host.NamespacedName)
	}
	for _, key := range slices.Sorted(maps.Keys(wanted.Annotations)) {
		if strings.HasPrefix(key, holdPrefix) {
			return fmt.Errorf("the BareMetalHost %s is kept off by its annotation %s", m.host.NamespacedName, key)
		}
	}
	return m.driver.switchTo(ctx, login, power.On, allowed)
}

// liftHoldIfSet reads first, since a read does not need Metal3's webhook, which may have run on this very machine.
func (m managedBMC) liftHoldIfSet(ctx context.Context) (HostPower, error) {
	readCtx, cancel := context.WithTimeout(ctx, annotateTimeout)
	defer cancel()
	wanted, err := m.cluster.ReadHost(readCtx, m.host)
	if err != nil {
		return HostPower{}, fmt.Errorf("cannot read the BareMetalHost %s: %w", m.host.NamespacedName, err)
	}
	if _, isSet := wanted.Annotations[HoldAnnotation]; !isSet {
		return wanted, nil
	}
	return m.annotate(ctx, "")
}

// LiftHold removes our annotation from the hosts of a node's devices, and switches nothing.
func (s *Switchboard) LiftHold(ctx context.Context, node string, wanted []power.Device, allowed func() bool) error {
	devices := s.File().Find(node, wanted)
	if len(devices) == 0 {
		return errRewired
	}
	for _, device := range devices {
		managed, isManaged := device.driver.(managedBMC)
		if !isManaged || !managed.host.Held {
			continue
		}
		if !allowed() {
			return errNotAllowed
		}
		if _, err := managed.annotate(ctx, ""); err != nil {
			return errors.New(tidyMessage(err.Error()))
		}
	}
	return nil
}

// annotate sets our hold, or removes it if the value is empty. It waits for the answer even if ctx ends,
// so that a hold does not arrive after its own removal.
func (m managedBMC) annotate(ctx context.Context, value string) (HostPower, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), annotateTimeout)
	defer cancel()
	wanted, err := m.cluster.AnnotateHost(ctx, m.host, HoldAnnotation, value)
	if err != nil {
		return HostPower{}, fmt.Errorf("cannot change %s on the BareMetalHost %s: %w",
			HoldAnnotation, m.host.NamespacedName, err)
	}
	return wanted, nil
}
