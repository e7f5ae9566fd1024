package engine

import (
	"cmp"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plain"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

const fewestForMassSilence = 3

// holds is the state of everything that stops work for the whole cluster.
type holds struct {
	synced, ledSince time.Time
	// resumed is when lifecycle evictions last became possible. Those due before
	// it are a backlog, which starts to move at backlogOpens.
	resumed, backlogOpens time.Time

	pause records.Pause
	// pauseKnown says that pause was read, or taken over from the previous leader.
	pauseKnown bool
	// pauseProblem says why the pause record is being ignored.
	pauseProblem string
	mass         massSilence
}

func (h *holds) resumeAfterHold(resumed, backlogOpens time.Time) {
	h.resumed, h.backlogOpens = health.Later(h.resumed, resumed), health.Later(h.backlogOpens, backlogOpens)
}

type massSilence struct {
	// since is when the share was reached; zero while it is not.
	since time.Time
	// ended is when the latest hold ended, and lingers how long it keeps effect:
	// kubelets do not all return at once, and the last ones are as alive as the first.
	ended, lingers time.Time
	// victimHeard is the last heartbeat of the node that most recently ran out of time.
	victimHeard time.Time
	// adopted is when a running hold was taken over from the previous leader.
	adopted health.Stamp
}

// gates is what the plans of all troubled nodes depend on.
type gates struct {
	blind, trusting, settled, paused, massSilence, massUnread, down, leasesUnlisted bool
	pause                                                                           records.Pause
	stale                                                                           [cluster.ResourceCount]bool
}

func (e *Engine) refreshGates() {
	e.judgeMassSilence()
	e.judgeHandover()
	was, mass := e.gates, &e.holds.mass
	e.gates = gates{
		blind:          e.sight.Blind() != 0,
		trusting:       e.trusting(),
		settled:        e.settled(),
		paused:         e.holds.pause.Active(e.now),
		massSilence:    !mass.since.IsZero() && e.now.Before(e.massSilenceEnds()) || e.now.Before(mass.lingers),
		massUnread:     e.handover.pending && e.massSilenceMayRun(),
		down:           e.wholeCluster().Down(),
		leasesUnlisted: e.leasesUnlisted(),
	}
	if e.gates.paused {
		e.gates.pause = e.holds.pause
	}
	for i := range e.views {
		e.gates.stale[i] = e.views[i].stale(e.now)
	}
	is := e.gates
	if is == was {
		return
	}
	e.status.changed = true
	e.touchTroubled()

	if is.trusting && !was.trusting {
		e.holds.resumeAfterHold(e.now, time.Time{})
	}
	if is.paused && is.pause != was.pause {
		e.log.Info("Paused: no NoExecute taints and no deletions", "until", is.pause.Until.Format(time.RFC3339), "reason", plain.Text(is.pause.Reason))
	}
	if was.paused && !is.paused {
		e.log.Info("The pause is over")
		e.holds.resumeAfterHold(e.now, e.now.Add(e.twoIntervals()))
	}
	if is.massSilence && !was.massSilence {
		e.log.Info("Mass silence: leaving the pods of silent nodes alone", "untilAtMost", e.massSilenceEnds().Format(time.RFC3339))
	}
	if was.massSilence && !is.massSilence {
		e.log.Info("The mass silence hold is over")
		if !mass.since.IsZero() {
			mass.ended = e.now
		}
		e.holds.resumeAfterHold(e.now, mass.ended.Add(e.twoIntervals()))
	}
	if is.down && !was.down {
		e.log.Info("Every zone is in FullDisruption: NoExecute taints come off, and none is added")
	}
	if was.down && !is.down {
		e.log.Info("A node is Ready again: every node gets a new grace period")
		e.graceFloor = e.sight.Stamp(e.now)
	}
}

func (e *Engine) readPause(result action.Result) {
	problem := ""
	switch {
	case result.Outcome != action.OK && result.Outcome != action.Missing:
		problem = "cannot read the pause record, so the last one read stands: " + result.Err.Error()
	case result.Malformed != nil:
		problem = result.Malformed.Error()
		fallthrough
	default:
		e.holds.pause, e.holds.pauseKnown = result.Pause, true
	}
	if problem != e.holds.pauseProblem {
		e.holds.pauseProblem, e.status.changed = problem, true
		if problem != "" {
			e.log.Error(nil, "The pause record is unusable", "problem", problem)
		}
	}
}

func (e *Engine) massSilenceEnds() time.Time {
	return e.holds.mass.since.Add(e.settings.MassSilenceHold.Duration)
}

func (e *Engine) judgeMassSilence() {
	mass := &e.holds.mass
	if e.settings.MassSilenceThreshold == 0 {
		return
	}
	holding := !mass.since.IsZero() && e.now.Before(e.massSilenceEnds())
	began := e.now
	if holding {
		began = mass.since
	}
	// A process that has just started finds nobody late, however silent they are.
	tooEarly := holding && !mass.adopted.At.IsZero() && e.sight.Since(mass.adopted, e.now) <= e.twoIntervals()
	switch reached := tooEarly || e.massIsSilent(began); {
	case reached && mass.since.IsZero():
		mass.since = e.now
	case !reached && holding:
		mass.since, mass.ended = time.Time{}, e.now
		mass.lingers = e.now.Add(min(e.twoIntervals(), began.Add(e.settings.MassSilenceHold.Duration).Sub(e.now)))
	case !reached && !mass.since.IsZero():
		mass.since, mass.ended = time.Time{}, e.massSilenceEnds()
	}
}

// massIsSilent reports whether enough nodes are late or silent. Those that were
// Unknown well before the event began are no part of it, on either side of the share.
func (e *Engine) massIsSilent(began time.Time) bool {
	longDead := began.Add(-e.settings.GracePeriod.Duration - time.Second)
	var cutoff time.Time
	if heard := e.holds.mass.victimHeard; !heard.IsZero() && e.history.overdue > 0 {
		cutoff = heard.Add(e.interval())
	}
	silent, counted := 0, e.census.Nodes
	for pulse := range e.tracker.Suspects(cutoff) {
		switch n := e.nodes[pulse.Name]; {
		case n.obj.Excluded:
		case n.obj.Ready == v1.ConditionUnknown && n.obj.ReadySince.Before(longDead) && pulse.Quiet():
			counted--
		case n.presumed || e.suspect(n, cutoff):
			silent++
		}
	}
	return silent >= fewestForMassSilence && float64(silent)/float64(counted) >= e.settings.MassSilenceThreshold
}

func (e *Engine) pauseHold() *records.Hold {
	if !e.gates.paused {
		return nil
	}
	return e.holds.pause.Hold()
}

func (e *Engine) massSilenceHold() *records.Hold {
	mass := &e.holds.mass
	switch {
	case !e.gates.massSilence:
		return nil
	case mass.since.IsZero():
		return &records.Hold{Cause: records.MassSilence, Detail: "mass silence is ending, and the last nodes get time to return", Until: mass.lingers}
	}
	return &records.Hold{
		Cause: records.MassSilence, Since: mass.since, Until: e.massSilenceEnds(),
		Detail: fmt.Sprintf("mass silence: at least %.0f%% of all nodes are late or silent, which points to the network or the control plane",
			100*e.settings.MassSilenceThreshold),
	}
}

func (e *Engine) blindHold() *records.Hold {
	if blind := e.sight.Blind(); blind != 0 {
		return &records.Hold{Cause: records.Blind, Detail: "blind: " + blind.String(), Since: e.sight.BlindSince()}
	}
	return &records.Hold{Cause: records.Blind, Detail: "we were blind, and kubelets get time to return", Until: e.sight.settled}
}

// markingHold returns what stops pods from being marked not ready, or nil.
func (e *Engine) markingHold() *records.Hold {
	switch {
	case e.gates.massSilence:
		return e.massSilenceHold()
	case e.gates.massUnread:
		return &records.Hold{Cause: records.Blind, Detail: "the previous leader's holds are not read yet"}
	case !e.gates.trusting:
		return e.blindHold()
	}
	return nil
}

// evictionHold returns what stops lifecycle NoExecute taints and their evictions, or nil.
func (e *Engine) evictionHold() *records.Hold { return cmp.Or(e.pauseHold(), e.markingHold()) }
