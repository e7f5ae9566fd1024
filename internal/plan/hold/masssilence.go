package hold

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// fewestForMassSilence keeps a tiny cluster from taking one or two dead nodes for a mass silence.
const fewestForMassSilence = 3

// massSilence holds while so many nodes are silent that the network or the control plane is the likelier cause.
// This file counts the nodes, and masssilence_state.go has the states.
type massSilence struct {
	Env
	wholeCluster
	state silenceState
	// wasOn says that the hold was on at the last update.
	wasOn bool
	// ended is the State since the hold last ended.
	ended State
	// inherited is when a hold was taken over from the previous leader. It is zero if none was.
	inherited reachability.Stamp
	// lastCount spares a walk over a lost zone at every heartbeat of the others.
	lastCount silenceCount
}

// silenceCount is a result of shareReached, with what it rests on.
type silenceCount struct {
	reached   bool
	revision  uint64
	began, at time.Time
}

func (*massSilence) Stops() Work { return onSilence }

func (h *massSilence) enabled() bool {
	return h.Settings.MassSilenceThreshold > 0 && h.Settings.MassSilenceHold.Duration > 0
}

func (h *massSilence) clock() silenceClock {
	return silenceClock{
		now:          h.Monitor.Now(),
		limit:        h.Settings.MassSilenceHold.Duration,
		timeToReturn: h.Monitor.TwoIntervals(),
	}
}

func (h *massSilence) State(*liveness.TrackedNode) State {
	state := h.ended
	if !h.state.on() {
		return state
	}
	detail := "most nodes are heard again after a mass silence, and the last get time to return"
	if h.state.phase == holding {
		detail = fmt.Sprintf("mass silence: at least %.0f%% of all nodes are late or silent, "+
			"which points to the network or the control plane", 100*h.Settings.MassSilenceThreshold)
	}
	state.Reason = &records.Hold{Cause: records.MassSilence, Detail: detail, Since: h.state.since, Until: h.state.until}
	return state
}

func (h *massSilence) Update() bool {
	if !h.enabled() {
		return false
	}
	clock := h.clock()
	h.state = h.state.next(clock, h.manySilent(clock.now))
	if h.state.on() == h.wasOn {
		return false
	}
	h.wasOn = h.state.on()
	if h.wasOn {
		h.Emit(journal.Transition{Kind: journal.MassSilenceBegan, Until: h.state.until})
		return true
	}
	h.Emit(journal.Transition{Kind: journal.MassSilenceEnded})
	h.ended = State{Ended: clock.now, BacklogStarts: kube.Later(h.ended.BacklogStarts, h.state.backlogStarts)}
	return true
}

// manySilent reports whether to take the threshold as reached.
func (h *massSilence) manySilent(now time.Time) bool {
	stillHolding := h.state.phase == holding && now.Before(h.state.until)
	if !stillHolding {
		return h.cachedShareReached(now)
	}
	// A process that has just started finds nobody late, however silent they are.
	justInherited := !h.inherited.At.IsZero() && h.Monitor.Since(h.inherited) <= h.Monitor.TwoIntervals()
	return justInherited || h.cachedShareReached(h.state.since)
}

// cachedShareReached counts again at once if a node has changed, or if an earlier start makes the long dead part of
// the event. What time alone changes can wait for a tick.
func (h *massSilence) cachedShareReached(began time.Time) bool {
	now := h.Monitor.Now()
	revision := h.Liveness.Revision()
	last := h.lastCount
	outdated := last.revision != revision || began.Before(last.began) || now.Sub(last.at) >= reachability.Tick
	if outdated {
		h.lastCount = silenceCount{reached: h.shareReached(began), revision: revision, began: began, at: now}
	}
	return h.lastCount.reached
}

// shareReached reports whether enough nodes are late or silent, for an event that began at some time.
// Nodes that were Unknown well before that are no part of it, on either side of the share.
func (h *massSilence) shareReached(began time.Time) bool {
	longAgo := began.Add(-h.Settings.GracePeriod.Duration - time.Second)
	silent := 0
	counted := h.Zones.IncludedNodes()
	for n, isSilent := range h.Liveness.MaybeSilent() {
		if n.Excluded() {
			continue
		}
		longDead := n.Object.Ready == v1.ConditionUnknown && n.Object.ReadySince.Before(longAgo) && n.Quiet()
		if longDead {
			counted--
		} else if isSilent {
			silent++
		}
	}
	return silent >= fewestForMassSilence && float64(silent)/float64(counted) >= h.Settings.MassSilenceThreshold
}

// inherit takes over a hold that the previous leader recorded.
func (h *massSilence) inherit(recorded records.Hold) {
	if !h.enabled() {
		return
	}
	before := h.state
	h.state = before.inherit(h.clock(), recorded)
	if h.state.phase == holding && h.state != before {
		h.inherited = h.Monitor.Stamp()
	}
}
