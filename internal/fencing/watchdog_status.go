package fencing

import (
	"cmp"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

var (
	stepAwaitWitnesses = nextStep{code: records.StepAwaitWitnesses, text: "wait for other nodes to let its watchdog run out"}
	stepAwaitReset     = nextStep{code: records.StepAwaitReset, text: "delete its pods once its watchdog has reset it"}

	watchdogRevoked = &journal.Definition{
		Code:    "watchdog_revoked",
		Log:     logs("A watchdog will reset its machine", "reason"),
		Event:   event(v1.EventTypeWarning, "WatchdogRevoked", "Machine is reset by its watchdog: "),
		History: records.PermitRevoked,
		Action:  JobRevokeWatchdog,
	}
)

// watchdogFlaw is what keeps a node from being armed. The zero value is nothing.
type watchdogFlaw struct {
	flaw   records.WatchdogFlaw
	detail string
}

const watchdogIDSuffix = "/watchdog"

// watchdogID is the key of the findings on a node's watchdog, which an agent cannot write.
func watchdogID(node string) string { return node + watchdogIDSuffix }

func isWatchdogID(id string) bool { return strings.HasSuffix(id, watchdogIDSuffix) }

// WatchdogDrill returns the key and the finding that a passed drill leaves. It vouches for one driver in one machine.
func WatchdogDrill(node *kube.Node, driver string) (id string, finding records.DeviceFinding) {
	return watchdogID(node.Name), records.DeviceFinding{DrilledAs: fmt.Sprintf("%.64s %.64s", node.SystemUUID, driver)}
}

func (m *machine) watchdogDrillLabel(record watchdog.Record) string {
	_, finding := WatchdogDrill(m.node.Object, record.State.Device.Driver)
	return finding.DrilledAs
}

// distrustOf says why the policy does not accept a record's device.
func (m *machine) distrustOf(record watchdog.Record) watchdogFlaw {
	finding := m.store.record.Devices[watchdogID(m.name)]
	drill := "run: node-lifecycle-manager drill " + m.name
	if finding.Miswired != "" {
		detail := "its watchdog " + finding.Miswired + "; once that is mended, reboot it and " + drill
		return watchdogFlaw{records.MiswiredWatchdog, detail}
	}
	if found := m.notHardware(record); found.flaw != "" {
		return found
	}
	if m.node.Settings.Watchdog().Accept == api.AcceptDrilled && finding.DrilledAs != m.watchdogDrillLabel(record) {
		return watchdogFlaw{records.Undrilled, "its watchdog has not passed a drill; drain it, and " + drill}
	}
	return watchdogFlaw{}
}

func (m *machine) notHardware(record watchdog.Record) watchdogFlaw {
	if record.State.Device.Hardware || m.node.Settings.Watchdog().Accept == api.AcceptAny {
		return watchdogFlaw{}
	}
	return watchdogFlaw{records.NotHardware, "its watchdog is softdog or a virtual machine's, which needs accept: Any"}
}

// agentFlaw says why the agent could not arm, even on our order.
func (m *machine) agentFlaw() watchdogFlaw {
	record := m.watchdog.record
	state := record.State
	switch {
	case m.watchdogs.problem() != "":
		return watchdogFlaw{records.UnusableRecords, m.watchdogs.problem()}
	case state.Key == "":
		return watchdogFlaw{records.NoAgent, "no node-lifecycle-agent has registered on it"}
	case state.Stopped || record.Dismissed == state.Key:
		return watchdogFlaw{records.NoAgent, "its agent has stopped, or has been dismissed by --disarm-all"}
	case state.BootID != m.node.Object.BootID:
		return watchdogFlaw{records.NoAgent, "its agent has not registered in the boot that its kubelet reports"}
	case state.Device.Problem != "":
		return watchdogFlaw{records.UnfitWatchdog, state.Device.Problem}
	case record.Assignment.ResetAfter > 0 && len(record.Assignment.Witnesses) == 0:
		return watchdogFlaw{records.TooFewNodes, "fewer than three nodes are heard and have an agent"}
	case state.Phase == watchdog.Arming && len(state.Unreachable) > 0:
		detail := "its agent gets no answer from the agents on " + table.Some(state.Unreachable, 3) +
			"; is the agents' port blocked?"
		return watchdogFlaw{records.UnreachableWitnesses, detail}
	}
	return watchdogFlaw{}
}

// watchdogStatus is the watchdog's part of the machine's status.
func (m *machine) watchdogStatus() records.Watchdog {
	if m.node.Settings.Watchdog() == nil {
		return records.Watchdog{}
	}
	record := m.watchdog.record
	state := record.State
	status := records.Watchdog{State: records.WatchdogNotArmed, Witnesses: record.Assignment.Witnesses}
	status.Driver = fmt.Sprintf("%.*s", records.LongestName, state.Device.Driver)
	status.Timeout.Duration = state.Timeout
	if !m.store.loaded || m.watchdogs.ledger == nil && m.watchdogs.problem() == "" {
		status.Detail = "its record has not been read yet"
		return status
	}

	found := cmp.Or(m.agentFlaw(), m.distrustOf(record))
	switch {
	case record.Revoked():
		status.State = records.WatchdogRevoked
		found = cmp.Or(m.distrustOf(record), watchdogFlaw{detail: record.Revocation.Reason})
	case m.watchdogIsArmed():
		status.State = records.WatchdogArmed
		status.Witnesses = state.Witnesses
	case found.flaw != "":
	case m.reasonToDisarm() != "":
		found.detail = m.reasonToDisarm()
	case !state.Needed:
		found.detail = "it runs no pod of a StatefulSet, and none with a PersistentVolumeClaim"
	default:
		found.detail = "it is arming"
	}
	status.Flaw = found.flaw
	status.Detail = fmt.Sprintf("%.*s", records.LongestReason, found.detail)
	return status
}

func (c *Controller) countWatchdogs() (map[records.WatchdogState]int, map[string]records.WatchdogFlaw) {
	states := map[records.WatchdogState]int{}
	flaws := map[string]records.WatchdogFlaw{}
	for name, m := range c.machines {
		status := m.status.Watchdog
		states[status.State]++
		if status.Flaw != "" {
			flaws[name] = status.Flaw
		}
	}
	return states, flaws
}
