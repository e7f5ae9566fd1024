package live

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/leases"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// The records' writes have a rate limit of their own. When a zone dies, most agents get new witnesses, and that
// must not take the tokens that the release needs.
const recordQPS, recordBurst = 50, 100

const applyWatchdogRBAC = "apply manifests/watchdog/rbac.yaml, or set the chart's watchdog.enabled"

// Watchdogs implements fencing.WatchdogBackend.
type Watchdogs struct {
	client  leases.Client
	limiter *rate.Limiter
	// call runs a function on the engine's goroutine.
	call func(func())
	// ctx ends the watch with the process.
	ctx context.Context
}

// NewWatchdogs makes no request. No watch outlasts ctx.
func NewWatchdogs(ctx context.Context, client *kube.Client, call func(func())) *Watchdogs {
	limiter := rate.NewLimiter(recordQPS, recordBurst)
	return &Watchdogs{client: leases.Client{REST: client.Core}, limiter: limiter, call: call, ctx: ctx}
}

// FollowWatchdogs implements fencing.WatchdogBackend.
func (w *Watchdogs) FollowWatchdogs(deliver func(time.Time, watchdog.Update), failed func(error)) (stop func()) {
	ctx, stop := context.WithCancel(w.ctx)
	onUpdate := func(update watchdog.Update) {
		at := time.Now()
		w.call(func() { deliver(at, update) })
	}
	onError := func(err error) {
		w.call(func() { failed(withRemedy(err, applyWatchdogRBAC)) })
	}
	go w.client.Follow(ctx, "", onUpdate, onError)
	return stop
}

// WriteWatchdogOrders implements fencing.WatchdogBackend.
func (w *Watchdogs) WriteWatchdogOrders(ctx context.Context, read watchdog.Record, orders watchdog.Orders) error {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	if err := w.limiter.Wait(ctx); err != nil {
		return err
	}
	err := w.client.WriteOrders(ctx, read, orders)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return fencing.ErrRecordChanged
	}
	return withRemedy(err, applyWatchdogRBAC)
}

// ListRevokedWatchdogs implements fencing.WatchdogBackend.
func (w *Watchdogs) ListRevokedWatchdogs(ctx context.Context) ([]watchdog.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	revoked, err := w.client.ListRevoked(ctx)
	return revoked, withRemedy(err, applyWatchdogRBAC)
}
