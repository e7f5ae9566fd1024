package integration

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// returnWait is how long a kubelet that is heard again gets to post Ready.
const returnWait = 9 * renewInterval

// leaveLongDead makes a node look as a leader left it an hour ago, with a pod of its own name that is overdue.
func (c *cluster) leaveLongDead(k *kubelet.Kubelet) {
	c.t.Helper()
	k.Silence()
	c.addOldPod(k.Name(), k.Name())
	since := metav1.NewTime(time.Now().Add(-time.Hour))
	node := c.node(k.Name())
	for i := range node.Status.Conditions {
		condition := &node.Status.Conditions[i]
		condition.Status, condition.LastHeartbeatTime, condition.LastTransitionTime = corev1.ConditionUnknown, since, since
	}
	_, err := c.client.CoreV1().Nodes().UpdateStatus(c.ctx, node, metav1.UpdateOptions{})
	must(c.t, err)
	c.updateNode(k.Name(), func(node *corev1.Node) {
		node.Spec.Taints = []corev1.Taint{
			{Key: unreachable, Effect: noSchedule, TimeAdded: &since}, {Key: unreachable, Effect: noExecute, TimeAdded: &since},
		}
	})
}

func TestKubeletsThatReturnAtAColdStartGetTimeToPostReady(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 5)
	dead, neverReady, returning := nodes[0], nodes[1], nodes[2:]
	c.addNodes("b", 1)
	each(nodes, c.leaveLongDead)
	each(nodes[1:], (*kubelet.Kubelet).ResumeLeaseOnly)

	began := c.startManager().firstSight()
	for i, k := range returning {
		// From one to six renewal intervals, as with real kubelets.
		time.AfterFunc(time.Until(began.Add(renewInterval+time.Duration(i)*5*renewInterval/2)), k.Resume)
	}

	c.awaitStatus(neverReady.Name(), "is returning", func(n reportedNode) bool { return n.Held.Cause == "kubelet_returning" })
	c.expectEviction(dead.Name(), began, 2*renewInterval)
	// The wait counts from the first renewal that the manager sees.
	emptied := c.pods.ever(neverReady.Name(), objects.Terminating).At
	notBefore(t, "the eviction", emptied, began, returnWait)
	notAfter(t, "the eviction", emptied, began, renewInterval+returnWait+2*renewInterval+slack)
	for _, k := range returning {
		c.nodes.becomes(k.Name(), objects.Untainted)
		c.pods.never(k.Name(), objects.Terminating)
	}
}

func TestKubeletThatReturnsJustBeforeTheDeadlineGetsTimeToPostReady(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 2)
	c.addPodEach(3, nodes[0])
	c.startManager()
	c.awaitAdmitted(nodes...)
	nodes[0].Silence()
	c.awaitNoExecute(nodes[0])

	heard := time.Now()
	nodes[0].ResumeLeaseOnly()

	c.expectEviction("a-0", heard, returnWait)
}
