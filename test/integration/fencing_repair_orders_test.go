//go:build fencing

package integration

import (
	"sync/atomic"
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

func TestFencingRepairsByHandWithTheRealIPMIAgent(t *testing.T) {
	m := newMetal(t, 3, repairing("{action: Reboot}"))
	victim := m.kubelets[0]
	machine := m.wireIPMI(victim)
	m.startManager(m.flag(), noElection)
	m.awaitUnidentified("a-0", records.PowerOn)
	m.awaitWorkable("metal", "False", "repair.steps[0] (Reboot) cannot work", "a-0")
	expectSuccess(t, m.drill("a-0"))
	m.awaitWorkable("metal", "True")
	var switches atomic.Int64
	machine.OnSwitch(func(on bool) {
		switches.Add(1)
		powerSwitchOf(victim)(on)
	})
	bootID := m.node("a-0").Status.NodeInfo.BootID
	m.cordon("a-0", true)

	result := m.commandAs(m.fencingOperator(), "repair", "a-0")

	expectSuccess(t, result)
	expectMentions(t, result.Stdout, "The repair of a-0 has begun")
	m.nodes.ever("a-0", underRepair("Rebooting"))
	eventually(t, "it is switched off", func() bool { return switches.Load() > 0 })
	eventually(t, "it has booted", func() bool { return m.node("a-0").Status.NodeInfo.BootID != bootID })
	m.events.ever(anyName, eventAbout("a-0", "RepairSucceeded"))
	m.nodes.becomes("a-0", inService)
	expectEqual(t, "the changes of its power", 2, switches.Load())
	expectEqual(t, "whether the operator's cordon stays", true, m.node("a-0").Spec.Unschedulable)
}

func TestFencingResetsARepairThatHasGivenUp(t *testing.T) {
	m := newMetal(t, 3, "repair: {drainTimeout: 3s, healthyFor: 1s, steps: [{action: Reboot}]}")
	m.addProtectedJob("a-0")
	port := m.newPortClient()
	m.start(port.flag(), noElection)
	expectFailure(t, m.commandAs(m.operatorIdentity(), "repair", "a-0"), "forbidden")
	operator := m.fencingOperator()
	expectFailure(t, m.commandAs(operator, "repair", "typo"), "not found")
	expectFailure(t, m.commandAs(operator, "repair", "a-0", "--reset"), "it has no repair to forget")

	expectSuccess(t, m.commandAs(operator, "repair", "node/a-0"))

	givenUp := m.nodes.becomes("a-0", underRepair("Failed")).Object
	expectMentions(t, objects.NodeCondition(givenUp, underRepairCondition).Message, "on-call", "pod default/job")
	expectEqual(t, "whether it is tainted", true, hasUnhealthy(givenUp))
	m.events.ever(anyName, eventAbout("a-0", "RepairFailed"))
	m.expectMetric(port, `node_lifecycle_manager_node_repair{node="a-0",stage="Failed"} 1`)
	m.awaitOverview("repair a-0 --reset")
	expectFailure(t, m.commandAs(operator, "repair", "a-0"), "add --reset")

	expectSuccess(t, m.commandAs(operator, "repair", "a-0", "--reset"))

	m.nodes.becomes("a-0", inService)
	m.awaitHistory("repair_failed a-0", "repair_reset a-0")
	m.expectResets("a-0")
	m.expectUnharmed("job")
}
