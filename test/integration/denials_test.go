package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

func TestObjectsThatAWebhookRefusesHoldUpNoOthers(t *testing.T) {
	t.Parallel()
	for name, flag := range map[string]string{"with an election": "--leader-elect=true", "without": noElection} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.addNodes("a", 4)
			stuckSilent, stuckUnready, dead := c.addNode("stuck-silent"), c.addNode("stuck-unready"), c.addNode("dead")
			c.createPod(covered(objects.Pod("stuck", "dead", objects.TolerateDownNode(0)...)))
			c.addPod("free", "dead", objects.TolerateDownNode(0)...)
			c.failBeforeStart(stuckUnready)
			c.removeTaints("stuck-unready")
			stuckSilent.Silence()
			c.coverNodes("stuck-silent", "stuck-unready")
			end := c.addWebhook(webhook{resources: []string{"*/*"}, answer: broken})
			manager := c.startManager(flag)
			manager.awaitRequest(nodeStatusWrites)

			last := dead.Silence()

			onTime(t, "Unknown", c.nodes.ever("dead", objects.Unknown).At, last.Sent, grace)
			c.expectEviction("free", last.Sent, grace)
			manager.expectNoRefusalBlinded()

			end()
			c.nodes.becomes("stuck-silent", taintedAs(unreachable))
			c.nodes.becomes("stuck-unready", taintedAs(notReady))
			c.pods.ever("stuck", objects.Terminating)
		})
	}
}

// startDoomed starts a manager that wants to evict the covered pod "pod" once guard is in force.
func (c *cluster) startDoomed(guard func() (end func()), flags ...string) (manager *controller, end func()) {
	c.t.Helper()
	c.addNode("node")
	c.createPod(covered(objects.Pod("pod", "node")))
	c.addTaint("node", maintenanceTaint)
	end = guard()
	return c.startManager(flags...), end
}

func TestDeniedDeleteIsReportedAndBackedOff(t *testing.T) {
	t.Parallel()
	byWebhook := func(status int32) func(*cluster) func() {
		return func(c *cluster) func() {
			return c.addWebhook(webhook{resources: []string{"pods"}, answer: denying(status, denial)})
		}
	}
	// Each has the status of a lost race.
	for name, deny := range map[string]func(*cluster) (end func()){
		"policy":           func(c *cluster) func() { return c.denyDeletesByPolicy("pod") },
		"webhook with 409": byWebhook(http.StatusConflict),
		"webhook with 404": byWebhook(http.StatusNotFound),
	} {
		t.Run(name, func(t *testing.T) {
			const lasts, mostTries = 5 * time.Second, 10
			c := newCluster(t)
			port := c.newPortClient()
			manager, allow := c.startDoomed(func() func() { return deny(c) }, port.flag())

			sleepUntil(manager.awaitRequest(podDeletes).At, lasts)
			if tries := manager.proxy.Count(podDeletes); tries > mostTries {
				t.Errorf("%d tries in %s, want a backoff", tries, lasts)
			}
			manager.awaitLog(denial)
			c.awaitStatus("node", "has a denied request", func(n reportedNode) bool { return strings.Contains(n.Failure, denial) })

			allow()
			c.pods.ever("pod", objects.Terminating)
			manager.awaitRequest(proxy.All(podDeletes, succeeded))
			denied := manager.proxy.Count(proxy.All(podDeletes, proxy.Not(succeeded)))
			c.expectMetric(port, fmt.Sprint(`node_lifecycle_manager_failed_writes_total{action="delete_pod"} `, denied))
		})
	}
}
