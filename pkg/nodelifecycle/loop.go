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
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/dryrun"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/writer"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/metrics"
)

const (
	// longestTurn is how long the loop may be kept from running before that counts as blindness.
	longestTurn = engine.Tick + time.Second
	// finishTimeout leaves most of a second to the standby.
	finishTimeout = 300 * time.Millisecond
	// eventReserve is the share of the burst that events leave untouched.
	eventReserve = 0.9
)

// loop is the one goroutine that owns the engine. It never waits for the API server.
type loop struct {
	settings policy.ManagerSettings
	budget   *rate.Limiter
	metrics  *metrics.Metrics
	feeds    [kube.Informed]*kube.Feed
	pods     *kube.PodWatches
	writer   *writer.Writer
	shadow   *dryrun.Shadow
	mayWrite func() bool
	// attach connects a second controller to a new engine, and returns what refreshes its metrics. It may be nil.
	attach func(ctx context.Context, e *engine.Engine) (publish func())

	inbox  inbox
	synced chan struct{}
	// turned is when the loop last came round, and judged when it had brought all plans up to date.
	turned, judged atomic.Pointer[time.Time]
	// statusError is how the latest write of the status record ended.
	statusError atomic.Pointer[error]

	// sending guards finishing and the latest status, so that no request starts once finish has begun to wait.
	sending   sync.Mutex
	finishing bool
	writes    sync.WaitGroup
	status    *records.Status

	engine    *engine.Engine
	log       klog.Logger
	requests  sync.WaitGroup
	published time.Time
	warm      bool
	// publishMore refreshes the metrics of that controller.
	publishMore func()
}

func newLoop(settings policy.ManagerSettings, budget *rate.Limiter, collectors *metrics.Metrics) *loop {
	return &loop{
		settings: settings, budget: budget, metrics: collectors, publishMore: func() {},
		inbox: inbox{bell: make(chan struct{}, 1)}, synced: make(chan struct{}),
	}
}

func (l *loop) deliver(update kube.Update) {
	in := input{at: time.Now(), update: &update}
	if update.Resource == kube.Leases && update.Source == kube.Watched {
		l.inbox.put(in)
	} else {
		l.inbox.putUrgent(in)
	}
}

func (l *loop) run(ctx context.Context) {
	defer l.requests.Wait()
	l.log = klog.FromContext(ctx)
	last := time.Now()
	logLine := journal.Log(l.log, l.settings.DryRun)
	l.engine = engine.New(l.settings, func(t journal.Transition) {
		logLine(t)
		l.metrics.Count(t)
	}, last)
	if l.attach != nil {
		l.publishMore = l.attach(ctx, l.engine)
	}
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-alarm.C:
		case <-l.inbox.bell:
		}
		// The time is read first: whatever arrived by then is in the inbox.
		now := time.Now()
		if max(now.Sub(last), now.Round(0).Sub(last.Round(0))) > longestTurn {
			l.engine.Stalled(last, now)
		}
		last = now
		l.turned.Store(&now)
		for _, in := range l.inbox.take() {
			l.apply(in)
		}
		advancing := time.Now()
		l.engine.Advance(now)
		l.judged.Store(&now)
		l.keepHouse(advancing)
		if !l.warm && l.engine.PodsListed() {
			l.warm = true
			l.log.Info("Caches are synced for nodes, Leases and pods that matter")
		}
		next := l.dispatch(ctx, now)
		if due := l.engine.WakeAt(); next.IsZero() || due.Before(next) {
			next = due
		}
		alarm.Reset(time.Until(next))
	}
}

func (l *loop) apply(in input) {
	switch {
	case in.lead:
		l.engine.Lead(in.at)
		l.published = time.Time{}
	case in.writeSeen:
		l.engine.WriteSeen(in.at)
	case in.policies != nil:
		l.engine.Policies(in.at, *in.policies)
	case in.lastWords != nil:
		in.lastWords <- l.engine.FlushHistory()
	case in.call != nil:
		in.call()
	case in.result != nil:
		if in.result.Update != nil {
			l.observe(in.at, *in.result.Update)
		}
		if l.engine.Done(in.at, *in.result); in.result.Kind == action.WriteStatus {
			l.statusError.Store(&in.result.Err)
		}
	default:
		wasSynced, began := l.engine.Synced(), time.Now()
		l.observe(in.at, *in.update)
		if in.update.Resource != kube.Pods && in.update.Source == kube.Watched {
			l.metrics.NodeUpdate.Observe(time.Since(began).Seconds())
		}
		if !wasSynced && l.engine.Synced() {
			close(l.synced)
		}
	}
}

func (l *loop) observe(at time.Time, update kube.Update) {
	if l.shadow == nil {
		l.engine.Observe(at, update)
		return
	}
	for _, seen := range l.shadow.Overlay(update, at) {
		l.engine.Observe(at, seen)
	}
}

// keepHouse refreshes the metrics, each period and at least each second.
func (l *loop) keepHouse(began time.Time) {
	if began.Sub(l.published) >= min(l.settings.MonitorPeriod.Duration, time.Second) {
		l.published = began
		l.metrics.Publish(l.engine.Gauges())
		l.publishMore()
		if l.shadow != nil {
			l.metrics.Comparison.Publish(l.shadow.Unmatched(began))
		}
		l.metrics.Housekeeping.Observe(time.Since(began).Seconds())
	}
}

// dispatch sends what the budget allows, most urgent first. If the budget is what
// stops it, it returns when there will be more.
func (l *loop) dispatch(ctx context.Context, decided time.Time) time.Time {
	l.sending.Lock()
	defer l.sending.Unlock()
	reserve := max(1, eventReserve*float64(l.budget.Burst()))
	for !l.finishing {
		now := time.Now()
		if now.Sub(decided) > engine.Tick {
			// We were held up, and what the engine believes may no longer be so.
			return now
		}
		if job := l.engine.NextJob(); job != nil {
			l.start(ctx, job)
			continue
		}
		tokens := l.budget.TokensAt(now)
		if tokens < 1 {
			return l.refilled(now, 1-tokens)
		}
		switch request := l.engine.Next(tokens >= reserve); {
		case request != nil:
			l.send(ctx, *request)
		case tokens < reserve:
			return l.refilled(now, reserve-tokens)
		default:
			return time.Time{}
		}
	}
	return time.Time{}
}

func (l *loop) refilled(now time.Time, tokens float64) time.Time {
	seconds := min(tokens/float64(l.budget.Limit()), engine.Tick.Seconds())
	return now.Add(time.Duration(seconds*float64(time.Second)) + time.Microsecond)
}

func (l *loop) send(ctx context.Context, request action.Request) {
	if request.Kind.Traits().ForWatch {
		l.orderWatch(ctx, request)
		return
	}
	if request.Kind == action.WriteStatus {
		l.status = request.Status
	}
	if !request.Class.OffCluster() {
		l.budget.Reserve()
	}
	if l.shadow != nil && request.Kind.IsChange() {
		result := l.shadow.Pretend(request)
		l.engine.Observe(request.At, *result.Update)
		l.engine.Done(request.At, result)
		l.engine.Advance(request.At)
		return
	}
	write := request.Kind.IsWrite()
	if write {
		l.writes.Add(1)
	}
	l.requests.Go(func() {
		if write {
			defer l.writes.Done()
		}
		result := l.writer.Do(ctx, request)
		l.inbox.putUrgent(input{at: time.Now(), result: &result})
	})
}

// start runs a job of the second controller.
func (l *loop) start(ctx context.Context, job *engine.Job) {
	ctx, cancel := context.WithCancel(ctx)
	job.Cancel = cancel
	l.requests.Go(func() {
		defer cancel()
		err := job.Do(ctx)
		ended := time.Now()
		l.inbox.putUrgent(input{call: func() { l.engine.JobDone(ended, job, err) }})
	})
}

// mayAct reports whether a job may change something outside the cluster now. Just after this
// process was frozen it may not, until the loop has had its chance to cancel the job.
func (l *loop) mayAct() bool {
	return l.mayWrite() && time.Since(*l.judged.Load()) < longestTurn
}

func (l *loop) orderWatch(ctx context.Context, request action.Request) {
	switch request.Kind {
	case action.WatchPods:
		l.pods.Open(ctx, request.Watch)
	case action.UnwatchPods:
		l.pods.Close(request.Watch.Node)
	default:
		l.feeds[request.Resource].Restart(request.Kind == action.Relist)
	}
	l.engine.Done(request.At, action.Result{Request: request})
}

// finish stops new requests, and gives the writes in flight a moment to end.
// Preconditions guard those that do not.
func (l *loop) finish(ctx context.Context) {
	l.sending.Lock()
	l.finishing = true
	status := l.status
	l.sending.Unlock()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finishTimeout)
	defer cancel()
	go func() {
		l.writes.Wait()
		cancel()
	}()
	<-ctx.Done()
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), finishTimeout)
	defer stop()
	var last sync.WaitGroup
	last.Go(func() { l.flushHistory(ctx) })
	if l.settings.RetryPeriod == 0 && status != nil {
		l.signOff(ctx, *status)
	}
	last.Wait()
}

func (l *loop) flushHistory(ctx context.Context) {
	answer := make(chan *action.Request, 1)
	l.inbox.putUrgent(input{lastWords: answer})
	select {
	case <-ctx.Done():
	case request := <-answer:
		if request != nil {
			l.writer.Do(ctx, *request)
		}
	}
}

// signOff expires the status record, which stands in for the Lease without an
// election. The rest stays, since the next process takes running holds from it.
func (l *loop) signOff(ctx context.Context, status records.Status) {
	now := time.Now()
	status.Updated, status.Expires = now, now.Add(-time.Minute)
	l.writer.Do(ctx, action.Request{Kind: action.WriteStatus, At: now, Status: &status})
}
