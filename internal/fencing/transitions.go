package fencing

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/plain"
)

// What happens to devices and machines, and how the log, the events, the history and the metrics tell it.
var (
	deviceFileRead = &journal.Definition{Code: "devices_read", Log: logs("Read the device file", "nodes")}
	deviceFileBad  = &journal.Definition{Code: "devices_unusable", Log: logsProblem("The device file is not in order")}
	recordUnusable = &journal.Definition{
		Code: "fencing_record_unusable",
		Log:  logsProblem("The fencing record is unusable"),
	}
	deviceFails    = &journal.Definition{Code: "device_unreachable", Log: logsProblem("A fence device fails")}
	deviceMiswired = &journal.Definition{
		Code:    "device_miswired",
		Log:     logsProblem("A fence device is miswired"),
		Event:   event(v1.EventTypeWarning, "FenceDeviceMiswired", ""),
		History: records.DeviceMiswired,
	}
	fencingHeld = &journal.Definition{
		Code: "fencing_held",
		Log: func(log klog.Logger, t journal.Transition) {
			log.Info("Fencing is on hold", "cause", t.Hold.Cause, "detail", plain.Text(t.Hold.Detail))
		},
		Event: journal.HeldEvent("FencingHeld", "Fencing"),
	}

	// switchedOff is a request that the devices took, and poweredOff the Off that follows it.
	switchedOff = &journal.Definition{
		Code:   "switched_off",
		Log:    logs("Switched machine off", "reason"),
		Action: JobPowerOff,
	}
	poweredOff = &journal.Definition{
		Code:    "powered_off",
		Event:   event(v1.EventTypeWarning, "PoweredOff", "Machine is switched off: "),
		History: records.PoweredOff,
	}
	switchedOn = &journal.Definition{
		Code:    "switched_on",
		Log:     logs("Switched machine on", "reason"),
		Event:   event(v1.EventTypeNormal, "PoweredOn", "Machine is switched on: "),
		History: records.PoweredOn,
		Action:  JobPowerOn,
	}
	// leftOff is a machine that may be off by our doing, and that somebody else must switch on.
	leftOff = &journal.Definition{
		Code:  "left_off",
		Log:   logsProblem("A machine may be left off"),
		Event: event(v1.EventTypeWarning, "MachineLeftOff", "Machine may have to be switched on by hand: "),
	}
	holdLifted = &journal.Definition{
		Code: "host_hold_lifted",
		Log:  logs("Removed our reboot annotation from the BareMetalHost of a running node", "host"),
	}
	holdNotLifted = &journal.Definition{
		Code: "host_hold_not_lifted",
		Log:  logsFailure("Our reboot annotation could not be removed from the BareMetalHost of a running node"),
	}
	wouldSwitch = map[power.State]journal.Kind{
		power.Off: {
			Code:   "would_switch_off",
			Log:    logs("Dry run: would switch machine off", "reason"),
			Action: JobPowerOff,
		},
		power.On: {
			Code:   "would_switch_on",
			Log:    logs("Dry run: would switch machine on", "reason"),
			Action: JobPowerOn,
		},
	}
	switchFailed = map[power.State]journal.Kind{
		power.Off: {
			Code:   "switch_off_failed",
			Log:    logsFailure("A machine could not be switched off"),
			Action: JobPowerOff,
		},
		power.On: {
			Code:   "switch_on_failed",
			Log:    logsFailure("A machine could not be switched on"),
			Action: JobPowerOn,
		},
	}

	drillBegan = &journal.Definition{
		Code:    "drill_began",
		Log:     logs("A drill begins", "order"),
		Event:   event(v1.EventTypeNormal, "DrillStarted", "Machine is switched off and on in a drill, "),
		History: records.DrillStarted,
	}
	drillPassed = &journal.Definition{
		Code:    "drill_passed",
		Log:     logs("A drill has passed", "result"),
		Event:   event(v1.EventTypeNormal, "DrillPassed", "Drill has passed: "),
		History: records.DrillSucceeded,
	}
	drillFailed = &journal.Definition{
		Code:    "drill_failed",
		Log:     logsProblem("A drill has failed"),
		Event:   event(v1.EventTypeWarning, "DrillFailed", "Drill has failed: "),
		History: records.DrillUnsuccessful,
	}
)

func logs(message, detailKey string) func(klog.Logger, journal.Transition) {
	return func(log klog.Logger, t journal.Transition) { log.Info(message, detailKey, plain.Text(t.Detail)) }
}

func logsProblem(message string) func(klog.Logger, journal.Transition) {
	return func(log klog.Logger, t journal.Transition) { log.Error(nil, message, "problem", plain.Text(t.Detail)) }
}

func logsFailure(message string) func(klog.Logger, journal.Transition) {
	return func(log klog.Logger, t journal.Transition) {
		log.Error(nil, message, "problem", plain.Text(t.Err.Error()))
	}
}

func event(severity, reason, prefix string) func(journal.Transition) *action.Event {
	return func(t journal.Transition) *action.Event {
		return journal.NodeEvent(t, severity, reason, prefix+plain.Text(t.Detail))
	}
}
