// Package leaderelection elects one writer among warm replicas. To client-go's
// election it adds a fence that a writer can ask before each request, a release
// that waits for the writer, and standbys that notice a vacancy at once.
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

const releaseTimeout = 2 * time.Second

// Config describes one candidate.
type Config struct {
	// Client should not share a rate limiter with other work.
	Client   coordinationclient.LeasesGetter
	Identity string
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
}

// New returns a candidate that has not started to campaign.
func New(config Config) *Elector {
	return &Elector{config: config, term: newTerm()}
}

// Holds reports whether a write may start now. It turns false at the renew
// deadline even if this process was paused and has not yet noticed.
func (e *Elector) Holds() bool { return e.term.holds() }

// Run campaigns, and calls lead on winning. The context of lead ends with ctx or
// with the Lease. The Lease is released only after lead has returned.
func (e *Elector) Run(ctx context.Context, lead func(context.Context)) error {
	// Renewal outlives ctx: the leader still holds the Lease while it winds down.
	campaign, stopCampaign := context.WithCancel(context.WithoutCancel(ctx))
	defer stopCampaign()
	candidate, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Name:          e.config.Election.ResourceName,
		Lock:          &observedLock{LeaseLock: e.newLock(), elector: e, campaign: campaign},
		LeaseDuration: e.config.Election.LeaseDuration.Duration,
		RenewDeadline: e.config.Election.RenewDeadline.Duration,
		RetryPeriod:   e.config.Election.RetryPeriod.Duration,
		// The term says when we lead; client-go's callbacks come too late.
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return fmt.Errorf("leader election: %w", err)
	}

	var running sync.WaitGroup
	lookAgain := make(chan struct{}, 1)
	standby, stopStandby := context.WithCancel(campaign)
	defer stopStandby()
	running.Go(func() { e.watchLease(standby, lookAgain) })
	running.Go(func() { e.campaign(campaign, candidate, lookAgain) })

	select {
	case <-ctx.Done():
	case <-e.term.begun:
		stopStandby()
		err = e.serveTerm(ctx, lead)
	}
	stopCampaign()
	running.Wait()
	e.term.end()
	if err == nil {
		// Also as a standby: a cancelled attempt to acquire may have landed.
		e.release(ctx)
	}
	return err
}

func (e *Elector) serveTerm(ctx context.Context, lead func(context.Context)) error {
	leading, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		select {
		case <-e.term.over:
			stop(ErrLost)
		case <-leading.Done():
		}
	}()
	var announcing sync.WaitGroup
	announcing.Go(func() {
		if err := e.announce(leading); err != nil && leading.Err() == nil {
			klog.FromContext(ctx).V(2).Info("Could not post the LeaderElection event", "err", err)
		}
	})
	lead(leading)
	// The event must not be sent after the release.
	stop(nil)
	announcing.Wait()
	if errors.Is(context.Cause(leading), ErrLost) {
		return ErrLost
	}
	return nil
}

// campaign keeps client-go's elector running. Restarting it is the only way to
// make it look at the Lease before its retry period is over.
func (e *Elector) campaign(ctx context.Context, candidate *leaderelection.LeaderElector, lookAgain <-chan struct{}) {
	quiet := klog.NewContext(ctx, klog.FromContext(ctx).V(4))
	for ctx.Err() == nil {
		attempt, restart := context.WithCancel(quiet)
		go func() {
			select {
			case <-lookAgain:
				if !e.Holds() {
					restart()
				}
			case <-attempt.Done():
			}
		}()
		candidate.Run(attempt)
		restart()
	}
}

func (e *Elector) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	lock, held := e.newLock(), false
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, _, err := lock.Get(ctx)
		if err != nil || record.HolderIdentity != e.config.Identity {
			return err
		}
		held = true
		record.HolderIdentity, record.LeaseDurationSeconds, record.RenewTime = "", 1, metav1.Now()
		return lock.Update(ctx, *record)
	})
	switch logger := klog.FromContext(ctx); {
	case err != nil:
		logger.Info("Could not release the leader Lease; if we hold it, it will expire", "err", err)
	case held:
		logger.Info("Released the leader Lease")
	}
}

func (e *Elector) newLock() *resourcelock.LeaseLock {
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: e.config.Election.ResourceNamespace, Name: e.config.Election.ResourceName},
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
