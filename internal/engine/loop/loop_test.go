package loop_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine/loop"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// The scenarios of package sim run this loop too. These tests have what a timeline cannot show.

// harness is a Driver with a hand-set clock, a RateLimit with a hand-set count, and a Fencer with one job to offer.
type harness struct {
	engine.Fencer
	loop *loop.Loop
	now  time.Time

	wakes  int
	tokens int
	sent   []action.Request

	job     *engine.Job
	jobCtx  context.Context
	jobDone func(error)
}

func (h *harness) Now() time.Time                              { return h.now }
func (h *harness) Wake()                                       { h.wakes++ }
func (h *harness) ChangeWatch(context.Context, action.Request) {}

func (h *harness) Send(_ context.Context, request action.Request, _ func(action.Result)) {
	h.sent = append(h.sent, request)
}

func (h *harness) StartJob(ctx context.Context, _ *engine.Job, done func(error)) {
	h.jobCtx = ctx
	h.jobDone = done
}

func (h *harness) Burst() int     { return 100 }
func (h *harness) Take(time.Time) { h.tokens-- }

func (h *harness) Delay(_ time.Time, tokens int) time.Duration {
	return time.Duration(max(0, tokens-h.tokens)) * time.Millisecond
}

func (h *harness) Advance(hold.Summary) {}

func (h *harness) NextJob() *engine.Job {
	job := h.job
	h.job = nil
	return job
}

// newHarness returns a standby in an empty cluster, whose first request is a read of the pause.
func newHarness(config loop.Config) *harness {
	h := &harness{now: sim.Epoch, tokens: 100}
	config.Driver = h
	config.RateLimit = h
	h.loop = loop.New(config)
	h.loop.Start(sim.Defaults().Settings, func(journal.Transition) {}).SetFencer(h)
	h.loop.Observe(kube.Update{Resource: kube.Nodes, Source: kube.Relisted})
	h.loop.Observe(kube.Update{Resource: kube.Leases, Source: kube.Relisted})
	h.wakes = 0
	return h
}

func TestOnlyAHeartbeatWaitsForTheNextTurn(t *testing.T) {
	h := newHarness(loop.Config{})
	h.loop.Observe(kube.Update{Resource: kube.Leases, Source: kube.Watched})
	h.loop.WriteSeen()
	if h.wakes != 0 {
		t.Error("a heartbeat woke the loop")
	}
	h.loop.Observe(kube.Update{Resource: kube.Nodes, Source: kube.Watched})
	h.loop.Observe(kube.Update{Resource: kube.Leases, Source: kube.Interrupted})
	if h.wakes != 2 {
		t.Errorf("a changed Node and a broken watch woke the loop %d times, want 2", h.wakes)
	}
}

func TestWithoutATokenOnlyJobsStart(t *testing.T) {
	h := newHarness(loop.Config{})
	h.tokens = 0
	h.job = &engine.Job{}
	next := h.loop.Turn(t.Context())
	if len(h.sent) > 0 || h.jobCtx == nil {
		t.Errorf("sent %d requests, and started the job: %t", len(h.sent), h.jobCtx != nil)
	}
	if wait := next.Sub(h.now); wait != time.Millisecond {
		t.Errorf("the next turn is in %v, but a token comes in 1ms", wait)
	}

	h.tokens = 1
	h.loop.Turn(t.Context())
	if len(h.sent) != 1 || h.tokens != 0 {
		t.Errorf("with one token it sent %d requests, and left %d tokens", len(h.sent), h.tokens)
	}
}

func TestNothingIsSentOnPlansThatHaveGrownOld(t *testing.T) {
	var h *harness
	h = newHarness(loop.Config{OnPlanned: func(time.Time) { h.now = h.now.Add(2 * engine.Tick) }})
	next := h.loop.Turn(t.Context())
	if len(h.sent) > 0 || next.After(h.now) {
		t.Errorf("sent %d requests and plans again in %v, want none and at once", len(h.sent), next.Sub(h.now))
	}
}

func TestPlansAreNotCurrentBetweenAStallAndTheNextTurn(t *testing.T) {
	h := newHarness(loop.Config{})
	if h.loop.PlansAreCurrent() {
		t.Error("current before the first turn")
	}
	h.loop.Turn(t.Context())
	h.now = h.now.Add(2 * time.Second)
	if h.loop.PlansAreCurrent() {
		t.Error("current after a stall")
	}
	h.loop.Turn(t.Context())
	if !h.loop.PlansAreCurrent() {
		t.Error("not current after the next turn")
	}
}

func TestAfterStopSendingNewsIsStillTakenIn(t *testing.T) {
	h := newHarness(loop.Config{})
	h.job = &engine.Job{}
	h.loop.StopSending()
	called := false
	h.loop.Call(func() { called = true })
	h.loop.Turn(t.Context())
	if len(h.sent) > 0 || h.jobCtx != nil {
		t.Error("a request or a job started")
	}
	if !called {
		t.Error("the call was not made")
	}
}

func TestAJobCanBeCancelledAndEndsInATurn(t *testing.T) {
	h := newHarness(loop.Config{})
	var ended error
	job := &engine.Job{Done: func(err error) { ended = err }}
	h.job = job
	h.loop.Turn(t.Context())

	job.Cancel()
	h.jobDone(h.jobCtx.Err())
	if ended != nil {
		t.Error("the job ended outside the loop's goroutine")
	}
	h.loop.Turn(t.Context())
	if !errors.Is(ended, context.Canceled) {
		t.Errorf("the job ended with %v, want it cancelled", ended)
	}
}
