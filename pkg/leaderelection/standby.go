package leaderelection

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

const (
	watchLifetime = time.Minute
	rewatchDelay  = 500 * time.Millisecond
	// expiryMargin covers the read with which client-go starts its own count.
	expiryMargin = 200 * time.Millisecond
)

// watchLease asks for another look at the Lease whenever it changes or runs
// out. It only makes a takeover sooner: without it, polling still finds the vacancy.
func (e *Elector) watchLease(ctx context.Context, lookAgain chan<- struct{}) {
	logger := klog.FromContext(ctx)
	nudge := func() {
		select {
		case lookAgain <- struct{}{}:
		default:
		}
	}
	expiry := time.AfterFunc(e.config.Election.LeaseDuration.Duration, nudge)
	defer expiry.Stop()

	var version, leader string
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, watchLifetime)
		defer cancel()
		changes, err := e.config.Client.Leases(e.config.Election.ResourceNamespace).Watch(ctx, metav1.ListOptions{
			FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, e.config.Election.ResourceName).String(),
		})
		if err != nil {
			logger.V(2).Info("Cannot watch the leader Lease", "err", err)
			return
		}
		context.AfterFunc(ctx, changes.Stop)
		for change := range changes.ResultChan() {
			lease, ok := change.Object.(*coordinationv1.Lease)
			if !ok || lease.ResourceVersion == version {
				continue
			}
			version = lease.ResourceVersion
			if change.Type == watch.Modified {
				e.leaseWritten()
			}
			holder := ptr.Deref(lease.Spec.HolderIdentity, "")
			if holder == e.config.Identity {
				continue
			}
			if holder != leader && holder != "" {
				logger.Info("Standing by", "leader", holder)
			}
			leader = holder
			expiry.Reset(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second + expiryMargin)
			nudge()
		}
	}, rewatchDelay)
}
