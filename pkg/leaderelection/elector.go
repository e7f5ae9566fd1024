// Package leaderelection elects one writer among replicas that all keep their caches warm.
//
// client-go's elector acquires and renews the Lease. This package watches its reads and writes, and adds four things:
//
//   - Holds, which a writer asks before each request. It turns false at the renew deadline, whereas client-go tells
//     a leader only later that it has lost.
//   - On shutdown, the Lease is given up only after the writer has stopped.
//   - A standby watches the Lease, and so takes a vacancy at once and not at its next poll.
//   - A leader can resign in favour of a standby on another machine (resign.go).
package leaderelection

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
	baseconfig "k8s.io/component-base/config"
	"k8s.io/klog/v2"
)

// ErrLost is what Run returns when the Lease was not renewed in time, or
// somebody else took it.
var ErrLost = errors.New("lost the leader Lease")

const stepDownTimeout = 2 * time.Second

// Config describes one candidate.
type Config struct {
	// Client should not share a rate limiter with other work.
	Client   coordinationclient.LeasesGetter
	Identity string
	// Host is the candidate's machine, and RunsOn reports whether another's Host is the same. Only Resign needs them.
	Host     string
	RunsOn   func(host string) bool
	Election baseconfig.LeaderElectionConfiguration
	// OnLeaseWritten, if set, is called whenever any candidate is seen to have
	// written the Lease. It must not block.
	OnLeaseWritten func()
	// Events, if set, gets one LeaderElection event on winning. Nothing waits for it, and it is not retried.
	Events coreclient.EventsGetter
}

// Elector is a candidate. It leads at most once.
type Elector struct {
	config Config
	term   *term
	// resigned gets a value once a standby has agreed to take over.
	resigned chan struct{}
}

// New returns a candidate that has not started to campaign.
func New(config Config) *Elector {
	return &Elector{config: config, term: newTerm(), resigned: make(chan struct{}, 1)}
}

// Holds reports whether a write may start now. It turns false at the renew
// deadline even if this process was paused and has not yet noticed.
func (e *Elector) Holds() bool { return e.term.holds() }

// Run campaigns, and calls lead on winning. The context of lead ends with ctx or
// with the Lease. The Lease is given up only after lead has returned.
func (e *Elector) Run(ctx context.Context, lead func(context.Context)) error {
	// Renewal outlives ctx: the leader still holds the Lease while it winds down.
	campaignCtx, stopCampaign := context.WithCancel(context.WithoutCancel(ctx))
	defer stopCampaign()
	candidate, err := e.newCandidate(campaignCtx)
	if err != nil {
		return fmt.Errorf("leader election: %w", err)
	}

	standbyCtx, stopStandby := context.WithCancel(campaignCtx)
	defer stopStandby()
	tryNow := make(chan struct{}, 1)
	var background sync.WaitGroup
	background.Go(func() { e.watchLease(standbyCtx, tryNow) })
	background.Go(func() { e.campaign(campaignCtx, candidate, tryNow) })

	select {
	case <-ctx.Done():
	case <-e.term.begun:
		stopStandby()
		err = e.serveTerm(ctx, lead)
	}
	stopCampaign()
	background.Wait()
	e.term.end()
	if errors.Is(err, ErrLost) {
		return err
	}
	// A standby does this too, because a cancelled attempt to acquire the Lease may have succeeded.
	e.stepDown(ctx)
	return err
}

func (e *Elector) newCandidate(campaignCtx context.Context) (*leaderelection.LeaderElector, error) {
	return leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Name:          e.config.Election.ResourceName,
		Lock:          &observedLock{LeaseLock: e.newLock(), elector: e, campaign: campaignCtx},
		LeaseDuration: e.config.Election.LeaseDuration.Duration,
		RenewDeadline: e.config.Election.RenewDeadline.Duration,
		RetryPeriod:   e.config.Election.RetryPeriod.Duration,
		// The term says when we lead. client-go requires these callbacks, but calls them too late.
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) {},
			OnStoppedLeading: func() {},
		},
	})
}

// serveTerm calls lead, and returns ErrLost or ErrResigned if that is why lead was told to stop.
func (e *Elector) serveTerm(ctx context.Context, lead func(context.Context)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		select {
		case <-e.term.ended:
			stop(ErrLost)
		case <-e.resigned:
			stop(ErrResigned)
		case <-ctx.Done():
		}
	}()
	var announcing sync.WaitGroup
	announcing.Go(func() { e.announce(ctx) })

	lead(ctx)

	// The event must not be sent once the Lease is given up.
	stop(nil)
	announcing.Wait()
	if cause := context.Cause(ctx); errors.Is(cause, ErrLost) || errors.Is(cause, ErrResigned) {
		return cause
	}
	return nil
}

// campaign keeps client-go's elector running. Restarting that elector is the only
// way to make it read the Lease before its retry period is over, which tryNow asks for.
func (e *Elector) campaign(ctx context.Context, candidate *leaderelection.LeaderElector, tryNow <-chan struct{}) {
	// client-go logs each start.
	ctx = klog.NewContext(ctx, klog.FromContext(ctx).V(4))
	for ctx.Err() == nil {
		attemptCtx, endAttempt := context.WithCancel(ctx)
		go func() {
			select {
			case <-tryNow:
				if !e.Holds() {
					endAttempt()
				}
			case <-attemptCtx.Done():
			}
		}()
		candidate.Run(attemptCtx)
		endAttempt()
	}
}

// stepDown gives up the Lease if we hold it, so that a standby need not wait for it to expire.
func (e *Elector) stepDown(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepDownTimeout)
	defer cancel()
	lock := e.newLock()
	held := false
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, _, err := lock.Get(ctx)
		if err != nil {
			return err
		}
		if record.HolderIdentity != e.config.Identity {
			return nil
		}
		held = true
		record.HolderIdentity = ""
		record.LeaseDurationSeconds = 1
		record.RenewTime = metav1.Now()
		return lock.Update(ctx, *record)
	})

	logger := klog.FromContext(ctx)
	if err != nil {
		logger.Info("Could not release the leader Lease; if we hold it, it will expire", "err", err)
	} else if held {
		logger.Info("Released the leader Lease")
	}
}

func (e *Elector) leases() coordinationclient.LeaseInterface {
	return e.config.Client.Leases(e.config.Election.ResourceNamespace)
}

func (e *Elector) newLock() *resourcelock.LeaseLock {
	election := e.config.Election
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: election.ResourceNamespace, Name: election.ResourceName},
		Client:     e.config.Client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: e.config.Identity},
	}
}

// validity is how long one renewal allows writing. The Lease holds whole
// seconds, which can be less than the renew deadline.
func (e *Elector) validity() time.Duration {
	return min(e.config.Election.RenewDeadline.Duration, e.config.Election.LeaseDuration.Truncate(time.Second))
}

// requestTimeout leaves time for a second try after a request that hangs.
func (e *Elector) requestTimeout() time.Duration {
	return max(time.Second, e.config.Election.RenewDeadline.Duration/2)
}

func (e *Elector) leaseWritten() {
	if e.config.OnLeaseWritten != nil {
		e.config.OnLeaseWritten()
	}
}
