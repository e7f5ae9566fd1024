package sim

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/google/uuid"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// orphanLifetime is how long the pod garbage collector leaves the pods of a deleted node.
const orphanLifetime = time.Minute

// kubeletAddress is never dialled.
var kubeletAddress = netip.MustParseAddrPort("127.0.0.1:10250")

// Spec describes a machine.
type Spec struct {
	Name, Zone string
	// Excluded gives its Node the exclude-disruption label.
	Excluded bool
	// Mute makes its kubelet register and then fall silent, with no Lease and no status.
	Mute bool
}

// Machine is all that goes by one node name: what the API server stores, and a kubelet.
type Machine struct {
	Spec
	stored
	kubelet
	// off says that the machine has no power, and booted from when a kubelet can run on it again.
	off    bool
	booted time.Duration
	// boots counts the times that it has got its power back.
	boots int
	world *World
}

// stored is a machine's objects. They are shared with the engines, so a change makes a copy.
type stored struct {
	node  *kube.Node
	lease *kube.Lease
	pods  []storedPod
}

// AddMachine adds a machine whose kubelet has just registered its Node and renewed its Lease.
func (w *World) AddMachine(spec Spec) *Machine {
	m := &Machine{Spec: spec, world: w}
	w.machines, w.byName[spec.Name] = append(w.machines, m), m
	m.Register()
	return m
}

// Machine returns the machine of a name, or nil.
func (w *World) Machine(name string) *Machine { return w.byName[name] }

// Machines returns all machines, in the order in which they were added.
func (w *World) Machines() []*Machine { return slices.Clone(w.machines) }

// Node returns the stored Node; nil while it is deleted.
func (m *Machine) Node() *kube.Node { return m.node }

// Register creates the Node anew and starts its kubelet, unless the Node exists.
func (m *Machine) Register() {
	if m.node != nil {
		return
	}
	w := m.world
	node := &kube.Node{Meta: w.newMeta("", m.Name), Zone: m.Zone, Excluded: m.Excluded, Created: w.stamp(), Kubelet: kubeletAddress, SystemUUID: m.UUID(), BootID: m.bootID()}
	if w.started > 0 {
		// Admission adds this. The nodes that a run begins with are taken to have lost it long ago.
		node.Taints = []v1.Taint{{Key: v1.TaintNodeNotReady, Effect: v1.TaintEffectNoSchedule}}
	}
	m.kubelet = kubelet{run: m.run, every: w.config.RenewalInterval, heard: w.Now(), reports: Health{Ready: true}}
	if !m.Mute {
		m.reports.writeTo(node, w.stamp())
	}
	m.storeNode(Edits, node)
	if !m.Mute {
		m.renewLease()
		m.startKubelet(m.every - w.chance.between(0, m.every, "phase", m.Name, w.elapsed))
	}
}

// Delete stops the kubelet and deletes the Node with its Lease. The pods go later.
func (m *Machine) Delete() {
	if m.node == nil {
		return
	}
	w, node := m.world, *m.node
	m.Kill()
	w.nodeChanged(Edits, m.node, nil)
	m.node, node.Version = nil, w.nextVersion()
	w.publish(kube.Nodes, &node, true)
	if m.lease != nil {
		lease := *m.lease
		m.lease, lease.Version = nil, w.nextVersion()
		w.publish(kube.Leases, &lease, true)
	}
	w.After(orphanLifetime, func() {
		for m.node == nil && len(m.pods) > 0 {
			m.removePod(Pods, 0)
		}
	})
}

// Edit changes the Node as a user would. It does nothing while the Node is deleted.
func (m *Machine) Edit(change func(*kube.Node)) {
	if m.node != nil {
		m.changeNode(Edits, change)
	}
}

// Taint adds a taint, or rewrites the one with the same key and effect.
func (m *Machine) Taint(taint v1.Taint) {
	taint.TimeAdded = &metav1.Time{Time: m.world.Now()}
	m.Edit(func(n *kube.Node) { n.Taints = append(withoutTaint(n.Taints, taint), taint) })
}

// Untaint removes the taint with the same key and effect.
func (m *Machine) Untaint(taint v1.Taint) {
	m.Edit(func(n *kube.Node) { n.Taints = withoutTaint(n.Taints, taint) })
}

func withoutTaint(taints []v1.Taint, taint v1.Taint) []v1.Taint {
	return slices.DeleteFunc(taints, func(t v1.Taint) bool { return t.MatchTaint(&taint) })
}

func (m *Machine) changeNode(by Topic, change func(*kube.Node)) {
	node := *m.node
	node.Taints = slices.Clone(node.Taints)
	change(&node)
	// The API keeps times in whole seconds.
	node.ReadySince = node.ReadySince.Truncate(time.Second)
	for i, taint := range node.Taints {
		if taint.TimeAdded != nil {
			node.Taints[i].TimeAdded = &metav1.Time{Time: taint.TimeAdded.Truncate(time.Second)}
		}
	}
	node.Version = m.world.nextVersion()
	m.storeNode(by, &node)
}

func (m *Machine) storeNode(by Topic, node *kube.Node) {
	m.world.nodeChanged(by, m.node, node)
	m.node = node
	m.world.publish(kube.Nodes, node, false)
}

// stamp is the present as the API keeps it.
func (w *World) stamp() time.Time { return w.Now().Truncate(time.Second) }

// UUID returns the machine's system UUID.
func (m *Machine) UUID() string { return uuid.NewSHA1(uuid.Nil, []byte(m.Name)).String() }

func (m *Machine) bootID() string { return fmt.Sprint("boot-", m.boots) }

// Powered reports whether the machine has power.
func (m *Machine) Powered() bool { return !m.off }

// SetPower cuts the machine's power, which ends its kubelet, or restores it. A kubelet then starts after the boot time.
func (m *Machine) SetPower(on bool, bootTime time.Duration) {
	if on == m.Powered() {
		return
	}
	m.off = !on
	if m.off {
		m.isolated = false
		m.Kill()
		return
	}
	m.boots++
	m.booted = m.world.elapsed + bootTime
	run := m.run
	m.world.After(bootTime, func() {
		if m.run == run {
			m.unposted = true
			m.Revive(0)
		}
	})
}
