package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

func TestStatusGivesEachPodsDeadline(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.addPod("default", "a-0")
	c.addPod("forever", "a-0", objects.TolerateForever(unreachable))
	c.addPod("hour", "a-0", objects.TolerateDownNode(3600)...)
	expectMentions(t, c.succeed("status"), "No manager is leading")

	manager := c.startManager("--pod-eviction-timeout=4m")
	silence(nodes[0])
	tainted := c.nodes.ever("a-0", objects.HasTaint(unreachable, noExecute))
	r := c.awaitStatus("a-0", "evicts next", func(n reportedNode) bool { return strings.HasPrefix(n.Next, "evict") })

	expectEqual(t, "the grace period", grace.String(), r.Settings.NodeMonitorGracePeriod)
	zone := reportedZone{Name: r.Zones[0].Name, State: "Normal", Nodes: 3, Unhealthy: 1, Rate: 10}
	expectEqual(t, "the zone", zone, r.Zones[0])
	// The pods are listed by name.
	for i, allowed := range map[int]time.Duration{0: 4 * time.Minute, 2: time.Hour} {
		pod := r.Pods[i]
		notBefore(t, "the deadline of "+pod.Name, pod.Deadline, tainted.At, allowed-slack)
		notAfter(t, "the deadline of "+pod.Name, pod.Deadline, tainted.At, allowed+slack)
		expectEqual(t, "the toleration of "+pod.Name, unreachable, pod.Toleration.Key)
	}
	expectEqual(t, "the node's next time", r.Pods[0].Deadline, r.Nodes[0].NextAt)
	expectEqual(t, "the deadline of a pod that tolerates for ever", time.Time{}, r.Pods[1].Deadline)
	expectMentions(t, c.succeed("status", "a-0", "-o=wide"),
		r.Leader, "silent", "default/hour", "for 1h0m0s", "--pod-eviction-timeout", "for ever")

	table := c.succeed("status")
	expectMentions(t, table, "1 node silent since", "\na-0\n")
	expectNoMention(t, table, "a-1", "\x00", "Grace period")
	expectRefusal(t, c.command("status", "nowhere"), `"nowhere" not found`)

	manager.terminate()
	expectEqual(t, "whether anybody leads after the manager left", false, c.status().Leading)

	// With no leader, only its Lease shows that a node has died.
	sleepUntil(nodes[1].Silence().Sent, grace+time.Second)
	expectMentions(t, c.succeed("status"), "No manager is leading", "2 nodes silent since", "a-0, a-1")
}

func TestStatusKnowsWhetherAManagerWithoutElectionLives(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 1)
	manager := c.startManager(noElection)
	eventually(t, "status finds the manager", func() bool { return c.status().Leading })
	manager.terminate()
	expectMentions(t, c.succeed("status"), "No manager is leading")

	manager = c.startManager(noElection)
	eventually(t, "status finds the next manager", func() bool { return c.status().Leading })
	manager.Kill()
	eventually(t, "status finds the manager gone", func() bool { return !c.status().Leading })
}

func TestStatusSaysAtLeastOfASilenceThatBeganBeforeTheManager(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 3)
	before := c.addNode("before")
	after := c.addNode("after")
	before.Silence()
	c.startManager()
	c.awaitHeartbeats(after, 2)
	after.Silence()
	c.awaitStatus("after", "is silent", func(n reportedNode) bool { return strings.Contains(n.Saw, "silent") })

	expectMentions(t, c.succeed("status", "before"), "not heard for at least")
	ofAfter := c.succeed("status", "after")
	expectMentions(t, ofAfter, "not heard for")
	expectNoMention(t, ofAfter, "not heard for at least")
}

func TestStatusGivesCauseAndCureOfAnUnwritableRecord(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		fault    fault
		mentions []string
	}{
		"immutable":           {immutableRecord, []string{"immutable", "delete configmap", statusRecordName}},
		"denied by a webhook": {deniedRecord, []string{denial, webhookName, "exempt it"}},
		"forbidden":           {forbiddenRecord, []string{"refused by the fault proxy", "rbac.yaml"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			nodes := c.addNodes("a", 3)
			manager := c.startManager()
			c.awaitOverview("No node is in trouble")
			cure := test.fault(manager)

			failed := time.Now()
			nodes[0].SetReady(false)
			onTime(t, "the taint", c.awaitNoExecute(nodes[0])[0], failed, 0)
			c.awaitOverview(test.mentions...)

			cure()
			retryUntilNil(t, func() error {
				r := c.status()
				if len(r.Nodes) != 1 || len(r.Warnings) > 0 {
					return fmt.Errorf("want one node and no warning in status, got %+v and %q", r.Nodes, r.Warnings)
				}
				return nil
			})
		})
	}
}

func immutableRecord(m *controller) (cure func()) {
	m.c.patchStatusRecord(`{"immutable":true}`)
	records := m.c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	return func() { must(m.c.t, records.Delete(m.c.ctx, statusRecordName, metav1.DeleteOptions{})) }
}

func (c *cluster) patchStatusRecord(patch string) {
	c.t.Helper()
	records := c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	_, err := records.Patch(c.ctx, statusRecordName, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	must(c.t, err)
}

func deniedRecord(m *controller) (cure func()) {
	m.c.patchStatusRecord(`{"metadata":{"labels":{"` + coveredLabel + `":""}}}`)
	return m.c.addWebhook(webhook{resources: []string{"configmaps"}, answer: denying(http.StatusForbidden, denial)})
}

func forbiddenRecord(m *controller) (cure func()) {
	return m.proxy.Refuse(proxy.All(statusRecord, proxy.Writes), http.StatusForbidden)
}

func TestStatusAndMetricsShowWhatOnlyAnOperatorCanFinish(t *testing.T) {
	const (
		stuckPods  = "node_lifecycle_manager_stuck_terminating_pods "
		readyNodes = "node_lifecycle_manager_out_of_service_ready_nodes "
	)
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	port := c.newPortClient()
	c.addPod("one", "a-0", objects.TolerateDownNode(0)...)
	c.addPod("two", "a-0", objects.TolerateDownNode(0)...)
	c.addPod("not-due", "a-0")
	c.startManager(port.flag())

	nodes[0].Silence()
	c.expectMetric(port, stuckPods+"2")
	c.awaitOverview("a-0", "stuck Terminating")

	c.addTaint("a-0", corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: noExecute})
	c.expectMetric(port, readyNodes+"0")
	nodes[0].Resume()
	c.expectMetric(port, stuckPods+"0")
	c.expectMetric(port, readyNodes+"1")
	c.awaitOverview("a-0", "True", "out-of-service")

	c.removeTaints("a-0")
	c.expectMetric(port, readyNodes+"0")
	c.awaitOverview("No node is in trouble")
}

func TestStatusNamesWhatWasHitAndWhatItCouldNotRead(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	replicas := map[string][]string{
		"lonely": {"a-0"},
		"spread": {"a-0", "a-1"},
		"safe":   {"a-1"},
		"idle":   nil,
		"sliced": {"a-0"},
	}
	for app, hosts := range replicas {
		c.addService(app)
		for _, node := range hosts {
			c.addReplica(app, node)
		}
	}
	// A Service's EndpointSlices outrank its pods.
	const slice = `
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: test-sliced, namespace: default, labels: {kubernetes.io/service-name: test-sliced}}
addressType: IPv4
endpoints: [{addresses: [10.0.0.1], conditions: {ready: true}}]`
	must(t, harness.Apply(c.ctx, c.cp.Config, []byte(slice)))
	c.startManager()

	silence(nodes[0])

	for _, app := range []string{"lonely", "spread", "sliced"} {
		c.pods.ever(app+"-a-0", objects.PodNotReady)
	}
	c.awaitOverview("silent", "default/test-lonely")
	type named struct{ Kind, Name string }
	type impact struct{ Workloads, DarkServices []named }
	got := printed[struct{ Impact impact }](c, "status").Impact
	expectEqual(t, "the impact", impact{
		Workloads:    []named{{"Deployment", "lonely"}, {"Deployment", "sliced"}, {"Deployment", "spread"}},
		DarkServices: []named{{Name: "test-lonely"}},
	}, got)

	via := c.newProxyAs(c.operatorIdentity())
	via.Refuse(proxy.Resource("services"), http.StatusForbidden)
	text := c.commandAs(via.Config, "status").Stdout
	expectMentions(t, text, "default/lonely", "could not read services")
	expectEqual(t, "the number of warnings", 1, strings.Count(text, "could not read"))
}

// watchStatus runs status --watch as an administrator.
func (c *cluster) watchStatus(args ...string) *controller {
	c.t.Helper()
	watch := []string{"status", "--watch", "--kubeconfig=" + c.kubeconfig(c.cp.Config)}
	return c.startProcess(binary.Command(c.ctx, append(watch, args...)...), nil)
}

func TestStatusSelectsNodesWatchesAndTellsByItsExitCode(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.label("rack", "7", nodes[:2]...)
	c.addPod("web", "a-0")
	exitCode := func(args ...string) int { return c.command(append([]string{"status"}, args...)...).ExitCode }
	expectEqual(t, "the exit code without a leader", 0, exitCode())
	expectEqual(t, "--exit-code without a leader", 3, exitCode("--exit-code"))
	c.startManager()
	c.awaitAdmitted(nodes...)
	eventually(t, "--exit-code gives 0", func() bool { return exitCode("--exit-code") == 0 })

	watcher := c.watchStatus("-l", "rack=7").awaitLog("no trouble")
	silence(nodes[0])
	watcher.awaitLog("evict 1 pod").terminate()
	c.nodes.ever("a-0", objects.HasNoExecute)
	expectEqual(t, "the exit code with a node in trouble", 0, exitCode())
	expectEqual(t, "--exit-code with a node in trouble", 2, exitCode("--exit-code"))
	expectEqual(t, "--exit-code for the other nodes", 0, exitCode("--exit-code", "a-1", "a-2"))

	type node struct {
		Name  string
		Signs []string
	}
	rack := printed[struct{ Nodes []node }](c, "status", "-l", "rack=7").Nodes
	expectEqual(t, "the rack", []node{{"a-0", []string{"silent"}}, {"a-1", []string{"no_trouble"}}}, rack)
	expectMentions(t, c.succeed("status", "a-0", "-o=yaml"), "reason: deadline")
	expectMentions(t, c.command("status", "a-0", "typo").Stderr, "there is no node typo")
}

func TestAWideStatusNamesEachNodeThatTheTableSumsUp(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 26)
	c.label("rack", "7", nodes...)
	c.startManager()
	c.awaitAdmitted(nodes...)
	eventually(t, "the table sums the rack up", func() bool {
		return strings.Contains(c.succeed("status", "-l", "rack=7"), "-o wide has each")
	})

	wide := c.succeed("status", "-l", "rack=7", "-o=wide")
	for _, node := range nodes {
		expectMentions(t, wide, "\n"+node.Name()+" ")
	}
}

func TestAWatchFollowsNodesThatComeAndGo(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.label("rack", "7", nodes[1])
	watcher := c.watchStatus("a-0", "-l", "rack=7").awaitLog("a-1")

	silence(nodes[0])
	c.deleteNode("a-0")
	watcher.awaitLog("there is no node a-0")

	c.label("rack", "7", nodes[2])
	watcher.awaitLog("a-2").terminate()
}
