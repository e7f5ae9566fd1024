package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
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
	silent, unready, dead := c.addNode("silent"), c.addNode("unready"), c.addNode("dead")
	c.createPod(covered(objects.Pod("marked", "dead")))
	c.createPod(covered(objects.Pod("evicted", "a-0")))
	c.addTaint("a-0", maintenanceTaint)
	c.failBeforeStart(unready)
	c.removeTaints("silent")
	c.coverNodes("silent", "unready")
	silence(silent, dead)
	c.addWebhook(webhook{resources: []string{"nodes", "nodes/status", "pods", "pods/status"}, answer: neverAnswering, ignored: true})

	began := c.startManager().firstSight()

	onTime(t, "the taint", c.awaitNoExecute(unready)[0], began, webhookTimeout)
	onTime(t, "Unknown", c.nodes.ever("silent", objects.Unknown).At, began, grace+webhookTimeout)
	onTime(t, "the mark", c.pods.ever("marked", objects.PodNotReady).At, began, grace+webhookTimeout)
	c.expectEviction("evicted", began, 2*webhookTimeout)
}

func TestHangingWritesToOneNodesPodsDelayNoOtherNode(t *testing.T) {
	t.Parallel()
	for name, resource := range map[string]string{"deletes": "pods", "status writes": "pods/status"} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			nodes := c.addNodes("a", 4)
			for i := range 100 {
				c.createPod(covered(objects.Pod(fmt.Sprint("stuck-", i), "a-0", objects.TolerateDownNode(0)...)))
			}
			c.addPod("marked", "a-1")
			c.addPod("evicted", "a-1", objects.TolerateDownNode(0)...)
			c.addWebhook(webhook{resources: []string{resource}, answer: neverAnswering})
			manager := c.startManager()
			nodes[0].Silence()
			manager.awaitRequest(proxy.All(proxy.Writes, proxy.Resource(resource), stuckObjects))

			last := nodes[1].Silence()

			onTime(t, "the mark", c.pods.ever("marked", objects.PodNotReady).At, last.Sent, grace)
			c.expectEviction("evicted", last.Sent, grace)
		})
	}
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

func TestHangingTaintWriteKeepsItsZonesTurnForOneRenewalInterval(t *testing.T) {
	t.Parallel()
	// A node that fails before the start has its NoSchedule taint from admission.
	for name, failsBeforeStart := range map[string]bool{"NoExecute": true, "NoSchedule": false} {
		t.Run(name, func(t *testing.T) {
			const hung = 4
			c := newCluster(t)
			healthy := c.addNodes("a", 7)
			var stuck []*kubelet.Kubelet
			for i := range hung {
				stuck = append(stuck, c.addNode(fmt.Sprint("stuck-", i)))
				if !failsBeforeStart {
					c.removeTaints(stuck[i].Name())
				}
			}
			if failsBeforeStart {
				c.failBeforeStart(stuck...)
			}
			via := c.newProxy()
			via.Hang(proxy.All(nodeWrites, stuckObjects))
			manager := c.launchManager(via)
			c.awaitAdmitted(healthy...)
			setReady(false, stuck...)
			manager.awaitRequest(proxy.All(nodeWrites, stuckObjects))

			failed := time.Now()
			healthy[0].SetReady(false)

			notAfter(t, "the taint", c.awaitNoExecute(healthy[0])[0], failed, hung*renewInterval+slack)
		})
	}
}

func TestOverdueNodeWhoseWritesHangHoldsUpNoOtherForLong(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]proxy.Match{"conditions": podStatusWrites, "deletes": podDeletes} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.addNodes("a", 3)
			// Whichever way they are sorted, one of the others comes after the stuck one.
			first, stuck, last := c.addNode("first"), c.addNode("stuck"), c.addNode("the-last")
			c.addOverdueNodes(first, stuck, last)
			via := c.newProxy()
			via.Hang(proxy.All(write, stuckObjects))

			manager := c.launchManager(via)

			manager.awaitRequest(proxy.All(write, stuckObjects))
			notAfter(t, "the last emptied node", c.awaitEmptied(first, last)[1], manager.firstSight(), 3*renewInterval+slack)
		})
	}
}
