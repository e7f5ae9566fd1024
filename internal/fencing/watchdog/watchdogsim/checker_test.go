package watchdogsim

import (
	"fmt"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

// checker judges a run by what really happened. It uses none of the protocol's own sums.
type checker struct {
	w      *world
	faults []string
	// strict allows no reset but those that a test has allowed by name.
	strict bool
	// troubledUntil is when each machine last had, or will have had, a reason to reset.
	troubledUntil map[string]time.Duration
	// provedAt is when each machine was first proved to have reset.
	provedAt map[string]time.Duration
	writes   int
}

func newChecker(w *world) checker {
	return checker{w: w, troubledUntil: map[string]time.Duration{}, provedAt: map[string]time.Duration{}}
}

func (c *checker) fail(format string, args ...any) {
	c.faults = append(c.faults, fmt.Sprintf(format, args...))
	c.w.tell("FAULT: "+format, args...)
}

// proved holds the first promise: no proof while the machine can run its pods.
func (c *checker) proved(m *machine) {
	if m.BootID() != "" && m.runsPods {
		c.fail("%s was proved off while it ran", m.Name)
	}
	if _, known := c.provedAt[m.Name]; !known {
		c.provedAt[m.Name] = c.w.elapsed
		c.w.tell("%s is proved off", m.Name)
	}
}

// reset holds the second: a machine whose agent runs and reaches the API server is never reset, unless we choose to.
func (c *checker) reset(m *machine) {
	until, troubled := c.troubledUntil[m.Name]
	if !troubled || c.w.elapsed > until+20*time.Second {
		c.fail("%s was reset for no reason", m.Name)
	}
}

func (c *checker) excuse(m *machine, length time.Duration) {
	c.troubledUntil[m.Name] = max(c.troubledUntil[m.Name], c.w.elapsed+length)
}

func (c *checker) impaired(l link, length time.Duration) {
	for _, m := range c.w.machines {
		is := func(pattern string) bool { return pattern == m.Name || pattern == anyone }
		isAPI := func(pattern string) bool { return pattern == API || pattern == anyone }
		if !c.strict && (is(l.from) && isAPI(l.to) || isAPI(l.from) && is(l.to)) {
			c.excuse(m, length+l.delay)
		}
	}
}

func (c *checker) stored(before, after watchdog.Record) {
	c.writes++
	state := after.State
	if state.Phase != before.State.Phase || state.Epoch != before.State.Epoch {
		c.w.tell("%s: %q in epoch %s with %v", after.Node, state.Phase, state.Epoch, state.Witnesses)
	}
	if after.Revoked() && !before.Revoked() {
		c.w.tell("%s is revoked; lost: %v", after.Node, after.Revocation.Lost)
		if !after.Revocation.Lost {
			c.excuse(c.w.machine(after.Node), time.Minute)
		}
	}
}

// allArmed fails unless every machine is armed.
func (c *checker) allArmed() {
	for _, m := range c.w.machines {
		if record := c.w.Record(m.Name); record.State.Phase != watchdog.Armed || record.Revoked() {
			c.fail("%s is not armed", m.Name)
		}
	}
}

// provedInTime fails unless a machine was proved off within L + 3T + 2 s of a time.
func (c *checker) provedInTime(m *machine, since time.Duration) {
	at, proved := c.provedAt[m.Name]
	if !proved || at > since+c.w.resetAfter+3*timeout+2*time.Second {
		c.fail("%s was not proved off in time", m.Name)
	}
}
