package check

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// This file judges fence devices by the leader's status, which needs neither its file nor its network.

const (
	correctEntry = "Correct the node's entry in the device file. Until then, its pods do not fail over by themselves."
	rewire       = "Correct the node's entry in the device file, or the cabling."
	drillDevice  = "Drain the node and run `node-lifecycle-manager drill NODE`, which switches it off and on " +
		"to test the device. Until then, the device is not used."

	keepsTaint  = "a fenced node would keep its out-of-service taint after it has come back"
	seesVolumes = "it is allowed to see when a fenced node's volumes are detached"
)

var deviceRemedies = map[records.Flaw]string{
	records.Unreachable:  "Check the device's power and login, and the network from the manager to it.",
	records.Unidentified: drillDevice,
	records.Miswired:     rewire,
	records.BadEntry:     correctEntry,
}

// judgeReportedDevices takes nil if no manager is known to run. It finds nothing in a cluster without fence devices.
func judgeReportedDevices(leader *records.Status, x extras, now time.Time) Findings {
	var findings Findings
	needed := len(x.policiesWhere((*policy.NodeSettings).NeedsDevices)) > 0
	if leader == nil {
		if needed {
			findings.add(fenceDevicesCheck,
				unknown("a policy needs fence devices, and no running manager reports on them").
					remedy("Start the manager, or add --fence-devices to ask the devices from this machine."))
		}
		return findings
	}
	findings = judgeMachines(leader, now)
	if len(findings) == 0 && needed {
		findings.add(fenceDevicesCheck,
			warn("a policy needs fence devices, but the manager reports no node that has one").
				remedy("Correct the policy's nodeSelector, unless its nodes have yet to join."))
	}
	if readable := leader.VolumesReadable; readable != nil && *readable {
		findings.add(fenceRoleCheck, pass("the manager reports that %s", seesVolumes))
	} else if readable != nil {
		findings.add(fenceRoleCheck,
			fail("the manager reports that it cannot list VolumeAttachments, so %s", keepsTaint).
				remedy("Apply manifests/rbac-fencing.yaml, and see the warnings of `status`."))
	}
	return findings
}

func judgeMachines(leader *records.Status, now time.Time) Findings {
	var findings Findings
	var missing, unasked []string
	working := nodesWithWorkingDevices(leader)
	for _, m := range leader.Machines {
		switch {
		case m.Flaw == records.NoDevice:
			missing = append(missing, m.Node)
		case m.Flaw != "":
			finding := fail("the manager reports: %s", m.Detail).remedy("%s", deviceRemedies[m.FirstFlaw()])
			findings.add(fenceDevicesCheck, finding.on(m.Node))
		case m.Devices > 0 && !working.Has(m.Node):
			unasked = append(unasked, m.Node)
		}
	}
	if len(missing) > 0 {
		findings.add(fenceFileCheck, lackDevices(missing))
	}
	if len(unasked) > 0 {
		findings.add(fenceDevicesCheck, unknown("the manager has yet to ask the devices of %s", some(unasked)).
			remedy("Check again in a minute."))
	}
	if len(working) > 0 {
		age := max(now.Sub(leader.Updated), 0).Round(time.Second)
		findings.add(fenceDevicesCheck,
			pass("the manager reported %v ago that they work on %s; none was asked from here",
				age, table.Count(len(working), "node")))
	}
	return findings
}

// nodesWithWorkingDevices returns the nodes whose devices answer the leader, and count. The leader may be nil.
func nodesWithWorkingDevices(leader *records.Status) sets.Set[string] {
	working := sets.New[string]()
	if leader == nil {
		return working
	}
	answers := []records.PowerState{records.PowerOn, records.PowerOff, records.PowerChanging}
	for _, m := range leader.Machines {
		if m.Flaw == "" && slices.Contains(answers, m.Power) {
			working.Insert(m.Node)
		}
	}
	return working
}

func lackDevices(nodes []string) Finding {
	return fail("the policy of these nodes has fencing or a Reboot step, but they have no device: %s", some(nodes)).
		remedy("List them in the device file, and start the manager with --fence-devices. See docs/fence-devices.md.")
}

// failsOnlyHere is for a device that the leader reaches, and this machine does not.
func failsOnlyHere(problem string) Finding {
	return warn("fails from this machine, while the manager's device for that node works: %s", problem).
		remedy("If you have changed its entry, correct that. If not, only this machine lacks access: " +
			"run `check` without --fence-devices.")
}
