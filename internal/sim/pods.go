package sim

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// PodSpec describes a pod.
type PodSpec struct {
	Name        string
	Tolerations []v1.Toleration
	Priority    int32
	QoS         kube.QoS
	// Pinned makes it a pod that nobody would start elsewhere, such as a DaemonSet's.
	Pinned bool
	// Stateful makes it a pod of a StatefulSet.
	Stateful bool
	// Mirror makes it the mirror of a static pod.
	Mirror bool
	// Volume gives the pod the claim that ClaimOf names.
	Volume bool
	// Budget names the PodDisruptionBudget that covers the pod, if any.
	Budget string
	// App is the label by which a Service may select the pod, and Server gives the pod a port.
	App    string
	Server bool
}

// storedPod is a pod, and the PodDisruptionBudget that covers it.
type storedPod struct {
	*kube.Pod
	budget string
}

// AddPod binds a new Ready pod to the machine, in the place of any of the same name.
// A pod that is deleted stays Terminating until a kubelet finishes it.
func (m *Machine) AddPod(spec PodSpec) {
	w := m.world
	m.RemovePod(spec.Name)
	pod := &kube.Pod{
		Meta:            w.newMeta(metav1.NamespaceDefault, spec.Name),
		Node:            m.Name,
		Tolerations:     spec.Tolerations,
		ArrivedUnix:     w.Now().Unix(),
		Priority:        spec.Priority,
		QoS:             spec.QoS,
		Ready:           true,
		Movable:         !spec.Pinned,
		Daemon:          spec.Pinned,
		LooksLikeServer: spec.Server,
		Mirror:          spec.Mirror,
		Stateful:        spec.Stateful,
	}
	if spec.Volume {
		pod.Claims = []string{ClaimOf(spec.Name)}
	}
	if spec.App != "" {
		pod.Labels = kube.ShareLabels(labels.Set{"app": spec.App})
	}
	m.pods = append(m.pods, storedPod{Pod: pod, budget: spec.Budget})
	w.podChanged(Edits, nil, pod)
	w.publishPod(pod, false)
}

// Pods returns the pods that are bound to the machine.
func (m *Machine) Pods() []*kube.Pod {
	pods := make([]*kube.Pod, len(m.pods))
	for i, pod := range m.pods {
		pods[i] = pod.Pod
	}
	return pods
}

// EditPod changes a pod as a user would, if it exists.
func (m *Machine) EditPod(name string, change func(*kube.Pod)) {
	if i := m.podIndex(name); i >= 0 {
		m.changePod(Edits, i, change)
	}
}

// RemovePod deletes a pod by force, if it exists.
func (m *Machine) RemovePod(name string) {
	if i := m.podIndex(name); i >= 0 {
		m.removePod(Edits, i)
	}
}

// AllowDisruptions sets how many more evictions a PodDisruptionBudget allows. It starts at none.
func (w *World) AllowDisruptions(budget string, count int) { w.disruptions[budget] = count }

// AddService selects the pods of an app.
func (w *World) AddService(app string) {
	selector := labels.SelectorFromValidatedSet(labels.Set{"app": app})
	w.services[metav1.NamespaceDefault] = append(w.services[metav1.NamespaceDefault], selector)
}

// ChurnPods has a pod that no node has taken change every second, as in a busy cluster.
func (w *World) ChurnPods() {
	meta := w.newMeta(metav1.NamespaceDefault, "pending")
	w.Every(time.Second, func() {
		if w.TakesWrites() {
			meta.Version = w.nextVersion()
			w.publishPod(&kube.Pod{Meta: meta}, false)
		}
	})
}

func (m *Machine) podIndex(name string) int {
	return slices.IndexFunc(m.pods, func(p storedPod) bool { return p.Name == name })
}

// changePod stores a changed copy of the pod at an index. The topic says who changes it.
func (m *Machine) changePod(by Topic, i int, change func(*kube.Pod)) {
	w := m.world
	before := m.pods[i].Pod
	after := *before
	change(&after)
	after.Version = w.nextVersion()
	m.pods[i].Pod = &after
	m.podsChanged = true
	w.podChanged(by, before, &after)
	w.publishPod(&after, false)
}

// removePod takes the pod at an index out of the store. The topic says who removes it.
func (m *Machine) removePod(by Topic, i int) {
	w := m.world
	last := *m.pods[i].Pod
	last.Version = w.nextVersion()
	m.pods = slices.Delete(m.pods, i, i+1)
	w.podChanged(by, &last, nil)
	w.publishPod(&last, true)
}

// ClaimOf returns the claim of a pod that has a volume.
func ClaimOf(pod string) string {
	return metav1.NamespaceDefault + "/" + pod
}
