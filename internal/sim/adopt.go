package sim

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// Adopt adds a machine with the objects of a real cluster. Its kubelet runs if alive, renews its Lease at the given
// interval or else at the usual one, and reports what its Node says.
func (w *World) Adopt(
	node kube.Node, interval time.Duration, alive bool, pods []*kube.Pod, budgetOf func(*kube.Pod) string,
) *Machine {
	if interval == 0 {
		interval = w.config.RenewalInterval
	}
	m := w.newMachine(Spec{Name: node.Name, Zone: node.Zone})
	m.kubelet = kubelet{interval: interval, declaredInterval: interval, reports: healthOf(&node)}
	node.Version = w.nextVersion()
	m.node = &node
	for _, pod := range pods {
		pod.Version = w.nextVersion()
		m.pods = append(m.pods, storedPod{Pod: pod, budget: budgetOf(pod)})
	}
	m.renewLease()
	if alive {
		m.startKubelet(interval)
	}
	return m
}

func healthOf(node *kube.Node) Health {
	return Health{
		Ready:              node.Ready == v1.ConditionTrue,
		MemoryPressure:     node.MemoryPressure == v1.ConditionTrue,
		DiskPressure:       node.DiskPressure == v1.ConditionTrue,
		PIDPressure:        node.PIDPressure == v1.ConditionTrue,
		NetworkUnavailable: node.NetworkUnavailable == v1.ConditionTrue,
		ShuttingDown:       node.ShuttingDown,
	}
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
	w.pause = whole
	w.policies.pauses = scoped
}

// AdoptServices takes over the selectors of a real cluster's Services, by namespace.
func (w *World) AdoptServices(selectors map[string][]labels.Selector) { w.services = selectors }
