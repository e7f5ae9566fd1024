package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// No pod shows this kube-controller-manager's flags, as on a managed cluster. Only the managedFields that a real
// API server keeps tell its writes from ours.
func TestTheBuiltInControllerIsNoticedAtWork(t *testing.T) {
	c := newClusterWithPolicies(t)
	c.spoiled = true
	nodes := c.addNodes("a", 3)
	c.setPolicy("edge", "gracePeriod: 1h, podEvictionTimeout: Never", nodes[0])
	c.addPod("brief", "a-0", objects.TolerateDownNode(3)...)
	c.addPod("defaults", "a-0")
	c.startManager()
	c.awaitAdmitted(nodes...)
	c.awaitColumns("edge", "Workable=True")
	c.awaitOverview("Built-in:", "unknown, since no pod")
	expectMentions(t, c.succeed("simulate", "a-0"), "tolerates a dead node", "flags cannot be seen")
	expectMentions(t, c.pauseWarnings(), "may still be deleting")

	c.startKCM(onlyWhatWeReplace).awaitLog(kcmStarted)
	nodes[0].Silence()
	c.pods.ever("brief", objects.Terminating)
	byBuiltIn := []string{
		"unknown a-0",
		"taint_added a-0 " + unreachable + ":NoExecute",
		"pod_evicted a-0 default/brief",
	}
	c.awaitHistory(byBuiltIn...)
	for _, entry := range c.history() {
		if slices.Contains(byBuiltIn, entry.String()) {
			expectEqual(t, "the author of "+entry.String(), "kube-controller-manager", entry.By)
		}
	}

	c.awaitColumns("edge", "Workable=False Reason=BuiltInController")
	c.awaitOverview("on since it evicted pod default/brief", "watch kube-controller-manager evict")
	text := c.succeed("status", "a-0", "-o=wide")
	expectMentions(t, text, "for 5m0s; kube-controller-manager then evicts it")
	expectNoMention(t, text, "for ever")
	expectMentions(t, c.succeed("simulate", "a-0"), "evicted default/defaults by kube-controller-manager")
	c.check(c.managerIdentity()).
		expect("fail", "built-in-controller", "marked node a-0").
		expect("fail", "taint-eviction", "overrides policy edge")
	expectMentions(t, c.pauseWarnings(), "already tainted", "taints new nodes")
}

func TestTheLeaderReadsTheControllerManagersPods(t *testing.T) {
	c := newClusterWithPolicies(t)
	c.setPolicy("edge", "podEvictionTimeout: Never", c.addNode("a"))
	c.mirrorKCM("off", "v1.37.2", bothOff)
	manager := c.startManager().awaitLog("off in every")
	eventually(t, "status says nothing of the built-in controller", func() bool {
		return !strings.Contains(c.succeed("status"), "Built-in:")
	})
	c.awaitColumns("edge", "Workable=True")

	// The pods are read at the start, and then only once a minute.
	manager.terminate()
	c.mirrorKCM("evicting", "v1.37.2", "*,-nodelifecycle")
	c.startManager()
	c.awaitOverview("node lifecycle off", "taint eviction on in kcm-evicting")
	c.awaitColumns("edge", "Workable=False Reason=BuiltInController")
}
