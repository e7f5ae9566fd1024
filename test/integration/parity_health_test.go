package integration

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

var kubeletConditions = append(objects.PressureConditions(), corev1.NodeReady)

func TestParitySilentNodeGoesUnknownAndNothingElseChanges(t *testing.T) {
	c := newCluster(t)
	c.addNode("live")
	node := objects.Node("dead", "a")
	network := objects.KubeletCondition(corev1.NodeNetworkUnavailable, corev1.ConditionFalse)
	node.Status.Conditions = append(node.Status.Conditions, network)
	node.Status.Capacity = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4")}
	node.Status.Images = []corev1.ContainerImage{{Names: []string{"example.invalid/app"}, SizeBytes: 1}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: "dead"}}
	dead := c.register(node)
	c.startSubject()
	c.awaitAdmitted(dead)
	want := c.node("dead").Status

	last := dead.Silence()
	unknown := c.nodes.ever("dead", objects.Unknown)

	onTime(t, "Unknown", unknown.At, last.Sent, grace)
	for i := range want.Conditions {
		condition := &want.Conditions[i]
		if condition.Type == corev1.NodeNetworkUnavailable {
			continue
		}
		condition.Status = corev1.ConditionUnknown
		condition.Reason = "NodeStatusUnknown"
		condition.Message = "Kubelet stopped posting node status."
		condition.LastTransitionTime = objects.NodeCondition(unknown.Object, condition.Type).LastTransitionTime
		onTime(t, "the transition time", condition.LastTransitionTime.Time, last.Sent, grace-time.Second)
	}
	expectEqual(t, "status", want, unknown.Object.Status)
	c.nodes.never("live", objects.Unknown)
}

func TestParityNodeThatNeverPostedGetsTheStartupGrace(t *testing.T) {
	const startupGrace = 7 * time.Second
	c := newCluster(t)
	live := c.addNode("live")
	c.startSubject("--node-startup-grace-period=" + startupGrace.String())
	c.awaitAdmitted(live)

	c.createNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "mute"}})
	renewing := c.register(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "renewing"}})
	unknown := c.nodes.ever("mute", objects.Unknown)

	created := unknown.Object.CreationTimestamp
	notBefore(t, "Unknown", unknown.At, created.Time, startupGrace)
	for _, kind := range kubeletConditions {
		got := objects.NodeCondition(unknown.Object, kind)
		expectEqual(t, string(kind), corev1.NodeCondition{
			Type:               kind,
			Status:             corev1.ConditionUnknown,
			Reason:             "NodeStatusNeverUpdated",
			Message:            "Kubelet never posted node status.",
			LastHeartbeatTime:  created,
			LastTransitionTime: got.LastTransitionTime,
		}, got)
		notBefore(t, "the transition time", got.LastTransitionTime.Time, created.Time, startupGrace)
	}

	// A Lease counts as a heartbeat even for a node with no Ready condition.
	last := renewing.Silence()
	onTime(t, "Unknown", c.nodes.ever("renewing", objects.Unknown).At, last.Sent, startupGrace)
}

func TestParityEitherKindOfHeartbeatKeepsANodeAlive(t *testing.T) {
	c := newCluster(t)
	byLease := c.addNode("by-lease")
	byStatus := c.addNode("by-status")
	byStatus.SetStatusOnly(true)
	c.startSubject()
	c.awaitAdmitted(byLease, byStatus)

	nothingHappensFor(grace + quiet)
	c.nodes.never(anyName, objects.Unknown)

	last := byStatus.Silence()
	// A status in the same second as the one before it changes nothing, so allow for one lost.
	onTime(t, "Unknown", c.nodes.ever("by-status", objects.Unknown).At, last.Sent, grace-time.Second)
}

func TestParityNodeFirstSeenGetsAFullGracePeriodWhateverItsClock(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 3)
	skews := map[string]time.Duration{"behind": -time.Hour, "ahead": time.Hour}
	for name, skew := range skews {
		node := objects.Node(name, "a")
		for i := range node.Status.Conditions {
			node.Status.Conditions[i].LastHeartbeatTime = metav1.NewTime(time.Now().Add(skew))
		}
		c.createNode(node)
		c.writeLease(name, time.Now().Add(skew))
	}

	subject := c.startSubject()

	firstSight := subject.firstSight()
	for name := range skews {
		onTime(t, name+" Unknown", c.nodes.ever(name, objects.Unknown).At, firstSight, grace)
	}
}

func TestParityPodsOfASilentNodeAreMarkedNotReady(t *testing.T) {
	c := newCluster(t)
	live := c.addNode("live")
	dead := c.addNode("dead")
	daemon := ownedBy("DaemonSet", objects.Pod("daemon", "dead", objects.TolerateForever("")))
	mirror := objects.Pod("mirror", "dead", objects.TolerateForever(""))
	mirror.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
	pending := objects.Pod("pending", "dead")
	pending.Status = corev1.PodStatus{Phase: corev1.PodPending}
	failing := objects.Pod("failing", "dead")
	failing.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: "ContainersNotReady"},
	}
	marked := []*corev1.Pod{c.addPod("plain", "dead"), c.createPod(daemon), c.createPod(mirror)}
	untouched := []*corev1.Pod{c.addPod("elsewhere", "live"), c.createPod(pending), c.createPod(failing)}
	c.startSubject()
	c.awaitAdmitted(live, dead)

	last := dead.Silence()

	for _, before := range marked {
		after := c.pods.ever(before.Name, objects.PodNotReady)
		notBefore(t, "the mark", after.At, last.Sent, grace)
		got := objects.PodCondition(after.Object, corev1.PodReady)
		notBefore(t, "the transition time", got.LastTransitionTime.Time, last.Sent, grace-time.Second)
		want := before.DeepCopy()
		for i := range want.Status.Conditions {
			ready := &want.Status.Conditions[i]
			if ready.Type == corev1.PodReady {
				ready.Status = corev1.ConditionFalse
				ready.LastTransitionTime = got.LastTransitionTime
			}
		}
		expectEqual(t, before.Name+"'s status", want.Status, after.Object.Status)
		expectEqual(t, before.Name+"'s spec", want.Spec, after.Object.Spec)
	}
	nothingHappensFor(quiet)
	for _, before := range untouched {
		expectEqual(t, before.Name+"'s version", before.ResourceVersion, c.pod(before.Name).ResourceVersion)
	}
}

func TestParityOnlyTheKubeletMakesThingsReadyAgain(t *testing.T) {
	c := newCluster(t)
	live := c.addNode("live")
	node := c.addNode("node")
	c.addPod("pod", "node")
	c.startSubject()
	c.awaitAdmitted(live, node)
	node.Silence()
	marked := c.pods.ever("pod", objects.PodNotReady)
	unknown := c.nodes.ever("node", objects.Unknown)

	for range 3 {
		c.writeLease("node", time.Now())
		nothingHappensFor(renewInterval)
	}
	c.nodes.neverSince(unknown.At, "node", objects.Ready)
	c.pods.neverSince(marked.At, "pod", objects.PodReady)

	node.Resume()
	c.nodes.becomes("node", objects.Untainted)
	c.pods.becomes("pod", objects.PodReady)
}

func TestParityEvents(t *testing.T) {
	c := newCluster(t)
	live := c.addNode("live")
	dead := c.addNode("dead")
	c.addPod("evicted", "dead", objects.TolerateDownNode(2)...)
	c.addPod("spared", "dead")
	c.startSubject()
	c.awaitAdmitted(live, dead)

	dead.Silence()
	c.pods.ever("evicted", objects.Terminating)
	dead.Resume()
	c.nodes.becomes("dead", objects.Untainted)
	live.Stop()
	c.deleteNode("live")

	type event struct{ Kind, Type, Source string }
	aboutNode := event{Kind: "Node", Type: "Normal", Source: "node-controller"}
	aboutMark := event{Kind: "Pod", Type: "Warning", Source: "node-controller"}
	aboutEviction := event{Kind: "Pod", Type: "Normal", Source: "taint-eviction-controller"}
	expectEvent := func(want event, name, reason, message string) {
		t.Helper()
		got := c.events.ever(anyName, eventAbout(name, reason)).Object
		what := reason + " about " + name
		expectEqual(t, what, want, event{Kind: got.InvolvedObject.Kind, Type: got.Type, Source: got.Source.Component})
		expectEqual(t, "the message of "+what, message, got.Message)
	}
	expectEvent(aboutNode, "live", "RegisteredNode", "Node live event: Registered Node live in Controller")
	expectEvent(aboutNode, "live", "RemovingNode", "Node live event: Removing Node live from Controller")
	expectEvent(aboutNode, "dead", "NodeNotReady", "Node dead status is now: NodeNotReady")
	expectEvent(aboutMark, "spared", "NodeNotReady", "Node is not ready")
	expectEvent(aboutEviction, "evicted", "TaintManagerEviction", "Marking for deletion Pod default/evicted")
	expectEvent(aboutEviction, "spared", "TaintManagerEviction", "Cancelling deletion of Pod default/spared")
}
