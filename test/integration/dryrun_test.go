package integration

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// countLines counts the log lines that have all the parts.
func (m *controller) countLines(parts ...string) (count int) {
	for line := range strings.Lines(m.Logs()) {
		matches := true
		for _, part := range parts {
			matches = matches && strings.Contains(line, part)
		}
		if matches {
			count++
		}
	}
	return count
}

func (m *controller) expectNoWrites() {
	m.c.t.Helper()
	// Reviews are questions, although they are posted.
	reviews := proxy.Resource("selfsubjectaccessreviews", "subjectaccessreviews", "tokenreviews")
	if writes := m.proxy.Requests(proxy.All(proxy.Writes, proxy.Not(reviews))); len(writes) > 0 {
		m.c.t.Errorf("a dry run wrote: %v", writes)
	}
}

func TestDryRunFollowsItsDecisionsThrough(t *testing.T) {
	c := newCluster(t)
	nodes, port := c.addNodes("a", 3), c.newPortClient()
	c.addPod("brief", "a-0", objects.TolerateDownNode(2)...)
	c.addPod("patient", "a-0")
	manager := c.startManager("--dry-run", port.flag())

	silence(nodes[0])
	manager.awaitLog("would mark node Unknown")
	// A real change of the node must not make it forget, or repeat, what it pretended.
	c.updateNode("a-0", func(node *corev1.Node) { node.Labels["touched"] = "yes" })
	manager.awaitLog("would evict pod")
	time.Sleep(quiet)
	for _, parts := range [][]string{
		{"would mark node Unknown", `node="a-0"`, "no heartbeat for"},
		{"would update node", `node="a-0"`, unreachable + ":NoExecute"},
		{"would mark pod not ready", `pod="default/brief"`},
		{"would mark pod not ready", `pod="default/patient"`},
		{"would evict pod", `pod="default/brief"`, "for 2s"},
		{"would evict pod"},
	} {
		expectEqual(t, strings.Join(parts, " "), 1, manager.countLines(parts...))
	}
	c.expectMetric(port, `node_lifecycle_manager_actions_total{action="delete_pod",dry_run="true"} 1`)
	c.expectMetric(port, "taint_eviction_controller_pod_deletions_total 0")

	nodes[0].Resume()
	eventually(t, "it would lift the taints", func() bool { return manager.countLines(`removeTaints=["`+unreachable) == 1 })
	silence(nodes[0])
	eventually(t, "it would mark the pod again", func() bool { return manager.countLines("would mark pod not ready", "default/patient") == 2 })
	manager.terminate()
	manager.expectNoWrites()
	c.nodes.never(anyName, objects.Unknown)
}

func TestDryRunCoversDegradedNodesAndObeysAPause(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 4)
	c.createPod(ownedBy("ReplicaSet", objects.Pod("movable", "a-0")))
	c.succeed("pause", "--for=1h", "--reason=test")
	manager := c.startManager(degradedFlags("evict", "--dry-run")...)
	t.Cleanup(nodes[0].Flap(2*time.Second, time.Second))

	manager.awaitLog("would report node as degraded").awaitLog(degradedKey).awaitLog("Eviction is held")
	time.Sleep(grace)
	expectEqual(t, "drains during a pause", 0, manager.countLines("would drain pod"))
	c.succeed("resume")
	manager.awaitLog("would drain pod")
	time.Sleep(quiet)
	for _, line := range []string{"would report node as degraded", degradedKey, "would drain pod"} {
		expectEqual(t, line, 1, manager.countLines(line))
	}
	manager.expectNoWrites()
}

func TestDryRunCoversMassSilenceAndBudgets(t *testing.T) {
	c := newCluster(t)
	nodes := c.threeZones()
	manager := c.startManager("--dry-run", holdAtSixTenths, "--mass-silence-hold=10s", "--disruption-budget-wait=1m")
	silenced := time.Now()
	silence(nodes[:6]...)
	manager.awaitLog("Mass silence").awaitLog("would mark pod not ready")
	notBefore(t, "the first mark", time.Now(), silenced, 10*time.Second)
	eventually(t, "it would evict six pods", func() bool { return manager.countLines("would evict pod if its budget allows") == 6 })
	manager.expectNoWrites()
}
