package integration

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/recorder"
)

// The short timings of all tests.
const (
	renewInterval = time.Second
	monitorPeriod = 500 * time.Millisecond
	grace         = 4 * time.Second
	// patience bounds every wait for something that must happen.
	patience = 40 * time.Second
	// startupPatience bounds the start of an API server, which needs seconds of CPU.
	startupPatience = 3 * time.Minute
	// slack is what a busy machine may add to a time that the contract promises.
	slack = 3 * time.Second
	// quiet is long enough for a controller to do what it must not.
	quiet = 2 * time.Second
)

const (
	notReady    = corev1.TaintNodeNotReady
	unreachable = corev1.TaintNodeUnreachable
	noSchedule  = corev1.TaintEffectNoSchedule
	noExecute   = corev1.TaintEffectNoExecute
	// maintenance is an operator's taint.
	maintenance = "example.com/maintenance"
)

// cluster is one test's own control plane, kubelets and record. Its methods end the test on an error.
type cluster struct {
	t   *testing.T
	ctx context.Context
	cp  *controlplane.ControlPlane
	// client is an administrator's, and bypasses the fault proxies.
	client kubernetes.Interface
	fleet  *kubelet.Fleet

	nodes  observed[*corev1.Node]
	pods   observed[*corev1.Pod]
	events observed[*corev1.Event]

	// spoiled keeps the control plane from being used again. Set it in a test that changes more than
	// wipedPrefixes covers.
	spoiled bool
}

// newCluster makes the test parallel, and gives it an empty cluster with no controller.
func newCluster(t *testing.T) *cluster {
	t.Helper()
	return newClusterWithAPIServerFlags(t)
}

// newClusterWithAPIServerFlags pays for a new control plane, if there are any flags.
func newClusterWithAPIServerFlags(t *testing.T, flags ...string) *cluster {
	t.Helper()
	t.Parallel()
	return openCluster(t, flags...)
}

// openCluster leaves it to the test when to become parallel.
func openCluster(t *testing.T, flags ...string) *cluster {
	t.Helper()
	c := &cluster{t: t, ctx: t.Context(), spoiled: len(flags) > 0}
	starting, cancel := context.WithTimeout(c.ctx, startupPatience)
	defer cancel()
	var err error
	c.cp, err = controlPlanes.take(starting, flags)
	must(t, err)
	t.Cleanup(func() {
		if c.spoiled || t.Failed() {
			must(t, c.cp.Stop())
		} else {
			must(t, controlPlanes.giveBack(c.cp))
		}
	})
	c.client = c.cp.Client

	c.fleet, err = kubelet.NewFleet(c.ctx, c.cp.Config, kubelet.Options{RenewInterval: renewInterval})
	must(t, err)
	t.Cleanup(c.fleet.Stop)

	record, err := recorder.Start(c.ctx, c.client)
	must(t, err)
	c.nodes = observed[*corev1.Node]{t, &record.Nodes}
	c.pods = observed[*corev1.Pod]{t, &record.Pods}
	c.events = observed[*corev1.Event]{t, &record.Events}
	t.Cleanup(func() {
		if t.Failed() {
			var timeline strings.Builder
			for _, change := range record.Timeline() {
				fmt.Fprintf(&timeline, "%s %s %s\n", change.At.Format(clock), change.Object, change.What)
			}
			t.Logf("seen through the API:\n%s", &timeline)
		}
	})
	return c
}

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

// createNode creates a node that has no kubelet and no Lease.
func (c *cluster) createNode(node *corev1.Node) {
	c.t.Helper()
	_, err := c.client.CoreV1().Nodes().Create(c.ctx, node, metav1.CreateOptions{})
	must(c.t, err)
}

// createPod creates a pod with its status.
func (c *cluster) createPod(pod *corev1.Pod) *corev1.Pod {
	c.t.Helper()
	created, err := objects.CreatePod(c.ctx, c.client, pod)
	must(c.t, err)
	return created
}

// addPod creates a ready pod on a node.
func (c *cluster) addPod(name, node string, tolerations ...corev1.Toleration) *corev1.Pod {
	c.t.Helper()
	return c.createPod(objects.Pod(name, node, tolerations...))
}

// addPodEach gives each node a pod of its own name, which tolerates a down node for some seconds.
func (c *cluster) addPodEach(seconds int64, kubelets ...*kubelet.Kubelet) {
	c.t.Helper()
	for _, k := range kubelets {
		c.addPod(k.Name(), k.Name(), objects.TolerateDownNode(seconds)...)
	}
}

// node reads a node from the API server.
func (c *cluster) node(name string) *corev1.Node {
	c.t.Helper()
	node, err := c.client.CoreV1().Nodes().Get(c.ctx, name, metav1.GetOptions{})
	must(c.t, err)
	return node
}

// pod reads a pod from the API server.
func (c *cluster) pod(name string) *corev1.Pod {
	c.t.Helper()
	pod, err := c.client.CoreV1().Pods(metav1.NamespaceDefault).Get(c.ctx, name, metav1.GetOptions{})
	must(c.t, err)
	return pod
}

// removePod deletes a pod at once.
func (c *cluster) removePod(name string) {
	c.t.Helper()
	must(c.t, c.client.CoreV1().Pods(metav1.NamespaceDefault).Delete(c.ctx, name, *metav1.NewDeleteOptions(0)))
}

// terminatePod deletes a pod in the ordinary way, which leaves it to its kubelet.
func (c *cluster) terminatePod(name string) {
	c.t.Helper()
	must(c.t, c.client.CoreV1().Pods(metav1.NamespaceDefault).Delete(c.ctx, name, metav1.DeleteOptions{}))
}

// updateNode changes a node's metadata or spec. It returns a time just before the write, and only once
// the record holds that write.
func (c *cluster) updateNode(name string, change func(*corev1.Node)) time.Time {
	c.t.Helper()
	var began time.Time
	var updated *corev1.Node
	must(c.t, retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		node := c.node(name)
		change(node)
		began = time.Now()
		updated, err = c.client.CoreV1().Nodes().Update(c.ctx, node, metav1.UpdateOptions{})
		return err
	}))
	c.nodes.ever(name, func(node *corev1.Node) bool { return node.ResourceVersion == updated.ResourceVersion })
	return began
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

// writeLease stands in for a kubelet, with any renewTime.
func (c *cluster) writeLease(name string, renewTime time.Time) {
	c.t.Helper()
	c.writeLeaseSpec(name, coordinationv1.LeaseSpec{
		RenewTime: new(metav1.NewMicroTime(renewTime)), LeaseDurationSeconds: new(int32(4 * renewInterval.Seconds())),
	})
}

func (c *cluster) writeLeaseSpec(name string, spec coordinationv1.LeaseSpec) {
	c.t.Helper()
	leases := c.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	lease, err := leases.Get(c.ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = leases.Create(c.ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{})
	} else if err == nil {
		lease.Spec = spec
		_, err = leases.Update(c.ctx, lease, metav1.UpdateOptions{})
	}
	must(c.t, err)
}

// awaitAdmitted waits until a controller has lifted the taint that admission put on each new node.
func (c *cluster) awaitAdmitted(kubelets ...*kubelet.Kubelet) {
	c.t.Helper()
	for _, k := range kubelets {
		c.nodes.ever(k.Name(), objects.Not(objects.HasTaint(notReady, noSchedule)))
	}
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

// setReady has kubelets post their Ready condition.
func setReady(ready bool, kubelets ...*kubelet.Kubelet) {
	each(kubelets, func(k *kubelet.Kubelet) { k.SetReady(ready) })
}
