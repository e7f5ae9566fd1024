package loop

import (
	"context"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// RateLimit is a token bucket. Each request to the API server takes one token.
type RateLimit interface {
	// Burst returns how many tokens the full bucket holds.
	Burst() int
	// Delay returns how long it is until the bucket holds so many tokens; 0 if it does now.
	Delay(now time.Time, tokens int) time.Duration
	// Take takes one token.
	Take(now time.Time)
}

// eventThreshold is how many tokens the bucket must hold before an event may take one. Events thus leave nine
// tenths of the burst to a failure that may come next.
func eventThreshold(burst int) int {
	return max(1, burst*9/10)
}

// dispatch starts every job, and sends what the rate limit allows, the most urgent first.
// It returns when to try again.
func (l *Loop) dispatch(ctx context.Context, planned time.Time) time.Time {
	l.sending.Lock()
	defer l.sending.Unlock()
	if l.stopped {
		return planned.Add(engine.Tick)
	}
	limit := l.config.RateLimit
	for {
		now := l.now()
		if now.Sub(planned) > engine.Tick {
			// We were held up, and what the engine believes may no longer be so.
			return now
		}
		if job := l.engine.NextJob(); job != nil {
			l.startJob(ctx, job)
			continue
		}
		if delay := limit.Delay(now, 1); delay > 0 {
			return now.Add(delay)
		}
		eventDelay := limit.Delay(now, eventThreshold(limit.Burst()))
		if request := l.engine.Next(eventDelay == 0); request != nil {
			l.send(ctx, *request, now)
			continue
		}
		if eventDelay > 0 {
			return now.Add(eventDelay)
		}
		return now.Add(engine.Tick)
	}
}

func (l *Loop) send(ctx context.Context, request action.Request, now time.Time) {
	if request.Kind.Traits().ForWatch {
		l.config.Driver.ChangeWatch(ctx, request)
		l.engine.Done(request.At, action.Result{Request: request})
		return
	}
	if !request.Class.OffCluster() {
		l.config.RateLimit.Take(now)
	}
	if l.config.Shadow != nil && request.Kind.IsChange() {
		l.pretend(request)
		return
	}
	l.config.Driver.Send(ctx, request, l.requestDone)
}

// pretend has a dry run's change succeed at once, and plans what follows from it.
func (l *Loop) pretend(request action.Request) {
	result := l.config.Shadow.Pretend(request)
	l.engine.Observe(request.At, *result.Update)
	l.engine.Done(request.At, result)
	l.engine.Advance(request.At)
}

func (l *Loop) startJob(ctx context.Context, job *engine.Job) {
	ctx, cancel := context.WithCancel(ctx)
	job.Cancel = cancel
	l.config.Driver.StartJob(ctx, job, func(err error) {
		cancel()
		l.putAndWake(func(at time.Time) { l.engine.JobDone(at, job, err) })
	})
}

// StopSending ends all sending: once it has returned, no request and no job starts. The loop still takes in news.
func (l *Loop) StopSending() {
	l.sending.Lock()
	defer l.sending.Unlock()
	l.stopped = true
}
