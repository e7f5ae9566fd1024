package agent

import (
	"cmp"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

const (
	// firstRetry doubles up to longestRetry, unless the device runs.
	firstRetry   = 250 * time.Millisecond
	longestRetry = 4 * time.Second
	// echoPatience is how long the watch may take to show a write of our own, and relistRest the least
	// time between two lists.
	echoPatience = 2 * time.Second
	relistRest   = 5 * time.Second
)

// Write is one write of the agent's own record.
type Write struct {
	// Record has the new State. It is created if its Version is 0, and that is a precondition otherwise.
	Record watchdog.Record
	// Timeout is when to give up.
	Timeout time.Duration
	// sent is no later than the moment at which the request leaves.
	sent   time.Duration
	renews bool
}

// Outcome is how a Write has ended.
type Outcome uint8

// The outcomes.
const (
	// Failed is a write that may have landed, or may yet.
	Failed Outcome = iota
	Stored
	// Conflict is a write that met another version, which has been read since.
	Conflict
	// Missing is a write whose record the API server says does not exist.
	Missing
)

// writer is the state of the writes. At most one is in flight.
type writer struct {
	inFlight *Write
	sent     time.Duration
	// failures counts those in a row, and notBefore is when the next write may go.
	failures  int
	notBefore time.Duration
	// awaited is a version of our record that the watch has yet to show, by echoDue.
	awaited uint64
	echoDue time.Duration
}

// nextWrite returns a write if the record lacks something. In a healthy cluster it never does.
func (a *Agent) nextWrite() *Write {
	w := &a.writer
	if !a.listed || w.inFlight != nil || !a.reached(w.notBefore) {
		return nil
	}
	stored := a.own.State
	state, repeat := a.state()
	renews := a.stage == armed && (stored.Phase != watchdog.Armed || a.renewalIsDue())
	repeatIsDue := repeat && a.reached(w.sent+watchdog.ReportPeriod)
	// Disarming needs a write even if the record agrees, to overtake any that says Armed.
	if sameNews(state, stored) && !renews && !repeatIsDue && a.stage != disarming {
		return nil
	}

	state.Serial = stored.Serial + 1
	state.Renewals = stored.Renewals
	if renews {
		state.Renewals++
	}
	write := &Write{Record: a.own, Timeout: max(2*time.Second, a.resetAfter/3), sent: a.now, renews: renews}
	write.Record.Node = a.config.Node
	write.Record.State = state
	if w.failures > 0 && !a.open {
		// No permit is at stake, so a slow API server may take its time.
		write.Timeout = max(write.Timeout, longestRetry)
	}
	w.inFlight = write
	w.sent = a.now
	return write
}

// state returns what the record is to say, and whether it must be said again and again.
func (a *Agent) state() (state watchdog.State, repeat bool) {
	state = watchdog.State{
		BootID:      a.config.BootID,
		Key:         a.config.Key,
		Address:     a.config.Address,
		Device:      a.device,
		Needed:      a.needed,
		Stopped:     a.stopping && a.phase() == watchdog.Disarmed,
		Epoch:       a.epoch,
		Phase:       a.phase(),
		ResetAfter:  a.resetAfter,
		Timeout:     a.timeout,
		Witnesses:   a.witnesses,
		Unreachable: a.unreachableWitnesses(),
		Outlived:    a.outlived,
	}
	state.Device.Problem = cmp.Or(a.device.Problem, a.failure)
	state.Reports, repeat = a.reports()
	return state, repeat
}

// sameNews reports whether two states differ in nothing but their counters, and the ages in their reports.
func sameNews(a, b watchdog.State) bool {
	sameReport := func(a, b watchdog.Report) bool {
		return a.Node == b.Node && a.Epoch == b.Epoch && a.Acknowledged == b.Acknowledged
	}
	sameAgent := a.Key == b.Key && a.Device == b.Device && a.Needed == b.Needed && a.Stopped == b.Stopped
	sameEpoch := a.Epoch == b.Epoch && a.Phase == b.Phase && a.Outlived == b.Outlived
	return sameAgent && sameEpoch && slices.Equal(a.Unreachable, b.Unreachable) &&
		slices.EqualFunc(a.Reports, b.Reports, sameReport)
}

// Written takes in the end of the write. After Stored and Conflict, record is what the API server has.
func (a *Agent) Written(now time.Duration, outcome Outcome, record watchdog.Record) {
	a.now = now
	w := &a.writer
	write := w.inFlight
	w.inFlight = nil
	if outcome == Failed {
		a.backOff()
		return
	}
	if outcome == Missing {
		a.own = watchdog.Record{}
		a.recordIsGone()
		a.backOff()
		return
	}

	// Versions go backwards when etcd is restored, so an answer also beats the version that it was to replace.
	if record.Version > a.own.Version || a.own.Version == write.Record.Version {
		a.takeOwn(record)
	}
	if w.awaited == 0 {
		w.awaited = record.Version
		w.echoDue = max(w.echoDue, now+echoPatience)
	}
	if outcome == Conflict {
		return
	}
	w.failures = 0
	state := write.Record.State
	if write.renews && state.Epoch == a.epoch {
		a.permit.renewed = write.sent
	}
	if a.stage == disarming && state.Epoch == a.epoch && state.Phase == watchdog.Disarmed {
		a.stage = closing
	}
}

func (a *Agent) backOff() {
	w := &a.writer
	wait := min(firstRetry<<min(w.failures, 4), longestRetry)
	if a.open || a.leftRunning {
		wait = firstRetry
	}
	w.failures++
	w.notBefore = a.now + wait
}

// watchIsStalled reports whether the watch has failed to show a write of our own. A node that dies may take
// with it the API server that our watch goes to, and we must not miss its revocation for that.
func (a *Agent) watchIsStalled() bool {
	w := &a.writer
	if w.awaited == 0 || a.records[a.config.Node].Version >= w.awaited {
		w.awaited = 0
		return false
	}
	if !a.reached(w.echoDue) {
		return false
	}
	w.awaited = 0
	w.echoDue = a.now + relistRest
	return true
}
