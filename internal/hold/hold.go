// Package hold has every reason for which work that is due must wait, whatever the
// zone's rate. To add one, write a Hold in a file of its own and list it in NewSet.
package hold

import (
	"math/bits"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/following"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/inventory"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/journal"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sight"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/zones"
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
	// Releasing is all that follows a device's proof of power-off, and SwitchingOff is cutting the power.
	Releasing
	SwitchingOff

	// onSilence is all that rests on what we have not heard.
	onSilence = Marking | Tainting | Evicting | Draining | SwitchingOff
	// onDeleting is all that costs a pod its place.
	onDeleting = Tainting | Evicting | EvictingForOthers | Draining | Releasing | SwitchingOff
)

// Hold is one reason to wait.
type Hold interface {
	Stops() Work
	// Covers is its scope: whether it can apply to a node, or, given nil, to all alike.
	Covers(*liveness.Node) bool
	// Judge brings it up to date, and reports whether troubled nodes must be planned again.
	Judge() (changed bool)
	// Verdict is asked only about what it Covers, and changes nothing.
	Verdict(*liveness.Node) Verdict
}

// Verdict is what one hold means for one node.
type Verdict struct {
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
	Settings  *policy.Manager
	Book      *policy.Book
	Sight     *sight.Sight
	Inventory *inventory.Inventory
	Liveness  *liveness.Tracker
	Zones     *zones.Zones
	Following *following.Follower
	Fencing   *fencing.Tracker
	Emit      journal.Stream
}

// settling is the verdict of a hold on single nodes that ended at some time, if it ever did.
func (e Env) settling(ended time.Time, detail string) Verdict {
	v := Verdict{Ended: ended, Opens: ended.Add(e.Sight.TwoIntervals())}
	if e.Sight.Now().Before(v.Opens) {
		v.Lingering = &records.Hold{Cause: records.Backlog, Detail: detail + ", and what is overdue waits", Until: v.Opens}
	}
	return v
}

// wholeCluster is the scope of a hold that treats all nodes alike.
type wholeCluster struct{}

func (wholeCluster) Covers(*liveness.Node) bool { return true }

// singleNodes is the scope of a hold that follows from a node's own state, which has it planned again.
type singleNodes struct{}

func (singleNodes) Covers(n *liveness.Node) bool { return n != nil }
func (singleNodes) Judge() bool                  { return false }

// Set is all holds.
type Set struct {
	// These also take in what is read from the cluster.
	Pause    *Pause
	Scoped   *ScopedPauses
	Policies *Policies
	Handover *Handover

	sight *sight.Sight
	all   []Hold
}

// NewSet returns the holds. Where several apply, the first is named.
func NewSet(env Env) *Set {
	scoped, policies, mass, wide := &ScopedPauses{Env: env}, &Policies{Env: env}, &massSilence{Env: env}, &wideSilence{Env: env}
	pause := &Pause{Env: env, scoped: scoped}
	handover := &Handover{Env: env, pause: pause, policies: policies, mass: mass}
	return &Set{Pause: pause, Scoped: scoped, Policies: policies, Handover: handover, sight: env.Sight, all: []Hold{
		pause,
		scoped,
		policies,
		mass,
		handover,
		blindness{Env: env},
		newGrace{Env: env},
		comeback{Env: env},
		kubeletAnswers{Env: env},
		resettled{Env: env},
		longerGrace{Env: env},
		podsUnknown{Env: env},
		&fullDisruption{Env: env},
		wide,
		aftermath{Env: env, pause: pause, mass: mass, wide: wide},
	}}
}

// Judge brings all up to date, and reports whether troubled nodes must be planned again.
func (s *Set) Judge() (changed bool) {
	for _, hold := range s.all {
		changed = hold.Judge() || changed
	}
	return changed
}

// Verdicts is what all holds together mean for one node.
type Verdicts struct {
	// Alone is the work that is held for this node but not for all, so that it must not stand in others' way.
	Alone Work
	// Ends is when the first such hold ends.
	Ends cluster.Alarm
	// Resumed is when lifecycle evictions last became possible, and Opens when the zones' backlogs start to move.
	Resumed, Opens time.Time
	// Lingering is the verdict of a hold on this node that has ended, but has not opened yet.
	Lingering Verdict

	reasons [8]*records.Hold
}

// Against returns what stops one kind of work, or nil.
func (v *Verdicts) Against(work Work) *records.Hold {
	return v.reasons[bits.TrailingZeros8(uint8(work))]
}

// On returns the verdicts on a node or, given nil, on the whole cluster.
func (s *Set) On(n *liveness.Node) (all Verdicts) {
	for _, hold := range s.all {
		if !hold.Covers(n) {
			continue
		}
		v, alone := hold.Verdict(n), !hold.Covers(nil)
		for i := range all.reasons {
			if all.reasons[i] == nil && hold.Stops()>>i&1 != 0 {
				all.reasons[i] = v.Reason
			}
		}
		if alone && v.Reason != nil {
			all.Alone |= hold.Stops()
			all.Ends.Set(s.sight.Now(), v.Reason.Until)
		}
		if all.Resumed = cluster.Later(all.Resumed, v.Ended); !alone {
			all.Opens = cluster.Later(all.Opens, v.Opens)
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
		if hold.Covers(nil) && hold.Verdict(nil).Reason != nil {
			active = append(active, *hold.Verdict(nil).Reason)
		}
	}
	slices.SortStableFunc(active, func(a, b records.Hold) int {
		return slices.Index(records.Causes, a.Cause) - slices.Index(records.Causes, b.Cause)
	})
	return active
}
