// Package reachability answers one question: could we have heard? Silence is evidence only
// while the API server answers, takes writes and shows us Leases, and this process
// runs. Any other time is blindness, after which kubelets get time to return.
package reachability

import (
	"cmp"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

const (
	// Tick is the longest that a caller may leave between two calls of Judge.
	Tick = 250 * time.Millisecond
	// EagerPeriod is how often we ask while we are blind or have just been, so that
	// the short good spells of a flapping API server are found and counted.
	EagerPeriod = 500 * time.Millisecond
)

// Monitor is our view of the cluster, and the clock of all decisions.
type Monitor struct {
	clock
	rhythm
	settings *policy.ManagerSettings
	emit     journal.Stream
	watches  [kube.Informed]informer
	synced   time.Time
	outlook  outlook

	// The latest proofs that the API server answers, takes writes, and hears kubelets.
	answered, wrote, leaseChanged time.Time
	ping                          ping

	// settled is when kubelets have had time to return after the latest blindness.
	settled time.Time
	// doubted is the start of a run of blind spells with no settling between them,
	// and longest the worst of them.
	doubted Stamp
	longest time.Duration
	// resumed is when we last came to trust our view, and opens when what came due before may start to go.
	resumed, opens time.Time
}

// ping is the small read that shows whether the API server answers.
type ping struct {
	wanted bool
	// sent is the latest one and unanswered the oldest still out. notBefore is the API server's wish.
	sent, unanswered, notBefore time.Time
}

// outlook is what the plans of all troubled nodes depend on.
type outlook struct {
	blind, trusting, settled, leasesUnlisted bool
	stale                                    [kube.Informed]bool
}

// NewMonitor returns a Sight that is not blind.
func NewMonitor(settings *policy.ManagerSettings, emit journal.Stream, now time.Time) *Monitor {
	return &Monitor{
		clock: clock{now: now}, rhythm: rhythm{grace: settings.GracePeriod.Duration, shortest: settings.GracePeriod.Duration, leases: map[time.Duration]int{}},
		settings: settings, emit: emit, answered: now, wrote: now,
	}
}

// Stalled records that this process has not run since a time.
func (s *Monitor) Stalled(from time.Time) {
	s.lose(notRunning, from, nil)
	s.regain(notRunning)
	s.Doubt()
}

// WriteSeen records proof that the API server takes writes.
func (s *Monitor) WriteSeen() {
	s.wrote = s.now
	s.regain(noWrites)
}

// WritesUnproven reports whether some Lease should have changed by now.
func (s *Monitor) WritesUnproven() bool { return s.now.Sub(s.wrote) > s.cadence()*5/4 }

// CanaryFailed takes in the failure of a write that was meant to settle that.
func (s *Monitor) CanaryFailed(err error) {
	if s.WritesUnproven() {
		s.lose(noWrites, s.wrote, err)
	}
}

func (s *Monitor) lose(reason blindness, lastProof time.Time, err error) {
	was := s.blind
	if s.blind |= reason; was != 0 {
		return
	}
	// Every good spell counts for something, or a flapping server would stop the clock for ever.
	s.since = kube.Later(lastProof, s.regained.Add(min(s.now.Sub(s.regained), s.cadence()/2)))
	// Not now, because a stall is noticed only at its end.
	if !s.since.Before(s.settled) {
		s.doubted, s.longest = s.Stamp(), 0
	}
	s.emit(journal.Transition{Kind: journal.BecameBlind, Since: s.since, Detail: reason.String(), Err: err})
}

func (s *Monitor) regain(reason blindness) {
	if s.blind != reason {
		s.blind &^= reason
		return
	}
	lasted := s.now.Sub(s.since)
	s.blind, s.regained, s.resumed, s.lost = 0, s.now, s.now, s.lost+lasted
	if lasted > 2*s.longest {
		// This was not more of the same flapping, so it gets patience of its own.
		s.doubted, s.longest = s.Stamp(), lasted
	}
	// Kubelets back off for longer after a longer outage.
	s.settled = kube.Later(s.settled, s.now.Add(max(s.TwoIntervals(), min(lasted, s.patience()))))
	if lasted > s.patience() {
		s.opens = kube.Later(s.opens, s.now.Add(s.TwoIntervals()))
	}
	s.emit(journal.Transition{Kind: journal.BlindnessEnded, Since: s.since, Until: s.settled})
}

// patience is the most sighted time that blind spells can add to any wait.
func (s *Monitor) patience() time.Duration { return s.grace }

// Settled reports whether we see, and kubelets have had time to return.
func (s *Monitor) Settled() bool { return !s.Blind() && !s.now.Before(s.settled) }

// Trusting reports whether we may act on what we have not heard.
func (s *Monitor) Trusting() bool {
	return s.Settled() || !s.Blind() && s.Since(s.doubted) >= s.patience()
}

// Resumed returns when we last came to trust our view, and when what came due before may start to go.
func (s *Monitor) Resumed() (at, opens time.Time) { return s.resumed, s.opens }

// SettlingWait is the time that a node, with so much of its grace period left, still gets
// to return after blindness: at least least. With a flapping API server that ends with our patience.
func (s *Monitor) SettlingWait(left, least time.Duration) time.Duration {
	// Time that it was over its grace period before the trouble began, say while nobody led, uses none up.
	wait := min(s.settled.Sub(s.now), max(left, -s.Since(s.doubted))+s.patience())
	if least > 0 && !s.regained.IsZero() {
		wait = max(wait, min(s.regained.Add(least).Sub(s.now), left+s.patience()))
	}
	return wait
}

// Hold says why we are not Settled.
func (s *Monitor) Hold() *records.Hold {
	if s.Blind() {
		return &records.Hold{Cause: records.Blind, Detail: "blind: " + s.blind.String(), Since: s.since}
	}
	return &records.Hold{Cause: records.Blind, Detail: "we were blind, and kubelets get time to return", Until: s.settled}
}

// Judge finds the blindness that shows only as time passing. writing is when the
// leader sent the status record that is still on its way, if any.
func (s *Monitor) Judge(leading bool, writing time.Time) {
	hangs := func(sent time.Time) bool { return s.now.Sub(sent) > max(s.cadence(), time.Second) }
	if !s.ping.unanswered.IsZero() && hangs(kube.Later(s.ping.unanswered, s.leaseChanged)) {
		s.lose(noAnswers, kube.Later(s.answered, s.leaseChanged), nil)
	}
	switch {
	case s.settings.DryRun:
	case s.synced.IsZero():
		s.wrote = s.now
	case leading && !writing.IsZero() && hangs(writing):
		s.CanaryFailed(nil)
	case !leading && s.now.Sub(s.wrote) > max(2*s.cadence(), s.settings.RetryPeriod*3/2):
		// A standby cannot try a write, but the leader's Lease at least should change.
		s.lose(noWrites, s.wrote, nil)
	}
}

// Changed reports whether anything that plans depend on has changed since it was last asked.
func (s *Monitor) Changed() bool {
	was := s.outlook
	s.outlook = outlook{blind: s.Blind(), trusting: s.Trusting(), settled: s.Settled(), leasesUnlisted: s.LeasesUnlisted()}
	for resource := range kube.Informed {
		s.outlook.stale[resource] = s.Stale(resource)
	}
	if s.outlook.trusting && !was.trusting {
		s.resumed = s.now
	}
	return s.outlook != was
}

// Doubt brings the next ping forward.
func (s *Monitor) Doubt() { s.ping.wanted = true }

// Ping reports whether to send a ping now; at once if somebody awaits the pause that it reads.
func (s *Monitor) Ping(awaited bool) bool {
	p, period := &s.ping, min(s.settings.MonitorPeriod.Duration, s.cadence())
	switch {
	case !p.unanswered.IsZero():
		// A ping that hangs must not hide that the API server is back.
		period = max(s.cadence(), time.Second)
	case awaited:
		period = 0
	case p.wanted || !s.Settled():
		period = min(period, EagerPeriod)
	}
	if s.now.Sub(p.sent) < period || s.now.Before(p.notBefore) {
		return false
	}
	p.sent, p.wanted, p.unanswered = s.now, false, cmp.Or(p.unanswered, s.now)
	return true
}

// PingDone reports whether the API server answered, if only another request.
func (s *Monitor) PingDone(result action.Result) bool {
	s.ping.unanswered, s.ping.notBefore = time.Time{}, s.now.Add(min(result.RetryAfter, max(s.cadence(), time.Second)))
	if result.Unanswered() && !result.OthersAnswer {
		s.lose(noAnswers, kube.Later(s.answered, s.leaseChanged), result.Err)
		return false
	}
	s.answered = s.now
	s.regain(noAnswers)
	return true
}
