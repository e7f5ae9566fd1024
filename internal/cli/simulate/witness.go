package simulate

import (
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/builtin"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/history"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// witness notes what the manager does in a simulation, and makes the Answer of that.
type witness struct {
	*Snapshot
	Question
	// asked says that the user has chosen the Victims, and down has the nodes that were silent before the run.
	asked   bool
	down    sets.Set[string]
	builtIn records.BuiltIn
	log     history.Log
	// unreadyAt is when each pod left its Services, and deletedAt when it was deleted.
	unreadyAt map[types.UID]time.Time
	deletedAt map[types.UID]time.Time
	// forced has the pods that were deleted by force.
	forced sets.Set[types.UID]
	// heldAtStart has the holds as the warm-up ends.
	heldAtStart sets.Set[nodeHold]
}

// nodeHold is a node, and the family of a cause that holds it.
type nodeHold struct {
	node   string
	family records.Cause
}

func newWitness(s *Snapshot, q Question, asked bool) *witness {
	return &witness{
		Snapshot:    s,
		Question:    q,
		asked:       asked,
		down:        s.deadNodes(),
		forced:      sets.New[types.UID](),
		builtIn:     s.builtIn(q.Settings),
		unreadyAt:   map[types.UID]time.Time{},
		deletedAt:   map[types.UID]time.Time{},
		heldAtStart: sets.New[nodeHold](),
	}
}

// concerns reports whether the answer is about a node. Unless the user has chosen some, it is about all.
func (w *witness) concerns(node string) bool { return !w.asked || w.Victims.Has(node) }

// take notes one transition of the manager.
func (w *witness) take(t journal.Transition) {
	if t.Kind == journal.Renewed || t.Kind == journal.Led {
		return
	}
	w.log.Take(t)
	if !takesPodOutOfService(t.Result) {
		return
	}
	uid := t.Result.Pod.UID
	if w.unreadyAt[uid].IsZero() {
		w.unreadyAt[uid] = t.At
	}
	if t.Result.Kind.Traits().Removes {
		w.deletedAt[uid] = t.At
	}
	if t.Result.Kind == action.ForceDeletePod {
		w.forced.Insert(uid)
	}
}

// takesPodOutOfService reports whether a request has marked a pod not ready or has deleted it.
func takesPodOutOfService(result *action.Result) bool {
	if result == nil || result.Pod == nil || result.Outcome != action.OK {
		return false
	}
	return result.Kind.IsChange() && result.Kind != action.SetDisruptionTarget
}

// endWarmUp notes the holds that outlast the start of the simulated manager.
func (w *witness) endWarmUp(state *records.Status) {
	for _, node := range state.Nodes {
		if node.Held != nil {
			w.heldAtStart.Insert(nodeHold{node.Name, node.Held.Cause.Family()})
		}
	}
	for _, machine := range state.Machines {
		if machine.Held != nil {
			w.heldAtStart.Insert(nodeHold{machine.Node, machine.Held.Cause.Family()})
		}
	}
}

func (w *witness) answer(world *sim.World) *Answer {
	entries := w.timeline()
	answer := &Answer{
		Start:              w.Now,
		Length:             metav1.Duration{Duration: w.Length},
		Nodes:              sets.List(w.Victims),
		Settings:           w.Settings.Settings,
		BuiltIn:            w.builtIn,
		Policies:           []string{},
		Timeline:           entries,
		Brakes:             brakesIn(entries),
		AlreadyDown:        sets.List(w.Victims.Intersection(w.down)),
		OtherTroubledNodes: w.otherTroubledNodes(),
		Assumptions:        w.assumptions(),
		Warnings:           w.Recorded.Warnings,
		Unread:             w.Unread,
	}
	answer.DarkServices, answer.OtherDarkServices = w.darkServices()
	for _, p := range w.Policies {
		answer.Policies = append(answer.Policies, p.Name)
	}
	troubled := map[string]records.TroubledNode{}
	for _, node := range world.Status().Nodes {
		troubled[node.Name] = node
		if isQueued(node) && w.concerns(node.Name) {
			answer.QueuedNodes++
		}
	}
	answer.Pods = w.pods(world, troubled)
	return answer
}

// otherTroubledNodes returns the nodes that are silent or not Ready, and that the user has not asked about.
func (w *witness) otherTroubledNodes() []string {
	others := []string{}
	for _, node := range w.Nodes {
		if w.isTroubled(node) && !w.concerns(node.Name) {
			others = append(others, node.Name)
		}
	}
	return others
}

// isQueued reports whether only its zone's rate keeps a node from getting the NoExecute taint.
func isQueued(node records.TroubledNode) bool {
	awaitsTaint := node.Step == string(plan.AwaitTaintTurn) || node.Step == string(plan.AddTaint)
	return awaitsTaint && node.Held == nil
}

// pods returns the fate of each unfinished pod on the nodes that died.
func (w *witness) pods(world *sim.World, troubled map[string]records.TroubledNode) []Pod {
	policies := policy.NewSet(w.Settings.Settings)
	policies.SetPolicies(records.PoliciesOf(w.Policies))
	pods := []Pod{}
	for _, name := range sets.List(w.Victims) {
		machine := world.Machine(name)
		rules := policies.For(machine.Node()).Settings.Eviction
		remaining := map[types.UID]*kube.Pod{}
		for _, pod := range machine.Pods() {
			remaining[pod.UID] = pod
		}
		for _, pod := range w.Pods[name] {
			if pod.Finished {
				continue
			}
			p := Pod{Pod: pod.Key(), Node: name, At: w.deletedAt[pod.UID]}
			p.Forced = w.forced.Has(pod.UID)
			p.AlreadyTerminating = pod.Terminating
			p.Fate = w.fateOf(remaining[pod.UID], troubled[name], rules)
			if p.Fate != Gone && machine.Alive() {
				p.Fate = Returned
			}
			if p.Fate == Held {
				p.Cause = troubled[name].Held.Cause
			}
			pods = append(pods, p)
		}
	}
	return pods
}

// fateOf takes a pod as it is at the end, or nil if it is gone. A pod that has no reason of its own to
// stay on a dead node shares the reason of its node.
func (w *witness) fateOf(pod *kube.Pod, node records.TroubledNode, rules eviction.Policy) Fate {
	if pod == nil {
		return Gone
	}
	if w.builtIn.TaintEviction.On() {
		rules.DefaultTimeout = min(rules.DefaultTimeout, builtin.Eviction.DefaultTimeout)
	}
	deadNode := &kube.Node{Ready: v1.ConditionUnknown}
	reason := status.ExplainPod(pod, deadNode, nil, rules, w.Now).Reason
	switch {
	case reason == status.StuckTerminating:
		return Stuck
	case reason == status.Tolerates:
		return Tolerates
	case node.Held != nil && !w.builtInOverrides(node):
		return Held
	case isQueued(node):
		return Queued
	default:
		return Waiting
	}
}
