package integration

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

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
	if table := c.succeed("status"); !strings.Contains(table, "a-0") || strings.Contains(table, "a-1") || strings.Contains(table, "\x00") {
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
	expectEqual(t, "leading", true, c.status().Leading)
	manager.terminate()
	expectMentions(t, c.succeed("status"), "No manager is leading")

	manager = c.startManager(noElection)
	expectEqual(t, "leading again", true, c.status().Leading)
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
