package fencing

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/conditions"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// restBetweenPowerOffs is the least time between two power-offs of one node.
const restBetweenPowerOffs = time.Hour

// powerOffCheck is one look at the reasons not to switch a machine off.
type powerOffCheck struct {
	*machine
	identity identity
	cause    powerOffCause
}

// safeguard returns a reason not to switch off, or nil. In each list, the first that applies is named.
type safeguard func(powerOffCheck) *records.Hold

var (
	// nodeSafeguards lie in the node itself, so they are worth telling before a power-off is due.
	nodeSafeguards = []safeguard{
		powerOffCheck.controlPlane,
		powerOffCheck.unidentified,
		powerOffCheck.booting,
		powerOffCheck.confirmedOff,
		powerOffCheck.switchedRecently,
		powerOffCheck.underMaintenance,
	}
	// doubtSafeguards put the node's silence in doubt. Like those above, they also stop a request on its way.
	doubtSafeguards = []safeguard{
		powerOffCheck.coreHolds,
		powerOffCheck.wideSilence,
		powerOffCheck.aftermath,
		powerOffCheck.kubeletAnswers,
	}
	// startSafeguards only keep a request from starting.
	startSafeguards = []safeguard{
		powerOffCheck.powerUnconfirmed,
		powerOffCheck.maxAffected,
		powerOffCheck.maxAtOnce,
		powerOffCheck.handOverIfOwnNode,
	}
)

func (c powerOffCheck) nodeHold() *records.Hold  { return c.first(nodeSafeguards) }
func (c powerOffCheck) doubtHold() *records.Hold { return c.first(doubtSafeguards) }
func (c powerOffCheck) startHold() *records.Hold { return c.first(startSafeguards) }

func (c powerOffCheck) first(list []safeguard) *records.Hold {
	for _, safeguard := range list {
		if held := safeguard(c); held != nil {
			return held
		}
	}
	return nil
}

func neverSwitched(detail string) *records.Hold {
	return &records.Hold{Cause: records.NeverSwitched, Detail: detail}
}

func (c powerOffCheck) unidentified() *records.Hold {
	if c.identity.flaw.Disqualifies() {
		return neverSwitched(c.identity.detail)
	}
	return nil
}

func (c powerOffCheck) booting() *records.Hold {
	if c.node.Lease == nil && c.node.Object.Heartbeat.IsZero() {
		return neverSwitched("its kubelet has never been heard, so it may still be being installed")
	}
	if !c.deviceProof.lastOff.After(c.lastHeard()) && c.record.SeenOff.IsZero() {
		return nil
	}
	if c.powerState() == power.Off && !c.allDevices(c.offCounts) {
		return &records.Hold{
			Cause:  records.Unconfirmed,
			Detail: "its fence agent says Off, but may say so of a suspended machine too, and it has no trustOff",
		}
	}
	return neverSwitched("it has been off since its last heartbeat, and may be booting")
}

func (c powerOffCheck) confirmedOff() *records.Hold {
	if c.record.Confirmation.ID != "" && c.record.Refused == "" {
		return neverSwitched("an operator has confirmed that it is off, so it is left as it is")
	}
	return nil
}

func (c powerOffCheck) switchedRecently() *records.Hold {
	if c.record.SwitchedOff.IsZero() {
		return nil
	}
	held := neverSwitched("a machine is switched off at most once an hour, and this one just was")
	held.Until = c.record.SwitchedOff.Add(restBetweenPowerOffs)
	return held
}

func (c powerOffCheck) underMaintenance() *records.Hold {
	sign := c.maintenanceSign()
	if sign == "" {
		return nil
	}
	grace := c.node.Settings.PowerLimits().MaintenanceGrace
	detail := fmt.Sprintf("%s, which is a sign of maintenance, so it may be silent for %v", sign, grace)
	held := &records.Hold{Cause: records.Maintenance, Detail: detail}
	if !c.missed() {
		return held
	}
	held.Until = c.afterSilenceOf(grace)
	if !held.Until.After(c.now()) {
		return nil
	}
	return held
}

// coreHolds are a pause, blindness, a mass silence and unread policies.
func (c powerOffCheck) coreHolds() *records.Hold {
	if held := c.node.Holds.Against(hold.Releasing | hold.SwitchingOff); held != nil {
		return held
	}
	return c.clusterHolds.Against(hold.SwitchingOff)
}

func (c powerOffCheck) wideSilence() *records.Hold {
	var detail string
	switch {
	case c.silence.cluster.holds:
		detail = "over half of the cluster is late or silent"
	case c.silence.zones[c.node.Object.Zone].holds:
		detail = "too much of zone " + zones.DisplayName(c.node.Object.Zone) + " is late or silent"
	case c.silentTogether.holds:
		detail = fmt.Sprintf("it is one of more than %d machines that fell silent together and are not known to be off",
			c.node.Settings.PowerLimits().MaxSilentTogether)
	default:
		return nil
	}
	return &records.Hold{Cause: records.WideSilence, Detail: detail + ", so the fault may be in the network"}
}

// aftermath lasts a grace period from the end of any of the above, because the last kubelets are still backing off.
func (c powerOffCheck) aftermath() *records.Hold {
	type change struct {
		at   time.Time
		what string
	}
	latest := slices.MaxFunc([]change{
		{c.since, "the manager began to follow it"},
		{c.node.SettingsChanged, "its policy changed"},
		{c.node.Unpaused, "its pause ended"},
		{c.Monitor.BlindnessEnded(), "the manager could not hear heartbeats until"},
		{c.clusterHeld.ended, "a hold on the whole cluster ended"},
		{c.silence.cluster.ended, "much of the cluster was silent until"},
		{c.silence.zones[c.node.Object.Zone].ended, "much of its zone was silent until"},
		{c.silentTogether.ended, "other nodes were silent with it until"},
		{c.maintenance.ended, "its maintenance ended"},
	}, func(a, b change) int { return a.at.Compare(b.at) })
	until := latest.at.Add(c.node.Grace())
	if !c.now().Before(until) {
		return nil
	}
	return &records.Hold{
		Cause:  records.Aftermath,
		Until:  until,
		Detail: "its kubelet gets one more grace period, since " + latest.what + " a moment ago",
	}
}

// triesKubelet reports whether the kubelet must fail to answer first. A condition rule is for a node that lives.
func (c powerOffCheck) triesKubelet() bool {
	return !c.cause.byRule && c.node.Settings.KubeletAnswersHold > 0
}

func (c powerOffCheck) kubeletAnswers() *records.Hold {
	if !c.triesKubelet() || !c.kubelet.answers {
		return nil
	}
	c.tryKubelet(c.Monitor.Interval())
	return &records.Hold{Cause: records.KubeletAnswers, Detail: "its kubelet still answers, so the machine is running"}
}

// powerUnconfirmed holds a machine unless switching it off would end in proof.
func (c powerOffCheck) powerUnconfirmed() *records.Hold {
	if c.watchdogIsSwitch() {
		return c.watchdogNotReady()
	}
	canProve := func(d *device) bool {
		wasOn := slices.Contains(c.record.PowerOff.WereOn, d.ID)
		return d.saysOn() || d.answer.State == power.Off && (d.TrustOff || wasOn)
	}
	if c.identity.identified && c.powerState() == power.On && c.allDevices(canProve) {
		return nil
	}
	return &records.Hold{Cause: records.Unconfirmed, Detail: cmp.Or(c.identity.detail, "its fence devices do not all say On")}
}

// maxAffected counts silent nodes apart from those of condition rules, so that broken live nodes cannot use it up.
func (c powerOffCheck) maxAffected() *records.Hold {
	settings := c.node.Settings
	full := c.node.Conditions.Place == conditions.Waiting
	if !c.cause.byRule {
		out := c.countOthers(c.busy, func(n records.FencedNode) bool {
			return n.PowerOff.Stage != none && !n.PowerOff.ByRule
		})
		all := 1 + c.countOthers(c.machines, func(records.FencedNode) bool { return true })
		full = out >= settings.MostAffected(all)
	}
	if !full {
		return nil
	}
	return maxAffectedHold(settings)
}

func maxAffectedHold(settings *policy.NodeSettings) *records.Hold {
	return &records.Hold{
		Cause:  records.MaxAffected,
		Detail: "as many nodes are already out of service as maxAffected of policy " + settings.Policy + " allows",
	}
}

func (c powerOffCheck) maxAtOnce() *records.Hold {
	settings := c.node.Settings
	intended := c.countOthers(c.busy, func(n records.FencedNode) bool {
		return n.PowerOff.Stage == records.Intended || rebootPhase(n.Repair) == records.RebootSwitchingOff
	})
	if intended < settings.PowerLimits().MaxAtOnce {
		return nil
	}
	return &records.Hold{
		Cause:  records.MaxAtOnce,
		Detail: "as many machines are being switched off as maxAtOnce of policy " + settings.Policy + " allows",
	}
}

// countOthers counts the other machines of this node's policy whose record passes a test.
func (c powerOffCheck) countOthers(machines map[string]*machine, counts func(records.FencedNode) bool) int {
	count := 0
	for other := range c.othersOfPolicy(machines) {
		if counts(c.store.record.Nodes[other.name]) {
			count++
		}
	}
	return count
}

// othersOfPolicy yields those among some machines that follow this node's policy, in no order.
func (m *machine) othersOfPolicy(machines map[string]*machine) iter.Seq[*machine] {
	return func(yield func(*machine) bool) {
		for _, other := range machines {
			samePolicy := other.node.Settings.Policy == m.node.Settings.Policy
			if other != m && samePolicy && !yield(other) {
				return
			}
		}
	}
}
