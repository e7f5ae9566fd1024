package integration

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// createPod creates a pod with its status.
func (c *cluster) createPod(pod *corev1.Pod) *corev1.Pod {
	c.t.Helper()
	created, err := objects.CreatePod(c.ctx, c.client, pod)
	must(c.t, err)
	return created
}

// createPods creates pods with their status, and returns their names.
func (c *cluster) createPods(pods ...*corev1.Pod) []string {
	c.t.Helper()
	var names []string
	for _, pod := range pods {
		names = append(names, c.createPod(pod).Name)
	}
	return names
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

// addOldPod creates a pod that arrived a day ago. Only etcd lets us say so.
func (c *cluster) addOldPod(name, node string, tolerations ...corev1.Toleration) {
	c.t.Helper()
	pod := c.addPod(name, node, tolerations...)
	pod.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
	pod.ResourceVersion = ""
	pod.CreationTimestamp = metav1.NewTime(time.Now().Add(-24 * time.Hour))
	for i := range pod.Status.Conditions {
		pod.Status.Conditions[i].LastTransitionTime = pod.CreationTimestamp
	}
	stored, err := json.Marshal(pod)
	must(c.t, err)
	_, err = c.cp.Etcd.Put(c.ctx, "/registry/pods/default/"+name, string(stored))
	must(c.t, err)
}

// addPodDueForEviction adds the covered pod "pod", on the node "node" whose taint it does not tolerate.
func (c *cluster) addPodDueForEviction() {
	c.t.Helper()
	c.addNode("node")
	c.createPod(covered(objects.Pod("pod", "node")))
	c.addTaint("node", maintenanceTaint)
}

// addReplica adds a pod of the Deployment app, named after its node.
func (c *cluster) addReplica(app, node string, tolerations ...corev1.Toleration) {
	c.t.Helper()
	pod := ownedBy("ReplicaSet", objects.Pod(app+"-"+node, node, tolerations...))
	pod.OwnerReferences[0].Name = app + "-abc"
	pod.Labels = map[string]string{"app": app, "pod-template-hash": "abc"}
	c.createPod(pod)
}

// ownedBy gives a pod a controller of some kind.
func ownedBy(kind string, pod *corev1.Pod) *corev1.Pod {
	pod.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "apps/v1", Kind: kind, Name: "owner", UID: "owner", Controller: new(true)},
	}
	return pod
}

// labelled gives a pod the label app=NAME, by which protect and addService select it.
func labelled(pod *corev1.Pod) *corev1.Pod {
	pod.Labels = map[string]string{"app": pod.Name}
	return pod
}

// pod reads a pod from the API server.
func (c *cluster) pod(name string) *corev1.Pod {
	c.t.Helper()
	pod, err := c.client.CoreV1().Pods(metav1.NamespaceDefault).Get(c.ctx, name, metav1.GetOptions{})
	must(c.t, err)
	return pod
}

// setTolerations replaces a pod's tolerations.
func (c *cluster) setTolerations(name string, tolerations []corev1.Toleration) {
	c.t.Helper()
	pod := c.pod(name)
	pod.Spec.Tolerations = tolerations
	_, err := c.client.CoreV1().Pods(pod.Namespace).Update(c.ctx, pod, metav1.UpdateOptions{})
	must(c.t, err)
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

// addService adds the Service test-APP, which selects the pods labelled app=APP.
func (c *cluster) addService(app string) {
	c.t.Helper()
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "test-" + app},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{"app": app}},
	}
	_, err := c.client.CoreV1().Services(metav1.NamespaceDefault).Create(c.ctx, service, metav1.CreateOptions{})
	must(c.t, err)
}

// protect gives pods labelled app=NAME a budget that allows no disruption, and returns what lifts it.
func (c *cluster) protect(name string) (lift func()) {
	c.t.Helper()
	budgets := c.client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
	budget, err := budgets.Create(c.ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)),
			Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}},
		},
	}, metav1.CreateOptions{})
	must(c.t, err)
	// No disruption controller runs, so the status is ours to write.
	budget.Status.ObservedGeneration = budget.Generation
	budget.Status.DesiredHealthy = 1
	budget.Status.ExpectedPods = 1
	_, err = budgets.UpdateStatus(c.ctx, budget, metav1.UpdateOptions{})
	must(c.t, err)
	return func() { must(c.t, budgets.Delete(c.ctx, name, metav1.DeleteOptions{})) }
}

// expectEviction waits for a pod's deletion, and fails the test unless that came at due after from.
func (c *cluster) expectEviction(pod string, from time.Time, due time.Duration) {
	c.t.Helper()
	at := c.pods.ever(pod, objects.Terminating).At
	notBefore(c.t, "the eviction of "+pod, at, from, due)
	notAfter(c.t, "the eviction of "+pod, at, from, due+rounding+slack)
}

// awaitEmptied returns when the first of the pods NODE-x and NODE-y of each node went, earliest first.
func (c *cluster) awaitEmptied(kubelets ...*kubelet.Kubelet) []time.Time {
	c.t.Helper()
	var times []time.Time
	for _, k := range kubelets {
		x := c.pods.ever(k.Name()+"-x", objects.Terminating)
		y := c.pods.ever(k.Name()+"-y", objects.Terminating)
		times = append(times, slices.MinFunc([]time.Time{x.At, y.At}, time.Time.Compare))
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

// expectUnharmed fails the test if the pod that now has a name was ever marked or deleted.
func (c *cluster) expectUnharmed(name string) {
	c.t.Helper()
	uid := c.pod(name).UID
	c.pods.never(name, func(pod *corev1.Pod) bool {
		targeted := objects.PodCondition(pod, corev1.DisruptionTarget).Status != ""
		harmed := targeted || objects.PodNotReady(pod) || objects.Terminating(pod)
		return pod.UID == uid && harmed
	})
}
