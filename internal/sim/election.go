package sim

import (
	"slices"
	"time"
)

// The default timings of the election.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	// restartDelay is how long a replica that has lost its Lease takes to be started again.
	restartDelay = 5 * time.Second
)

// election is the leader's Lease.
type election struct {
	// holder is nil once it is released. A holder that dies keeps it until it runs out.
	holder *replica
}

func (w *World) elects() bool { return w.config.Settings.RetryPeriod > 0 }

// leader returns the running replica that took the lead last, or nil.
func (w *World) leader() *replica {
	if r := w.election.holder; r != nil && !r.exited {
		return r
	}
	return nil
}

// Crash kills the leader, and reports whether there was one.
func (w *World) Crash() bool {
	r := w.leader()
	if r != nil {
		r.exit("is killed")
	}
	return r != nil
}

// CrashAll kills every replica, and returns how many there were.
func (w *World) CrashAll() int {
	count := len(w.replicas)
	for len(w.replicas) > 0 {
		w.replicas[0].exit("is killed")
	}
	return count
}

// Stop has the leader release its Lease and exit, as on SIGTERM. It reports whether there was one.
func (w *World) Stop() bool {
	r := w.leader()
	if r == nil {
		return false
	}
	r.exit("stops")
	if w.takesWrites() && r.freezes == 0 {
		w.election.holder = nil
		w.After(2*leastLatency, w.offerLead)
	}
	return true
}

func (w *World) pastRenewDeadline(r *replica) bool {
	return w.elects() && r.leading && w.elapsed-r.renewed > renewDeadline
}

// elect is one round of the election.
func (w *World) elect() {
	if r := w.leader(); r != nil && r.freezes == 0 && w.takesWrites() && !w.pastRenewDeadline(r) {
		w.writeLeaderLease(r)
	}
	w.offerLead()
}

// offerLead gives a Lease that is free to the oldest replica that is ready for it.
func (w *World) offerLead() {
	if held := w.election.holder; w.elects() && (!w.takesWrites() || held != nil && w.elapsed-held.renewed < leaseDuration) {
		return
	}
	for _, r := range w.replicas {
		if !r.leading && r.freezes == 0 && !slices.Contains(r.listed[:], false) {
			w.election.holder = r
			if w.elects() {
				w.writeLeaderLease(r)
			}
			r.lead()
			return
		}
	}
}

func (w *World) writeLeaderLease(holder *replica) {
	holder.renewed = w.elapsed
	for _, r := range w.replicas {
		r.seeLeaderLease()
	}
}
