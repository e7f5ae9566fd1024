package simulate

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/impact"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/history"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// Fate is what has become of a pod by the end.
type Fate string

// The fates.
const (
	// Gone is deleted by force, so that even a StatefulSet replaces it.
	Gone Fate = "gone"
	// Stuck is evicted, and stays Terminating for want of a kubelet.
	Stuck Fate = "stuck_terminating"
	// Tolerates stays by its own wish, Held for a brake or a hold, Queued for its node's
	// turn at the zone's rate, and Waiting because its time has not come.
	Tolerates Fate = "tolerates"
	Held      Fate = "held"
	Queued    Fate = "queued"
	Waiting   Fate = "waiting"
)

// Answer is what the simulate command prints.
type Answer struct {
	// Start is when the nodes die, and SettingsFrom "leader" or "defaults".
	Start        time.Time        `json:"start"`
	Length       metav1.Duration  `json:"length"`
	Nodes        []string         `json:"nodes"`
	SettingsFrom string           `json:"settingsFrom"`
	Settings     records.Settings `json:"settings"`
	Policies     []string         `json:"policies"`

	Timeline []records.Entry `json:"timeline"`
	Brakes   []Brake         `json:"brakes"`
	// QueuedNodes counts those that still wait their turn at the end.
	QueuedNodes  int             `json:"queuedNodes"`
	Pods         []Pod           `json:"pods"`
	DarkServices []DarkService   `json:"darkServices"`
	Unread       []impact.Unread `json:"unread,omitempty"`
}

// Brake is a brake or a hold that engaged.
type Brake struct {
	Cause  records.Cause `json:"cause"`
	At     time.Time     `json:"at"`
	Nodes  int           `json:"nodes"`
	Detail string        `json:"detail"`
}

// Pod is one on a node that dies.
type Pod struct {
	Pod  string `json:"pod"`
	Node string `json:"node"`
	Fate Fate   `json:"fate"`
	// At is when it was removed, and Cause what holds it.
	At    time.Time     `json:"at,omitzero"`
	Cause records.Cause `json:"cause,omitempty"`
}

// DarkService has no pod that runs once the nodes have died. From At on it has no ready endpoint either.
type DarkService struct {
	impact.Service
	At time.Time `json:"at,omitzero"`
}

// witness follows a run.
type witness struct {
	*Snapshot
	Question
	log history.Log
	// unready and removed say when each pod left its Services, and was deleted.
	unready, removed map[types.UID]time.Time
	// heldAtStart has the family of each node's cause as the warm-up ends.
	heldAtStart map[string]records.Cause
}

func newWitness(s *Snapshot, q Question) *witness {
	return &witness{Snapshot: s, Question: q, unready: map[types.UID]time.Time{}, removed: map[types.UID]time.Time{}}
}

func (w *witness) take(t journal.Transition) {
	if t.Kind == journal.Renewed || t.Kind == journal.Led {
		return
	}
	w.log.Take(t)
	if r := t.Result; r != nil && r.Pod != nil && r.Outcome == action.OK && r.Kind.IsChange() && r.Kind != action.SetDisruptionTarget {
		if w.unready[r.Pod.UID] = cmp.Or(w.unready[r.Pod.UID], t.At); r.Kind.Traits().Removes {
			w.removed[r.Pod.UID] = t.At
		}
	}
}

func (w *witness) endWarmUp(status *records.Status) {
	w.heldAtStart = map[string]records.Cause{}
	for _, n := range status.Nodes {
		if n.Held != nil {
			w.heldAtStart[n.Name] = n.Held.Cause.Family()
		}
	}
}

// timeline leaves out the holds that only the start of the simulated manager has caused.
func (w *witness) timeline() []records.Entry {
	return slices.DeleteFunc(w.log.Snapshot().Entries, func(e records.Entry) bool {
		return e.Code == records.Held && e.At.Before(w.Now) && w.heldAtStart[e.Node] != e.Cause.Family()
	})
}

func isQueued(n records.TroubledNode) bool {
	return n.Held == nil && (n.Step == string(plan.AwaitTaintTurn) || n.Step == string(plan.AddTaint))
}

func (w *witness) answer(world *sim.World) *Answer {
	a := &Answer{
		Start: w.Now, Length: metav1.Duration{Duration: w.Length}, Nodes: sets.List(w.Victims), Settings: w.Settings.Settings, Unread: w.Unread,
		Policies: []string{}, Brakes: []Brake{}, Timeline: w.timeline(), DarkServices: w.darkServices(),
	}
	atEnd := map[string]records.TroubledNode{}
	for _, n := range world.Status().Nodes {
		if atEnd[n.Name] = n; isQueued(n) {
			a.QueuedNodes++
		}
	}
	a.Pods = w.fates(world, atEnd)
	for _, p := range w.Policies {
		a.Policies = append(a.Policies, p.Name)
	}
	for i := range a.Timeline {
		// What was due already has been done in the warm-up.
		e := &a.Timeline[i]
		if e.At = kube.Later(e.At, w.Now.UTC().Truncate(time.Millisecond)); e.Code != records.Held {
			continue
		}
		j := slices.IndexFunc(a.Brakes, func(b Brake) bool { return b.Cause == e.Cause })
		if j < 0 {
			j, a.Brakes = len(a.Brakes), append(a.Brakes, Brake{Cause: e.Cause, At: e.At, Detail: e.Detail})
		}
		a.Brakes[j].Nodes++
	}
	return a
}

func (w *witness) fates(world *sim.World, atEnd map[string]records.TroubledNode) []Pod {
	book := policy.NewSet(w.Settings.Settings)
	book.SetPolicies(records.PoliciesOf(w.Policies))
	down := []eviction.Clock{{Taint: v1.Taint{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoExecute}}}
	pods := []Pod{}
	for _, node := range sets.List(w.Victims) {
		m := world.Machine(node)
		left, settings := m.Pods(), book.For(m.Node()).Settings
		for _, pod := range w.Pods[node] {
			p := Pod{Pod: pod.Key(), Node: node, Fate: Waiting, At: w.removed[pod.UID]}
			i := slices.IndexFunc(left, func(other *kube.Pod) bool { return other.UID == pod.UID })
			switch deadline, _ := settings.Eviction.Deadlines(down, v1.ConditionUnknown, pod.Tolerations, w.Now); {
			case pod.Finished:
				continue
			case i < 0:
				p.Fate = Gone
			case left[i].Terminating:
				p.Fate = Stuck
			case !deadline.Set():
				p.Fate = Tolerates
			case atEnd[node].Held != nil:
				p.Fate, p.Cause = Held, atEnd[node].Held.Cause
			case isQueued(atEnd[node]):
				p.Fate = Queued
			}
			pods = append(pods, p)
		}
	}
	return pods
}

// darkServices are those whose ready pods are all on the victims.
func (w *witness) darkServices() []DarkService {
	type group struct {
		namespace string
		labels    kube.Labels
	}
	lost, surviving, members := impact.PodLabels{}, impact.PodLabels{}, map[group][]types.UID{}
	for node, pods := range w.Pods {
		for _, pod := range pods {
			if key := (group{pod.Namespace, pod.Labels}); w.Ready.Has(pod.UID) && w.Victims.Has(node) {
				lost.Add(pod.Namespace, pod.Labels)
				members[key] = append(members[key], pod.UID)
			} else if w.Ready.Has(pod.UID) && w.unready[pod.UID].IsZero() {
				surviving.Add(pod.Namespace, pod.Labels)
			}
		}
	}
	dark := []DarkService{}
	for _, service := range w.Services {
		selected := lost.Selected(service)
		if len(selected) == 0 || len(surviving.Selected(service)) > 0 {
			continue
		}
		var times []time.Time
		for _, shared := range selected {
			for _, uid := range members[group{service.Namespace, shared}] {
				times = append(times, w.unready[uid])
			}
		}
		d := DarkService{Service: impact.Service{Namespace: service.Namespace, Name: service.Name}}
		if !slices.ContainsFunc(times, time.Time.IsZero) && !service.Spec.PublishNotReadyAddresses {
			d.At = slices.MaxFunc(times, time.Time.Compare)
		}
		dark = append(dark, d)
	}
	slices.SortFunc(dark, func(a, b DarkService) int { return a.Compare(b.Service) })
	return dark
}
