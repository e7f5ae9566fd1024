// Package sim runs the engine against a model cluster on a virtual clock: an API
// server, kubelets and replicas of the manager, all on one goroutine.
//
// The same Config and the same calls always give the same run. Package script
// drives a World from text.
package sim

import (
	"cmp"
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

// mostTurns is how often an engine may ask to run again at one instant before that counts as spinning.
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
	// Told gets the transitions of every replica.
	Told func(journal.Transition)
}

// World is one cluster and its time.
type World struct {
	services map[string][]labels.Selector
	// podEvents are those after the version forgottenPods.
	podEvents     []podEvent
	forgottenPods kube.Version

	clock
	Hooks Hooks
	// Attach, if set, connects a second controller to the engine of each replica that starts.
	Attach func(*engine.Engine, Process)
	config Config
	chance chance

	// What the API server stores.
	version  kube.Version
	machines []*Machine
	byName   map[string]*Machine
	created  int
	pause    records.Pause
	policies policies
	pausedAt time.Duration
	recorded *records.Status
	history  *records.History
	events   sets.Set[string]
	// disruptions is how many more evictions each PodDisruptionBudget allows.
	disruptions map[string]int

	// What is wrong with it. These are counts, so that spells may overlap.
	outages, fullStores int
	stalls              [kube.ResourceCount]int
	faults              []*Fault
	jobFaults           []*JobFault

	replicas []*replica
	started  int
	election election
}

// New returns an empty cluster in which no manager runs yet.
func New(config Config) *World {
	w := &World{
		clock: clock{start: cmp.Or(config.Start, Epoch)}, services: map[string][]labels.Selector{},
		config: config, chance: chance(config.Seed),
		byName: map[string]*Machine{}, events: sets.New[string](), disruptions: map[string]int{},
	}
	if w.elects() {
		w.Every(config.Settings.RetryPeriod, w.elect)
	}
	return w
}

// Run lets time pass, up to and including its last instant. It fails only if an engine spins.
func (w *World) Run(length time.Duration) error {
	end := w.elapsed + length
	for turns := 0; ; {
		next, r := end+1, w.nextToTurn()
		if r != nil {
			next = min(next, max(r.wakeAt, w.elapsed))
		}
		// The cluster goes first, so that a replica sees all that happens at an instant.
		if w.keepAppointment(min(next, end)) {
			turns = 0
			continue
		}
		if next > end {
			w.elapsed = end
			return nil
		}
		if next > w.elapsed {
			w.elapsed, turns = next, 0
		}
		if turns++; turns > mostTurns {
			return fmt.Errorf("the engine of %s spins at %v", r.name, w.elapsed)
		}
		r.turn()
	}
}

func (w *World) nextToTurn() (first *replica) {
	for _, r := range w.replicas {
		if r.freezes == 0 && (first == nil || r.wakeAt < first.wakeAt) {
			first = r
		}
	}
	return first
}

// Pause writes the pause record.
func (w *World) Pause(length time.Duration) {
	w.pausedAt = w.elapsed
	w.pause = records.Pause{Until: w.Now().Add(length).Truncate(time.Second), Reason: "simulated"}
}

// Resume removes the pause record.
func (w *World) Resume() { w.pause = records.Pause{} }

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

func (w *World) newMeta(namespace, name string) kube.Meta {
	w.created++
	return kube.Meta{Namespace: namespace, Name: name, UID: types.UID(fmt.Sprint("uid-", w.created)), Version: w.nextVersion()}
}
