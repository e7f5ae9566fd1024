package plan

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
)

// Wait is how a rule asks to be run again. A node is planned anyway whenever its Node, Lease or pods change, one of
// its requests ends, or its turn in a queue comes. So a Wait names only what those would miss.
type Wait struct {
	// RequeueAt is the first time at which the clock alone could change the decision.
	RequeueAt kube.Alarm
	// ForPauseRead asks for a live read of the pauses, and for a new plan once that is answered.
	ForPauseRead bool
	// Failure is the error of a request that is being retried, for the status.
	Failure string
}

// include makes w end no later than another Wait. The first failure is the one that is shown.
func (w *Wait) include(other Wait) {
	w.RequeueAt.Set(time.Time{}, other.RequeueAt.At)
	if other.ForPauseRead {
		w.ForPauseRead = true
	}
	if w.Failure == "" {
		w.Failure = other.Failure
	}
}

// waitUntil returns the Wait that ends at a time. A time that has passed gives the zero Wait.
func waitUntil(v *View, at time.Time) Wait {
	var wait Wait
	wait.RequeueAt.Set(v.Now, at)
	return wait
}

// waitForPauseRead returns the Wait for a live read of the pauses. It is zero while the last read is fresh.
func waitForPauseRead(v *View) Wait {
	return Wait{ForPauseRead: !v.PauseFresh}
}

// waitForHold returns the Wait for the end of a hold on this node alone. The end of a hold on the whole cluster
// has every troubled node planned, and needs none.
func waitForHold(v *View, work hold.Work) Wait {
	if !v.Holds.OnNodeAlone(work) {
		return Wait{}
	}
	return waitUntil(v, v.Holds.NodeHoldEnds.At)
}

// sendAt returns the decision to send a request once a time has come.
func sendAt(v *View, kind action.Kind, at time.Time) decision {
	if v.Now.Before(at) {
		return decision{Wait: waitUntil(v, at)}
	}
	return intend(Intent{Send: kind})
}

// mayTry reports whether none of some requests is backed off. The Wait ends with the first backoff that runs.
func mayTry(v *View, backoffs ...*retry.Backoff) (bool, Wait) {
	var wait Wait
	for _, backoff := range backoffs {
		wait.include(Wait{Failure: backoff.LastError})
		if backoff.Waiting(v.Monitor) {
			wait.RequeueAt.Set(v.Now, backoff.NotBefore)
			return false, wait
		}
	}
	return true, wait
}

// mayRead reports whether a read is neither in flight nor backed off.
func mayRead(v *View, reading *retry.Reading) (bool, Wait) {
	if reading.Busy {
		return false, Wait{}
	}
	return mayTry(v, &reading.Backoff)
}

// hangs reports whether a request has been in flight for a renewal interval, after which its node gives up its
// turn in the zone. The Wait ends when that will be so.
func hangs(v *View, inFlight bool, sent time.Time) (bool, Wait) {
	if !inFlight {
		return false, Wait{}
	}
	limit := sent.Add(v.Monitor.Interval())
	return !v.Now.Before(limit), waitUntil(v, limit)
}

// removalsHang reports whether a request hangs that the removal of the node's pods waits for.
func removalsHang(v *View) (bool, Wait) {
	nodeRead := &v.Attempts().Read
	hanging, wait := hangs(v, nodeRead.Busy, nodeRead.Sent)
	if hanging {
		return true, wait
	}
	for _, pod := range v.Pods {
		attempts := pod.Attempts()
		inFlight := attempts.Writing || attempts.Read.Busy
		hanging, podWait := hangs(v, inFlight, kube.Later(attempts.Sent, attempts.Read.Sent))
		wait.include(podWait)
		if hanging {
			return true, wait
		}
	}
	return false, wait
}
