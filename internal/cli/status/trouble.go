package status

import (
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
	switch {
	case m.Repair.Stage == records.RepairFailed:
		return trouble{state: "out of service", detail: "the repair has given up", advice: resetRepair}
	case c.has(records.ProvedOff):
		return troubleWhenOff(m)
	case m.Repair.Stage.OutOfService():
		return trouble{state: "under repair", advice: follow}
	case c.has(records.Silent) || c.has(records.FoundUnknown):
		return r.troubleWhenSilent(c)
	case c.has(records.LeftOutOfService) && m.Next == "":
		return trouble{state: "Ready again", detail: "the out-of-service taint keeps pods away", advice: untaint}
	}
	for _, lesser := range lesserTroubles {
		if c.has(lesser.sign) {
			return trouble{state: lesser.state, advice: follow}
		}
	}
	if m.Flaw != "" {
		return trouble{state: "cannot be fenced", detail: deviceFlaws[m.Flaw], advice: adviceOnDevices(m.Flaw)}
	}
	if m.Watchdog.Flaw != "" {
		return trouble{state: "without a working watchdog", detail: watchdogFlaws[m.Watchdog.Flaw], advice: follow}
	}
	if m.Next != "" {
		return trouble{state: "being fenced or drilled", advice: follow}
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
	records.UnfitWatchdog:        "the watchdog device is missing, busy or unfit",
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
	if m.Held != nil && (!m.Released || m.PodsLeft) {
		return trouble{state: "down", detail: "known to be off, but the failover is on hold", advice: follow}
	}
	if !m.Released || m.PodsLeft {
		return trouble{state: "down", detail: "known to be off, so the pods are being deleted by force"}
	}
	return trouble{state: "down", detail: "known to be off, so the pods are free to start elsewhere"}
}

// troubleWhenSilent says what is known of the power. It advises a confirmation only where nothing shows that the
// machine runs, and nothing else is about to settle the question.
func (r *Report) troubleWhenSilent(c nodeCase) trouble {
	m := c.machine
	t := trouble{state: "silent", mayRun: true, advice: confirmOff}
	switch {
	case m.Released:
		t = trouble{state: "silent", detail: "tainted out-of-service, so the pods are free to start elsewhere"}
	case heldFor(c, records.KubeletAnswers):
		t.detail = "the kubelets still answer, so only the way to the API server is lost"
		t.advice = checkNetwork
	case m.Watchdog.State == records.WatchdogRevoked:
		t.detail = "a reset by the watchdog is under way"
		t.advice = follow
	case m.Flaw.Disqualifies():
		t.detail = deviceFlaws[m.Flaw]
	case m.Power == records.PowerOn:
		t.detail = "the power is on, so it is a hang or the network"
		t.advice = checkNetwork
	case m.Flaw == records.Unreachable:
		t.detail = "the BMCs or other fence devices do not answer"
	case m.Power == records.PowerOff:
		t.detail = "the fence devices say Off, which alone is not enough here"
	}
	if t.advice == confirmOff && r.suspectsNetwork() {
		t.advice = checkNetwork
	}
	return t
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
	return false
}
