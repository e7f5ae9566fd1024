// Package hold has every reason for which work that is due must wait, whatever the
// zone's rate. To add one, write a Hold in a file of its own and list it in NewSet.
package hold

import (
	"math/bits"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache/podwatch"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Work is a set of the things that a hold can stop.
type Work uint8

// The kinds of work.
const (
	// Marking is marking pods not ready, and Tainting adding a lifecycle NoExecute taint.
	Marking Work = 1 << iota
	Tainting
	// Evicting is for the lifecycle taints, and EvictingForOthers for any other.
	Evicting
	EvictingForOthers
	Draining
	// Releasing is all that follows a device's proof of power-off.
	Releasing

	// onSilence is all that rests on what we have not heard.
	onSilence = Marking | Tainting | Evicting | Draining
	// onDeleting is all that costs a pod its place.
	onDeleting = Tainting | Evicting | EvictingForOthers | Draining | Releasing
)

// Hold is one reason to wait.
type Hold interface {
	Stops() Work
	// Covers is its scope: whether it can apply to a node, or, given nil, to all alike.
	Covers(*liveness.TrackedNode) bool
	// Judge brings it up to date, and reports whether troubled nodes must be planned again.
	Judge() (changed bool)
	// State is asked only about what it Covers, and changes nothing.
	State(*liveness.TrackedNode) State
}

// State is what one hold means for one node.
type State struct {
	// Reason is nil unless it holds now.
	Reason *records.Hold
	// Ended is when it last ended. Evictions that came due before that are overdue:
	// they wait until Opens, and then go node by node.
	Ended, Opens time.Time
	// Lingering explains the wait until Opens. Only a hold on single nodes needs it.
	Lingering *records.Hold
}

// Env is what holds may look at.
type Env struct {
	Settings  *policy.ManagerSettings
	PolicySet *policy.Set
	Monitor   *reachability.Monitor
	Cache     *cache.Cache
	Liveness  *liveness.Tracker
	Zones     *zones.Zones
	PodWatch  *podwatch.Watcher
	Emit      journal.Stream
}

// settling is the verdict of a hold on single nodes that ended at some time, if it ever did.
func (e Env) settling(ended time.Time, detail string) State {
	v := State{Ended: ended, Opens: ended.Add(e.Monitor.TwoIntervals())}
	if e.Monitor.Now().Before(v.Opens) {
		v.Lingering = &records.Hold{Cause: records.Backlog, Detail: detail + ", and what is overdue waits", Until: v.Opens}
	}
	return v
}

// wholeCluster is the scope of a hold that treats all nodes alike.
type wholeCluster struct{}

func (wholeCluster) Covers(*liveness.TrackedNode) bool { return true }

// singleNodes is the scope of a hold that follows from a node's own state, which has it planned again.
type singleNodes struct{}

func (singleNodes) Covers(n *liveness.TrackedNode) bool { return n != nil }
func (singleNodes) Judge() bool                         { return false }

// Set is all holds.
type Set struct {
	// These also take in what is read from the cluster.
	Pause    *Pause
	Scoped   *ScopedPauses
	Policies *Policies
	Handover *Handover

	monitor *reachability.Monitor
	all     []Hold
}

// NewSet returns the holds. Where several apply, the first is named.
func NewSet(env Env) *Set {
	scoped, policies, mass := &ScopedPauses{Env: env}, &Policies{Env: env}, &massSilence{Env: env}
	pause := &Pause{Env: env, scoped: scoped}
	handover := &Handover{Env: env, pause: pause, policies: policies, mass: mass}
	return &Set{Pause: pause, Scoped: scoped, Policies: policies, Handover: handover, monitor: env.Monitor, all: []Hold{
		pause,
		scoped,
		policies,
		invalidPolicy{},
		mass,
		handover,
		blindness{Env: env},
		newGrace{Env: env},
		comeback{Env: env},
		kubeletAnswers{Env: env},
		settingsChanged{Env: env},
		longerGrace{Env: env},
		podsUnknown{Env: env},
		&fullDisruption{Env: env},
	}}
}

// Judge brings all up to date, and reports whether troubled nodes must be planned again.
func (s *Set) Judge() (changed bool) {
	for _, hold := range s.all {
		changed = hold.Judge() || changed
	}
	return changed
}

// Summary is what all holds together mean for one node.
type Summary struct {
	// Alone is the work that is held for this node but not for all, so that it must not stand in others' way.
	Alone Work
	// Ends is when the first such hold ends.
	Ends kube.Alarm
	// Resumed is when lifecycle evictions last became possible, and Opens when the zones' backlogs start to move.
	Resumed, Opens time.Time
	// Lingering is the verdict of a hold on this node that has ended, but has not opened yet.
	Lingering State

	reasons [8]*records.Hold
}

// Against returns what stops one kind of work, or nil.
func (v *Summary) Against(work Work) *records.Hold {
	return v.reasons[bits.TrailingZeros8(uint8(work))]
}

// On returns the verdicts on a node or, given nil, on the whole cluster.
func (s *Set) On(n *liveness.TrackedNode) (all Summary) {
	for _, hold := range s.all {
		if !hold.Covers(n) {
			continue
		}
		v, alone := hold.State(n), !hold.Covers(nil)
		for i := range all.reasons {
			if all.reasons[i] == nil && hold.Stops()>>i&1 != 0 {
				all.reasons[i] = v.Reason
			}
		}
		if alone && v.Reason != nil {
			all.Alone |= hold.Stops()
			all.Ends.Set(s.monitor.Now(), v.Reason.Until)
		}
		if all.Resumed = kube.Later(all.Resumed, v.Ended); !alone {
			all.Opens = kube.Later(all.Opens, v.Opens)
		} else if v.Lingering != nil && v.Opens.After(all.Lingering.Opens) {
			all.Lingering = v
		}
	}
	return all
}

// Active returns the holds on the whole cluster, in the order of their causes.
func (s *Set) Active() []records.Hold {
	active := []records.Hold{}
	for _, hold := range s.all {
		if hold.Covers(nil) && hold.State(nil).Reason != nil {
			active = append(active, *hold.State(nil).Reason)
		}
	}
	slices.SortStableFunc(active, func(a, b records.Hold) int {
		return slices.Index(records.Causes, a.Cause) - slices.Index(records.Causes, b.Cause)
	})
	return active
}
