package hold

import (
	"cmp"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

const fewestForMassSilence = 3

// massSilence holds while so many nodes are silent that the network or the control plane is the likelier cause.
type massSilence struct {
	Env
	wholeCluster
	holding bool
	// since is when the share was reached; zero while it is not.
	since time.Time
	// dropped is when the share last dropped, and lingers how long the hold keeps effect:
	// kubelets do not all return at once, and the last ones are as alive as the first.
	dropped, lingers time.Time
	// adopted is when a running hold was taken over from the previous leader.
	adopted reachability.Stamp
	last    State
	// counted spares a walk over a lost zone at every heartbeat of the others.
	counted count
}

// count is a result of shareReached, with what it rests on.
type count struct {
	revision  uint64
	began, at time.Time
	reached   bool
}

func (*massSilence) Stops() Work { return onSilence }

func (h *massSilence) ends() time.Time { return h.since.Add(h.Settings.MassSilenceHold.Duration) }

func (h *massSilence) running() bool { return !h.since.IsZero() && h.Monitor.Now().Before(h.ends()) }

func (h *massSilence) State(*liveness.TrackedNode) State {
	v := h.last
	switch {
	case !h.holding:
	case h.since.IsZero():
		v.Reason = &records.Hold{Cause: records.MassSilence, Detail: "mass silence is ending, and the last nodes get time to return", Until: h.lingers}
	default:
		v.Reason = &records.Hold{Cause: records.MassSilence, Since: h.since, Until: h.ends(), Detail: fmt.Sprintf(
			"mass silence: at least %.0f%% of all nodes are late or silent, which points to the network or the control plane", 100*h.Settings.MassSilenceThreshold)}
	}
	return v
}

func (h *massSilence) Judge() bool {
	if h.Settings.MassSilenceThreshold == 0 {
		return false
	}
	now, was := h.Monitor.Now(), h.holding
	h.followShare(now)
	switch h.holding = h.running() || now.Before(h.lingers); {
	case h.holding && !was:
		h.Emit(journal.Transition{Kind: journal.MassSilenceBegan, Until: kube.Later(h.ends(), h.lingers)})
	case was && !h.holding:
		if h.Emit(journal.Transition{Kind: journal.MassSilenceEnded}); !h.since.IsZero() {
			h.dropped = now
		}
		h.last = State{Ended: now, Opens: kube.Later(h.last.Opens, h.dropped.Add(h.Monitor.TwoIntervals()))}
	}
	return h.holding != was
}

func (h *massSilence) followShare(now time.Time) {
	running, began := h.running(), now
	if running {
		began = h.since
	}
	// A process that has just started finds nobody late, however silent they are.
	tooEarly := running && !h.adopted.At.IsZero() && h.Monitor.Since(h.adopted) <= h.Monitor.TwoIntervals()
	switch {
	case tooEarly || h.stillOrNowReached(began):
		h.since = cmp.Or(h.since, now)
	case running:
		h.since, h.dropped, h.lingers = time.Time{}, now, now.Add(min(h.Monitor.TwoIntervals(), h.ends().Sub(now)))
	case !h.since.IsZero():
		h.since, h.dropped = time.Time{}, h.ends()
	}
}

// stillOrNowReached counts again at once if a node has changed, or if an earlier start makes the
// long dead part of the event. What time alone changes can wait for a tick.
func (h *massSilence) stillOrNowReached(began time.Time) bool {
	now := h.Monitor.Now()
	if c := h.counted; c.revision != h.Liveness.Revision() || began.Before(c.began) || now.Sub(c.at) >= reachability.Tick {
		h.counted = count{h.Liveness.Revision(), began, now, h.shareReached(began)}
	}
	return h.counted.reached
}

// shareReached reports whether enough nodes are late or silent. Those that were
// Unknown well before the event began are no part of it, on either side of the share.
func (h *massSilence) shareReached(began time.Time) bool {
	longDead := began.Add(-h.Settings.GracePeriod.Duration - time.Second)
	silent, counted := 0, h.Zones.Counted()
	for n, late := range h.Liveness.Doubtful(h.Liveness.Cutoff(nil)) {
		switch {
		case n.Excluded():
		case n.Object.Ready == v1.ConditionUnknown && n.Object.ReadySince.Before(longDead) && n.Quiet():
			counted--
		case late || n.FoundUnknown():
			silent++
		}
	}
	return silent >= fewestForMassSilence && float64(silent)/float64(counted) >= h.Settings.MassSilenceThreshold
}

// adopt takes over a hold that the previous leader recorded, if it still runs or lingers.
func (h *massSilence) adopt(recorded records.Hold) {
	now, linger := h.Monitor.Now(), h.Monitor.TwoIntervals()
	switch age := now.Sub(recorded.Since); {
	case h.Settings.MassSilenceThreshold == 0:
	case recorded.Since.IsZero() && recorded.Until.After(kube.Later(now, h.lingers)):
		h.lingers = now.Add(min(recorded.Until.Sub(now), linger))
		h.dropped = h.lingers.Add(-linger)
	case age < h.Settings.MassSilenceHold.Duration && recorded.Since.Before(cmp.Or(h.since, now)):
		h.since, h.adopted = now.Add(-age), h.Monitor.Stamp()
	}
}
