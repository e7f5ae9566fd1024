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

// leaseWatcher asks for an attempt to acquire the Lease whenever the Lease changes or runs
// out. That only makes a takeover sooner: without it, client-go's polling still finds the vacancy.
type leaseWatcher struct {
	elector *Elector
	tryNow  chan<- struct{}
	// expiry fires when the Lease, as last seen, runs out.
	expiry      *time.Timer
	lastVersion string
	lastHolder  string
}

// watchLease runs a leaseWatcher until ctx ends.
func (e *Elector) watchLease(ctx context.Context, tryNow chan<- struct{}) {
	w := &leaseWatcher{elector: e, tryNow: tryNow}
	w.expiry = time.AfterFunc(e.config.Election.LeaseDuration.Duration, w.askForAttempt)
	defer w.expiry.Stop()
	wait.UntilWithContext(ctx, w.watchOnce, rewatchDelay)
}

func (w *leaseWatcher) watchOnce(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, watchLifetime)
	defer cancel()
	logger := klog.FromContext(ctx)

	byName := fields.OneTermEqualSelector(metav1.ObjectNameField, w.elector.config.Election.ResourceName)
	events, err := w.elector.leases().Watch(ctx, metav1.ListOptions{FieldSelector: byName.String()})
	if err != nil {
		logger.V(2).Info("Cannot watch the leader Lease", "err", err)
		return
	}
	context.AfterFunc(ctx, events.Stop)
	for event := range events.ResultChan() {
		w.handle(logger, event)
		if lease, ok := event.Object.(*coordinationv1.Lease); ok {
			w.elector.offerToSucceed(ctx, lease)
		}
	}
}

func (w *leaseWatcher) handle(logger klog.Logger, event watch.Event) {
	lease, ok := event.Object.(*coordinationv1.Lease)
	// Each new watch begins with the Lease as it is, which we may have seen already.
	if !ok || lease.ResourceVersion == w.lastVersion {
		return
	}
	w.lastVersion = lease.ResourceVersion
	if event.Type == watch.Modified {
		w.elector.leaseWritten()
	}

	holder := ptr.Deref(lease.Spec.HolderIdentity, "")
	if holder == w.elector.config.Identity {
		return
	}
	if holder != "" && holder != w.lastHolder {
		logger.Info("Standing by", "leader", holder)
	}
	w.lastHolder = holder
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	w.expiry.Reset(duration + expiryMargin)
	w.askForAttempt()
}

// askForAttempt never blocks: one request that waits is as good as several.
func (w *leaseWatcher) askForAttempt() {
	select {
	case w.tryNow <- struct{}{}:
	default:
	}
}
