package integration

import (
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

const holdAtSixTenths = "--mass-silence-threshold=0.6"

// threeZones returns nine nodes, each with a pod of its own name that tolerates nothing.
func (c *cluster) threeZones() (nodes []*kubelet.Kubelet) {
	for _, zone := range []string{"a", "b", "c"} {
		nodes = append(nodes, c.addNodes(zone, 3)...)
	}
	c.addPodEach(0, nodes...)
	return nodes
}

// expectMetric waits for a line of a manager's metrics.
func (c *cluster) expectMetric(port portClient, line string) {
	c.t.Helper()
	eventually(c.t, "the metrics have "+line, func() bool {
		return strings.Contains(port.withCertificate(c.cp.Config).await("/metrics", http.StatusOK), "\n"+line+"\n")
	})
}

// protect gives pods labelled app=NAME a budget that allows no disruption, and returns what lifts it.
func (c *cluster) protect(name string) (lift func()) {
	c.t.Helper()
	budgets := c.client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
	budget, err := budgets.Create(c.ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}},
		},
	}, metav1.CreateOptions{})
	must(c.t, err)
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, DesiredHealthy: 1, ExpectedPods: 1}
	_, err = budgets.UpdateStatus(c.ctx, budget, metav1.UpdateOptions{})
	must(c.t, err)
	return func() { must(c.t, budgets.Delete(c.ctx, name, metav1.DeleteOptions{})) }
}

func labelled(pod *corev1.Pod) *corev1.Pod {
	pod.Labels = map[string]string{"app": pod.Name}
	return pod
}

func TestMassSilenceHoldsSurvivesARestartAndExpires(t *testing.T) {
	t.Parallel()
	for name, scenario := range map[string]restart{
		"cold":                {},
		"without an election": {flags: []string{noElection}},
		"warm":                {warm: true},
		"first read denied":   {denied: true},
	} {
		t.Run(name, func(t *testing.T) { massSilenceAcrossARestart(t, scenario) })
	}
}

type restart struct {
	flags []string
	// warm has a standby take over.
	warm bool
	// denied refuses the successor's first read of the status record, as an API server that has just started may.
	denied bool
}

func massSilenceAcrossARestart(t *testing.T, scenario restart) {
	const hold = 20 * time.Second
	c := newCluster(t)
	nodes, port := c.threeZones(), c.newPortClient()
	flags := append([]string{holdAtSixTenths, "--mass-silence-hold=" + hold.String()}, scenario.flags...)
	first := c.startManager(append(flags, port.flag())...)
	if scenario.warm {
		c.startStandby(flags...)
	}
	c.awaitAdmitted(nodes...)

	silenced := time.Now()
	silence(nodes[:6]...)
	for _, k := range nodes[:6] {
		c.nodes.ever(k.Name(), objects.Unknown)
	}
	c.expectHeld("a-0", "mass_silence")
	c.expectMetric(port, `node_lifecycle_manager_hold_active{hold="mass_silence"} 1`)

	// By now a cold process would take these nodes for long dead, were it not for the record.
	sleepUntil(silenced, 3*grace)
	first.terminate()
	switch {
	case scenario.denied:
		via := c.newProxy()
		via.Refuse(firstOf(proxy.All(statusRecord, proxy.Verb("get"))), http.StatusForbidden)
		c.launchManager(via, flags...).awaitRequest(answeredWith(http.StatusForbidden))
	case !scenario.warm:
		c.startManager(flags...)
	}

	marked := c.pods.ever(anyName, objects.PodNotReady)
	notBefore(t, "the first mark", marked.At, silenced, hold)
	notAfter(t, "the first mark", marked.At, silenced, hold+grace+slack)
	notBefore(t, "the first taint", c.nodes.ever(anyName, objects.HasNoExecute).At, silenced, hold)
	for _, k := range nodes[:6] {
		c.pods.ever(k.Name(), objects.Terminating)
	}
	expectEqual(t, "events after a restart", 1, c.countEvents(heldEvent("a-0", "mass_silence")))
}

func TestMassSilenceThatEndsCostsNoPod(t *testing.T) {
	c := newCluster(t)
	nodes := c.threeZones()
	leader := c.startManager(holdAtSixTenths)
	standby := c.startStandby(holdAtSixTenths)
	c.awaitAdmitted(nodes...)
	silence(nodes[:7]...)
	c.expectHeld("c-0", "mass_silence")
	leader.terminate()
	standby.awaitLog(harness.LogLeading)
	time.Sleep(quiet)

	each(nodes[:7], (*kubelet.Kubelet).Resume)
	for _, k := range nodes {
		c.nodes.becomes(k.Name(), objects.Untainted)
	}
	time.Sleep(quiet)
	c.pods.never(anyName, objects.PodNotReady)
	c.pods.never(anyName, objects.Terminating)
	c.nodes.never(anyName, objects.HasNoExecute)
}

func TestLostZonesAndLongDeadNodesAreNoMassSilence(t *testing.T) {
	c := newCluster(t)
	nodes := c.threeZones()
	c.startManager(holdAtSixTenths)
	c.awaitAdmitted(nodes...)
	for _, zone := range [][]*kubelet.Kubelet{nodes[:3], nodes[3:6]} {
		silence(zone...)
		for _, k := range zone {
			c.pods.ever(k.Name(), objects.Terminating)
		}
		time.Sleep(grace + quiet)
	}
	expectEqual(t, "mass silence events", 0, c.countEvents(heldEvent("b-0", "mass_silence"))+c.countEvents(heldEvent("a-0", "mass_silence")))
}

func TestPauseHoldsSurvivesFailoverAndResumes(t *testing.T) {
	c := newCluster(t)
	nodes, port := c.threeZones(), c.newPortClient()
	leader := c.startManager()
	standby := c.startStandby(port.flag())
	c.awaitAdmitted(nodes...)

	paused := c.command("pause", "--for=30m", "--reason=switch \x1b[2Jupgrade\nFORGED")
	expectMentions(t, paused.Stdout, "Paused until")
	expectMentions(t, paused.Stderr, "may still be deleting")
	silence(nodes[0])
	c.addTaint("b-0", corev1.Taint{Key: maintenance, Effect: noExecute})
	c.pods.ever("a-0", objects.PodNotReady)
	c.expectHeld("a-0", "pause")
	c.expectHeld("b-0", "pause")
	expectMentions(t, c.succeed("status"), `switch \x1b[2Jupgrade\nFORGED`)

	leader.terminate()
	standby.awaitLog(harness.LogLeading)
	c.expectMetric(port, `node_lifecycle_manager_hold_active{hold="pause"} 1`)
	c.expectMetric(port, `node_lifecycle_manager_held_nodes{cause="pause"} 2`)
	time.Sleep(quiet)
	c.nodes.never("a-0", objects.HasNoExecute)
	c.pods.never(anyName, objects.Terminating)
	expectEqual(t, "events after a failover", 1, c.countEvents(heldEvent("a-0", "pause")))

	expectMentions(t, c.succeed("resume"), "Resumed")
	c.pods.ever("a-0", objects.Terminating)
	c.pods.ever("b-0", objects.Terminating)
	expectMentions(t, c.succeed("resume"), "no pause")
}

func TestPauseExpiresAndOverdueNodesGoOneByOne(t *testing.T) {
	const tolerated, length = 12, 18 * time.Second
	c := newCluster(t)
	nodes := c.addNodes("a", 5)
	c.addPodEach(tolerated, nodes[:2]...)
	manager := c.startManager(slowRate)
	setReady(false, nodes[:2]...)
	c.nodes.ever("a-0", objects.HasNoExecute)
	c.nodes.ever("a-1", objects.HasNoExecute)

	paused := time.Now()
	c.succeed("pause", "--for="+length.String(), "--reason=test")
	first, second := c.pods.ever("a-0", objects.Terminating).At, c.pods.ever("a-1", objects.Terminating).At
	if second.Before(first) {
		first, second = second, first
	}
	notBefore(t, "the first eviction", first, paused, length+2*renewInterval)
	// The first one may be seen late, so count from when it was sent.
	notBefore(t, "the second eviction", second, manager.awaitRequest(podDeletes).At, slowInterval)
}

func TestMalformedPauseRecordIsReportedAndStopsNothing(t *testing.T) {
	c := newCluster(t)
	nodes := c.threeZones()
	_, err := c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(c.ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "node-lifecycle-manager-pause"}, Data: map[string]string{"until": "tomorrow"},
	}, metav1.CreateOptions{})
	must(t, err)
	c.startManager().awaitLog("is malformed")
	expectMentions(t, c.succeed("status"), `data.until is "tomorrow"`)
	silence(nodes[0])
	c.pods.ever("a-0", objects.Terminating)

	for flag, args := range map[string][]string{
		"--for": {"pause", "--for=25h", "--reason=long"}, "--reason": {"pause", "--for=1m"}, "--output": {"status", "-o", "xml"},
	} {
		if result := c.command(args...); result.ExitCode == 0 || !strings.Contains(result.Stderr, flag) || strings.Count(result.Stderr, "\n") != 1 {
			t.Errorf("%v: got %+v, want one line that names %s", args, result, flag)
		}
	}
	c.succeed("pause", "--for=1m", "--reason=mended")
	expectEqual(t, "holds", []reportedHold{{"pause", "paused: mended"}}, c.status().Holds)
}

func TestAPauseRecordWhoseReadsHangHidesNoDeadNode(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	manager := c.startManager()
	c.awaitAdmitted(nodes...)
	manager.proxy.Hold(proxy.Name("node-lifecycle-manager-pause"))
	// Longer than a request may take.
	time.Sleep(12 * time.Second)
	last := nodes[0].Silence()
	notAfter(t, "Unknown", c.nodes.ever("a-0", objects.Unknown).At, last.Sent, 2*grace+slack)
}

func TestBudgetWaitHoldsSurvivesFailoverAndExpires(t *testing.T) {
	const wait = 15 * time.Second
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.addPod("free", "a-0", objects.TolerateDownNode(0)...)
	c.createPod(labelled(objects.Pod("guarded", "a-0", objects.TolerateDownNode(0)...)))
	c.protect("guarded")
	flag := "--disruption-budget-wait=" + wait.String()
	leader := c.startManager(flag)
	c.startStandby(flag)

	silence(nodes[0])
	tainted := objects.Taint(c.nodes.ever("a-0", objects.HasNoExecute).Object, unreachable, noExecute).TimeAdded.Time
	c.pods.ever("free", objects.Terminating)
	expectEqual(t, "plain deletes within the wait", 0, leader.proxy.Count(proxy.Verb("delete")))
	c.expectHeld("a-0", "disruption_budget")
	leader.terminate()

	deleted := c.pods.ever("guarded", objects.Terminating)
	notBefore(t, "the deletion", deleted.At, tainted, wait)
	notAfter(t, "the deletion", deleted.At, tainted, wait+time.Second+slack)
	expectEqual(t, "reason", "DeletionByTaintManager", objects.PodCondition(deleted.Object, corev1.DisruptionTarget).Reason)
}

func TestBudgetWaitRunsFromThePresentDeadline(t *testing.T) {
	const wait = 5 * time.Second
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	// When the taint that they do not tolerate goes, one's new deadline has passed and the other's is to come.
	tolerated := map[string]int64{"passed": 2, "to-come": 6}
	for name, seconds := range tolerated {
		c.createPod(labelled(objects.Pod(name, "a-0", objects.Tolerate(maintenanceTaint.Key, seconds))))
		c.protect(name)
	}
	c.startManager("--disruption-budget-wait=" + wait.String())
	c.awaitAdmitted(nodes...)
	tainted := c.updateNode("a-0", func(node *corev1.Node) {
		node.Spec.Taints = []corev1.Taint{maintenanceTaint, {Key: "example.com/repair", Effect: noExecute}}
	})
	sleepUntil(tainted, 3*time.Second)

	c.updateNode("a-0", func(node *corev1.Node) { node.Spec.Taints = []corev1.Taint{maintenanceTaint} })

	for name, seconds := range tolerated {
		deleted, protected := c.pods.ever(name, objects.Terminating).At, time.Duration(seconds)*time.Second+wait
		notBefore(t, "the deletion of "+name, deleted, tainted, protected)
		notAfter(t, "the deletion of "+name, deleted, tainted, protected+rounding+slack)
	}
}

func TestBudgetWaitCountsNoTimeSpentPaused(t *testing.T) {
	const tolerated, wait = 6, 4 * time.Second
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	names := []string{"a-0", "a-1"}
	for _, name := range names {
		c.createPod(labelled(objects.Pod(name, name, objects.Tolerate("", tolerated))))
		c.protect(name)
	}
	manager := c.startManager("--disruption-budget-wait=" + wait.String())
	c.awaitAdmitted(nodes...)
	nodes[0].SetReady(false)
	c.addTaint("a-1", maintenanceTaint)
	tainted := c.awaitNoExecute(nodes[:2]...)[1]
	c.succeed("pause", "--for=1h", "--reason=test")
	sleepUntil(tainted, tolerated*time.Second+rounding+wait+time.Second)

	resumed := time.Now()
	c.succeed("resume")

	for _, name := range names {
		deleted := c.pods.ever(name, objects.Terminating).At
		notBefore(t, "the deletion of "+name, deleted, resumed, wait)
		notAfter(t, "the deletion of "+name, deleted, resumed, 2*renewInterval+wait+rounding+slack)
		if manager.proxy.Count(proxy.All(proxy.Resource("pods/eviction"), proxy.Name(name))) == 0 {
			t.Errorf("the budget of %s was never asked", name)
		}
	}
}
