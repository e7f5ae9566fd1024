package integration

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// webhookTimeout is the API server's default.
const webhookTimeout = 10 * time.Second

var stuckObjects = proxy.NamePrefix("stuck-")

func TestWritesLandLateWhenAnIgnoredWebhookNeverAnswers(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 3)
	// Each kind of write has an object of its own, so that their waits overlap.
	silent := c.addNode("silent")
	unready := c.addNode("unready")
	dead := c.addNode("dead")
	c.createPod(covered(objects.Pod("marked", "dead")))
	c.createPod(covered(objects.Pod("evicted", "a-0")))
	c.addTaint("a-0", maintenanceTaint)
	c.failBeforeStart(unready)
	c.removeTaints("silent")
	c.coverNodes("silent", "unready")
	silence(silent, dead)
	resources := []string{"nodes", "nodes/status", "pods", "pods/status"}
	c.addWebhook(webhook{resources: resources, answer: neverAnswering, ignored: true})

	began := c.startManager().firstSight()

	onTime(t, "the taint", c.awaitNoExecute(unready)[0], began, webhookTimeout)
	onTime(t, "Unknown", c.nodes.ever("silent", objects.Unknown).At, began, grace+webhookTimeout)
	onTime(t, "the mark", c.pods.ever("marked", objects.PodNotReady).At, began, grace+webhookTimeout)
	c.expectEviction("evicted", began, 2*webhookTimeout)
}

func TestHangingStatusWritesOfManyNodesDelayNoOtherNode(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 2)
	for i := range 100 {
		c.createNode(objects.Node(fmt.Sprint("stuck-", i), "stuck"))
	}
	via := c.newProxy()
	via.Hang(proxy.All(nodeStatusWrites, stuckObjects))
	c.launchManager(via).awaitRequest(nodeStatusWrites)

	last := nodes[0].Silence()

	onTime(t, "Unknown", c.nodes.ever("a-0", objects.Unknown).At, last.Sent, grace)
}

// The deletes hang in a real API server, and so take up streams of the connection that all requests share.
func TestHangingDeletesOfOneNodesPodsDelayNoOtherNode(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 4)
	for i := range 100 {
		c.createPod(covered(objects.Pod(fmt.Sprint("stuck-", i), "a-0", objects.TolerateDownNode(0)...)))
	}
	c.addPod("marked", "a-1")
	c.addPod("evicted", "a-1", objects.TolerateDownNode(0)...)
	c.addWebhook(webhook{resources: []string{"pods"}, answer: neverAnswering})
	manager := c.startManager()
	nodes[0].Silence()
	manager.awaitRequest(proxy.All(podDeletes, stuckObjects))

	last := nodes[1].Silence()

	onTime(t, "the mark", c.pods.ever("marked", objects.PodNotReady).At, last.Sent, grace)
	c.expectEviction("evicted", last.Sent, grace)
}

func TestFailingEventsAndRecordsDelayNothing(t *testing.T) {
	c := newCluster(t)
	live := c.addNode("live")
	dead := c.addNode("dead")
	for i := range 20 {
		c.addPod(fmt.Sprint("pod-", i), "dead", objects.TolerateDownNode(1)...)
	}
	via := c.newProxy()
	via.Hold(proxy.Resource("events"))
	via.Refuse(proxy.All(proxy.Writes, proxy.Resource("configmaps")), http.StatusInternalServerError)
	c.launchManager(via)
	c.awaitAdmitted(live, dead)

	last := dead.Silence()

	for i := range 20 {
		c.expectEviction(fmt.Sprint("pod-", i), last.Sent, grace+time.Second)
	}
}

func TestRequestThatIsNeverAnsweredTimesOutAndIsTriedAgain(t *testing.T) {
	// The API server allows a request a minute.
	const allowed, timeout = time.Minute, 65 * time.Second
	c := openCluster(t)
	live := c.addNode("live")
	dead := c.addNode("dead")
	c.addPod("marked", "dead")
	c.addPod("evicted", "live")
	manager := c.startManager()
	c.awaitAdmitted(live, dead)
	manager.proxy.Hold(firstOf(nodeStatusWrites))
	manager.proxy.Hold(firstOf(podDeletes))

	dead.Silence()
	c.addTaint("live", maintenanceTaint)
	// The test becomes parallel only now, so that the timeouts run while it waits for its turn.
	t.Parallel()

	for _, write := range []proxy.Match{podDeletes, nodeStatusWrites} {
		first := manager.awaitRequest(write).At
		sleepUntil(first, allowed)
		retried := manager.awaitRequest(proxy.All(write, answered)).At
		notBefore(t, "the second try", retried, first, allowed)
		notAfter(t, "the second try", retried, first, timeout+maxBackoff)
	}
	c.pods.ever("marked", objects.PodNotReady)
	c.pods.ever("evicted", objects.Terminating)
	unanswered := proxy.All(proxy.Writes, proxy.Resource("nodes/status", "pods"), proxy.Not(answered))
	expectEqual(t, "unanswered writes", 2, manager.proxy.Count(unanswered))
}
