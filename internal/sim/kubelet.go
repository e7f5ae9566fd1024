package sim

import (
	"slices"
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
		n.Ready = condition(h.Ready)
		n.ReadySince = now
	}
	n.ShuttingDown = h.ShuttingDown
	n.MemoryPressure = condition(h.MemoryPressure)
	n.DiskPressure = condition(h.DiskPressure)
	n.PIDPressure = condition(h.PIDPressure)
	n.NetworkUnavailable = condition(h.NetworkUnavailable)
	n.Heartbeat = now
}

// kubelet renews a Lease, and with each renewal mends the status of its node and pods.
type kubelet struct {
	alive bool
	// isolated says that the kubelet answers on its port although it sends no heartbeat.
	isolated bool
	// generation counts the kubelet's starts and stops, so that a timer from before the latest does nothing.
	generation int

	// interval is how often the kubelet renews, and declaredInterval is how often its Lease says that it does.
	interval         time.Duration
	declaredInterval time.Duration
	// flakiness is the share of renewals that fail at the first try.
	flakiness float64
	// backoff is the latest wait after a failed renewal; 0 after a success.
	backoff time.Duration
	// heard is when the API server last stored a heartbeat.
	heard time.Time

	reports Health
	// postsFrom is when the kubelet can post its status again after a start.
	postsFrom time.Duration
	// statusChanged and podsChanged spare a renewal the search for something to mend.
	statusChanged bool
	podsChanged   bool
}

// Alive reports whether the kubelet runs.
func (m *Machine) Alive() bool { return m.alive }

// KubeletAnswers reports whether the kubelet takes part in a TLS handshake.
func (m *Machine) KubeletAnswers() bool { return m.alive || m.isolated }

// Starved reports whether the kubelet renews less often than its Lease says.
func (m *Machine) Starved() bool { return m.interval > m.world.config.RenewalInterval }

// Heard returns when the API server last stored a heartbeat.
func (m *Machine) Heard() time.Time { return m.heard }

// Kill stops the kubelet.
func (m *Machine) Kill() {
	m.alive = false
	m.generation++
}

// Revive starts a stopped kubelet. It renews its Lease within one interval, and
// posts no status for statusDelay after that, like one whose informer is backing off.
func (m *Machine) Revive(statusDelay time.Duration) {
	w := m.world
	canRun := m.node != nil && m.Powered() && w.elapsed >= m.bootedAt
	if m.alive || !canRun {
		return
	}
	wait := w.chance.between(0, w.config.RenewalInterval, "return", m.Name, w.elapsed)
	m.postsFrom = w.elapsed + wait + statusDelay
	m.startKubelet(wait)
	w.After(wait+statusDelay, m.postStatus)
}

// Report changes what the kubelet says of its node, which it posts at once if it can.
func (m *Machine) Report(change func(*Health)) {
	change(&m.reports)
	m.statusChanged = true
	m.postStatus()
}

// Starve makes the kubelet renew only so often, from its next renewal on; 0 ends that.
func (m *Machine) Starve(every time.Duration) {
	m.interval = max(every, m.world.config.RenewalInterval)
}

// Flake makes a share of the kubelet's renewals fail at the first try.
func (m *Machine) Flake(share float64) { m.flakiness = share }

// startKubelet starts the kubelet, which first renews after a wait.
func (m *Machine) startKubelet(wait time.Duration) {
	m.alive = true
	m.backoff = 0
	m.generation++
	generation := m.generation

	var keepRenewing func()
	keepRenewing = func() {
		if m.generation != generation {
			return
		}
		next := m.renew()
		m.world.After(next, keepRenewing)
	}
	m.world.After(wait, keepRenewing)
}

// renew is one try at a heartbeat, and returns the wait until the next. A kubelet adds up to 4% to its interval.
func (m *Machine) renew() time.Duration {
	w := m.world
	flakes := m.backoff == 0 && w.chance.happens(m.flakiness, "flake", m.Name, w.elapsed)
	if flakes || !w.TakesWrites() {
		m.backoff = min(max(2*m.backoff, firstBackoff), longestBackoff)
		return m.backoff
	}
	m.backoff = 0
	m.renewLease()
	m.postStatus()
	return w.chance.between(m.interval, m.interval*104/100, "renewal", m.Name, w.elapsed)
}

func (m *Machine) renewLease() {
	w := m.world
	lease := &kube.Lease{Renewed: w.Now(), Interval: m.declaredInterval}
	if m.lease == nil {
		lease.Meta = w.newMeta(v1.NamespaceNodeLease, m.Name)
	} else {
		lease.Meta = m.lease.Meta
		lease.Version = w.nextVersion()
	}
	m.lease = lease
	m.heard = lease.Renewed
	w.publish(kube.Leases, lease, false)
}

// postStatus writes whatever the API server has wrong of the node and its pods, if the kubelet can.
func (m *Machine) postStatus() {
	w := m.world
	canPost := m.alive && w.TakesWrites() && w.elapsed >= m.postsFrom
	if !canPost {
		return
	}
	if m.statusChanged || m.node.Ready != condition(m.reports.Ready) {
		m.postNodeStatus()
	}
	if m.podsChanged {
		m.syncPods()
	}
}

func (m *Machine) postNodeStatus() {
	m.statusChanged = false
	m.heard = m.world.Now()
	m.changeNode(Kubelets, func(n *kube.Node) {
		m.reports.writeTo(n, m.world.timestamp())
		// Until its first reboot, an adopted Node keeps its real boot ID.
		if m.boots > 0 {
			n.BootID = m.bootID()
		}
	})
}

// syncPods finishes the terminating pods and makes the others Ready again.
func (m *Machine) syncPods() {
	// Backwards, so that a removal moves no pod that is still to come.
	for i, pod := range slices.Backward(m.pods) {
		if pod.Terminating {
			m.removePod(Pods, i)
		} else if !pod.Ready && !pod.Finished {
			m.changePod(Pods, i, func(p *kube.Pod) { p.Ready = true })
		}
	}
	m.podsChanged = false
}
