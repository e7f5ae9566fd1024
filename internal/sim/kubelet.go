package sim

import (
	"cmp"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// A kubelet's backoff after a renewal has failed.
const (
	firstBackoff   = 200 * time.Millisecond
	longestBackoff = 7 * time.Second
)

// Health is what a kubelet reports.
type Health struct {
	Ready, MemoryPressure, DiskPressure, PIDPressure, NetworkUnavailable bool
	// ShuttingDown is the reason for a Ready of false.
	ShuttingDown bool
}

func condition(is bool) v1.ConditionStatus {
	if is {
		return v1.ConditionTrue
	}
	return v1.ConditionFalse
}

func (h Health) writeTo(n *kube.Node, now time.Time) {
	if n.Ready != condition(h.Ready) {
		n.Ready, n.ReadySince = condition(h.Ready), now
	}
	n.MemoryPressure, n.DiskPressure, n.PIDPressure = condition(h.MemoryPressure), condition(h.DiskPressure), condition(h.PIDPressure)
	n.ShuttingDown = h.ShuttingDown
	n.NetworkUnavailable, n.Heartbeat = condition(h.NetworkUnavailable), now
}

// kubelet renews a Lease, and with each renewal mends the status of its node and pods.
type kubelet struct {
	alive bool
	// isolated says that it answers on its port although it is not heard.
	isolated bool
	// run counts its starts and stops, so that the timer of an earlier run does nothing.
	run int
	// every is how often it renews, and declared what its Lease says if that is not the usual.
	every, declared time.Duration
	// flakiness is the share of renewals that fail at the first try.
	flakiness float64
	backoff   time.Duration
	heard     time.Time

	reports Health
	// postsFrom is when it can post its status again after a start.
	postsFrom time.Duration
	// unposted and podsChanged spare a renewal the search for something to mend.
	unposted, podsChanged bool
}

// Alive reports whether the kubelet runs.
func (m *Machine) Alive() bool { return m.alive }

// Starved reports whether the kubelet renews less often than its Lease says.
func (m *Machine) Starved() bool { return m.every > m.world.config.RenewalInterval }

// Heard returns when the API server last stored a heartbeat.
func (m *Machine) Heard() time.Time { return m.heard }

// Kill stops the kubelet.
func (m *Machine) Kill() { m.alive, m.run = false, m.run+1 }

// Revive starts a stopped kubelet. It renews its Lease within one interval, and
// posts no status for statusDelay after that, like one whose informer is backing off.
func (m *Machine) Revive(statusDelay time.Duration) {
	if m.alive || m.node == nil || m.off || m.world.elapsed < m.booted {
		return
	}
	w := m.world
	wait := w.chance.between(0, w.config.RenewalInterval, "return", m.Name, w.elapsed)
	m.postsFrom = w.elapsed + wait + statusDelay
	m.startKubelet(wait)
	w.After(wait+statusDelay, m.postStatus)
}

// Report changes what the kubelet says of its node, which it posts at once if it can.
func (m *Machine) Report(change func(*Health)) {
	change(&m.reports)
	m.unposted = true
	m.postStatus()
}

// Starve makes the kubelet renew only so often, from its next renewal on; 0 ends that.
func (m *Machine) Starve(every time.Duration) {
	m.every = max(every, m.world.config.RenewalInterval)
}

// Flake makes a share of the kubelet's renewals fail at the first try.
func (m *Machine) Flake(share float64) { m.flakiness = share }

func (m *Machine) startKubelet(wait time.Duration) {
	m.alive, m.run, m.backoff = true, m.run+1, 0
	run := m.run
	var turn func()
	turn = func() {
		if m.run == run {
			m.world.After(m.renew(), turn)
		}
	}
	m.world.After(wait, turn)
}

// renew is one turn of the kubelet, and returns the wait until the next.
func (m *Machine) renew() time.Duration {
	w := m.world
	if !w.takesWrites() || m.backoff == 0 && w.chance.happens(m.flakiness, "flake", m.Name, w.elapsed) {
		m.backoff = min(max(2*m.backoff, firstBackoff), longestBackoff)
		return m.backoff
	}
	m.backoff = 0
	m.renewLease()
	m.postStatus()
	return w.chance.between(m.every, m.every*104/100, "renewal", m.Name, w.elapsed)
}

func (m *Machine) renewLease() {
	w := m.world
	lease := &kube.Lease{Renewed: w.Now(), Interval: cmp.Or(m.declared, w.config.RenewalInterval)}
	if m.lease == nil {
		lease.Meta = w.newMeta(v1.NamespaceNodeLease, m.Name)
	} else {
		lease.Meta = m.lease.Meta
		lease.Version = w.nextVersion()
	}
	m.lease, m.heard = lease, lease.Renewed
	w.publish(kube.Leases, lease, false)
}

func (m *Machine) postStatus() {
	w := m.world
	if !m.alive || !w.takesWrites() || w.elapsed < m.postsFrom {
		return
	}
	if m.unposted || m.node.Ready != condition(m.reports.Ready) {
		m.unposted, m.heard = false, w.Now()
		m.changeNode(Kubelets, func(n *kube.Node) {
			m.reports.writeTo(n, w.stamp())
			if m.boots > 0 {
				n.BootID = m.bootID()
			}
		})
	}
	if m.podsChanged {
		m.tendPods()
	}
}

// tendPods finishes the terminating pods and makes the others Ready again.
func (m *Machine) tendPods() {
	for i := len(m.pods) - 1; i >= 0; i-- {
		switch pod := m.pods[i]; {
		case pod.Terminating:
			m.removePod(Pods, i)
		case !pod.Ready && !pod.Finished:
			m.changePod(Pods, i, func(p *kube.Pod) { p.Ready = true })
		}
	}
	m.podsChanged = false
}
