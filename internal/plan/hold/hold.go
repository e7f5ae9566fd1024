// Package hold has the reasons for which work that is due must wait. The rules ask one question of it:
// Summary.Against, which names what stops a kind of Work on a node. The waits that are no holds are a zone's rate
// (health/zones), a PodDisruptionBudget and the backlog (package plan), and the safeguards of package fencing.
//
// To add a hold:
//
//  1. Write a type that implements Hold, in a file of its own. invalidpolicy.go is the smallest example for single
//     nodes, and fulldisruption.go one for the whole cluster.
//  2. Add it to the list in NewSet (set.go).
//  3. Give it a Cause in package records, and list that in records.Causes and docs/holds.md. A hold on the whole
//     cluster gets a gauge through clusterCauses in package metrics.
package hold

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache/podwatch"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Work is a set of the things that a hold can stop.
type Work uint8

// The kinds of work.
const (
	// Marking is setting Ready=False on pods.
	Marking Work = 1 << iota
	// Tainting is adding a lifecycle NoExecute taint: not-ready or unreachable.
	Tainting
	// Evicting is deleting pods for a lifecycle taint.
	Evicting
	// EvictingForOthers is deleting pods for any other NoExecute taint.
	EvictingForOthers
	// Draining is moving pods off a node that is degraded, or on which a condition rule holds.
	Draining
	// Releasing is all that follows a device's proof of power-off.
	Releasing
	// SwitchingOff is cutting a machine's power, or taking a step of a repair.
	SwitchingOff

	// onSilence is all work that rests on what we have not heard.
	onSilence = Marking | Tainting | Evicting | Draining | SwitchingOff
	// onDeleting is all work that costs a pod its place.
	onDeleting = Tainting | Evicting | EvictingForOthers | Draining | Releasing | SwitchingOff
)

// Hold is one reason to wait. Embed wholeCluster or singleNodes to give it a scope.
type Hold interface {
	// Stops returns the work that waits while the hold is on.
	Stops() Work
	// Covers reports whether the hold can apply to a node or, given nil, to all nodes alike.
	Covers(*liveness.TrackedNode) bool
	// Update brings the hold up to date at each turn of the loop, and reports whether plans must be made again.
	Update() (changed bool)
	// State returns what the hold means for a node that it Covers. It changes nothing.
	State(*liveness.TrackedNode) State
}

// State is what one hold means for one node.
type State struct {
	// Reason is nil unless the hold is on now.
	Reason *records.Hold
	// Ended is when the hold last ended. Evictions that came due before that are overdue, whatever the hold Stops.
	Ended time.Time
	// BacklogStarts is when overdue evictions may start, node by node.
	BacklogStarts time.Time
	// BacklogReason explains the wait from Ended to BacklogStarts while it lasts. Only a hold on single nodes needs it.
	BacklogReason *records.Hold
}

// Env is what holds may look at.
type Env struct {
	Settings *policy.ManagerSettings
	Monitor  *reachability.Monitor
	Cache    *cache.Cache
	Liveness *liveness.Tracker
	Zones    *zones.Zones
	PodWatch *podwatch.Watcher
	Emit     journal.Stream
}

// settling returns the State of a hold on single nodes that ended at some time, if it ever did.
func (e Env) settling(ended time.Time, detail string) State {
	state := State{Ended: ended, BacklogStarts: ended.Add(e.Monitor.TwoIntervals())}
	if e.Monitor.Now().Before(state.BacklogStarts) {
		state.BacklogReason = &records.Hold{
			Cause:  records.Backlog,
			Detail: detail + ", so overdue evictions wait a moment longer",
			Until:  state.BacklogStarts,
		}
	}
	return state
}

// wholeCluster is the scope of a hold that treats all nodes alike.
type wholeCluster struct{}

func (wholeCluster) Covers(*liveness.TrackedNode) bool { return true }

// singleNodes is the scope of a hold that follows from a node's own state. A change of that state has the node
// planned again anyway, so there is nothing to bring up to date.
type singleNodes struct{}

func (singleNodes) Covers(n *liveness.TrackedNode) bool { return n != nil }
func (singleNodes) Update() bool                        { return false }
