package kubelet

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// The timings of a real kubelet.
const (
	defaultRenewInterval = 10 * time.Second
	renewalsPerLease     = 4
	renewJitter          = 0.04
	firstBackoff         = 200 * time.Millisecond
	maxBackoff           = 7 * time.Second
	requestTimeout       = 10 * time.Second
)

// untilWoken is the pause of a silent kubelet, which has nothing to do until a test changes it.
const untilWoken = time.Hour

// Heartbeat is one attempt to renew a Lease or post status. The API server stored an accepted one
// between Sent and Done. One that failed may still have been stored, if only the answer was lost.
type Heartbeat struct {
	Sent, Done time.Time
	Accepted   bool
}

// Heartbeats returns every attempt so far, oldest first.
func (k *Kubelet) Heartbeats() []Heartbeat {
	k.heartbeatsMu.Lock()
	defer k.heartbeatsMu.Unlock()
	return slices.Clone(k.heartbeats)
}

// LastHeartbeat returns the newest accepted heartbeat, or the zero value.
func (k *Kubelet) LastHeartbeat() Heartbeat {
	k.heartbeatsMu.Lock()
	defer k.heartbeatsMu.Unlock()
	for _, heartbeat := range slices.Backward(k.heartbeats) {
		if heartbeat.Accepted {
			return heartbeat
		}
	}
	return Heartbeat{}
}

// run is the kubelet's loop. It begins at a random moment, so that a fleet does not renew in step.
func (k *Kubelet) run(ctx context.Context) {
	pause := rand.N(k.fleet.options.RenewInterval)
	for {
		select {
		case <-ctx.Done():
		case <-k.wake:
		case <-time.After(pause):
		}
		if ctx.Err() != nil {
			return
		}
		pause = k.runRound(ctx)
	}
}

// runRound does one round of a kubelet's work, and returns the pause before the next.
func (k *Kubelet) runRound(ctx context.Context) time.Duration {
	k.roundMu.Lock()
	defer k.roundMu.Unlock()
	if k.silent {
		return untilWoken
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := k.sendHeartbeats(ctx); err != nil {
		k.backoff = min(max(2*k.backoff, firstBackoff), maxBackoff)
		return k.backoff
	}
	k.backoff = 0
	k.syncPods(ctx)
	return wait.Jitter(k.interval, renewJitter) - time.Since(began)
}

// sendHeartbeats renews the Lease, and then posts the node's status if there is a reason to.
func (k *Kubelet) sendHeartbeats(ctx context.Context) error {
	if !k.statusOnly {
		if err := k.sendAndRecord(ctx, k.renewLease); err != nil {
			return err
		}
	}
	if k.leaseOnly {
		return nil
	}
	if !k.statusOnly && !k.statusDue {
		if !k.markedUnknown() {
			return nil
		}
		k.posted = nil // A controller has overwritten every condition, so each changes again.
	}
	return k.sendAndRecord(ctx, k.postStatus)
}

func (k *Kubelet) sendAndRecord(ctx context.Context, send func(context.Context) error) error {
	sent := time.Now()
	err := send(ctx)
	heartbeat := Heartbeat{Sent: sent, Done: time.Now(), Accepted: err == nil}

	k.heartbeatsMu.Lock()
	k.heartbeats = append(k.heartbeats, heartbeat)
	k.heartbeatsMu.Unlock()
	if k.fleet.options.OnHeartbeat != nil {
		k.fleet.options.OnHeartbeat(k.name, heartbeat)
	}
	return err
}
