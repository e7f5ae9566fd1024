package engine

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health"
)

// eagerProbing is the probe period while we are blind or have just been, so that
// the short good spells of a flapping API server are found and counted.
const eagerProbing = 500 * time.Millisecond

// pauseTries is how often the pause record alone must fail before we go on without it.
const pauseTries = 10

// sight decides when silence proves nothing.
type sight struct {
	health.Sight
	// The latest proofs that the API server answers, takes writes, and hears kubelets.
	answered, wrote, leaseChanged time.Time

	// settled is when kubelets have had time to return after the latest blindness.
	settled time.Time
	// doubted is the start of a run of blind spells with no settling between them,
	// and longest the worst of them.
	doubted health.Stamp
	longest time.Duration

	probe         reading
	probeWanted   bool
	pauseFailures int
	// probed is when the latest probe was sent; unanswered, the oldest still out.
	probed, unanswered time.Time
	// probeAfter is the end of the wait that the API server asked for.
	probeAfter time.Time
	// awaitingProbe holds the nodes that cannot go on without a fresh look at the pause.
	awaitingProbe map[string]*node
}

// Stalled records that this process did not run between two times.
func (e *Engine) Stalled(from, now time.Time) {
	e.setTime(now)
	e.loseSight(health.NotRunning, from, nil)
	e.regainSight(health.NotRunning)
	e.sight.probeWanted = true
}

// WriteSeen records proof that the API server takes writes.
func (e *Engine) WriteSeen(now time.Time) {
	e.setTime(now)
	e.sight.wrote = e.now
	e.regainSight(health.NoWrites)
}

func (e *Engine) loseSight(reason health.Blindness, lastProof time.Time, err error) {
	s := &e.sight
	if s.Blind() != 0 {
		s.Lose(reason, lastProof)
		return
	}
	// Every good spell counts for something, or a flapping server would stop the clock for ever.
	regained, _ := s.Regained()
	credited := regained.Add(min(e.now.Sub(regained), e.cadence()/2))
	s.Lose(reason, health.Later(lastProof, credited))
	// Not e.now: a stall is noticed only at its end.
	if !s.BlindSince().Before(s.settled) {
		s.doubted, s.longest = s.Stamp(e.now), 0
	}
	e.log.Info("Blind: "+reason.String()+"; silence does not count", "since", s.BlindSince().Format(time.RFC3339), "err", err)
	e.retractEpisodes(s.BlindSince(), suspended)
}

func (e *Engine) regainSight(reason health.Blindness) {
	s := &e.sight
	if s.Blind()&reason == 0 {
		return
	}
	if s.Regain(reason, e.now); s.Blind() != 0 {
		return
	}
	// Kubelets back off for longer after a longer outage.
	_, lasted := s.Regained()
	if lasted > 2*s.longest {
		// This was not more of the same flapping, so it gets patience of its own.
		s.doubted, s.longest = s.Stamp(e.now), lasted
	}
	s.settled = health.Later(s.settled, e.now.Add(max(e.twoIntervals(), min(lasted, e.patience()))))
	// Even with our patience at an end, what came due is paced, and waits after a long outage.
	opens := e.now
	if lasted > e.patience() {
		opens = opens.Add(e.twoIntervals())
	}
	e.holds.resumeAfterHold(e.now, opens)
	e.log.Info("Sight is back", "blindFor", lasted.Round(time.Millisecond), "markingNothingFor", s.settled.Sub(e.now).Round(time.Millisecond))
	e.touchTroubled()
}

// patience is the most sighted time that blind spells can add to any wait.
func (e *Engine) patience() time.Duration { return e.settings.GracePeriod.Duration }

func (e *Engine) settled() bool { return e.sight.Blind() == 0 && !e.now.Before(e.sight.settled) }

// trusting reports whether we may act on what we have not heard.
func (e *Engine) trusting() bool {
	return e.settled() || e.sight.Blind() == 0 && e.sight.Since(e.sight.doubted, e.now) >= e.patience()
}

// writesUnproven reports whether some Lease should have changed by now.
func (e *Engine) writesUnproven() bool { return e.now.Sub(e.sight.wrote) > e.cadence()*5/4 }

// judgeSight finds the blindness that shows only as time passing.
func (e *Engine) judgeSight() {
	s, cadence := &e.sight, e.cadence()
	if !s.unanswered.IsZero() && e.now.Sub(health.Later(s.unanswered, s.leaseChanged)) > max(cadence, time.Second) {
		e.loseSight(health.NoAnswers, health.Later(s.answered, s.leaseChanged), nil)
	}
	switch {
	case e.settings.DryRun:
	case !e.Synced():
		s.wrote = e.now
	case e.leading():
		if e.status.busy && e.writesUnproven() && e.now.Sub(e.status.sent) > max(cadence, time.Second) {
			e.loseSight(health.NoWrites, s.wrote, nil)
		}
	case e.now.Sub(s.wrote) > max(2*cadence, e.settings.RetryPeriod*3/2):
		// A standby cannot try a write, but the leader's Lease at least should change.
		e.loseSight(health.NoWrites, s.wrote, nil)
	}
}

func (e *Engine) nextProbe() (action.Request, bool) {
	s := &e.sight
	period := min(e.settings.MonitorPeriod.Duration, e.cadence())
	switch {
	case !s.unanswered.IsZero():
		// A probe that hangs must not hide that the API server is back.
		period = max(e.cadence(), time.Second)
	case len(s.awaitingProbe) > 0 && s.probe.failures == 0:
		period = 0
	case s.probeWanted || !e.settled():
		period = min(period, eagerProbing)
	}
	if e.now.Sub(s.probed) < period || e.now.Before(s.probeAfter) {
		return none()
	}
	s.probed, s.probeWanted = e.now, false
	if s.unanswered.IsZero() {
		s.unanswered = e.now
	}
	return action.Request{Kind: action.Probe}, true
}

func (e *Engine) probeDone(result action.Result) {
	s := &e.sight
	if result.At.Before(s.probe.asked) {
		return
	}
	s.unanswered, s.probeAfter = time.Time{}, e.now.Add(min(result.RetryAfter, max(e.cadence(), time.Second)))
	if result.Unanswered() && !result.OthersAnswer {
		s.probe.record(result, e.now, 0)
		e.noAnswer(result.Err)
		return
	}
	s.answered = e.now
	e.regainSight(health.NoAnswers)
	// An API server that has just started denies access for a moment.
	if !result.Unanswered() && result.Outcome != action.Refused {
		s.pauseFailures = 0
	} else if s.pauseFailures++; s.pauseFailures < pauseTries || !e.holds.pauseKnown && !e.settings.DryRun {
		if s.pauseFailures == pauseTries {
			e.log.Error(result.Err, "Neither the pause record nor the status record can be read; no NoExecute taints and no deletions until one can")
		}
		s.probe.record(result, e.now, 0)
		s.probeWanted = true
		return
	}
	e.readPause(result)
	// By now even a failure is the best answer that we will get about the pause.
	result.Outcome = action.OK
	s.probe.record(result, e.now, e.settings.Freshness)
	for _, n := range sorted(s.awaitingProbe) {
		e.touch(n)
	}
	s.awaitingProbe = nil
}

func (e *Engine) noAnswer(err error) {
	e.loseSight(health.NoAnswers, health.Later(e.sight.answered, e.sight.leaseChanged), err)
}

// pauseIsFresh reports whether the pause was read just now, and has it read if not.
func (e *Engine) pauseIsFresh(n *node) bool {
	s := &e.sight
	if e.now.Before(s.probe.freshUntil) {
		return true
	}
	if s.awaitingProbe == nil {
		s.awaitingProbe = map[string]*node{}
	}
	s.awaitingProbe[n.name] = n
	return false
}
