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

// maxBackoff is the longest wait between two tries of a write.
const maxBackoff = 10 * time.Second

func (c *cluster) setTolerations(name string, tolerations []corev1.Toleration) {
	c.t.Helper()
	pod := c.pod(name)
	pod.Spec.Tolerations = tolerations
	_, err := c.client.CoreV1().Pods(pod.Namespace).Update(c.ctx, pod, metav1.UpdateOptions{})
	must(c.t, err)
}

// expectUnharmed fails the test if the pod that now has a name was ever marked or deleted.
func (c *cluster) expectUnharmed(name string) {
	c.t.Helper()
	uid := c.pod(name).UID
	c.pods.never(name, func(pod *corev1.Pod) bool {
		targeted := objects.PodCondition(pod, corev1.DisruptionTarget).Status != ""
		return pod.UID == uid && (targeted || objects.PodNotReady(pod) || objects.Terminating(pod))
	})
}

func TestPodsAreMarkedWhenANotReadyNodeDies(t *testing.T) {
	c := newCluster(t)
	live, node := c.addNode("live"), c.addNode("node")
	c.addPod("pod", "node")
	c.startManager()
	c.awaitAdmitted(live, node)
	node.SetReady(false)
	c.awaitNoExecute(node)

	last := node.Silence()

	onTime(t, "the mark", c.pods.ever("pod", objects.PodNotReady).At, last.Sent, grace)
}

func TestSuccessorFinishesTheJobAfterAKillAtAnyWrite(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]proxy.Match{
		"node status": nodeStatusWrites, "taint": nodeWrites, "pod mark": podStatusWrites, "delete": podDeletes,
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			live, dead := c.addNode("live"), c.addNode("dead")
			c.addPod("marked", "dead")
			c.addPod("evicted", "dead", objects.TolerateDownNode(0)...)
			first := c.startManager(noElection)
			c.awaitAdmitted(live, dead)
			began := time.Now()
			first.proxy.Hold(write)
			dead.Silence()
			first.awaitRequest(proxy.All(write, sentSince(began)))
			first.Kill()

			c.startManager(noElection)

			c.nodes.becomes("dead", taintedAs(unreachable))
			c.pods.ever("marked", objects.PodNotReady)
			c.pods.ever("evicted", objects.Terminating)
			c.pods.never("marked", objects.Terminating)
			c.nodes.never("live", objects.Unknown)
		})
	}
}

func TestRestartDoesNotRestartTheEvictionClock(t *testing.T) {
	const toleration = 11 * time.Second
	c := newCluster(t)
	c.addNodes("a", 2)
	steady, swapped := c.addNode("steady"), c.addNode("swapped")
	for _, name := range []string{"steady", "swapped"} {
		c.addPod(name, name, objects.TolerateDownNode(int64(toleration.Seconds()))...)
	}
	first := c.startManager(noElection)
	c.awaitAdmitted(steady, swapped)
	began := time.Now()
	setReady(false, steady, swapped)
	c.awaitNoExecute(steady, swapped)
	time.Sleep(time.Second)
	swapped.Silence()
	c.nodes.becomes("swapped", taintedAs(unreachable))

	sleepUntil(began, 6*time.Second)
	first.Kill()
	c.startManager(noElection)

	c.expectEviction("steady", began, toleration)
	c.expectEviction("swapped", began, toleration)
}

func TestRefusedWritesAreTriedUntilTheyLand(t *testing.T) {
	t.Parallel()
	for name, scenario := range map[string]struct {
		write  proxy.Match
		status int
		lasts  time.Duration
	}{
		"node status": {nodeStatusWrites, http.StatusInternalServerError, 4 * time.Second},
		"taint":       {nodeWrites, http.StatusForbidden, 4 * time.Second},
		"pod status":  {podStatusWrites, http.StatusTooManyRequests, 4 * time.Second},
		"delete":      {podDeletes, http.StatusServiceUnavailable, 4 * time.Second},
		// Long enough for a backoff with no cap to pass 10 s.
		"delete, for long": {podDeletes, http.StatusForbidden, 28 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			live, dead := c.addNode("live"), c.addNode("dead")
			c.addPod("marked", "dead")
			c.addPod("evicted", "dead", objects.TolerateDownNode(0)...)
			manager := c.startManager()
			c.awaitAdmitted(live, dead)
			tries := proxy.All(scenario.write, sentSince(time.Now()))
			accept := manager.proxy.Refuse(tries, scenario.status)
			dead.Silence()
			sleepUntil(manager.awaitRequest(tries).At, scenario.lasts)

			accept()

			c.pods.ever("marked", objects.PodNotReady)
			c.pods.ever("evicted", objects.Terminating)
			requests := manager.proxy.Requests(tries)
			for i := 1; i < len(requests); i++ {
				notAfter(t, "a retry", requests[i].At, requests[i-1].At, maxBackoff+2*time.Second)
			}
			if len(requests) > 60 {
				t.Errorf("%d tries in %s, want a backoff", len(requests), scenario.lasts)
			}
		})
	}
}

func TestRequestThatIsNeverAnsweredTimesOutAndIsTriedAgain(t *testing.T) {
	// The API server allows a request a minute.
	const allowed, timeout = time.Minute, 65 * time.Second
	c := openCluster(t)
	live, dead := c.addNode("live"), c.addNode("dead")
	c.addPod("marked", "dead")
	c.addPod("evicted", "live")
	manager := c.startManager()
	c.awaitAdmitted(live, dead)
	manager.proxy.Hold(firstOf(nodeStatusWrites))
	manager.proxy.Hold(firstOf(podDeletes))

	dead.Silence()
	c.addTaint("live", maintenanceTaint)
	// Only now, so that the timeouts run while this test waits for its turn.
	t.Parallel()

	for _, write := range []proxy.Match{podDeletes, nodeStatusWrites} {
		first := manager.awaitRequest(write).At
		sleepUntil(first, allowed)
		retried := manager.awaitRequest(proxy.All(write, answered)).At
		notBefore(t, "the second try", retried, first, allowed)
		notAfter(t, "the second try", retried, first, timeout+maxBackoff)
	}
	c.pods.ever("marked", objects.PodNotReady)
	c.pods.ever("evicted", objects.Terminating)
	expectEqual(t, "unanswered writes", 2, manager.proxy.Count(proxy.All(proxy.Writes, proxy.Resource("nodes/status", "pods"), proxy.Not(answered))))
}

func TestPodThatTakesTheNameOfOneBeingEvictedStays(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]proxy.Match{"during the condition": podStatusWrites, "during the delete": podDeletes} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			healthy, tainted := c.addNode("healthy"), c.addNode("tainted")
			c.addPod("web-0", "tainted")
			manager := c.startManager()
			c.awaitAdmitted(healthy, tainted)
			release := manager.proxy.Hold(write)
			c.addTaint("tainted", maintenanceTaint)
			manager.awaitRequest(write)

			c.removePod("web-0")
			c.addPod("web-0", "healthy")
			release()

			manager.awaitRequest(proxy.All(write, answered))
			time.Sleep(quiet)
			c.expectUnharmed("web-0")
		})
	}
}

func TestNodeThatTakesTheNameOfADeadOneStartsAfresh(t *testing.T) {
	c := newCluster(t)
	live, old := c.addNode("live"), c.addNode("node")
	manager := c.startManager()
	c.awaitAdmitted(live, old)
	release := manager.proxy.Hold(nodeStatusWrites)
	old.Stop()
	manager.awaitRequest(nodeStatusWrites)

	must(t, c.client.CoreV1().Nodes().Delete(c.ctx, "node", metav1.DeleteOptions{}))
	created := time.Now()
	c.createNode(objects.Node("node", "a"))
	release()

	onTime(t, "Unknown", c.nodes.ever("node", objects.Unknown).At, created, grace)
}
