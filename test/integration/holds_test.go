package integration

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

const holdAtSixTenths = "--mass-silence-threshold=0.6"

func TestMassSilenceOutlivesARestartByWayOfTheStatusRecord(t *testing.T) {
	const hold = 18 * time.Second
	c := newCluster(t)
	nodes := c.threeZones()
	port := c.newPortClient()
	flags := []string{holdAtSixTenths, "--mass-silence-hold=" + hold.String()}
	first := c.startManager(append(flags, port.flag())...)
	c.awaitAdmitted(nodes...)

	silenced := time.Now()
	silence(nodes[:6]...)
	c.expectHeld("a-0", "mass_silence")
	c.expectMetric(port, `node_lifecycle_manager_hold_active{hold="mass_silence"} 1`)

	// By now a new process would take these nodes for long dead, were it not for the record.
	sleepUntil(silenced, 3*grace)
	first.terminate()
	c.startManager(flags...)

	marked := c.pods.ever(anyName, objects.PodNotReady)
	notBefore(t, "the first mark", marked.At, silenced, hold)
	notAfter(t, "the first mark", marked.At, silenced, hold+grace+slack)
	notBefore(t, "the first taint", c.nodes.ever(anyName, objects.HasNoExecute).At, silenced, hold)
	expectEqual(t, "EvictionHeld events after a restart", 1, c.countEvents(heldEvent("a-0", "mass_silence")))
}

func TestPauseHoldsSurvivesFailoverAndResumes(t *testing.T) {
	c := newCluster(t)
	nodes := c.threeZones()
	port := c.newPortClient()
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
	nothingHappensFor(quiet)
	c.nodes.never("a-0", objects.HasNoExecute)
	c.pods.never(anyName, objects.Terminating)
	expectEqual(t, "events after a failover", 1, c.countEvents(heldEvent("a-0", "pause")))

	expectMentions(t, c.succeed("resume"), "Resumed")
	c.pods.ever("a-0", objects.Terminating)
	c.pods.ever("b-0", objects.Terminating)
	expectMentions(t, c.succeed("resume"), "no pause")
}

func TestMalformedPauseRecordIsReportedAndStopsNothing(t *testing.T) {
	c := newCluster(t)
	c.addPodDueForEviction()
	record := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: pauseRecordName},
		Data:       map[string]string{"until": "tomorrow"},
	}
	_, err := c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(c.ctx, record, metav1.CreateOptions{})
	must(t, err)

	c.startManager().awaitLog("is malformed")

	c.awaitOverview(`data.until is "tomorrow"`)
	c.pods.ever("pod", objects.Terminating)

	expectRefusal(t, c.command("pause", "--for=25h", "--reason=long"), "--for")
	expectRefusal(t, c.command("pause", "--for=1m"), "--reason")
	expectRefusal(t, c.command("status", "-o", "xml"), "--output")
	c.succeed("pause", "--for=1m", "--reason=mended")
	expectEqual(t, "the holds", []reportedHold{{"pause", "paused: mended"}}, c.status().Holds)
}

func TestAPauseRecordWhoseReadsHangHidesNoDeadNode(t *testing.T) {
	const longerThanAReadMayTake = 12 * time.Second
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	manager := c.startManager()
	c.awaitAdmitted(nodes...)
	manager.proxy.Hold(proxy.Name(pauseRecordName))
	nothingHappensFor(longerThanAReadMayTake)

	last := nodes[0].Silence()

	notAfter(t, "Unknown", c.nodes.ever("a-0", objects.Unknown).At, last.Sent, 2*grace+slack)
}

func TestBudgetWaitAsksTheEvictionAPIAndThenDeletes(t *testing.T) {
	const wait = 8 * time.Second
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.addPod("free", "a-0", objects.TolerateDownNode(0)...)
	c.createPod(labelled(objects.Pod("guarded", "a-0", objects.TolerateDownNode(0)...)))
	c.protect("guarded")
	manager := c.startManager("--disruption-budget-wait=" + wait.String())

	silence(nodes[0])

	tainted := c.nodes.ever("a-0", objects.HasNoExecute)
	due := objects.Taint(tainted.Object, unreachable, noExecute).TimeAdded.Time
	c.pods.ever("free", objects.Terminating)
	c.expectHeld("a-0", "disruption_budget")
	c.expectEviction("guarded", due, wait)
	deleted := c.pods.ever("guarded", objects.Terminating).Object
	reason := objects.PodCondition(deleted, corev1.DisruptionTarget).Reason
	expectEqual(t, "the reason of DisruptionTarget", "DeletionByTaintManager", reason)
	manager.expectNoRequest(proxy.All(podDeletes, proxy.Name("free")))
}
