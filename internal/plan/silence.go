package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
)

// markUnknown sets Ready=Unknown on a node whose grace period is over, or whose machine is proved off.
// The write goes out only while a live read of the Lease, which readLease asks for, shows no heartbeat.
func markUnknown(v *View) decision {
	if v.unknown() {
		return decision{}
	}
	if v.offOrResetPending() {
		return intend(Intent{Step: MarkUnknown, Send: action.MarkUnknown, Reason: cmp.Or(v.Proof.Reason, v.Proof.ResetPending)})
	}
	if !v.Quiet() {
		return decision{}
	}

	intent := Intent{Step: MarkUnknown}
	blind := v.Monitor.Blind()
	delayedByPastBlindness := v.Countdown.Wait > max(v.Countdown.Left, 0)
	if blind || delayedByPastBlindness {
		intent.Held = v.Monitor.Hold()
	}
	if !blind && v.Countdown.Wait > 0 {
		intent.At = v.Now.Add(v.Countdown.Wait)
	}

	expiredSince, graceEnded := v.Expired()
	if !expiredSince.IsZero() && v.leading() {
		heard, _ := v.Heard()
		silence := v.Now.Sub(heard).Round(time.Second)
		intent.Send = action.MarkUnknown
		intent.Deadline.At = graceEnded
		intent.Reason = fmt.Sprintf("no heartbeat for %v, and %v are allowed", silence, v.Grace())
	}
	return intend(intent)
}

// readLease reads a node's Lease from the API server where the cache is not enough.
func readLease(v *View) decision {
	expiredSince, _ := v.Expired()
	alreadyMarked := v.confirmedSilent() && v.unknown()
	if expiredSince.IsZero() || alreadyMarked || v.SilenceVerified {
		return pollLease(v)
	}
	return verifySilence(v)
}

// verifySilence reads the Lease of a node whose grace period is over, since our watch may have missed a heartbeat.
func verifySilence(v *View) decision {
	var d decision
	attempts := v.Attempts()
	if attempts.Writing {
		return d
	}
	if v.confirmedSilent() {
		// An answer would be stale again before the failed write may be retried.
		ok, wait := mayTry(v, attempts.Backoff(action.NodeConditions))
		d.include(wait)
		if !ok {
			return d
		}
	}
	ok, wait := mayRead(v, &attempts.LeaseRead)
	d.include(wait)
	if !ok {
		return d
	}
	d.intents = []Intent{{Send: action.ReadLease}}
	// The taint that follows needs a live read of the pauses, so ask for both at once.
	d.include(waitForPauseRead(v))
	return d
}

// pollLease reads a quiet node's Lease once in a renewal interval, while Leases can be neither watched nor listed.
func pollLease(v *View) decision {
	if !v.Quiet() || v.Lease == nil || !v.Monitor.LeasesUnlisted() {
		return decision{}
	}
	return sendAt(v, action.ReadLease, v.Attempts().LeaseRead.Sent.Add(v.Monitor.Interval()))
}

// askKubelet tries to reach a silent node's kubelet once in a renewal interval, if its policy says so.
func askKubelet(v *View) decision {
	until, asks := hold.AsksKubelet(v.TrackedNode, v.Now)
	if !asks {
		return decision{}
	}
	d := sendAt(v, action.Handshake, v.Attempts().Handshake.Sent.Add(v.Monitor.Interval()))
	d.include(waitUntil(v, until))
	return d
}
