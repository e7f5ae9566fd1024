package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

var (
	// podReads leaves out check's look at kube-controller-manager's pods.
	podReads   = proxy.All(proxy.Resource("pods"), proxy.Verb("list", "watch"), proxy.Namespace(""))
	podLists   = proxy.All(podReads, proxy.Verb("list"))
	podWatches = proxy.All(podReads, proxy.Verb("watch"))
)

func onNode(name string) proxy.Match {
	return func(r proxy.Request) bool { return r.Query.Get("fieldSelector") == "spec.nodeName="+name }
}

func onEveryNode(r proxy.Request) bool {
	return !strings.HasPrefix(r.Query.Get("fieldSelector"), "spec.nodeName=")
}

func TestPodsAreFollowedOnlyWhileTheyCanMatter(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	port := c.newPortClient()
	c.addPodEach(3600, nodes...)
	manager := c.startManager(port.flag())
	c.awaitAdmitted(nodes...)
	nothingHappensFor(quiet)
	manager.expectNoRequest(proxy.All(podReads, onEveryNode))
	manager.expectNoRequest(proxy.Resource("services"))

	last := nodes[0].Silence()
	unknown := c.nodes.ever("a-0", objects.Unknown)
	watch := manager.awaitRequest(proxy.All(podWatches, onNode("a-0"), sentSince(last.Sent)))
	notBefore(t, "Unknown, which must follow the watch of the late node's pods,", unknown.At, watch.At, 0)
	c.pods.ever("a-0", objects.PodNotReady)
	c.expectMetric(port, "node_lifecycle_manager_pod_watches 1")
	// Of a pod that is bound later, only the watch can tell.
	c.addPod("latecomer", "a-0", objects.TolerateDownNode(1)...)
	c.pods.ever("latecomer", objects.Terminating)

	nodes[0].Resume()
	c.expectMetric(port, "node_lifecycle_manager_pod_watches 0")
	manager.expectNoRequest(proxy.All(podReads, onEveryNode))
}

func TestPodBoundBetweenTheListAndTheWatchIsFound(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 2)
	manager := c.startManager()
	release := manager.proxy.Hold(podWatches)
	c.addTaint("a-0", maintenanceTaint)
	manager.awaitRequest(podWatches)
	// No later list may find the pod in place of the watch.
	manager.proxy.Refuse(podLists, http.StatusTooManyRequests)
	c.addPod("pod", "a-0")
	release()
	c.pods.ever("pod", objects.Terminating)
}

func TestNodeWhosePodsAreUnknownIsNotTakenToHaveNone(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 4)
	c.addPodEach(1, nodes[0])
	manager := c.startManager()
	manager.proxy.Refuse(podLists, http.StatusTooManyRequests)
	allowWatches := manager.proxy.Refuse(podWatches, http.StatusTooManyRequests)
	silence(nodes[0])
	c.nodes.ever("a-0", objects.HasNoExecute)
	c.awaitStatus("a-0", "waits for its pods", func(n reportedNode) bool {
		return strings.Contains(n.Held.Detail, "has yet to list its pods")
	})

	// A watch alone will do, for lists are what a busy API server sheds first.
	allowWatches()
	c.pods.ever("a-0", objects.PodNotReady)
	c.pods.ever("a-0", objects.Terminating)
}

func TestPodWatchThatIsTooOldStartsAgainFromAList(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 2)
	manager := c.startManager()
	manager.proxy.Refuse(firstOf(podWatches), http.StatusGone)
	c.addTaint("a-0", maintenanceTaint)
	manager.awaitRequest(proxy.All(podWatches, succeeded))
	manager.proxy.Refuse(podLists, http.StatusTooManyRequests)
	c.addPod("pod", "a-0")
	c.pods.ever("pod", objects.Terminating)
}

func TestMostlyTaintedClusterGetsOneWatchOfAllPods(t *testing.T) {
	c := newCluster(t)
	c.storeNodes("pool-", 110, maintenanceTaint)
	port := c.newPortClient()
	manager := c.startManager(port.flag(), endlessGrace)
	manager.awaitRequest(proxy.All(podWatches, onEveryNode))
	c.expectMetric(port, "node_lifecycle_manager_pod_watches 1")
	c.addPod("under-the-wide-watch", "pool-0")
	c.pods.ever("under-the-wide-watch", objects.Terminating)

	allButThree := metav1.ListOptions{LabelSelector: corev1.LabelHostname + " notin (pool-0,pool-1,pool-2)"}
	must(t, c.client.CoreV1().Nodes().DeleteCollection(c.ctx, metav1.DeleteOptions{}, allButThree))
	c.expectMetric(port, "node_lifecycle_manager_pod_watches 3")
	c.addPod("under-a-narrow-watch", "pool-1")
	c.pods.ever("under-a-narrow-watch", objects.Terminating)
}

func TestPodsThatTakeTrafficAreMarkedFirst(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		servicesAreReadable bool
		first               string
	}{
		"by their Service": {true, "selected"},
		"by their port, while Services cannot be read": {false, "listening"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			nodes := c.addNodes("a", 5)
			for i := range 8 {
				c.addPod(fmt.Sprint("batch-", i), "a-0")
			}
			listening := objects.Pod("listening", "a-0")
			listening.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80}}
			c.createPod(listening)
			c.createPod(labelled(objects.Pod("selected", "a-0")))
			c.addService("selected")
			// One request goes at a time, so that they arrive in the order in which they are sent.
			manager := c.startManager("--kube-api-qps=15", "--kube-api-burst=1")
			if !test.servicesAreReadable {
				manager.proxy.Refuse(proxy.Resource("services"), http.StatusForbidden)
			}

			silence(nodes[0])

			expectEqual(t, "the first pod marked", test.first, manager.awaitRequest(podStatusWrites).Name)
			c.pods.ever("batch-7", objects.PodNotReady)
		})
	}
}
