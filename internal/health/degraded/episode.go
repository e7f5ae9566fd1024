package degraded

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// episodeState says whether an episode counts against its node. An episode begins as pending, or as excused while
// many nodes are late.
//
//	pending -> counted  the API server is reachable, and kubelets have had time to return
//	counted -> pending  we become blind, or many nodes become late long after the episode began
//	either  -> excused  the node is paused, or many nodes become late soon after the episode began
type episodeState uint8

const (
	// counted is an episode that is the node's own fault, and that goes into its history.
	counted episodeState = iota
	// pending is an episode that does not count while we cannot tell whose fault it is.
	pending
	// excused is an episode that is not the node's fault, and that never counts.
	excused
)

// episode is one stretch of time in which a node is late or not Ready.
type episode struct {
	ongoing bool
	state   episodeState
	// inHistory says that the node's history has this episode, so that more of it adds only time.
	inHistory bool
	// beganLate says that the episode began with a late heartbeat, and not with the Ready condition.
	beganLate bool
	began     time.Time
	ended     time.Time
}

// Update begins and ends a node's episodes, and moves an ongoing one between its states.
func (t *Tracker) Update(n *BadTime) {
	ready := n.node.Object.Ready == v1.ConditionTrue
	if ready {
		n.everReady = true
	}
	// A node that is still starting up is not failing.
	if n.disabled || !n.everReady {
		return
	}
	late := t.liveness.Late(n.node)
	t.trackLateness(n, late)

	now := t.monitor.Now()
	if ready && !late {
		n.endEpisode(now)
		return
	}
	if !n.episode.ongoing {
		t.beginEpisode(n, late)
	}
	if n.node.Pause != nil {
		n.excuseEpisode(now)
	}
	ownFault := t.monitor.Settled() && !t.manyLate
	if n.episode.state == pending && ownFault {
		n.countEpisode(now)
	}
}

func (t *Tracker) beginEpisode(n *BadTime, late bool) {
	now := t.monitor.Now()
	previous := n.episode
	n.episode = episode{ongoing: true, state: pending, beganLate: late, began: now}

	// A kubelet that boots renews its Lease before it reports that it is not Ready yet. That is one episode, not two.
	sameReboot := !late && previous.beganLate && now.Sub(previous.ended) <= n.node.LateAfter()
	if sameReboot {
		n.episode.inHistory = previous.inHistory
	}
	stillExcused := sameReboot && previous.state == excused
	if t.manyLate || stillExcused {
		n.episode.state = excused
	}
	t.tracked[n.node.Name] = n
}

// counting reports whether the node's episode is adding to its history.
func (n *BadTime) counting() bool {
	return n.episode.ongoing && n.episode.state == counted && n.history != nil
}

func (n *BadTime) countEpisode(now time.Time) {
	n.ensureHistory()
	n.history.begin(now, n.episode.inHistory)
	n.episode.state = counted
	n.episode.inHistory = true
}

func (n *BadTime) excuseEpisode(now time.Time) {
	if n.counting() {
		n.history.end(now)
	}
	n.episode.state = excused
}

func (n *BadTime) endEpisode(now time.Time) {
	if !n.episode.ongoing {
		return
	}
	if n.counting() {
		n.history.end(now)
		n.assessment.LastCounted = now
	}
	n.episode.ongoing = false
	n.episode.ended = now
}

// retract takes back a node's bad time since a moment, because it was not the node's fault. An episode that began
// since then gets the given state. An older one becomes pending.
func (n *BadTime) retract(since time.Time, state episodeState) {
	if n.history != nil {
		n.history.retract(since)
	}
	if !n.episode.began.Before(since) {
		n.episode.inHistory = false
		if n.episode.state != excused {
			n.episode.state = state
		}
		return
	}
	if n.episode.ongoing && n.episode.state == counted {
		n.episode.state = pending
		n.assessment.LastCounted = since
	}
}

// Blinded takes back all bad time since we became blind.
func (t *Tracker) Blinded(since time.Time) {
	for _, n := range t.tracked {
		n.retract(since, pending)
	}
}

// trackLateness keeps a node's entry in recentlyLate up to date. Dead and paused nodes have none.
func (t *Tracker) trackLateness(n *BadTime, late bool) {
	if n.node.State() >= liveness.AwaitingSight || n.node.Pause != nil {
		delete(t.recentlyLate, n)
		return
	}
	if late {
		t.recentlyLate[n] = time.Time{}
		t.judgeManyLate()
		return
	}
	if ended, ok := t.recentlyLate[n]; ok && ended.IsZero() {
		t.recentlyLate[n] = t.monitor.Now()
	}
}

// judgeManyLate excuses the recent episodes once more than two nodes, and a fifth of the living, are late together.
func (t *Tracker) judgeManyLate() {
	manyLate := len(t.recentlyLate) > max(2, t.liveness.Living()/5)
	if manyLate == t.manyLate {
		return
	}
	t.manyLate = manyLate
	if !manyLate {
		t.emit(journal.Transition{Kind: journal.SharedLatenessEnded})
		return
	}
	since := t.monitor.Now().Add(-t.monitor.TwoIntervals())
	for _, n := range t.tracked {
		n.retract(since, excused)
	}
}
