package integration

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// report is the output of status -o json, spelled out here because scripts depend on it.
type report struct {
	Leading  bool
	Message  string
	Leader   string
	Settings struct{ NodeMonitorGracePeriod string }
	Zones    []reportedZone
	Holds    []reportedHold
	Warnings []string
	Nodes    []reportedNode
	Pods     []struct {
		Name, Why  string
		Deadline   time.Time
		Toleration *corev1.Toleration
	}
}

type reportedZone struct {
	Name, State      string
	Nodes, Unhealthy int
	Rate             float64
}

type reportedHold struct{ Cause, Detail string }

type reportedNode struct {
	Name, Saw, Next, Failure string
	Policy                   string
	NextAt                   time.Time
	Degraded                 bool
	Held                     reportedHold
}

// succeed runs a subcommand that must not fail, and returns its output.
func (c *cluster) succeed(args ...string) string {
	c.t.Helper()
	result := c.command(args...)
	if result.ExitCode != 0 {
		c.t.Fatalf("%v exited with %d: %s", args, result.ExitCode, result.Stderr)
	}
	return result.Stdout
}

func (c *cluster) status(node ...string) (r report) {
	c.t.Helper()
	must(c.t, json.Unmarshal([]byte(c.succeed(append([]string{"status", "-o", "json"}, node...)...)), &r))
	return r
}

// awaitStatus waits until status says something of a node.
func (c *cluster) awaitStatus(name, statement string, holds func(reportedNode) bool) (r report) {
	c.t.Helper()
	eventually(c.t, "status says that "+name+" "+statement, func() bool {
		if r = c.status(name); holds(r.Nodes[0]) {
			return true
		}
		time.Sleep(monitorPeriod)
		return false
	})
	return r
}

// awaitOverview waits until the text of status mentions all parts.
func (c *cluster) awaitOverview(parts ...string) {
	c.t.Helper()
	text := c.succeed("status")
	missing := func(part string) bool { return !strings.Contains(text, part) }
	for began := time.Now(); slices.ContainsFunc(parts, missing); text = c.succeed("status") {
		if time.Since(began) > patience {
			c.t.Fatalf("after %s, status still lacks some of %q:\n%s", patience, parts, text)
		}
		time.Sleep(monitorPeriod)
	}
}

// expectHeld waits for status to name a cause, and for the one event that does.
func (c *cluster) expectHeld(name, cause string) {
	c.t.Helper()
	c.awaitStatus(name, "is held by "+cause, func(n reportedNode) bool { return n.Held.Cause == cause })
	c.events.ever(anyName, heldEvent(name, cause))
	expectEqual(c.t, "EvictionHeld events of "+name, 1, c.countEvents(heldEvent(name, cause)))
}

func heldEvent(name, cause string) func(*corev1.Event) bool {
	return func(event *corev1.Event) bool {
		return eventAbout(name, "EvictionHeld")(event) && strings.Contains(event.Message, cause)
	}
}

func (c *cluster) countEvents(matches func(*corev1.Event) bool) (count int) {
	for _, version := range c.events.All() {
		if matches(version.Object) {
			count++
		}
	}
	return count
}

func expectMentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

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

	expectEqual(t, "grace period", grace.String(), r.Settings.NodeMonitorGracePeriod)
	expectEqual(t, "zone", reportedZone{r.Zones[0].Name, "Normal", 3, 1, 10}, r.Zones[0])
	for i, allowed := range map[int]time.Duration{0: 4 * time.Minute, 2: time.Hour} {
		if pod := r.Pods[i]; pod.Deadline.Sub(tainted.At.Add(allowed)).Abs() > slack || pod.Toleration.Key != unreachable {
			t.Errorf("got %+v, want a deadline %v after %v", pod, allowed, tainted.At)
		}
	}
	expectEqual(t, "the node's next time", r.Pods[0].Deadline, r.Nodes[0].NextAt)
	expectEqual(t, "deadline of a pod that tolerates for ever", time.Time{}, r.Pods[1].Deadline)
	expectMentions(t, c.succeed("status", "a-0"), r.Leader, "silent", "default/hour", "for 1h0m0s", "--pod-eviction-timeout", "for ever")
	if table := c.succeed("status"); !slices.Contains(strings.Fields(table), "a-0") || slices.Contains(strings.Fields(table), "a-1") || strings.Contains(table, "\x00") {
		t.Errorf("want only the troubled node, and no NUL:\n%q", table)
	}
	if missing := c.command("status", "nowhere"); missing.ExitCode == 0 || !strings.Contains(missing.Stderr, `"nowhere" not found`) {
		t.Errorf("status of a node that does not exist: %+v", missing)
	}

	manager.terminate()
	expectEqual(t, "leading after the manager left", false, c.status().Leading)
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

func TestStatusAndEventsNameTheZoneBrakes(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 4)
	c.startManager()
	c.awaitAdmitted(nodes...)

	silence(nodes[:3]...)
	for _, k := range nodes[:3] {
		c.expectHeld(k.Name(), "zone_disruption")
	}
	expectMentions(t, c.succeed("status"), "PartialDisruption")

	silence(nodes[3])
	c.expectHeld("a-3", "full_disruption")
	if holds := c.status().Holds; !slices.ContainsFunc(holds, func(h reportedHold) bool { return h.Cause == "full_disruption" }) {
		t.Errorf("holds: %v", holds)
	}
	expectEqual(t, "events for one outage", 1, c.countEvents(eventAbout("a-0", "EvictionHeld")))
}

func TestStatusShowsAWriteThatKeepsFailing(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.addPod("stuck", "a-0", objects.TolerateDownNode(0)...)
	manager := c.startManager()
	manager.proxy.Refuse(proxy.Verb("delete"), 500)
	silence(nodes[0])
	c.awaitStatus("a-0", "has a failing request", func(n reportedNode) bool { return n.Failure != "" && strings.HasPrefix(n.Next, "evict") })
}

func TestStatusListsAReadyNodeThatIsStillOutOfService(t *testing.T) {
	const gauge = "node_lifecycle_manager_out_of_service_ready_nodes "
	c := newCluster(t)
	nodes, port := c.addNodes("a", 3), c.newPortClient()
	c.startManager(port.flag())
	c.awaitAdmitted(nodes...)
	nodes[0].Silence()
	c.nodes.ever("a-0", objects.Unknown)
	c.addTaint("a-0", corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: noExecute})
	c.expectMetric(port, gauge+"0")

	nodes[0].Resume()
	c.nodes.becomes("a-0", hasOnlyTaints(corev1.TaintNodeOutOfService+":NoExecute"))
	c.expectMetric(port, gauge+"1")
	c.awaitOverview("a-0", "True", "out-of-service")

	c.removeTaints("a-0")
	c.expectMetric(port, gauge+"0")
	c.awaitOverview("No node is in trouble")
}

func TestStatusListsPodsThatAreStuckTerminatingOnADeadNode(t *testing.T) {
	const gauge = "node_lifecycle_manager_stuck_terminating_pods "
	c := newCluster(t)
	nodes, port := c.addNodes("a", 3), c.newPortClient()
	c.addPod("one", "a-0", objects.TolerateDownNode(0)...)
	c.addPod("two", "a-0", objects.TolerateDownNode(0)...)
	c.addPod("not-due", "a-0")
	c.startManager(port.flag())

	nodes[0].Silence()
	c.awaitOverview("a-0", "stuck Terminating")
	c.expectMetric(port, gauge+"2")

	nodes[0].Resume()
	c.expectMetric(port, gauge+"0")
	c.awaitOverview("No node is in trouble")
}

func TestStatusSaysAtLeastOfASilenceThatBeganBeforeTheManager(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 3)
	before, after := c.addNode("before"), c.addNode("after")
	before.Silence()
	c.startManager()
	c.nodes.ever("before", objects.Unknown)
	after.Silence()
	c.awaitStatus("after", "is silent", func(n reportedNode) bool { return strings.Contains(n.Saw, "silent") })

	expectMentions(t, c.succeed("status", "before"), "not heard for at least")
	if text := c.succeed("status", "after"); !strings.Contains(text, "not heard for") || strings.Contains(text, "not heard for at least") {
		t.Errorf("want the exact length of a silence whose start was seen:\n%s", text)
	}
}

func TestStatusGivesCauseAndCureOfAnUnwritableRecord(t *testing.T) {
	t.Parallel()
	for name, scenario := range map[string]struct {
		fault    fault
		mentions []string
	}{
		"immutable": {immutableRecord, []string{"immutable", "delete configmap", statusRecordName}},
		"denied by a webhook": {func(m *controller) func() {
			m.c.patchStatusRecord(`{"metadata":{"labels":{"` + coveredLabel + `":""}}}`)
			return m.c.addWebhook(webhook{resources: []string{"configmaps"}, answer: denying(http.StatusForbidden, denial)})
		}, []string{denial, webhookName, "exempt it"}},
		"forbidden": {func(m *controller) func() {
			return m.proxy.Refuse(proxy.All(statusRecord, proxy.Writes), http.StatusForbidden)
		}, []string{"refused by the fault proxy", "rbac.yaml"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			nodes := c.addNodes("a", 3)
			manager := c.startManager()
			c.awaitOverview("No node is in trouble")
			cure := scenario.fault(manager)

			last := nodes[0].Silence()
			onTime(t, "the taint", c.awaitNoExecute(nodes[0])[0], last.Sent, grace)
			c.awaitOverview(scenario.mentions...)

			cure()
			eventually(t, "status is current, and warns of nothing", func() bool {
				time.Sleep(monitorPeriod)
				r := c.status()
				return len(r.Nodes) == 1 && len(r.Warnings) == 0
			})
		})
	}
}

func immutableRecord(m *controller) (cure func()) {
	c := m.c
	c.patchStatusRecord(`{"immutable":true}`)
	return func() {
		must(c.t, c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Delete(c.ctx, statusRecordName, metav1.DeleteOptions{}))
	}
}

func (c *cluster) patchStatusRecord(patch string) {
	c.t.Helper()
	_, err := c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Patch(c.ctx, statusRecordName, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	must(c.t, err)
}
