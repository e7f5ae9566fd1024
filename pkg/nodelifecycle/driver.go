package nodelifecycle

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine/loop"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/dryrun"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/writer"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/metrics"
)

// driver runs the loop on the real clock: one goroutine turns it, and each request and job gets a goroutine of
// its own, so that the loop never waits for the API server.
type driver struct {
	loop     *loop.Loop
	settings policy.ManagerSettings
	metrics  *metrics.Metrics
	// shadow is nil unless this is a dry run.
	shadow *dryrun.Shadow
	// attach connects a second controller to the engine, and returns what refreshes its metrics. It may be nil.
	attach func(ctx context.Context, e *engine.Engine) (publish func())

	feeds      [kube.FeedCount]*kube.Feed
	podWatches *kube.PodWatches
	writer     *writer.Writer

	// wake asks for a turn.
	wake chan struct{}
	// synced is closed once Nodes and Leases have been listed.
	synced chan struct{}
	// running counts the requests and jobs in flight, and writes counts the writes among them.
	running sync.WaitGroup
	writes  sync.WaitGroup
	// lastStatus is the status record that was sent last, and statusError is how its latest write ended.
	lastStatus  atomic.Pointer[records.Status]
	statusError atomic.Pointer[error]

	// Only the loop's goroutine uses the rest.
	engine          *engine.Engine
	log             klog.Logger
	podsListed      bool
	publishedAt     time.Time
	publishAttached func()
}

func newDriver(settings policy.ManagerSettings, limiter *rate.Limiter, collectors *metrics.Metrics) *driver {
	d := &driver{
		settings: settings,
		metrics:  collectors,
		wake:     make(chan struct{}, 1),
		synced:   make(chan struct{}),
	}
	if settings.DryRun {
		// The built-in controller takes up to one period to mark a node, and another to taint it.
		tolerance := 2*settings.MonitorPeriod.Duration + time.Second
		d.shadow = dryrun.New(tolerance, collectors.Comparison.Count)
	}
	d.loop = loop.New(loop.Config{
		Driver:       d,
		RateLimit:    rateLimit{limiter},
		Shadow:       d.shadow,
		OnWatchEvent: func(took time.Duration) { collectors.NodeUpdate.Observe(took.Seconds()) },
		OnPlanned:    d.planned,
	})
	return d
}

// run turns the loop until ctx ends, and then waits for what is in flight.
func (d *driver) run(ctx context.Context) {
	defer d.running.Wait()
	d.start(ctx)
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-alarm.C:
		case <-d.wake:
		}
		next := d.loop.Turn(ctx)
		alarm.Reset(time.Until(next))
	}
}

func (d *driver) start(ctx context.Context) {
	d.log = klog.FromContext(ctx)
	logTransition := journal.Log(d.log, d.settings.DryRun)
	d.engine = d.loop.Start(d.settings, func(t journal.Transition) {
		logTransition(t)
		d.metrics.Count(t)
	})
	if d.attach != nil {
		d.publishAttached = d.attach(ctx, d.engine)
	}
}

// lead tells the engine that this replica leads, and has the metrics show that at once.
func (d *driver) lead() {
	d.loop.Lead()
	d.loop.Call(func() { d.publishedAt = time.Time{} })
}

// Now implements loop.Driver.
func (*driver) Now() time.Time {
	return time.Now()
}

// Wake implements loop.Driver.
func (d *driver) Wake() {
	select {
	case d.wake <- struct{}{}:
	default: // A turn has been asked for already.
	}
}

// Send implements loop.Driver.
func (d *driver) Send(ctx context.Context, request action.Request, done func(action.Result)) {
	if request.Kind == action.WriteStatus {
		d.lastStatus.Store(request.StatusWrite().Status)
	}
	isWrite := request.Kind.IsWrite()
	if isWrite {
		d.writes.Add(1)
	}
	d.running.Go(func() {
		if isWrite {
			defer d.writes.Done()
		}
		result := d.writer.Do(ctx, request)
		if request.Kind == action.WriteStatus {
			d.statusError.Store(&result.Err)
		}
		done(result)
	})
}

// ChangeWatch implements loop.Driver.
func (d *driver) ChangeWatch(ctx context.Context, request action.Request) {
	switch request.Kind {
	case action.WatchPods:
		d.podWatches.Open(ctx, request.PodWatch())
	case action.UnwatchPods:
		d.podWatches.Close(request.PodWatch().Node)
	case action.Reopen, action.Relist:
		d.feeds[request.Resource()].Restart(request.Kind == action.Relist)
	}
}

// StartJob implements loop.Driver.
func (d *driver) StartJob(ctx context.Context, job *engine.Job, done func(error)) {
	d.running.Go(func() { done(job.Do(ctx)) })
}

// planned tells the rest of the process what the engine now knows.
func (d *driver) planned(began time.Time) {
	if !d.isSynced() && d.engine.Synced() {
		close(d.synced)
	}
	if began.Sub(d.publishedAt) >= min(d.settings.MonitorPeriod.Duration, time.Second) {
		d.publishMetrics(began)
	}
	if !d.podsListed && d.engine.PodsListed() {
		d.podsListed = true
		d.log.Info("Caches are synced for nodes, Leases and pods that matter")
	}
}

func (d *driver) isSynced() bool {
	select {
	case <-d.synced:
		return true
	default:
		return false
	}
}

// publishMetrics refreshes the gauges, and records how long that and the planning before it took.
func (d *driver) publishMetrics(planningBegan time.Time) {
	d.publishedAt = planningBegan
	d.metrics.Publish(d.engine.Gauges())
	if d.publishAttached != nil {
		d.publishAttached()
	}
	if d.shadow != nil {
		d.metrics.Comparison.Publish(d.shadow.Unmatched(planningBegan))
	}
	d.metrics.Housekeeping.Observe(time.Since(planningBegan).Seconds())
}
