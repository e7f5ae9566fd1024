package integration

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

func TestDryRunFollowsItsDecisionsThrough(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	port := c.newPortClient()
	c.addPod("brief", "a-0", objects.TolerateDownNode(2)...)
	c.addPod("patient", "a-0")
	manager := c.startManager("--dry-run", port.flag())

	silence(nodes[0])
	manager.awaitLog("would mark node Unknown")
	// A real change of the node must not make it forget, or repeat, what it pretended.
	c.updateNode("a-0", func(node *corev1.Node) { node.Labels["touched"] = "yes" })
	manager.awaitLog("would evict pod")
	nothingHappensFor(quiet)
	for _, parts := range [][]string{
		{"would mark node Unknown", `node="a-0"`, "no heartbeat for"},
		{"would update node", `node="a-0"`, unreachable + ":NoExecute"},
		{"would mark pod not ready", `pod="default/brief"`},
		{"would mark pod not ready", `pod="default/patient"`},
		{"would evict pod", `pod="default/brief"`, "for 2s"},
		{"would evict pod"},
	} {
		expectEqual(t, fmt.Sprintf("log lines with %q", parts), 1, manager.countLines(parts...))
	}
	c.expectMetric(port, `node_lifecycle_manager_actions_total{action="delete_pod",dry_run="true"} 1`)
	c.expectMetric(port, "taint_eviction_controller_pod_deletions_total 0")

	nodes[0].Resume()
	manager.awaitLines(1, `removeTaints=["`+unreachable)
	silence(nodes[0])
	manager.awaitLines(2, "would mark pod not ready", "default/patient")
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

	manager.awaitLog("would report node as degraded").awaitLog(degradedKey).awaitLog("Eviction is on hold")
	nothingHappensFor(grace)
	expectEqual(t, "drains during a pause", 0, manager.countLines("would drain pod"))
	c.succeed("resume")
	manager.awaitLog("would drain pod")
	nothingHappensFor(quiet)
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
	manager.awaitLines(6, "would evict pod if its budget allows")
	manager.expectNoWrites()
}

// comparedDecision is a row of the summary that a dry run prints when it ends.
type comparedDecision struct {
	Decision    string
	Outcomes    map[string]int
	MeanSeconds float64
}

// outcomes returns the outcomes that the decision had at least once.
func (d comparedDecision) outcomes() []string {
	var outcomes []string
	for outcome, count := range d.Outcomes {
		if count > 0 {
			outcomes = append(outcomes, outcome)
		}
	}
	return sorted(outcomes)
}

// dryRunSummary decodes the JSON that follows the log of a dry run that has ended, by decision.
func (m *controller) dryRunSummary() map[string]comparedDecision {
	m.c.t.Helper()
	_, fields, found := strings.Cut(m.Logs(), "\n{\n")
	if !found {
		m.c.t.Fatal("the dry run printed no summary")
	}
	var summary struct{ Decisions []comparedDecision }
	must(m.c.t, json.NewDecoder(strings.NewReader("{"+fields)).Decode(&summary))
	decisions := map[string]comparedDecision{}
	for _, decision := range summary.Decisions {
		decisions[decision.Decision] = decision
	}
	return decisions
}

// Three dry runs, each with a grace period of its own, watch the built-in controller while a node dies and returns.
func TestDryRunComparesItselfWithStock(t *testing.T) {
	const later = 12 * time.Second
	decisions := []string{"mark_unknown", "add_no_schedule", "mark_pod", "add_no_execute", "evict_pod"}
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.addPodEach(1, nodes[0])
	c.startKCM(onlyWhatWeReplace)
	c.awaitAdmitted(nodes...)
	graceFor := map[string]time.Duration{"agreed": grace, "later": grace + later, "only_real": time.Hour}
	runs := map[string]*controller{}
	ports := map[string]portClient{}
	for outcome, period := range graceFor {
		ports[outcome] = c.newPortClient()
		runs[outcome] = c.startManager("--dry-run", "-o=json", "--node-monitor-period=2s",
			"--node-monitor-grace-period="+period.String(), ports[outcome].flag())
	}

	silence(nodes[0])
	c.pods.ever("a-0", objects.Terminating)
	runs["later"].awaitLog("would evict pod")
	nodes[0].Resume()
	c.nodes.becomes("a-0", objects.Untainted)

	for outcome, run := range runs {
		for _, decision := range decisions {
			const series = "node_lifecycle_manager_dry_run_decisions_total{decision=%q,outcome=%q} 1"
			c.expectMetric(ports[outcome], fmt.Sprintf(series, decision, outcome))
		}
		run.terminate()
		run.expectNoWrites()
		summary := run.dryRunSummary()
		for _, decision := range decisions {
			expectEqual(t, "the outcomes of "+decision, []string{outcome}, summary[decision].outcomes())
		}
	}
	delay := runs["later"].dryRunSummary()["mark_unknown"].MeanSeconds
	if math.Abs(delay-later.Seconds()) > slack.Seconds() {
		t.Errorf("the summary says that the dry run marked the node %vs later, want about %s", delay, later)
	}
}
