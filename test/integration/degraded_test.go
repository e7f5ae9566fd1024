package integration

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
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

func degradedFlags(action string, more ...string) []string {
	return append(more, "--degraded-node-action="+action, "--degraded-node-window="+degradedWindow.String())
}

func released(node *corev1.Node) bool {
	return objects.NodeCondition(node, "HeartbeatDegraded").Status == "" && !hasDegradedTaint(node)
}

func ownedBy(kind string, pod *corev1.Pod) *corev1.Pod {
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: "owner", UID: "owner", Controller: new(true)}}
	return pod
}

// addWorkloads returns the pods that may be drained in their order, and those that may not.
func (c *cluster) addWorkloads(node string) (drained, kept []string) {
	_, err := c.client.SchedulingV1().PriorityClasses().Create(c.ctx,
		&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "important"}, Value: 1000}, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		must(c.t, err)
	}
	some := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("1Gi")}
	pod := func(name string, resources corev1.ResourceRequirements) *corev1.Pod {
		p := ownedBy("ReplicaSet", labelled(objects.Pod(name, node)))
		p.Spec.Containers[0].Resources = resources
		return p
	}
	important, tolerant := pod("a-important", corev1.ResourceRequirements{}), pod("tolerant", corev1.ResourceRequirements{})
	important.Spec.PriorityClassName = "important"
	tolerant.Spec.Tolerations = []corev1.Toleration{{Key: degradedKey, Operator: corev1.TolerationOpExists}}
	mirror := pod("mirror", corev1.ResourceRequirements{})
	mirror.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
	for _, p := range []*corev1.Pod{
		important, tolerant, mirror, objects.Pod("ownerless", node), ownedBy("DaemonSet", objects.Pod("daemon", node)),
		pod("b-guaranteed", corev1.ResourceRequirements{Requests: some, Limits: some}),
		pod("c-burstable", corev1.ResourceRequirements{Requests: some}),
		pod("d-best-effort", corev1.ResourceRequirements{}),
	} {
		c.createPod(p)
	}
	return []string{"d-best-effort", "c-burstable", "b-guaranteed", "a-important"}, []string{"tolerant", "mirror", "ownerless", "daemon"}
}

func TestDegradedNodesAreReportedTaintedDrainedAndReleased(t *testing.T) {
	for name, afflict := range map[string]func(*kubelet.Kubelet) (cure func()){
		"renews just inside its grace period": func(k *kubelet.Kubelet) func() {
			k.SetRenewInterval(5 * renewInterval)
			return func() { k.SetRenewInterval(renewInterval) }
		},
		"flaps": func(k *kubelet.Kubelet) func() {
			stop := k.Flap(2*time.Second, time.Second)
			return func() { stop(); k.SetReady(true) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			nodes := c.addNodes("a", 4)
			drained, kept := c.addWorkloads("a-0")
			c.createPod(ownedBy("ReplicaSet", labelled(objects.Pod("a-guarded", "a-0"))))
			liftBudget := c.protect("a-guarded")
			port := c.newPortClient()
			manager := c.startManager(degradedFlags("evict", "--node-monitor-grace-period=6s", port.flag())...)
			c.awaitAdmitted(nodes...)
			admitted := manager.proxy.Count(proxy.All(proxy.Writes, proxy.Name("a-1")))

			cure := afflict(nodes[0])
			reported := c.nodes.ever("a-0", isDegraded)
			expectMentions(t, objects.NodeCondition(reported.Object, "HeartbeatDegraded").Message, "episodes", "of the last 20s")
			expectEqual(t, "event type", corev1.EventTypeWarning, c.events.ever(anyName, eventAbout("a-0", "HeartbeatDegraded")).Object.Type)
			tainted := c.nodes.ever("a-0", hasDegradedTaint)
			c.expectMetric(port, "node_lifecycle_manager_degraded_nodes 1")
			c.awaitStatus("a-0", "is degraded", func(n reportedNode) bool { return n.Degraded && strings.Contains(n.Saw, "episodes") })

			notBefore(t, "the first eviction", c.pods.ever(drained[0], objects.Terminating).At, tainted.At, -slack)
			c.pods.ever(drained[len(drained)-1], objects.Terminating)
			var order []string
			var previous time.Time
			for _, request := range manager.proxy.Requests(proxy.All(proxy.Resource("pods/eviction"), proxy.Not(proxy.Name("a-guarded")))) {
				notBefore(t, "evicting "+request.Name, request.At, previous, degradedWindow/20)
				order, previous = append(order, request.Name), request.At
			}
			expectEqual(t, "order", drained, order)
			c.pods.never("a-guarded", objects.Terminating)
			liftBudget()
			c.pods.ever("a-guarded", objects.Terminating)

			cure()
			time.Sleep(quiet + renewInterval)
			cured := time.Now()
			c.createPod(ownedBy("ReplicaSet", objects.Pod("newcomer", "a-0")))
			notBefore(t, "the release", c.nodes.since(cured, "a-0", released).At, cured, degradedWindow/2-2*slack)
			for _, pod := range append(kept, "newcomer") {
				c.pods.never(pod, objects.Terminating)
			}
			expectEqual(t, "plain deletes", 0, manager.proxy.Count(proxy.Verb("delete")))
			expectEqual(t, "writes to a healthy node", admitted, manager.proxy.Count(proxy.All(proxy.Writes, proxy.Name("a-1"))))
		})
	}
}

func TestDegradedVerdictSurvivesARestartAndFollowsTheAction(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 4)
	manager := c.startManager(degradedFlags("taint")...)
	c.awaitAdmitted(nodes...)
	for _, k := range nodes[:2] {
		t.Cleanup(k.Flap(time.Second, time.Second))
	}
	c.nodes.ever("a-0", isDegraded)
	c.nodes.ever("a-1", isDegraded)
	holder := c.nodes.ever(anyName, hasDegradedTaint).Object.Name
	other := map[string]string{"a-0": "a-1", "a-1": "a-0"}[holder]

	manager.terminate()
	restarted := time.Now()
	manager = c.startManager(degradedFlags("taint")...)
	time.Sleep(quiet)
	c.nodes.neverSince(restarted, holder, objects.Not(hasDegradedTaint))
	c.nodes.neverSince(restarted, other, objects.Not(isDegraded))
	c.nodes.never(other, hasDegradedTaint)

	manager.terminate()
	manager = c.startManager(degradedFlags("report")...)
	c.nodes.becomes(holder, func(node *corev1.Node) bool { return isDegraded(node) && !hasDegradedTaint(node) })
	manager.terminate()
	c.startManager(degradedFlags("off")...)
	c.nodes.becomes("a-0", released)
	c.nodes.becomes("a-1", released)
}

func TestRebootsDegradeNoNode(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 4)
	c.startManager(degradedFlags("evict")...)
	c.awaitAdmitted(nodes...)
	for range 2 {
		rebooted := time.Now()
		silence(nodes[0])
		c.nodes.since(rebooted, "a-0", objects.Unknown)
		nodes[0].ResumeNotReady()
		c.nodes.since(rebooted, "a-0", objects.HasTaint(notReady, noSchedule))
		nodes[0].SetReady(true)
		c.nodes.becomes("a-0", objects.Untainted)
	}
	time.Sleep(grace)
	c.nodes.never(anyName, isDegraded)
}

func TestAStallingAPIServerDegradesNoNode(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 4)
	manager := c.startManager(degradedFlags("evict", noElection)...)
	c.awaitAdmitted(nodes...)
	for range 4 {
		must(t, c.cp.APIServer().Freeze())
		time.Sleep(3 * renewInterval)
		must(t, c.cp.APIServer().Thaw())
		time.Sleep(quiet)
	}
	manager.awaitLog(harness.LogSightIsBack)
	time.Sleep(quiet)
	c.nodes.never(anyName, isDegraded)
	if slices.ContainsFunc(c.status().Nodes, func(n reportedNode) bool { return n.Degraded }) {
		t.Error("status calls a node degraded")
	}
}
