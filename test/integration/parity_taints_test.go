package integration

import (
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// expectTimeAdded fails the test unless all of a node's taints were added between a time and now.
func expectTimeAdded(t *testing.T, node *corev1.Node, since time.Time) {
	t.Helper()
	for _, taint := range node.Spec.Taints {
		what := "the timeAdded of " + taint.ToString()
		if taint.TimeAdded == nil {
			t.Errorf("%s is missing", what)
			continue
		}
		notBefore(t, what, taint.TimeAdded.Time, since.Truncate(time.Second), 0)
		notAfter(t, what, taint.TimeAdded.Time, time.Now(), rounding)
	}
}

func TestParityNoScheduleTaintsFollowConditionsBothWays(t *testing.T) {
	c := newCluster(t)
	node := c.addNode("node")
	c.nodes.becomes("node", hasOnlyTaints("node.kubernetes.io/not-ready:NoSchedule"))
	c.startSubject()
	c.nodes.becomes("node", objects.Untainted)

	for kind, key := range map[corev1.NodeConditionType]string{
		corev1.NodeMemoryPressure:     "node.kubernetes.io/memory-pressure",
		corev1.NodeDiskPressure:       "node.kubernetes.io/disk-pressure",
		corev1.NodePIDPressure:        "node.kubernetes.io/pid-pressure",
		corev1.NodeNetworkUnavailable: "node.kubernetes.io/network-unavailable",
	} {
		began := time.Now()
		node.SetCondition(kind, corev1.ConditionTrue)
		expectTimeAdded(t, c.nodes.becomes("node", hasOnlyTaints(key+":NoSchedule")).Object, began)
		node.SetCondition(kind, corev1.ConditionFalse)
		c.nodes.becomes("node", objects.Untainted)
	}

	c.updateNode("node", func(node *corev1.Node) { node.Spec.Unschedulable = true })
	c.nodes.becomes("node", hasOnlyTaints("node.kubernetes.io/unschedulable:NoSchedule"))
	c.updateNode("node", func(node *corev1.Node) { node.Spec.Unschedulable = false })
	c.nodes.becomes("node", objects.Untainted)
}

func TestParityLifecycleTaintsFollowReadiness(t *testing.T) {
	c := newCluster(t)
	live := c.addNode("live")
	node := c.addNode("node")
	c.startSubject()
	c.awaitAdmitted(live, node)
	began := time.Now()

	node.SetReady(false)
	expectTimeAdded(t, c.nodes.becomes("node", taintedAs(notReady)).Object, began)
	node.Silence()
	expectTimeAdded(t, c.nodes.becomes("node", taintedAs(unreachable)).Object, began)
	node.ResumeNotReady()
	c.nodes.becomes("node", taintedAs(notReady))
	node.SetReady(true)
	c.nodes.becomes("node", objects.Untainted)
	c.nodes.never("live", objects.HasNoExecute)
}

func TestParityTaintsChangedByHandArePutRight(t *testing.T) {
	c := newCluster(t)
	healthy := c.addNode("healthy")
	down := c.addNode("down")
	c.startSubject()
	c.awaitAdmitted(healthy, down)
	down.SetReady(false)
	c.nodes.becomes("down", taintedAs(notReady))

	c.removeTaints("down")
	c.nodes.becomes("down", taintedAs(notReady))

	for _, taint := range []corev1.Taint{
		{Key: corev1.TaintNodeDiskPressure, Effect: noSchedule},
		{Key: corev1.TaintNodeUnschedulable, Effect: noSchedule},
		{Key: unreachable, Effect: noSchedule},
		{Key: unreachable, Effect: noExecute},
		{Key: notReady, Effect: noExecute},
	} {
		c.addTaint("healthy", taint)
		c.nodes.becomes("healthy", objects.Untainted)
	}
}

func TestParityForeignTaintsAreNeverTouched(t *testing.T) {
	c := newCluster(t)
	foreign := []corev1.Taint{
		{Key: maintenance, Value: "kernel", Effect: noSchedule},
		{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: noExecute},
		{Key: unreachable, Effect: corev1.TaintEffectPreferNoSchedule},
		{Key: corev1.TaintNodeDiskPressure, Effect: noExecute},
	}
	node := objects.Node("node", "a")
	node.Spec.Taints = foreign
	live := c.addNode("live")
	k := c.register(node)
	c.startSubject()
	c.awaitAdmitted(live, k)

	k.Silence()
	c.nodes.becomes("node", objects.HasTaint(unreachable, noExecute))
	k.Resume()
	c.nodes.becomes("node", func(node *corev1.Node) bool { return len(node.Spec.Taints) == len(foreign) })

	for _, taint := range foreign {
		c.nodes.never("node", func(node *corev1.Node) bool { return !slices.Contains(node.Spec.Taints, taint) })
	}
}

func TestParityBetaLabelsFollowTheStableOnes(t *testing.T) {
	const betaOS, betaArch = "beta.kubernetes.io/os", "beta.kubernetes.io/arch"
	c := newCluster(t)
	stable := map[string]string{corev1.LabelOSStable: "windows", corev1.LabelArchStable: "arm64"}
	both := map[string]string{betaOS: "windows", betaArch: "arm64"}
	maps.Copy(both, stable)
	betaOnly := map[string]string{betaOS: "linux"}
	for name, labels := range map[string]map[string]string{"stable-only": stable, "beta-only": betaOnly} {
		node := objects.Node(name, "")
		node.Labels = labels
		c.register(node)
	}
	c.startSubject()
	copied := func(node *corev1.Node) bool {
		return node.Labels[betaOS] == "windows" && node.Labels[betaArch] == "arm64"
	}

	expectEqual(t, "labels", both, c.nodes.becomes("stable-only", copied).Object.Labels)
	c.updateNode("stable-only", func(node *corev1.Node) { node.Labels[betaArch] = "s390x" })
	c.nodes.becomes("stable-only", copied)
	expectEqual(t, "labels", betaOnly, c.nodes.becomes("beta-only", objects.Untainted).Object.Labels)
}
