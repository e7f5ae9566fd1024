package integration

import (
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// renewLeaseFor renews a Lease by hand, with no status and no care for pods, and returns a time just
// before the last renewal. Each renewTime is step after the one before.
func (c *cluster) renewLeaseFor(name string, duration, step time.Duration) (last time.Time) {
	c.t.Helper()
	began := time.Now()
	for renewTime := began; time.Since(began) < duration; time.Sleep(renewInterval) {
		last, renewTime = time.Now(), renewTime.Add(step)
		c.writeLease(name, renewTime)
	}
	return last
}

func TestDetectionDoesNotWaitForTheMonitorPeriod(t *testing.T) {
	c := newCluster(t)
	live, dead := c.addNode("live"), c.addNode("dead")
	c.addPod("pod", "dead", objects.TolerateDownNode(0)...)
	manager := c.startManager("--node-monitor-period=30s")
	c.awaitAdmitted(live, dead)

	last := dead.Silence()

	onTime(t, "Unknown", c.nodes.ever("dead", objects.Unknown).At, last.Sent, grace)
	c.expectEviction("pod", last.Sent, grace)
	read := manager.awaitRequest(proxy.All(nodeLeases, proxy.Verb("get", "list"), sentSince(last.Sent.Add(grace))))
	notBefore(t, "the status write, which must follow a read of the Lease,", manager.awaitRequest(nodeStatusWrites).At, read.At, 0)
}

func TestLeaseThatRunsBackwardsIsAHeartbeat(t *testing.T) {
	c := newCluster(t)
	c.addNode("live")
	c.startManager()
	c.createNode(objects.Node("node", "a"))

	last := c.renewLeaseFor("node", grace+quiet, -time.Hour)

	onTime(t, "Unknown", c.nodes.ever("node", objects.Unknown).At, last, grace)
}

func TestFirstSightOfALeaseIsAHeartbeat(t *testing.T) {
	c := newCluster(t)
	c.addNode("live")
	c.startManager()
	c.createNode(objects.Node("node", "a"))
	time.Sleep(grace / 2)

	created := time.Now()
	c.writeLease("node", created.Add(-time.Hour))

	onTime(t, "Unknown", c.nodes.ever("node", objects.Unknown).At, created, grace)
}

func TestStatusPostedMeanwhileIsNotOverwritten(t *testing.T) {
	c := newCluster(t)
	live, node := c.addNode("live"), c.addNode("node")
	manager := c.startManager()
	c.awaitAdmitted(live, node)
	release := manager.proxy.Hold(nodeStatusWrites)
	node.Silence()
	manager.awaitRequest(nodeStatusWrites)

	node.ResumeNotReady()
	c.nodes.becomes("node", objects.HasCondition(corev1.NodeReady, corev1.ConditionFalse))
	release()

	manager.awaitRequest(proxy.All(nodeStatusWrites, answered))
	time.Sleep(quiet)
	c.nodes.never("node", objects.Unknown)
}

func TestPodMarksFollowFromState(t *testing.T) {
	c := newCluster(t)
	live, dead, unready := c.addNode("live"), c.addNode("dead"), c.addNode("unready")
	c.addPod("early", "dead")
	c.addPod("on-a-live-node", "unready")
	c.startManager()
	c.awaitAdmitted(live, dead, unready)
	unready.SetReady(false)
	dead.Silence()
	c.pods.ever("early", objects.PodNotReady)

	c.addPod("late", "dead")
	c.pods.ever("late", objects.PodNotReady)

	pod := c.pod("early")
	pod.Status.Conditions = objects.Pod("", "").Status.Conditions
	_, err := c.client.CoreV1().Pods(pod.Namespace).UpdateStatus(c.ctx, pod, metav1.UpdateOptions{})
	must(t, err)
	eventually(t, "the pod is marked again", func() bool { return objects.PodNotReady(c.pod("early")) })

	c.pods.never("on-a-live-node", objects.PodNotReady)
}

func TestUnwrittenMarksAreDroppedWhenHeartbeatsResume(t *testing.T) {
	c := newCluster(t)
	live, node := c.addNode("live"), c.addNode("node")
	c.addPod("pod", "node")
	manager := c.startManager()
	c.awaitAdmitted(live, node)
	accept := manager.proxy.Refuse(podStatusWrites, http.StatusInternalServerError)
	node.Silence()
	manager.awaitRequest(podStatusWrites)

	// The node stays Unknown throughout: only its Lease is back.
	c.renewLeaseFor("node", renewInterval, time.Second)
	accept()
	c.renewLeaseFor("node", 2*quiet, time.Second)

	c.pods.never("pod", objects.PodNotReady)
	c.pods.ever("pod", objects.PodNotReady)
}

func TestHealthyClusterGetsNoWrites(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.addPod("pod", "a-0")
	manager := c.startManager()
	c.awaitAdmitted(nodes...)
	for _, k := range nodes {
		c.events.ever(anyName, eventAbout(k.Name(), "RegisteredNode"))
	}

	settled := time.Now()
	time.Sleep(grace + quiet)

	manager.expectNoRequest(proxy.All(leaderWrites, sentSince(settled), proxy.Not(proxy.Resource("configmaps"))))
	manager.expectNoRequest(proxy.All(proxy.Verb("list"), sentSince(settled), proxy.Resource("pods")))
}
