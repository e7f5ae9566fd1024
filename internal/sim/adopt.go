package sim

import (
	"cmp"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// Adopt adds a machine with the objects of a real cluster. Its kubelet runs if alive, and reports what its Node says.
func (w *World) Adopt(node kube.Node, interval time.Duration, alive bool, pods []*kube.Pod, budgetOf func(*kube.Pod) string) *Machine {
	m := &Machine{Spec: Spec{Name: node.Name, Zone: node.Zone}, world: w}
	w.machines, w.byName[node.Name] = append(w.machines, m), m
	is := func(status v1.ConditionStatus) bool { return status == v1.ConditionTrue }
	m.kubelet = kubelet{every: cmp.Or(interval, w.config.RenewalInterval), reports: Health{
		is(node.Ready), is(node.MemoryPressure), is(node.DiskPressure), is(node.PIDPressure), is(node.NetworkUnavailable), node.ShuttingDown,
	}}
	m.declared, node.Version = m.every, w.nextVersion()
	m.node = &node
	for _, pod := range pods {
		pod.Version = w.nextVersion()
		m.pods = append(m.pods, storedPod{pod, budgetOf(pod)})
	}
	if m.renewLease(); alive {
		m.startKubelet(m.every)
	}
	return m
}

// Die stops the kubelet just after a heartbeat, which is the latest that anybody could notice.
func (m *Machine) Die() {
	if m.alive {
		m.renewLease()
	}
	m.Kill()
}

// AdoptPauses takes over the pauses of a real cluster.
func (w *World) AdoptPauses(whole records.Pause, scoped []records.ScopedPause) {
	w.pause, w.policies.pauses = whole, scoped
}

// AdoptServices takes over the selectors of a real cluster's Services, by namespace.
func (w *World) AdoptServices(selectors map[string][]labels.Selector) { w.services = selectors }
