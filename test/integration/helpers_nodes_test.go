package integration

import (
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/util/retry"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/storage"
)

const (
	notReady    = corev1.TaintNodeNotReady
	unreachable = corev1.TaintNodeUnreachable
	noSchedule  = corev1.TaintEffectNoSchedule
	noExecute   = corev1.TaintEffectNoExecute
	// maintenance is an operator's taint.
	maintenance = "example.com/maintenance"
)

// maintenanceTaint evicts the pods that do not tolerate it, at no rate limit.
var maintenanceTaint = corev1.Taint{Key: maintenance, Value: "kernel", Effect: noExecute}

// register creates a node with a running kubelet.
func (c *cluster) register(node *corev1.Node) *kubelet.Kubelet {
	c.t.Helper()
	k, err := c.fleet.Register(c.ctx, node)
	must(c.t, err)
	return k
}

// addNode registers a healthy node in zone a.
func (c *cluster) addNode(name string) *kubelet.Kubelet {
	c.t.Helper()
	return c.register(objects.Node(name, "a"))
}

// addNodes registers healthy nodes named ZONE-0, ZONE-1 and so on.
func (c *cluster) addNodes(zone string, count int) []*kubelet.Kubelet {
	c.t.Helper()
	kubelets := make([]*kubelet.Kubelet, count)
	for i := range kubelets {
		kubelets[i] = c.register(objects.Node(fmt.Sprintf("%s-%d", zone, i), zone))
	}
	return kubelets
}

// threeZones returns nine nodes, each with a pod of its own name that tolerates nothing.
func (c *cluster) threeZones() []*kubelet.Kubelet {
	c.t.Helper()
	nodes := slices.Concat(c.addNodes("a", 3), c.addNodes("b", 3), c.addNodes("c", 3))
	c.addPodEach(0, nodes...)
	return nodes
}

// createNode creates a node that has no kubelet and no Lease.
func (c *cluster) createNode(node *corev1.Node) {
	c.t.Helper()
	_, err := c.client.CoreV1().Nodes().Create(c.ctx, node, metav1.CreateOptions{})
	must(c.t, err)
}

// storeNodes puts many nodes without kubelets straight into etcd, which is far quicker than creating them.
func (c *cluster) storeNodes(prefix string, count int, taints ...corev1.Taint) {
	c.t.Helper()
	var nodes []runtime.Object
	for i := range count {
		node := objects.Node(fmt.Sprint(prefix, i), "a")
		node.UID = uuid.NewUUID()
		node.CreationTimestamp = metav1.Now()
		node.Spec.Taints = taints
		nodes = append(nodes, node)
	}
	must(c.t, storage.Put(c.ctx, c.cp.Etcd, slices.Values(nodes)))
}

// endlessGrace keeps nodes without kubelets from costing any writes.
const endlessGrace = "--node-monitor-grace-period=1h"

// node reads a node from the API server.
func (c *cluster) node(name string) *corev1.Node {
	c.t.Helper()
	node, err := c.client.CoreV1().Nodes().Get(c.ctx, name, metav1.GetOptions{})
	must(c.t, err)
	return node
}

// updateNode changes a node's metadata or spec. It returns a time just before the write, and only once
// the record holds that write.
func (c *cluster) updateNode(name string, change func(*corev1.Node)) time.Time {
	c.t.Helper()
	var began time.Time
	var written string
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node := c.node(name)
		change(node)
		began = time.Now()
		updated, err := c.client.CoreV1().Nodes().Update(c.ctx, node, metav1.UpdateOptions{})
		if err != nil {
			return err
		}
		written = updated.ResourceVersion
		return nil
	})
	must(c.t, err)
	c.nodes.ever(name, func(node *corev1.Node) bool { return node.ResourceVersion == written })
	return began
}

// deleteNode deletes a Node, and leaves its Lease and pods.
func (c *cluster) deleteNode(name string) {
	c.t.Helper()
	must(c.t, c.client.CoreV1().Nodes().Delete(c.ctx, name, metav1.DeleteOptions{}))
}

// addTaint adds a taint by hand, and returns a time just before that.
func (c *cluster) addTaint(name string, taint corev1.Taint) time.Time {
	c.t.Helper()
	return c.updateNode(name, func(node *corev1.Node) { node.Spec.Taints = append(node.Spec.Taints, taint) })
}

// removeTaints removes all of a node's taints by hand.
func (c *cluster) removeTaints(name string) {
	c.t.Helper()
	c.updateNode(name, func(node *corev1.Node) { node.Spec.Taints = nil })
}

// excludeFromDisruption leaves nodes out of their zones' counts.
func (c *cluster) excludeFromDisruption(kubelets ...*kubelet.Kubelet) {
	c.t.Helper()
	for _, k := range kubelets {
		c.updateNode(k.Name(), func(node *corev1.Node) { node.Labels["node.kubernetes.io/exclude-disruption"] = "" })
	}
}

// writeLease stands in for a kubelet, with any renewTime.
func (c *cluster) writeLease(name string, renewTime time.Time) {
	c.t.Helper()
	c.writeLeaseSpec(name, coordinationv1.LeaseSpec{
		RenewTime:            new(metav1.NewMicroTime(renewTime)),
		LeaseDurationSeconds: new(int32(4 * renewInterval.Seconds())),
	})
}

// writeLeaseSpec creates or replaces a node's Lease.
func (c *cluster) writeLeaseSpec(name string, spec coordinationv1.LeaseSpec) {
	c.t.Helper()
	leases := c.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	lease, err := leases.Get(c.ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
		_, err = leases.Create(c.ctx, lease, metav1.CreateOptions{})
		must(c.t, err)
		return
	}
	must(c.t, err)
	lease.Spec = spec
	_, err = leases.Update(c.ctx, lease, metav1.UpdateOptions{})
	must(c.t, err)
}

// each does one thing to many kubelets: each(nodes, (*kubelet.Kubelet).Resume).
func each(kubelets []*kubelet.Kubelet, do func(*kubelet.Kubelet)) {
	for _, k := range kubelets {
		do(k)
	}
}

// silence stops kubelets.
func silence(kubelets ...*kubelet.Kubelet) {
	each(kubelets, func(k *kubelet.Kubelet) { k.Silence() })
}

// silenceInTurn spreads the last heartbeats of kubelets over most of one renewal interval.
func silenceInTurn(kubelets ...*kubelet.Kubelet) {
	step := renewInterval * 8 / 10 / time.Duration(len(kubelets))
	silenceWithSpacing(step, kubelets...)
}

// silenceWithSpacing has each kubelet renew once more and then stop, one step after the one before.
func silenceWithSpacing(step time.Duration, kubelets ...*kubelet.Kubelet) {
	turns := time.NewTicker(step)
	defer turns.Stop()
	for _, k := range kubelets {
		<-turns.C
		k.SetRenewInterval(renewInterval) // This renews at once.
		time.AfterFunc(renewInterval/2, func() { k.Silence() })
	}
}

// setReady has kubelets post their Ready condition.
func setReady(ready bool, kubelets ...*kubelet.Kubelet) {
	each(kubelets, func(k *kubelet.Kubelet) { k.SetReady(ready) })
}

// failBeforeStart makes nodes not Ready while no controller runs, so that it finds them all at once.
func (c *cluster) failBeforeStart(kubelets ...*kubelet.Kubelet) {
	c.t.Helper()
	setReady(false, kubelets...)
	for _, k := range kubelets {
		c.nodes.becomes(k.Name(), objects.HasCondition(corev1.NodeReady, corev1.ConditionFalse))
	}
}

// awaitHeartbeats waits until a kubelet has tried some more heartbeats.
func (c *cluster) awaitHeartbeats(k *kubelet.Kubelet, more int) {
	c.t.Helper()
	wanted := len(k.Heartbeats()) + more
	eventually(c.t, fmt.Sprintf("%s has sent %d more heartbeats", k.Name(), more), func() bool {
		return len(k.Heartbeats()) >= wanted
	})
}

// awaitAdmitted waits until a controller has lifted the taint that admission put on each new node.
func (c *cluster) awaitAdmitted(kubelets ...*kubelet.Kubelet) {
	c.t.Helper()
	for _, k := range kubelets {
		c.nodes.ever(k.Name(), objects.Not(objects.HasTaint(notReady, noSchedule)))
	}
}

// awaitNoExecute returns when each node first had a NoExecute taint, earliest first.
func (c *cluster) awaitNoExecute(kubelets ...*kubelet.Kubelet) []time.Time {
	c.t.Helper()
	return c.awaitNoExecuteSince(time.Time{}, kubelets...)
}

// awaitNoExecuteSince is awaitNoExecute for the taints seen at or after a time.
func (c *cluster) awaitNoExecuteSince(since time.Time, kubelets ...*kubelet.Kubelet) []time.Time {
	c.t.Helper()
	var times []time.Time
	for _, k := range kubelets {
		times = append(times, c.nodes.since(since, k.Name(), objects.HasNoExecute).At)
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

// expectNoNoExecute fails the test if any of the nodes has ever had a NoExecute taint.
func (c *cluster) expectNoNoExecute(kubelets ...*kubelet.Kubelet) {
	c.t.Helper()
	for _, k := range kubelets {
		c.nodes.never(k.Name(), objects.HasNoExecute)
	}
}

// expectOnlyDead waits for a node to be marked and tainted within two grace periods of a time, and
// fails the test if any of the live ones was ever marked.
func (c *cluster) expectOnlyDead(dead *kubelet.Kubelet, from time.Time, grace time.Duration, live []*kubelet.Kubelet) {
	c.t.Helper()
	marked := c.nodes.ever(dead.Name(), objects.Unknown)
	notAfter(c.t, "Ready=Unknown on "+dead.Name(), marked.At, from, 2*grace)
	c.awaitNoExecute(dead)
	nothingHappensFor(quiet)
	for _, k := range live {
		c.nodes.never(k.Name(), objects.Unknown)
	}
}

// hasOnlyTaints matches nodes with exactly these taints, each written as KEY:EFFECT.
func hasOnlyTaints(want ...string) func(*corev1.Node) bool {
	return func(node *corev1.Node) bool {
		return slices.Equal(sorted(taintsOf(node)), sorted(want))
	}
}

// taintedAs matches nodes that carry both effects of one lifecycle taint, and nothing else.
func taintedAs(key string) func(*corev1.Node) bool {
	return hasOnlyTaints(key+":NoSchedule", key+":NoExecute")
}

func taintsOf(node *corev1.Node) []string {
	var taints []string
	for _, taint := range node.Spec.Taints {
		taints = append(taints, taint.Key+":"+string(taint.Effect))
	}
	return taints
}
