// Package sim runs the manager's own loop and engine against a model cluster on a virtual clock, all on one
// goroutine. The simulate command and the scenario tests are built on it.
//
// A World has four parts:
//
//   - machines, whose kubelets renew Leases and post their status (machine.go, kubelet.go, pods.go);
//   - an API server, which answers requests and feeds watches (server.go, watch.go, podwatch.go);
//   - the way to it, with its latency and the faults that a caller injects (transport.go, faults.go, jobs.go);
//   - replicas of the manager, of which one leads (replica.go, election.go).
//
// It can also have a kube-controller-manager whose own controllers run (builtin.go).
//
// The same Config and the same calls always give the same run, on every processor. Package script drives a World
// from text.
package sim

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// mostTurns is how often a loop may ask to run again at one instant before that counts as spinning.
const mostTurns = 1000

// Sending is a request, and who sends it.
type Sending struct {
	action.Request
	Replica string
	Leading bool
}

// Hooks let a caller watch a run. Any may be nil.
type Hooks struct {
	// Sent sees each request as it leaves a replica.
	Sent func(Sending)
	// Served sees each result as it sets out for its replica.
	Served func(action.Result)
	// Landing sees each write to a node or pod just before the API server stores it.
	Landing func(action.Request)
	// NodeChanged sees each new version of a Node. Before is nil for a new one, after for a deleted one.
	NodeChanged func(before, after *kube.Node)
	// Noted gets the entries of the timeline.
	Noted func(Entry)
	// JobStarted sees each job of a second controller as it starts.
	JobStarted func(*engine.Job)
	// BuiltInChangedPod sees each pod that a built-in controller has just marked or deleted.
	BuiltInChangedPod func(*kube.Pod)
	// Told gets the transitions of every replica.
	Told func(journal.Transition)
}

// World is one cluster and its time.
type World struct {
	clock
	Hooks Hooks
	// Attach, if set, connects a second controller to the engine of each replica that starts.
	Attach func(*engine.Engine, Process)
	config Config
	chance chance

	// version is the API server's latest resourceVersion, and created counts the objects that it has given a UID.
	version kube.Version
	created int

	// What the API server stores.
	machines []*Machine
	byName   map[string]*Machine
	policies policies
	pause    records.Pause
	pausedAt time.Duration
	status   *records.Status
	history  *records.History
	// builtInPods is what the pods of kube-controller-manager say, if any do.
	builtInPods records.BuiltIn
	// events has the names of the stored events.
	events sets.Set[string]
	// services has the selectors of the Services, by namespace.
	services map[string][]labels.Selector
	// disruptions is how many more evictions each PodDisruptionBudget allows.
	disruptions map[string]int
	// podEvents are the changes to pods after the version podsCompacted, from which a watch can start.
	podEvents     []podEvent
	podsCompacted kube.Version

	// What is wrong with the API server. The first three are counts, so that two troubles of a kind may overlap.
	outages    int
	fullStores int
	stalls     [kube.ResourceCount]int
	faults     []*Fault
	jobFaults  []*JobFault

	// replicas are those that run, the oldest first, and started counts all that ever did.
	replicas []*replica
	started  int
	// leaseHolder holds the leader's Lease, even if it has died since. It is nil while the Lease is free.
	leaseHolder *replica
}

// New returns an empty cluster in which no manager runs yet.
func New(config Config) *World {
	if config.Start.IsZero() {
		config.Start = Epoch
	}
	w := &World{
		clock:       clock{start: config.Start},
		config:      config,
		chance:      chance(config.Seed),
		byName:      map[string]*Machine{},
		events:      sets.New[string](),
		services:    map[string][]labels.Selector{},
		disruptions: map[string]int{},
	}
	if w.elects() {
		w.Every(config.Settings.RetryPeriod, w.elect)
	}
	return w
}

// Run lets time pass, up to and including its last instant. It fails only if an engine spins.
func (w *World) Run(length time.Duration) error {
	end := w.elapsed + length
	// turns counts the turns since the time last moved or the cluster last acted.
	turns := 0
	for {
		r, turnAt := w.nextTurn()
		// The cluster goes first, so that a replica sees all that happens at an instant.
		if w.hasTimerBy(min(turnAt, end)) {
			w.fireNextTimer()
			turns = 0
			continue
		}
		if turnAt > end {
			break
		}
		if turnAt > w.elapsed {
			w.elapsed = turnAt
			turns = 0
		}
		turns++
		if turns > mostTurns {
			return fmt.Errorf("the engine of %s spins at %v", r.name, w.elapsed)
		}
		r.turn()
	}
	w.elapsed = end
	// The caller may look at an engine now, which should know of the heartbeats since its last turn.
	for _, r := range w.replicas {
		r.loop.TakeIn()
	}
	return nil
}

// nextTurn returns the replica whose loop turns next, and when. If none runs, that is never.
func (w *World) nextTurn() (*replica, time.Duration) {
	var first *replica
	firstAt := never
	for _, r := range w.replicas {
		if !r.frozen() && r.wakeAt < firstAt {
			first = r
			firstAt = r.wakeAt
		}
	}
	return first, max(firstAt, w.elapsed)
}

// Pause writes the pause record.
func (w *World) Pause(length time.Duration) {
	w.pausedAt = w.elapsed
	w.pause = records.Pause{Until: w.Now().Add(length).Truncate(time.Second), Reason: "simulated"}
}

// Resume removes the pause record.
func (w *World) Resume() {
	w.pause = records.Pause{}
}

// PausedFor returns how long ago the pause record was written; 0 if no pause holds.
func (w *World) PausedFor() time.Duration {
	if !w.pause.Active(w.Now()) {
		return 0
	}
	return w.elapsed - w.pausedAt
}

func (w *World) nextVersion() kube.Version {
	w.version++
	return w.version
}

// newMeta returns the identity of an object that is being created.
func (w *World) newMeta(namespace, name string) kube.Meta {
	w.created++
	uid := types.UID(fmt.Sprint("uid-", w.created))
	return kube.Meta{Namespace: namespace, Name: name, UID: uid, Version: w.nextVersion()}
}
