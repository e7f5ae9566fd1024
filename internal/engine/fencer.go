package engine

import (
	"context"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache/podwatch"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/conditions"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy/policystatus"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Fencer is a second controller, which finds out whether machines are off. It runs on the
// engine's goroutine and clock. The engine works without one, and then never has proof.
type Fencer interface {
	// Lead is called once, when this process starts to lead.
	Lead()
	// Advance is called at each turn of the loop, with the holds on the whole cluster.
	Advance(clusterHolds hold.Summary)
	// Reconcile is called each time that a node is planned, before the rules run.
	Reconcile(node NodeSnapshot) FencerResult
	// Forget is called when a Node is deleted.
	Forget(name string)
	// NextJob returns I/O that should start now, or nil.
	NextJob() *Job
	// Describe adds what the Fencer knows to the status.
	Describe(status *records.Status)
	// PolicyProblems says why policies cannot work, by their names.
	PolicyProblems() map[string]policystatus.Problem
}

// Cluster is what a Fencer may read, and how it gets the engine's attention.
type Cluster struct {
	Manager  *policy.ManagerSettings
	Monitor  *reachability.Monitor
	Liveness *liveness.Tracker
	Zones    *zones.Zones
	// Emit reports a transition.
	Emit journal.Stream
	// Enqueue has a node planned, and so reconciled, again.
	Enqueue func(name string)
	// StatusChanged has the status written again.
	StatusChanged func()
}

// NodeSnapshot is a node's health and holds at one moment.
type NodeSnapshot struct {
	*liveness.TrackedNode
	Countdown  liveness.Countdown
	Conditions conditions.Findings
	Holds      hold.Summary
	// PodsCurrent says that the node's pods are listed, and that their watch keeps up.
	PodsCurrent bool
	// PauseFresh says that the pauses were read just now.
	PauseFresh bool
}

// FencerResult is a Fencer's answer on one node. For nearly all nodes it is the zero value.
type FencerResult struct {
	Proof   plan.Proof
	Errands plan.Errands
	// Busy has the node reconciled at each heartbeat, and whenever a hold changes.
	Busy bool
	// RequeueAt is when to reconcile a Busy node again.
	RequeueAt time.Time
	// Held is what keeps the Fencer waiting, for the metrics.
	Held *records.Hold
}

// Job is a piece of a Fencer's I/O.
type Job struct {
	// Name says what the job does, and Node to which node, if to any.
	Name, Node string
	// Do runs on a goroutine of its own.
	Do func(ctx context.Context) error
	// Done then runs on the engine's goroutine.
	Done func(err error)
	// Cancel ends the context of Do. Whoever starts the job sets it.
	Cancel func()
}

// Cluster returns what a Fencer is made from.
func (e *Engine) Cluster() Cluster {
	return Cluster{
		Manager:       &e.settings,
		Monitor:       e.monitor,
		Liveness:      e.liveness,
		Zones:         e.zones,
		Emit:          e.emit,
		Enqueue:       e.enqueueNamed,
		StatusChanged: func() { e.publisher.changed = true },
	}
}

// SetFencer attaches a Fencer. Call it before the first Advance.
func (e *Engine) SetFencer(fencer Fencer) { e.fencer = fencer }

// NextJob returns a job that the caller must start at once, or nil.
func (e *Engine) NextJob() *Job { return e.fencer.NextJob() }

// JobDone takes in the end of a job.
func (e *Engine) JobDone(now time.Time, job *Job, err error) {
	e.monitor.SetTime(now)
	job.Done(err)
}

// askFencer has the Fencer reconcile the node of a view.
func (e *Engine) askFencer(view *plan.View) FencerResult {
	return e.fencer.Reconcile(NodeSnapshot{
		TrackedNode: view.TrackedNode,
		Countdown:   view.Countdown,
		Conditions:  view.Conditions,
		Holds:       view.Holds,
		PodsCurrent: !view.PodsUnknown && view.Coverage == podwatch.Current,
		PauseFresh:  view.PauseFresh,
	})
}

// noFencer is the Fencer of an engine that has none.
type noFencer struct{}

func (noFencer) Lead()                               {}
func (noFencer) Advance(hold.Summary)                {}
func (noFencer) Reconcile(NodeSnapshot) FencerResult { return FencerResult{} }
func (noFencer) Forget(string)                       {}
func (noFencer) NextJob() *Job                       { return nil }
func (noFencer) Describe(*records.Status)            {}

func (noFencer) PolicyProblems() map[string]policystatus.Problem { return nil }
