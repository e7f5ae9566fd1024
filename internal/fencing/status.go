package fencing

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// nextStep is what fencing will do next with a machine, for the status. The zero value is nothing.
type nextStep struct {
	// code is stable, and text is for people.
	code, text string
	at         time.Time
	held       *records.Hold
	// why says what the step waits for, where that is no hold.
	why string
}

var (
	stepSwitchOff   = nextStep{code: records.StepSwitchOff, text: "cut its power"}
	stepAwaitProof  = nextStep{code: records.StepAwaitProof, text: "delete its pods once its fence devices say Off"}
	stepRelease     = nextStep{code: "release", text: "delete its pods by force, so that they can start elsewhere"}
	stepRenewProof  = nextStep{code: records.StepRenewProof, text: "ask its fence devices again whether it is still off"}
	stepSwitchOn    = nextStep{code: "switch_on", text: "switch it on"}
	stepAwaitReturn = nextStep{code: "await_return", text: "take the out-of-service taint off once it is heard again"}
	stepReturn      = nextStep{code: "return", text: "take the out-of-service taint off"}
	stepDrill       = nextStep{code: "drill", text: "finish its drill"}
)

func (s nextStep) heldBy(held *records.Hold) nextStep {
	s.held = held
	return s
}

func (s nextStep) expectedAt(at time.Time) nextStep {
	s.at = at
	return s
}

func (s nextStep) saying(text string) nextStep {
	s.text = text
	return s
}

func (s nextStep) because(why string) nextStep {
	s.why = why
	return s
}

// unlessDevicesAreDark keeps the status from announcing a power-off that no device could carry out.
func (m *machine) unlessDevicesAreDark(s nextStep) nextStep {
	dark := len(m.devices) > 0 && m.allDevices(func(d *device) bool { return d.answer.Err != nil })
	if s.code != stepSwitchOff.code || !dark {
		return s
	}
	return s.saying("keep asking its fence devices, which it cannot reach").expectedAt(time.Time{})
}

// mostTelling picks the one step that the status has room for.
func (m *machine) mostTelling(releasing, switching, repairing nextStep) nextStep {
	if m.record.Repair.Stage.OutOfService() {
		return cmp.Or(repairing, releasing, switching)
	}
	if releasing == stepAwaitReturn {
		return cmp.Or(repairing, releasing)
	}
	return cmp.Or(releasing, switching, repairing)
}

// publish keeps the machine's part of the status.
func (m *machine) publish(identity identity, found proof, next nextStep) {
	released := slices.ContainsFunc(m.node.Object.Taints, taints.IsOutOfService)
	status := records.Machine{
		Node:              m.name,
		Power:             m.powerState(),
		Proof:             found.source,
		Released:          released,
		PodsLeft:          released && (!m.node.PodsCurrent || m.needsRelease()),
		Devices:           len(m.devices),
		OffNeedsSwitching: slices.ContainsFunc(m.devices, func(d *device) bool { return !d.TrustOff }),
		Flaw:              identity.flaw,
		Detail:            fmt.Sprintf("%.*s", records.LongestReason, identity.detail),
		Stage:             m.record.PowerOff.Stage,
		Step:              next.code,
		Next:              next.text,
		NextAt:            next.at.Round(time.Second),
		Held:              next.held,
		Why:               fmt.Sprintf("%.*s", records.LongestReason, next.why),
		Repair:            m.record.Repair,
		Watchdog:          m.watchdogStatus(),
	}
	if status.Stage == none && !m.record.SwitchedOff.IsZero() {
		status.Stage = records.Over
	}
	if !reflect.DeepEqual(status, m.status) {
		m.status = status
		m.StatusChanged()
	}
}

// Describe implements engine.Fencer.
func (c *Controller) Describe(status *records.Status) {
	for _, name := range slices.Sorted(maps.Keys(c.machines)) {
		status.Machines = append(status.Machines, c.machines[name].status)
	}
	problems := []string{c.wiringProblem(), c.store.problem(), c.orders.problem(), c.attachments.problem()}
	problems = append(problems, c.watchdogs.problem())
	for _, problem := range problems {
		if problem != "" {
			status.Warnings = append(status.Warnings, problem)
		}
	}
	status.Warnings = append(status.Warnings, c.powerOnProblems()...)
	status.Warnings = append(status.Warnings, c.leftoverHoldProblems()...)
	status.Warnings = append(status.Warnings, c.remediationProblems()...)
	if c.attachments.tried {
		status.VolumesReadable = new(c.attachments.problem() == "")
	}
}

// wiringProblem says what is wrong with the device file; "" if nothing is.
func (c *Controller) wiringProblem() string {
	if err := c.wiring.Err; err != nil {
		return fmt.Sprintf("the device file has a mistake, so the last good one is used, if there was one: %.*v",
			records.LongestReason, err)
	}
	if err := c.wiring.HostsErr(); err != nil {
		return fmt.Sprintf("the BareMetalHosts that were last read are used, if any were: %.*v", records.LongestReason, err)
	}
	bad := slices.Sorted(maps.Keys(c.wiring.BadEntries))
	if len(bad) == 0 {
		return ""
	}
	return fmt.Sprintf("bad entries in the device file leave %s without fencing; that of %s: %.*s",
		table.Some(bad, 3), bad[0], records.LongestReason, c.wiring.BadEntries[bad[0]])
}

// Gauges is the state that fencing's metrics show.
type Gauges struct {
	// Machines counts the machines by their power, and Flaws has the flaw of each that has one. A standby has neither.
	Machines map[power.State]int
	Flaws    map[string]records.Flaw
	// Released counts the nodes that have our taint.
	Released      int
	DeviceFileBad bool
	// QueueDepths counts the questions to devices that wait, by the name of their queue.
	QueueDepths map[string]int
	// Repairs has the stage of each node that is under repair or given up.
	Repairs      map[string]records.RepairStage
	RepairsEnded RepairCounts
	// Watchdogs counts the nodes that have one by its state, and WatchdogFlaws has the flaw of each that has one.
	Watchdogs     map[records.WatchdogState]int
	WatchdogFlaws map[string]records.WatchdogFlaw
}

// RepairCounts counts the repairs that have ended under this process, by how.
type RepairCounts struct{ Returned, Replaced, Failed int }

// Gauges costs a walk over the machines.
func (c *Controller) Gauges() Gauges {
	gauges := Gauges{RepairsEnded: c.repairsEnded}
	gauges.DeviceFileBad = c.wiring.Err != nil || c.wiring.HostsErr() != nil
	gauges.QueueDepths = map[string]int{
		"power_checks":  len(c.queues.urgent.waiting),
		"power_surveys": len(c.queues.routine.waiting),
		"power_retries": len(c.queues.failing.waiting),
	}
	if !c.leading {
		return gauges
	}
	gauges.Machines = map[power.State]int{}
	gauges.Flaws = map[string]records.Flaw{}
	gauges.Repairs = map[string]records.RepairStage{}
	gauges.Watchdogs, gauges.WatchdogFlaws = c.countWatchdogs()
	for name, m := range c.machines {
		if stage := m.record.Repair.Stage; stage.OutOfService() {
			gauges.Repairs[name] = stage
		}
		gauges.Machines[m.status.Power]++
		if m.status.Flaw != "" {
			gauges.Flaws[name] = m.status.Flaw
		}
		if m.hasOurTaint() {
			gauges.Released++
		}
	}
	return gauges
}
