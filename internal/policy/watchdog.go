package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
)

// The default of resetAfter, and the limits of the schema.
const (
	defaultResetAfter  = 10 * time.Second
	shortestResetAfter = 3 * time.Second
)

// Watchdog is the terms on which a node's watchdog gives proof. The fields are those of api.Watchdog.
type Watchdog struct {
	ResetAfter time.Duration
	Accept     api.WatchdogAccept
}

// Watchdog returns nil unless the node's policy asks for one.
func (n *NodeSettings) Watchdog() *Watchdog { return n.PowerLimits().Watchdog }

// NeedsDevices reports whether the node's policy cannot work without fence devices.
func (n *NodeSettings) NeedsDevices() bool { return n.UsesDevices() && n.Watchdog() == nil }

func watchdogOf(spec *api.Watchdog) *Watchdog {
	if spec == nil {
		return nil
	}
	return &Watchdog{
		ResetAfter: durationOr(spec.ResetAfter, defaultResetAfter),
		Accept:     cmp.Or(spec.Accept, api.AcceptDrilled),
	}
}

func validateWatchdog(spec *api.Watchdog) error {
	if spec == nil {
		return nil
	}
	if err := validateDuration("fencing.watchdog.resetAfter", spec.ResetAfter); err != nil {
		return err
	}
	watchdog := watchdogOf(spec)
	if watchdog.ResetAfter < shortestResetAfter {
		return fmt.Errorf("fencing.watchdog.resetAfter must be at least %v", shortestResetAfter)
	}
	if !slices.Contains([]api.WatchdogAccept{api.AcceptDrilled, api.AcceptHardware, api.AcceptAny}, watchdog.Accept) {
		return errors.New("fencing.watchdog.accept must be Drilled, Hardware or Any")
	}
	return nil
}
