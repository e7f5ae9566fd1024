package simulate

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// mostNamed is how many nodes or Services a sentence names.
const mostNamed = 3

var failureWords = map[Failure]string{
	PowerCut: "The power of %s is cut, and the fence devices report Off",
	Hang:     "The operating system of %s hangs, and the fence devices report On",
	Blackout: "The power of %s is cut, and the fence devices stop answering",
}

// assumptions says, in whole sentences, what the model has taken for granted about the nodes in question.
func (w *witness) assumptions() []string {
	all := []string{}
	about := func(nodes sets.Set[string], format string) {
		if len(nodes) > 0 {
			all = append(all, fmt.Sprintf(format, table.Some(sets.List(nodes), mostNamed)))
		}
	}
	devices := w.sortByDevices()
	about(devices.followFailure, failureWords[w.Failure]+" (--failure="+string(w.Failure)+").")
	about(devices.asNow, "The fence devices of %s go on answering, or failing, as they do now.")
	about(devices.untried, "The fence devices of %s in your file were not asked, and are assumed to work.")
	about(devices.none, "No fence device is known for %s. To try some, add --fence-devices.")
	about(devices.untriedWatchdog, "The watchdog agent is assumed to run, and to work, on %s.")
	about(devices.openWatchdog, "The watchdog of %s may still reset the machine, which is not simulated. See `status`.")
	about(w.withRunningTimers(), "On %s, the time that a bad node condition has already lasted is not counted.")

	all = append(all, "No pod is replaced, and no node comes back unless the manager itself restarts its machine.")
	return all
}

// deviceCases has the nodes in question by what the model has made of their fence devices and watchdogs.
type deviceCases struct {
	followFailure, asNow, untried, none sets.Set[string]
	untriedWatchdog, openWatchdog       sets.Set[string]
}

func (w *witness) sortByDevices() deviceCases {
	names := sets.New[string]
	c := deviceCases{
		followFailure: names(), asNow: names(), untried: names(), none: names(),
		untriedWatchdog: names(), openWatchdog: names(),
	}
	machines := w.Recorded.MachinesByNode()
	policies := policy.NewSet(w.Settings.Settings)
	policies.SetPolicies(records.PoliciesOf(w.Policies))
	for _, node := range w.Nodes {
		if !w.Victims.Has(node.Name) {
			continue
		}
		known := machines[node.Name]
		settings := policies.For(node).Settings
		down := w.down.Has(node.Name)
		switch {
		case known.Devices > 0 && (devicesFail(known) || down && !powerIsOpen(known)):
			c.asNow.Insert(node.Name)
		case known.Devices > 0:
			c.followFailure.Insert(node.Name)
		case settings.UsesDevices() && w.DeviceFile != "":
			c.followFailure.Insert(node.Name)
			c.untried.Insert(node.Name)
		case settings.NeedsDevices():
			c.none.Insert(node.Name)
		}

		_, isReset := w.resetAt(known)
		mayReset := known.Watchdog.State == records.WatchdogArmed || known.Watchdog.State == records.WatchdogRevoked
		if down && mayReset && !isReset {
			c.openWatchdog.Insert(node.Name)
		}
		if !down && settings.Watchdog() != nil && known.Watchdog.State == "" {
			c.untriedWatchdog.Insert(node.Name)
		}
	}
	return c
}

// withRunningTimers returns the nodes in question on which the leader is timing a condition.
func (w *witness) withRunningTimers() sets.Set[string] {
	nodes := sets.New[string]()
	for _, node := range w.Recorded.Nodes {
		timed := node.Degraded || slices.Contains(node.Signs, records.RulePending) ||
			slices.Contains(node.Signs, records.RuleHolds)
		if timed && w.concerns(node.Name) {
			nodes.Insert(node.Name)
		}
	}
	return nodes
}
