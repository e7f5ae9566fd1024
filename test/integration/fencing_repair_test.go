package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

const (
	gpuUnhealthy         corev1.NodeConditionType = "GPUUnhealthy"
	underRepairCondition corev1.NodeConditionType = "UnderRepair"
)

// repairing returns the fields of a policy that repairs a node as soon as its GPU is unhealthy.
func repairing(steps ...string) string {
	const fields = `conditions: [{type: %s, status: "True", action: Repair}], repair: {healthyFor: 2s, steps: [%s]}`
	return fmt.Sprintf(fields, gpuUnhealthy, strings.Join(steps, ", "))
}

// underRepair matches nodes whose repair is in a stage.
func underRepair(reason string) func(*corev1.Node) bool {
	return func(node *corev1.Node) bool {
		condition := objects.NodeCondition(node, underRepairCondition)
		return condition.Status == corev1.ConditionTrue && condition.Reason == reason
	}
}

// inService matches nodes on which a repair has left nothing.
func inService(node *corev1.Node) bool {
	return !hasUnhealthy(node) && objects.NodeCondition(node, underRepairCondition).Type == ""
}

// addProtectedJob gives a node the pod "job", which a drain must move and a budget protects.
func (c *cluster) addProtectedJob(node string) (liftBudget func()) {
	c.t.Helper()
	c.createPod(ownedBy("ReplicaSet", labelled(objects.Pod("job", node))))
	return c.protect("job")
}

func TestRepairDrainsWithinABudgetAndRebootsThroughRedfish(t *testing.T) {
	m := newMetal(t, 3, repairing("{action: Reboot}", "{action: Reboot}"))
	victim := m.kubelets[0]
	liftBudget := m.addProtectedJob("a-0")
	port := m.newPortClient()
	m.start(port.flag())
	m.awaitColumns("metal", "Workable=True")

	victim.SetCondition(gpuUnhealthy, corev1.ConditionTrue)

	m.nodes.becomes("a-0", underRepair("Draining"))
	m.expectHeld("a-0", "disruption_budget")
	m.awaitOverview("drain it, then reboot, attempt 1 of 2", "pod default/job is still there")
	m.expectMetric(port, `node_lifecycle_manager_node_repair{node="a-0",stage="Draining"} 1`)
	expectMentions(t, m.succeed("simulate", "a-0", "--failure=hang"), "reboot, attempt 1 of 2")
	m.expectResets("a-0")
	m.expectUnharmed("job")

	liftBudget()

	m.awaitGone("job")
	m.nodes.ever("a-0", underRepair("Rebooting"))
	m.nodes.becomes("a-0", underRepair("Checking"))
	m.awaitOverview("reboot, attempt 2 of 2, unless it is healthy by then", "GPUUnhealthy is True")

	victim.SetCondition(gpuUnhealthy, corev1.ConditionFalse)

	m.nodes.ever("a-0", underRepair("Recovering"))
	m.nodes.becomes("a-0", inService)
	m.expectResets("a-0", "GracefulShutdown", "On")
	m.expectUnfenced(victim)
	for _, reason := range []string{"RepairStarted", "RepairStepStarted", "PoweredOff", "PoweredOn", "RepairSucceeded"} {
		m.events.ever(anyName, eventAbout("a-0", reason))
	}
	m.awaitHistory("repair_started a-0", "repair_step a-0", "repair_succeeded a-0")
	expectMentions(t, m.succeed("history", "a-0"), "it is healthy after this step: reboot, attempt 1 of 2")
	m.expectMetric(port, `node_lifecycle_manager_repairs_total{result="returned"} 1`)
	expectNoMention(t, port.withCertificate(m.cp.Config).await("/metrics", http.StatusOK), "node_repair{")
}

func TestAPolicyWithoutRepairCostsNoRequestAndNoRightOfIt(t *testing.T) {
	m := newMetal(t, 3, "fencing: {}")
	m.createPod(ownedBy("ReplicaSet", objects.Pod("job", "a-0")))
	// Every manager asks about its other rights when it starts.
	manager := m.start().awaitLog(`check="permissions"`)
	started := time.Now()

	m.setPolicy("metal", `allNodes: true, fencing: {}, conditions: [{type: GPUUnhealthy, status: "True", action: Drain}]`)
	m.kubelets[0].SetCondition(gpuUnhealthy, corev1.ConditionTrue)

	m.awaitGone("job")
	m.awaitColumns("metal", "Workable=True")
	expectRefusal(t, m.command("repair", "a-0"), "follows no policy with a repair block")
	m.nodes.never(anyName, objects.HasCondition(underRepairCondition, corev1.ConditionTrue))
	manager.expectNoRequest(proxy.All(sentSince(started), proxy.Resource("selfsubjectaccessreviews")))
	manager.expectNoRequest(answeredWith(http.StatusForbidden))
}

// The simulator's machines boot too slowly to show this.
func TestASecondRebootSwitchesOnHoweverRecentTheFirst(t *testing.T) {
	m := newMetal(t, 3, repairing("{action: Reboot, timeout: 8s}", "{action: Reboot, timeout: 12s}"))
	m.start()

	m.kubelets[0].SetCondition(gpuUnhealthy, corev1.ConditionTrue)

	gaveUp := m.nodes.ever("a-0", underRepair("Failed")).Object
	expectMentions(t, objects.NodeCondition(gaveUp, underRepairCondition).Message, "after 12s, GPUUnhealthy is True")
	m.expectResets("a-0", "GracefulShutdown", "On", "GracefulShutdown", "On")
}
