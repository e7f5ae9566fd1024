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
	// PowerCut, if set, is called when the machine loses its power.
	PowerCut func()
	// off says that the machine has no power.
	off bool
	// bootedAt is from when a kubelet can run, after the power has come back.
	bootedAt time.Duration
	// boots counts the times that the power has come back.
	boots int
	uuid  string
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
	m := w.newMachine(spec)
	m.Register()
	return m
}

func (w *World) newMachine(spec Spec) *Machine {
	m := &Machine{Spec: spec, world: w}
	w.machines = append(w.machines, m)
	w.byName[spec.Name] = m
	return m
}

// Machine returns the machine of a name, or nil.
func (w *World) Machine(name string) *Machine { return w.byName[name] }

// Machines returns all machines, in the order in which they were added.
func (w *World) Machines() []*Machine { return slices.Clone(w.machines) }

// Node returns the stored Node; nil while it is deleted.
func (m *Machine) Node() *kube.Node { return m.node }

// Lease returns the stored Lease, or nil.
func (m *Machine) Lease() *kube.Lease { return m.lease }

// Register creates the Node anew and starts its kubelet, unless the Node exists.
func (m *Machine) Register() {
	if m.node != nil {
		return
	}
	w := m.world
	m.kubelet = kubelet{
		generation:       m.generation,
		interval:         w.config.RenewalInterval,
		declaredInterval: w.config.RenewalInterval,
		heard:            w.Now(),
		reports:          Health{Ready: true},
	}
	m.storeNode(Edits, m.newNode())
	if m.Mute {
		return
	}
	m.renewLease()
	phase := w.chance.between(0, m.interval, "phase", m.Name, w.elapsed)
	m.startKubelet(m.interval - phase)
}

// newNode returns the Node as the kubelet registers it.
func (m *Machine) newNode() *kube.Node {
	w := m.world
	node := &kube.Node{
		Meta:       w.newMeta("", m.Name),
		Zone:       m.Zone,
		Excluded:   m.Excluded,
		Created:    w.timestamp(),
		Kubelet:    kubeletAddress,
		SystemUUID: m.UUID(),
		BootID:     m.bootID(),
	}
	if w.started > 0 {
		// Admission adds this. The nodes that a run begins with are taken to have lost it long ago.
		node.Taints = []v1.Taint{{Key: v1.TaintNodeNotReady, Effect: v1.TaintEffectNoSchedule}}
	}
	if !m.Mute {
		m.reports.writeTo(node, w.timestamp())
	}
	return node
}

// Delete stops the kubelet and deletes the Node with its Lease. The pods go later.
func (m *Machine) Delete() {
	if m.node == nil {
		return
	}
	m.Kill()
	m.deleteNode()
	if m.lease != nil {
		m.deleteLease()
	}
	m.world.After(orphanLifetime, m.collectOrphans)
}

func (m *Machine) deleteNode() {
	m.world.nodeChanged(Edits, m.node, nil)
	last := *m.node
	last.Version = m.world.nextVersion()
	m.node = nil
	m.world.publish(kube.Nodes, &last, true)
}

func (m *Machine) deleteLease() {
	last := *m.lease
	last.Version = m.world.nextVersion()
	m.lease = nil
	m.world.publish(kube.Leases, &last, true)
}

// collectOrphans is the pod garbage collector: it removes the pods, unless the Node is back.
func (m *Machine) collectOrphans() {
	if m.node != nil {
		return
	}
	for len(m.pods) > 0 {
		m.removePod(Pods, 0)
	}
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

// changeNode stores a changed copy of the Node. The topic says who changes it.
func (m *Machine) changeNode(by Topic, change func(*kube.Node)) {
	node := *m.node
	node.Taints = slices.Clone(node.Taints)
	change(&node)
	noteAuthors(by, m.node, &node)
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

// timestamp is the present as the API keeps it.
func (w *World) timestamp() time.Time { return w.Now().Truncate(time.Second) }

// UUID returns the machine's system UUID.
func (m *Machine) UUID() string {
	if m.uuid == "" {
		m.uuid = uuid.NewSHA1(uuid.Nil, []byte(m.Name)).String()
	}
	return m.uuid
}

// SetUUID gives the machine another system UUID, which its Node shows too.
func (m *Machine) SetUUID(id string) {
	m.uuid = id
	m.Edit(func(n *kube.Node) { n.SystemUUID = id })
}

func (m *Machine) bootID() string { return fmt.Sprint("boot-", m.boots) }

// BootID returns that of the present boot. Until its first reboot, an adopted machine keeps its real one.
func (m *Machine) BootID() string {
	if m.boots == 0 && m.node != nil {
		return m.node.BootID
	}
	return m.bootID()
}

// Powered reports whether the machine has power.
func (m *Machine) Powered() bool { return !m.off }

// SetPower cuts the machine's power, which ends its kubelet, or restores it.
// A kubelet then starts after the boot time.
func (m *Machine) SetPower(on bool, bootTime time.Duration) {
	if on == m.Powered() {
		return
	}
	if on {
		m.powerOn(bootTime)
	} else {
		m.powerOff()
	}
}

func (m *Machine) powerOff() {
	m.off = true
	m.isolated = false
	m.Kill()
	if m.PowerCut != nil {
		m.PowerCut()
	}
}

func (m *Machine) powerOn(bootTime time.Duration) {
	m.off = false
	m.boots++
	m.bootedAt = m.world.elapsed + bootTime
	generation := m.generation
	m.world.After(bootTime, func() {
		if m.generation == generation {
			m.statusChanged = true
			m.Revive(0)
		}
	})
}
