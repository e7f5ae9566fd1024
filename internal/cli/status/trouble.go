package status

import (
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

// trouble is one kind of thing that can be wrong with a node, in the words of the diagnosis.
type trouble struct {
	// state follows the count of nodes, as in "8 nodes silent".
	state string
	// detail completes the sentence. It must be right for one node and for many.
	detail string
	// mayRun says that the node is silent and not known to be off, so that its StatefulSets' pods cannot move.
	mayRun bool
	advice advice
}

// troubleOf returns the gravest trouble of a node. It is the zero value if the node has none.
func (r *Report) troubleOf(c nodeCase) trouble {
	m := c.machine
	silent := c.has(records.Silent) || c.has(records.FoundUnknown)
	switch {
	case silent && m.Repair.Stage != records.RepairInStep:
		return r.troubleWhenSilent(c)
	case m.Repair.Stage == records.RepairFailed:
		return trouble{state: "out of service", detail: "the repair has given up", advice: resetRepair}
	case c.has(records.ProvedOff):
		return troubleWhenOff(m)
	case m.Repair.Stage.OutOfService():
		return trouble{state: "under repair", mayRun: silent, advice: follow}
	case c.has(records.NothingRecorded) && r.judgedHere:
		return trouble{}
	case c.has(records.LeftOutOfService) && m.Next == "":
		return trouble{state: "Ready again", detail: "the out-of-service taint keeps pods away", advice: untaint}
	}
	for _, lesser := range lesserTroubles {
		if c.has(lesser.sign) {
			return trouble{state: lesser.state, advice: follow}
		}
	}
	if flaw := m.FirstFlaw(); flaw != "" {
		return trouble{state: "cannot be fenced", detail: deviceFlaws[flaw], advice: adviceOnDevices(flaw)}
	}
	if m.Watchdog.Flaw != "" {
		return trouble{state: "without a working watchdog", detail: watchdogFlaws[m.Watchdog.Flaw], advice: follow}
	}
	if m.Next != "" {
		return trouble{state: "with a step of fencing or repair to come", advice: follow}
	}
	return trouble{}
}

// lesserTroubles are in the order of their gravity.
var lesserTroubles = []struct {
	sign  records.Sign
	state string
}{
	{records.NeverPosted, "registered, but with no status from a kubelet"},
	{records.Late, "late with a heartbeat"},
	{records.RenewsOnly, "heard again, but not Ready yet"},
	{records.ReportsNotReady, "not Ready, by the kubelet's own report"},
	{records.RuleHolds, "unhealthy, by a condition that a policy names"},
	{records.IsDegraded, "degraded: late or not Ready again and again"},
	{records.RulePending, "with a condition that a policy will act on"},
	{records.LeftOutOfService, "coming back into service"},
	{records.ForeignTaint, "losing pods to somebody else's NoExecute taint"},
	{records.StuckPods, "with pods that are stuck Terminating"},
	{records.WriteFails, "that the manager fails to update"},
	{records.NothingRecorded, "of unknown state"},
}

var deviceFlaws = map[records.Flaw]string{
	records.Unreachable:  "the fence devices fail",
	records.Unidentified: "the fence devices have not been shown to control the right machines",
	records.Miswired:     "the fence devices control other machines",
	records.BadEntry:     "the device file has mistakes",
	records.NoDevice:     "the device file lists no fence device",
}

var watchdogFlaws = map[records.WatchdogFlaw]string{
	records.NoAgent:              "node-lifecycle-agent does not run there",
	records.UnfitWatchdog:        "the watchdog device is missing, in use, or cannot be stopped",
	records.NotHardware:          "the policy accepts only hardware watchdogs",
	records.Undrilled:            "it takes a drill to show that the watchdog resets the machine",
	records.MiswiredWatchdog:     "the watchdog has failed to reset the machine",
	records.TooFewNodes:          "it takes three nodes with the agent",
	records.UnreachableWitnesses: "the agents cannot reach each other",
	records.UnusableRecords:      "the manager cannot use the agents' Leases",
}

func adviceOnDevices(flaw records.Flaw) advice {
	if flaw == records.Unidentified {
		return follow // What identifies a device depends on the device, and the node's paragraph says it.
	}
	return mendDevices
}

func troubleWhenOff(m records.Machine) trouble {
	how := "known to be off"
	if m.Proof == records.ByWatchdog {
		how = "reset by the watchdog"
	}
	switch {
	case m.Released && !m.PodsLeft:
		return trouble{state: "down", detail: how + ", so the pods are free to start elsewhere"}
	case m.Held != nil:
		return trouble{state: "down", detail: how + ", but the failover is on hold", advice: previewFence}
	case m.Step == records.StepRenewProof:
		return trouble{state: "down", detail: "last seen off, which the manager must see again", advice: previewFence}
	}
	return trouble{state: "down", detail: how + ", so the pods are being deleted by force"}
}

// troubleWhenSilent says what is known of the power. It advises a confirmation only where nothing shows that the
// machine runs, nobody expects the silence, and the manager is not about to settle the question.
func (r *Report) troubleWhenSilent(c nodeCase) trouble {
	m := c.machine
	if m.Released && !m.PodsLeft {
		return trouble{state: "silent", detail: "tainted out-of-service, so the pods are free to start elsewhere"}
	}
	if slices.Contains(r.outOfService, c.Name) {
		return trouble{state: "silent", detail: "already tainted out-of-service"}
	}
	detail, next := r.explainSilence(c)
	if (next == confirmOff || next == switchOffIfHung) && r.suspectsNetwork() {
		next = checkNetwork
	}
	return trouble{state: "silent", detail: detail, mayRun: true, advice: next}
}

func (r *Report) explainSilence(c nodeCase) (detail string, next advice) {
	m := c.machine
	flaw := m.FirstFlaw()
	devicesWork := flaw == "" && m.Held == nil
	switch {
	case heldFor(c, records.KubeletAnswers):
		return "the kubelets still answer, so only the way to the API server is lost", checkNetwork
	case heldFor(c, records.Paused) || slices.ContainsFunc(r.Holds, isPause):
		return "paused, so the pods stay", previewFence
	case heldFor(c, records.Maintenance):
		return "under maintenance, so this may be a reboot", previewFence
	case m.Step == records.StepAwaitReset:
		return "a reset by the watchdog is under way", follow
	case m.Step == records.StepAwaitWitnesses:
		return "the watchdog gives proof only once most witnesses have answered", previewFence
	case devicesWork && (m.Step == records.StepSwitchOff || m.Step == records.StepAwaitProof):
		return "the manager is about to cut the power, or has just done so", follow
	case flaw.Disqualifies():
		return deviceFlaws[flaw], confirmOff
	case m.Power == records.PowerOn:
		return "the power is on, so it is a hang or the network", switchOffIfHung
	case flaw == records.Unreachable:
		return "the BMCs or other fence devices do not answer", confirmOff
	case m.Power == records.PowerOff:
		return "the fence devices say Off, but the manager cannot rely on that", confirmOff
	}
	return "", confirmOff
}

func heldFor(c nodeCase, cause records.Cause) bool {
	return c.Held != nil && c.Held.Cause == cause || c.machine.Held != nil && c.machine.Held.Cause == cause
}

// suspectsNetwork reports whether so much is silent that the fault is more likely to be in how we listen.
func (r *Report) suspectsNetwork() bool {
	for _, held := range r.Holds {
		if held.Cause == records.MassSilence || held.Cause == records.FullDisruption || held.Cause == records.Blind {
			return true
		}
	}
	var nodes, unhealthy int
	for _, zone := range r.Zones {
		nodes += zone.Nodes
		unhealthy += zone.Unhealthy
	}
	return unhealthy >= 3 && unhealthy > nodes/2
}
