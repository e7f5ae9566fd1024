package integration

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

const (
	degradedWindow = 20 * time.Second
	degradedKey    = "node-lifecycle-manager.io/degraded"
)

var (
	isDegraded       = objects.HasCondition("HeartbeatDegraded", corev1.ConditionTrue)
	hasDegradedTaint = objects.HasTaint(degradedKey, noSchedule)
)

// degradedFlags has a manager act on degraded nodes, within a short window.
func degradedFlags(action string, more ...string) []string {
	return append(more, "--degraded-node-action="+action, "--degraded-node-window="+degradedWindow.String())
}

// noLongerDegraded matches nodes that have neither the condition nor the taint of a degraded node.
func noLongerDegraded(node *corev1.Node) bool {
	return objects.NodeCondition(node, "HeartbeatDegraded").Status == "" && !hasDegradedTaint(node)
}

// addPodsToDrain adds pods of each priority and QoS class, and returns their names in the order of a drain.
func (c *cluster) addPodsToDrain(node string) []string {
	c.t.Helper()
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "important"}, Value: 1000}
	_, err := c.client.SchedulingV1().PriorityClasses().Create(c.ctx, class, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		must(c.t, err)
	}
	some := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("1"),
		corev1.ResourceMemory: resource.MustParse("1Gi"),
	}
	important := ownedBy("ReplicaSet", objects.Pod("a-important", node))
	important.Spec.PriorityClassName = class.Name
	guaranteed := ownedBy("ReplicaSet", objects.Pod("b-guaranteed", node))
	guaranteed.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: some, Limits: some}
	burstable := ownedBy("ReplicaSet", objects.Pod("c-burstable", node))
	burstable.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: some}
	bestEffort := ownedBy("ReplicaSet", objects.Pod("d-best-effort", node))
	return c.createPods(bestEffort, burstable, guaranteed, important)
}

// addPodsThatStay adds one pod of each kind that a drain leaves, and returns their names.
func (c *cluster) addPodsThatStay(node string) []string {
	c.t.Helper()
	toleration := corev1.Toleration{Key: degradedKey, Operator: corev1.TolerationOpExists}
	tolerant := ownedBy("ReplicaSet", objects.Pod("tolerant", node, toleration))
	mirror := ownedBy("ReplicaSet", objects.Pod("mirror", node))
	mirror.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
	daemon := ownedBy("DaemonSet", objects.Pod("daemon", node))
	return c.createPods(tolerant, mirror, daemon, objects.Pod("ownerless", node))
}

func TestDegradedNodesAreReportedTaintedAndDrained(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 4)
	drained := c.addPodsToDrain("a-0")
	kept := c.addPodsThatStay("a-0")
	c.createPod(ownedBy("ReplicaSet", labelled(objects.Pod("a-guarded", "a-0"))))
	liftBudget := c.protect("a-guarded")
	port := c.newPortClient()
	manager := c.startManager(degradedFlags("evict", port.flag())...)
	c.awaitAdmitted(nodes...)

	stopFlapping := nodes[0].Flap(2*time.Second, time.Second)
	defer stopFlapping()

	condition := objects.NodeCondition(c.nodes.ever("a-0", isDegraded).Object, "HeartbeatDegraded")
	expectMentions(t, condition.Message, "times", "of the last 20s")
	event := c.events.ever(anyName, eventAbout("a-0", "HeartbeatDegraded")).Object
	expectEqual(t, "the event's type", corev1.EventTypeWarning, event.Type)
	c.nodes.ever("a-0", hasDegradedTaint)
	c.expectMetric(port, "node_lifecycle_manager_degraded_nodes 1")
	c.awaitStatus("a-0", "is degraded", func(n reportedNode) bool {
		return n.Degraded && strings.Contains(n.Saw, "times")
	})

	c.pods.ever(drained[len(drained)-1], objects.Terminating)
	var order []string
	unguardedEvictions := proxy.All(proxy.Resource("pods/eviction"), proxy.Not(proxy.Name("a-guarded")))
	for _, request := range manager.proxy.Requests(unguardedEvictions) {
		order = append(order, request.Name)
	}
	expectEqual(t, "the order of the evictions", drained, order)
	c.pods.never("a-guarded", objects.Terminating)
	liftBudget()
	c.pods.ever("a-guarded", objects.Terminating)
	for _, pod := range kept {
		c.pods.never(pod, objects.Terminating)
	}
	manager.expectNoRequest(podDeletes)

	// Each lesser action takes away what only the greater one writes.
	manager.terminate()
	manager = c.startManager(degradedFlags("report")...)
	c.nodes.becomes("a-0", func(node *corev1.Node) bool { return isDegraded(node) && !hasDegradedTaint(node) })
	manager.terminate()
	c.startManager(degradedFlags("off")...)
	c.nodes.becomes("a-0", noLongerDegraded)
}
