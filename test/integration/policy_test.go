package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

func TestPolicyWithTheHighestPriorityThenTheFirstNameApplies(t *testing.T) {
	c := newClusterWithPolicies(t)
	nodes := c.addNodes("a", 4)
	port := c.newPortClient()
	c.label("rack", "7", nodes[:3]...)
	c.setPolicy("second", `nodeSelector: {matchLabels: {rack: "7"}}, keepPodsReady: true`)
	c.setPolicy("first", `nodeSelector: {matchLabels: {rack: "7"}}, gracePeriod: 1m, fencing: {maxSilentTogether: 4}`)
	c.setPolicy("urgent", "priority: 1, gracePeriod: 2900ms", nodes[0])
	c.startManager(port.flag())

	c.awaitColumns("urgent", "Nodes=1 Lost=0 Workable=False Reason=GracePeriodTooShort")
	c.awaitColumns("first", "Nodes=2 Lost=1 Workable=False Reason=NoFenceDevices")
	c.awaitColumns("second", "Nodes=0 Lost=3 Workable=True")
	c.expectMetric(port, `node_lifecycle_manager_policy_nodes{policy="first"} 2`)
	c.expectMetric(port, `node_lifecycle_manager_policy_unworkable{policy="urgent"} 1`)
	c.awaitPolicyOf("a-1", "first")
	text := strings.Join(strings.Fields(c.succeed("status", "a-1", "-o=wide")), " ")
	expectMentions(t, text, "first 0 2 rack=7", "policy first", "gracePeriod 1m0s policy first",
		"keepPodsReady false default", "podEvictionTimeout 5m0s --pod-eviction-timeout",
		"fencing.maintenanceGrace 30m0s default", "fencing.maxSilentTogether 4 policy first")
	expectMentions(t, c.succeed("status", "a-1"), "first, which sets gracePeriod 1m0s")
	c.check(c.managerIdentity()).expect("warn", "policies", "urgent (the grace period of 2.9s is below three renewals")

	c.label("rack", "8", nodes[1])
	c.awaitColumns("first", "Nodes=1 Lost=1")
}

func TestPolicyTimingsApplyToItsNodesAlone(t *testing.T) {
	const longGrace = 2 * grace
	c := newClusterWithPolicies(t)
	c.addNodes("a", 6)
	edge, spot, plain := c.addNode("edge"), c.addNode("spot"), c.addNode("plain")
	graces := fmt.Sprintf("gracePeriod: %v, startupGracePeriod: %[1]v", longGrace)
	c.setPolicy("edge", graces+", podEvictionTimeout: Never, keepPodsReady: true", edge)
	c.setPolicy("spot", "podEvictionTimeout: 0s, disruptionBudgetWait: 3s", spot)
	for _, node := range []string{"edge", "spot", "plain"} {
		c.addPod(node, node)
	}
	c.addPod("own-toleration", "edge", objects.TolerateDownNode(1)...)
	c.createPod(labelled(objects.Pod("protected", "spot")))
	c.protect("protected")
	c.startManager("--pod-eviction-timeout=2s")

	began := time.Now()
	mute := objects.Node("mute", "a")
	mute.Labels["pool"] = "edge"
	mute.Status = corev1.NodeStatus{}
	c.createNode(mute)
	edgeLast, spotLast, plainLast := edge.Silence(), spot.Silence(), plain.Silence()
	c.expectEviction("spot", spotLast.Sent, grace)
	c.expectEviction("protected", spotLast.Sent, grace+3*time.Second)
	c.expectEviction("plain", plainLast.Sent, grace+2*time.Second)
	onTime(t, "edge Unknown", c.nodes.ever("edge", objects.Unknown).At, edgeLast.Sent, longGrace)
	onTime(t, "mute Unknown", c.nodes.ever("mute", objects.Unknown).At, began, longGrace)
	c.expectEviction("own-toleration", edgeLast.Sent, longGrace+time.Second)
	time.Sleep(quiet + rounding)
	c.pods.never("edge", objects.Terminating)
	c.pods.never("edge", objects.PodNotReady)
	expectMentions(t, c.succeed("status", "edge", "-o=wide"), "for ever (policy edge)")
}

func TestPoliciesComeAndGoUnderARunningManager(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 8)
	edge := nodes[:3]
	for _, k := range edge {
		c.addPod(k.Name()+"-x", k.Name())
		c.addPod(k.Name()+"-y", k.Name())
	}
	manager := c.startManager("--pod-eviction-timeout=1s", "--node-eviction-rate=1")
	manager.expectNoRequest(proxy.All(policyLists, succeeded))

	must(t, harness.InstallPolicies(patiently(t), c.cp))
	c.setPolicy("edge", "podEvictionTimeout: Never", edge...)
	applied := time.Now()
	c.awaitPolicyOf("a-0", "edge")
	notAfter(t, "the policy", time.Now(), applied, policyDelay)
	silence(edge...)
	c.awaitNoExecute(edge...)
	time.Sleep(quiet + rounding)
	c.pods.never(anyName, objects.Terminating)

	// What the CRD's going makes overdue waits, and then goes node by node.
	removed := time.Now()
	must(t, c.client.CoreV1().RESTClient().Delete().
		AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", harness.Policies.GroupResource().String()).
		Do(c.ctx).Error())
	emptied := c.awaitEmptied(edge...)
	first := slices.MinFunc(emptied, time.Time.Compare)
	notAfter(t, "the first eviction", first, removed, policyDelay+2*renewInterval+slack)
	expectSpaced(t, "the evictions", emptied, removed.Add(2*renewInterval), time.Second)
}

func (c *cluster) revokeRightsToPolicies() {
	c.t.Helper()
	roles := c.client.RbacV1().ClusterRoles()
	role, err := roles.Get(c.ctx, harness.User, metav1.GetOptions{})
	must(c.t, err)
	role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
		return slices.Contains(rule.APIGroups, harness.Policies.Group)
	})
	_, err = roles.Update(c.ctx, role, metav1.UpdateOptions{})
	must(c.t, err)
}

func TestPoliciesThatCannotBeReadAreNotTakenForNone(t *testing.T) {
	c := newClusterWithPolicies(t)
	c.spoiled = true
	nodes := c.addNodes("a", 6)
	port := c.newPortClient()
	c.revokeRightsToPolicies()
	c.setPolicy("edge", "keepPodsReady: true, podEvictionTimeout: Never", nodes[1])
	c.addPodEach(0, nodes[0])
	c.addPod("a-1", "a-1")
	manager := c.startManager(port.flag(), "--pod-eviction-timeout=0s")
	c.awaitAdmitted(nodes...)

	silence(nodes[0])
	c.nodes.ever("a-0", objects.HasTaint(unreachable, noSchedule))
	c.expectHeld("a-0", "policies_unreadable")
	c.expectMetric(port, "node_lifecycle_manager_policies_unreadable 1")
	port.await("/readyz", http.StatusInternalServerError)
	c.check(c.managerIdentity()).expect("fail", "policies", "cannot be listed").expectRemedy("policies", "rbac.yaml")
	c.expectNoNoExecute(nodes[0])
	c.pods.never("a-0", objects.PodNotReady)

	must(t, harness.ApplyManifest(c.ctx, c.cp.Config, "rbac.yaml"))
	c.pods.ever("a-0", objects.Terminating)
	port.await("/readyz", http.StatusOK)

	// From now on the last ones read still apply.
	manager.proxy.Refuse(policyLists, http.StatusForbidden)
	c.awaitOverview("the last ones read still apply")
	silence(nodes[1])
	c.awaitNoExecute(nodes[1])
	time.Sleep(quiet)
	c.pods.never("a-1", objects.PodNotReady)
	c.pods.never("a-1", objects.Terminating)
}

func TestPolicyIsFollowedByADryRun(t *testing.T) {
	c := newClusterWithPolicies(t)
	nodes := c.addNodes("a", 10)
	c.setPolicy("spot", `podEvictionTimeout: 0s, conditions: [{type: Broken, status: "True", action: NoSchedule}]`,
		nodes[:3]...)
	for _, node := range []string{"a-0", "a-1", "a-3"} {
		c.addPod(node, node)
	}
	c.succeed("pause", "a-1", "--for=1h", "--reason=repair")
	manager := c.startManager("--dry-run")
	silence(nodes[0], nodes[1], nodes[3])
	nodes[2].SetCondition("Broken", corev1.ConditionTrue)
	manager.awaitLog("would evict pod").awaitLog(unhealthyKey)
	time.Sleep(quiet)
	expectEqual(t, "evictions under the policy", 1, manager.countLines("would evict pod", "default/a-0"))
	expectEqual(t, "all evictions", 1, manager.countLines("would evict pod"))
	manager.expectNoWrites()
}

func TestPolicyThatKubeControllerManagerWouldDefeatFailsCheck(t *testing.T) {
	c := newClusterWithPolicies(t)
	nodes := c.addNodes("a", 2)
	c.mirrorKCM("cp", "v1.34.0", "*,-nodelifecycle")
	c.setPolicy("spot", "podEvictionTimeout: 5s")
	c.check(c.managerIdentity()).expectNo("fail").expect("pass", "policies", "policies: 1")

	c.setPolicy("edge", "podEvictionTimeout: Never, gracePeriod: 2s", nodes[0])
	c.succeed("pause", "-l", "rack=7", "--for=1h", "--reason=repair")
	c.check(c.managerIdentity()).
		expect("fail", "taint-eviction", "overrides policy edge, the pause of selector rack=7").
		expect("fail", "kubelet-heartbeats", "a-0 (every 1s; policy edge allows 2s)")

	// A grace period of its own also spares a node the flag's.
	c.setPolicy("edge", "gracePeriod: 1m", nodes...)
	c.check(c.managerIdentity(), "--node-monitor-grace-period=2s").expect("pass", "kubelet-heartbeats", "")
}
