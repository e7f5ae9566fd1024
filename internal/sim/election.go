package sim

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// The default timings of the election.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	// restartDelay is how long a replica that has lost its Lease takes to be started again.
	restartDelay = 5 * time.Second
)

func (w *World) elects() bool {
	return w.config.Settings.RetryPeriod > 0
}

// leader returns the running replica that took the lead last, or nil.
func (w *World) leader() *replica {
	if w.leaseHolder == nil || w.leaseHolder.exited {
		return nil
	}
	return w.leaseHolder
}

// Crash kills the leader, and reports whether there was one.
func (w *World) Crash() bool {
	r := w.leader()
	if r == nil {
		return false
	}
	r.exit("is killed")
	return true
}

// CrashAll kills every replica, and returns how many there were.
func (w *World) CrashAll() int {
	running := slices.Clone(w.replicas)
	for _, r := range running {
		r.exit("is killed")
	}
	return len(running)
}

// Stop has the leader give up its Lease and exit, as on SIGTERM. It reports whether there was one.
func (w *World) Stop() bool {
	r := w.leader()
	if r == nil {
		return false
	}
	r.exit("stops")
	if w.canWrite(r) {
		w.leaseHolder = nil
		w.After(2*leastLatency, w.offerLead)
	}
	return true
}

// canWrite reports whether a replica could write the leader's Lease now.
func (w *World) canWrite(r *replica) bool {
	return !r.frozen() && w.TakesWrites()
}

func (w *World) pastRenewDeadline(r *replica) bool {
	return w.elects() && r.leading && w.elapsed-r.renewed > renewDeadline
}

// elect is one round of the election: the leader renews its Lease, and the others try to take it.
func (w *World) elect() {
	r := w.leader()
	renews := r != nil && w.canWrite(r) && !w.pastRenewDeadline(r)
	if renews {
		w.writeLeaderLease(r)
	}
	w.offerLead()
}

// offerLead gives a Lease that is free to the oldest replica that is ready for it.
func (w *World) offerLead() {
	if w.elects() && !w.leaseCanBeTaken() {
		return
	}
	i := slices.IndexFunc(w.replicas, (*replica).campaigns)
	if i < 0 {
		return
	}
	r := w.replicas[i]
	w.leaseHolder = r
	if w.elects() {
		w.writeLeaderLease(r)
	}
	r.leading = true
	r.loop.Lead()
	w.note(Replicas, r.name, "leads")
}

func (w *World) leaseCanBeTaken() bool {
	free := w.leaseHolder == nil || w.elapsed-w.leaseHolder.renewed >= leaseDuration
	return free && w.TakesWrites()
}

// campaigns reports whether the replica is a running standby with full caches.
func (r *replica) campaigns() bool {
	return !r.leading && !r.frozen() && r.listed[kube.Nodes] && r.listed[kube.Leases]
}

func (w *World) writeLeaderLease(holder *replica) {
	holder.renewed = w.elapsed
	for _, r := range w.replicas {
		r.receive(r.loop.WriteSeen)
	}
}
