// Package loop feeds the engine and sends what it asks for. Each turn has three steps: take in the news that has
// arrived, bring the plans up to date, and send requests while the rate limit allows.
//
// A Loop reads no clock, starts no goroutine and does no I/O. Its Driver does those: pkg/nodelifecycle in a real
// cluster, and package sim on a virtual clock.
package loop

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/dryrun"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// longestTurn is how long the loop may be kept from running before it calls that a stall.
const longestTurn = engine.Tick + time.Second

// Driver is the process in which a Loop runs. None of its methods may block.
type Driver interface {
	// Now returns the time.
	Now() time.Time
	// Wake asks for a turn as soon as possible.
	Wake()
	// Send starts a request, and calls done with its result later.
	Send(ctx context.Context, request action.Request, done func(action.Result))
	// ChangeWatch opens, closes or restarts a watch. What the watch delivers goes to Loop.Observe.
	ChangeWatch(ctx context.Context, request action.Request)
	// StartJob starts a job of a second controller, and calls done with its error later.
	StartJob(ctx context.Context, job *engine.Job, done func(error))
}

// Config is what a Loop is made from. Only Driver and RateLimit are required.
type Config struct {
	Driver    Driver
	RateLimit RateLimit
	// Shadow makes this a dry run: changes to nodes and pods go to it, and not to the Driver.
	Shadow *dryrun.Shadow
	// OnWatchEvent is told how long the engine took over each watch event of a Node or a Lease.
	OnWatchEvent func(took time.Duration)
	// OnPlanned is called in each turn once the plans are up to date, with the time at which planning began.
	OnPlanned func(began time.Time)
}

// Loop owns an engine. Start, Turn and TakeIn must be called on one goroutine, the loop's goroutine.
// All other methods may be called on any.
type Loop struct {
	config Config
	engine *engine.Engine
	inbox  inbox

	// turned is when the latest turn began, and planned is the same for the latest turn that has made its plans.
	turned  atomic.Pointer[time.Time]
	planned atomic.Pointer[time.Time]

	// sending is held while requests are started, and guards stopped.
	sending sync.Mutex
	stopped bool
}

// New returns a Loop that has no engine yet. News that arrives before Start waits for the first turn.
func New(config Config) *Loop {
	return &Loop{config: config}
}

// Start makes the engine, which only the loop's goroutine may use. All that happens in it goes to subscriber.
func (l *Loop) Start(settings policy.ManagerSettings, subscriber journal.Stream) *engine.Engine {
	now := l.now()
	l.turned.Store(&now)
	l.engine = engine.New(settings, subscriber, now)
	return l.engine
}

// Turn is one round of the loop. It returns when the next is due, unless the Driver is woken before.
func (l *Loop) Turn(ctx context.Context) time.Time {
	// The time is read first, so that whatever had arrived by then is in the inbox.
	now := l.now()
	previous := *l.turned.Swap(&now)
	if isStall(previous, now) {
		l.engine.Stalled(previous, now)
	}
	l.TakeIn()
	l.plan(now)
	retryAt := l.dispatch(ctx, now)

	due := l.engine.WakeAt()
	if retryAt.Before(due) {
		return retryAt
	}
	return due
}

// isStall reports whether the process was kept from running between two turns. It asks the wall clock too, because
// the monotonic clock stands still while a machine is suspended.
func isStall(previous, now time.Time) bool {
	monotonic := now.Sub(previous)
	wall := now.Round(0).Sub(previous.Round(0))
	return max(monotonic, wall) > longestTurn
}

func (l *Loop) plan(now time.Time) {
	began := l.now()
	l.engine.Advance(now)
	l.planned.Store(&now)
	if l.config.OnPlanned != nil {
		l.config.OnPlanned(began)
	}
}

// SinceLastTurn returns how long ago the latest turn began; 0 before Start.
func (l *Loop) SinceLastTurn() time.Duration {
	turned := l.turned.Load()
	if turned == nil {
		return 0
	}
	return l.now().Sub(*turned)
}

// PlansAreCurrent reports whether the plans were made just now. After a stall they were not, until the next turn
// has had its chance to cancel the jobs that are no longer right.
func (l *Loop) PlansAreCurrent() bool {
	planned := l.planned.Load()
	return planned != nil && l.now().Sub(*planned) < longestTurn
}

func (l *Loop) now() time.Time {
	return l.config.Driver.Now()
}
