package integration

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

func TestParityTolerationsDecideWhenAPodGoes(t *testing.T) {
	const second = "example.com/second"
	c := newCluster(t)
	node := c.addNode("node")
	forever := objects.TolerateForever("")
	withValue := func(value string) corev1.Toleration {
		return corev1.Toleration{Key: maintenance, Operator: corev1.TolerationOpEqual, Value: value, Effect: noExecute}
	}
	evicted := map[string]struct {
		after       time.Duration
		tolerations []corev1.Toleration
	}{
		"no-toleration": {0, nil},
		"one-of-two":    {0, []corev1.Toleration{objects.TolerateForever(maintenance)}},
		"zero":          {0, []corev1.Toleration{objects.Tolerate("", 0)}},
		"negative":      {0, []corev1.Toleration{objects.Tolerate("", -5)}},
		"other-value":   {0, []corev1.Toleration{withValue("disk"), objects.TolerateForever(second)}},
		"other-effect":  {0, []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: noSchedule}}},
		"five-seconds":  {5 * time.Second, []corev1.Toleration{objects.Tolerate("", 5)}},
		"first-match": {5 * time.Second, []corev1.Toleration{
			objects.Tolerate(maintenance, 5), objects.Tolerate(maintenance, 1), forever,
		}},
		"earliest-taint": {5 * time.Second, []corev1.Toleration{
			objects.Tolerate(maintenance, 600), objects.Tolerate(second, 5),
		}},
	}
	spared := map[string][]corev1.Toleration{
		"forever":       {forever},
		"forever-first": {forever, objects.Tolerate(maintenance, 1)},
		"same-value":    {withValue("kernel"), objects.TolerateForever(second)},
	}
	for name, pod := range evicted {
		c.addPod(name, "node", pod.tolerations...)
	}
	for name, tolerations := range spared {
		c.addPod(name, "node", tolerations...)
	}
	c.startSubject()
	c.awaitAdmitted(node)

	tainted := c.updateNode("node", func(node *corev1.Node) {
		node.Spec.Taints = []corev1.Taint{maintenanceTaint, {Key: second, Effect: noExecute}}
	})

	for name, pod := range evicted {
		c.expectEviction(name, tainted, pod.after)
	}
	for name := range spared {
		c.pods.never(name, objects.Terminating)
	}
}

func TestParityComparisonOperatorsInTolerations(t *testing.T) {
	const gate, level = "--feature-gates=TaintTolerationComparisonOperators=true", "example.com/level"
	c := newClusterWithAPIServerFlags(t, gate)
	node := c.addNode("node")
	for name, toleration := range map[string]corev1.Toleration{
		"above-4":  {Operator: corev1.TolerationOpGt, Value: "4"},
		"below-10": {Operator: corev1.TolerationOpLt, Value: "10"},
		"above-5":  {Operator: corev1.TolerationOpGt, Value: "5"},
		"below-5":  {Operator: corev1.TolerationOpLt, Value: "5"},
	} {
		toleration.Key = level
		toleration.Effect = noExecute
		c.addPod(name, "node", toleration)
	}
	if *stock {
		c.startSubject(gate)
	} else {
		c.startSubject()
	}
	c.awaitAdmitted(node)

	tainted := c.addTaint("node", corev1.Taint{Key: level, Value: "5", Effect: noExecute})

	c.expectEviction("above-5", tainted, 0)
	c.expectEviction("below-5", tainted, 0)
	nothingHappensFor(quiet)
	c.pods.never("above-4", objects.Terminating)
	c.pods.never("below-10", objects.Terminating)
}

func TestParityEvictionIsAConditionAndAnOrdinaryDelete(t *testing.T) {
	c := newCluster(t)
	live := c.addNode("live")
	dead := c.addNode("dead")
	generation := c.addPod("pod", "dead", objects.TolerateDownNode(2)...).Generation
	if c.serverVersion().Minor() == 33 {
		// Kubernetes 1.33 counts a pod's generations, but drops them from conditions.
		generation = 0
	}
	c.addPod("defaults", "dead")
	c.startSubject()
	c.awaitAdmitted(live, dead)

	last := dead.Silence()

	c.expectEviction("pod", last.Sent, grace+2*time.Second)
	deleted := c.pods.ever("pod", objects.Terminating).Object
	condition := objects.PodCondition(deleted, corev1.DisruptionTarget)
	expectEqual(t, "the condition", corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, ObservedGeneration: generation,
		Reason: "DeletionByTaintManager", Message: "Taint manager: deleting due to NoExecute taint",
		LastTransitionTime: condition.LastTransitionTime,
	}, condition)
	notBefore(t, "the transition time", condition.LastTransitionTime.Time, last.Sent, grace)
	nothingHappensFor(quiet)
	podsOwn := new(int64(corev1.DefaultTerminationGracePeriodSeconds))
	expectEqual(t, "the deletion's grace period", podsOwn, c.pod("pod").DeletionGracePeriodSeconds)
	c.pods.never("defaults", objects.Terminating)
}

func TestParityRemovingTheTaintCancelsEviction(t *testing.T) {
	c := newCluster(t)
	node := c.addNode("node")
	c.addPod("pod", "node", objects.Tolerate(maintenance, 3))
	c.addPod("canary", "node")
	c.startSubject()
	c.awaitAdmitted(node)
	tainted := c.addTaint("node", maintenanceTaint)
	c.pods.ever("canary", objects.Terminating)

	c.removeTaints("node")
	sleepUntil(tainted, 3*time.Second+quiet)
	c.pods.never("pod", objects.Terminating)

	c.expectEviction("pod", c.addTaint("node", maintenanceTaint), 3*time.Second)
}

func TestParityTolerationCountsFromThePodsArrival(t *testing.T) {
	c := newCluster(t)
	live := c.addNode("live")
	down := c.addNode("down")
	unscheduled := objects.Pod("bound", "", objects.TolerateDownNode(3)...)
	unscheduled.Status = corev1.PodStatus{Phase: corev1.PodPending}
	c.createPod(unscheduled)
	c.startSubject()
	c.awaitAdmitted(live, down)
	down.SetReady(false)
	sleepUntil(c.awaitNoExecute(down)[0], 3*time.Second)

	arrived := time.Now()
	c.addPod("created", "down", objects.TolerateDownNode(3)...)
	must(t, c.client.CoreV1().Pods(metav1.NamespaceDefault).Bind(c.ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: "bound"}, Target: corev1.ObjectReference{Kind: "Node", Name: "down"},
	}, metav1.CreateOptions{}))

	c.expectEviction("created", arrived, 3*time.Second)
	c.expectEviction("bound", arrived, 3*time.Second)
}

func TestParityForeignTaintCountsFromFirstSight(t *testing.T) {
	c := newCluster(t)
	c.addNode("node")
	c.addPod("pod", "node", objects.Tolerate(maintenance, 3))
	longAgo := metav1.NewTime(time.Now().Add(-time.Hour))
	c.addTaint("node", corev1.Taint{Key: maintenance, Effect: noExecute, TimeAdded: &longAgo})
	// The pod too grows older than its toleration, while no controller runs.
	nothingHappensFor(3 * time.Second)

	subject := c.startSubject()

	c.expectEviction("pod", subject.firstSight(), 3*time.Second)
}

func TestParityRewritingAForeignTaintDoesNotRestartItsCount(t *testing.T) {
	const tolerated, period = 8 * time.Second, 3 * time.Second
	c := newCluster(t)
	rewrites := map[string]func(*corev1.Taint){
		"time-added": func(taint *corev1.Taint) { taint.TimeAdded = new(metav1.Now()) },
		"value":      func(taint *corev1.Taint) { taint.Value += "-again" },
	}
	c.startSubject()
	for name := range rewrites {
		c.awaitAdmitted(c.addNode(name))
		c.addPod(name, name, objects.Tolerate(maintenance, int64(tolerated.Seconds())))
	}

	began := time.Now()
	for name := range rewrites {
		c.addTaint(name, maintenanceTaint)
	}
	for after := period; after < tolerated; after += period {
		sleepUntil(began, after)
		for name, rewrite := range rewrites {
			c.updateNode(name, func(node *corev1.Node) { rewrite(&node.Spec.Taints[0]) })
		}
	}

	for name := range rewrites {
		c.expectEviction(name, began, tolerated)
	}
}

func TestParityTerminatingPodGetsTheConditionAtItsDeadline(t *testing.T) {
	c := newCluster(t)
	live := c.addNode("live")
	dead := c.addNode("dead")
	c.addPod("pod", "dead", objects.TolerateDownNode(2)...)
	c.startSubject()
	c.awaitAdmitted(live, dead)

	last := dead.Silence()
	c.terminatePod("pod")

	targeted := c.pods.ever("pod", func(pod *corev1.Pod) bool {
		return objects.PodCondition(pod, corev1.DisruptionTarget).Status == corev1.ConditionTrue
	})
	notBefore(t, "the condition", targeted.At, last.Sent, grace+2*time.Second)
	notAfter(t, "the condition", targeted.At, last.Sent, grace+2*time.Second+rounding+slack)
	condition := objects.PodCondition(targeted.Object, corev1.DisruptionTarget)
	expectEqual(t, "the condition's reason", "DeletionByTaintManager", condition.Reason)
}
