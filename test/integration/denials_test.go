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

// The manager runs without an election, where it has only its own writes to tell whether the API server takes any.
func TestObjectsThatAWebhookRefusesHoldUpNoOthers(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 4)
	stuckSilent := c.addNode("stuck-silent")
	stuckUnready := c.addNode("stuck-unready")
	dead := c.addNode("dead")
	c.createPod(covered(objects.Pod("stuck", "dead", objects.TolerateDownNode(0)...)))
	c.addPod("free", "dead", objects.TolerateDownNode(0)...)
	c.failBeforeStart(stuckUnready)
	c.removeTaints("stuck-unready")
	stuckSilent.Silence()
	c.coverNodes("stuck-silent", "stuck-unready")
	end := c.addWebhook(webhook{resources: []string{"*/*"}, answer: broken})
	manager := c.startManager(noElection)
	manager.awaitRequest(nodeStatusWrites)

	last := dead.Silence()

	onTime(t, "Unknown", c.nodes.ever("dead", objects.Unknown).At, last.Sent, grace)
	c.expectEviction("free", last.Sent, grace)
	manager.expectNoRefusalBlinded()

	end()
	c.nodes.becomes("stuck-silent", taintedAs(unreachable))
	c.nodes.becomes("stuck-unready", taintedAs(notReady))
	c.pods.ever("stuck", objects.Terminating)
}

func TestDeniedDeleteIsReportedAndBackedOff(t *testing.T) {
	t.Parallel()
	byWebhook := func(status int32) func(*cluster) func() {
		return func(c *cluster) func() {
			return c.addWebhook(webhook{resources: []string{"pods"}, answer: denying(status, denial)})
		}
	}
	// Each denial has the status of a lost race, which would be tried again at once.
	for name, deny := range map[string]func(*cluster) (end func()){
		"policy":           func(c *cluster) func() { return c.denyDeletesByPolicy("pod") },
		"webhook with 409": byWebhook(http.StatusConflict),
		"webhook with 404": byWebhook(http.StatusNotFound),
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			port := c.newPortClient()
			c.addPodDueForEviction()
			allow := deny(c)
			manager := c.startManager(port.flag())

			// The backoff doubles from 100 ms.
			tries := manager.awaitRequests(5, podDeletes)
			notBefore(t, "the fifth try", tries[4].At, tries[0].At, time.Second)
			manager.awaitLog(denial)
			c.awaitStatus("node", "has a denied request", func(n reportedNode) bool {
				return strings.Contains(n.Failure, denial)
			})

			allow()
			c.pods.ever("pod", objects.Terminating)
			manager.awaitRequest(proxy.All(podDeletes, succeeded))
			denied := manager.proxy.Count(proxy.All(podDeletes, proxy.Not(succeeded)))
			c.expectMetric(port, fmt.Sprint(`node_lifecycle_manager_failed_writes_total{action="delete_pod"} `, denied))
		})
	}
}
