package simulate

import (
	"errors"
	"math"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// Failure is how machines die. It matters only where they have fence devices.
type Failure string

// The failures.
const (
	PowerCut Failure = "power-cut"
	Hang     Failure = "hang"
	// Blackout takes the devices too.
	Blackout Failure = "blackout"
)

// Question is what to simulate.
type Question struct {
	Victims  sets.Set[string]
	Failure  Failure
	Length   time.Duration
	Settings policy.ManagerSettings
	// DeviceFile stands in for the leader's fence devices, if it is not empty.
	DeviceFile string
}

// Run lets the victims die at the time of the snapshot.
func Run(s *Snapshot, q Question) (*Answer, error) {
	known := sets.New[string]()
	for _, n := range s.Nodes {
		known.Insert(n.Name)
	}
	if unknown := sets.List(q.Victims.Difference(known)); len(unknown) > 0 {
		return nil, errors.New("there is no node " + table.Some(unknown, 3))
	}
	if q.Victims == nil {
		q.Victims = sets.New[string]()
		for _, n := range s.Nodes {
			if s.isDead(n) {
				q.Victims.Insert(n.Name)
			}
		}
	}
	config := sim.Defaults()
	// As a dry run, the engine spends no time on events and records. Its writes land all the same.
	config.Settings, config.QPS, config.Burst = q.Settings, q.Settings.QPS, q.Settings.Burst
	config.Settings.DryRun, config.Settings.HasDevices, config.Settings.RetryPeriod = true, true, 0
	warmUp := s.warmUp(q.Settings)
	config.Start = s.Now.Add(-warmUp)
	w, witness := sim.New(config), newWitness(s, q)
	s.populate(w, q)
	failDevices, err := addDevices(w, s, q)
	if err != nil {
		return nil, err
	}
	w.Hooks.Told = witness.take
	w.StartAfter(&s.Recorded)
	if err := w.Run(warmUp); err != nil {
		return nil, err
	}
	witness.endWarmUp(w.Status())
	for _, name := range sets.List(q.Victims) {
		m := w.Machine(name)
		wasAlive := m.Alive()
		m.Die()
		if wasAlive {
			failDevices(m)
		}
	}
	if err := w.Run(q.Length); err != nil {
		return nil, err
	}
	return witness.answer(w), nil
}

// warmUp is long enough for the manager to be past all that it waits out after a start.
func (s *Snapshot) warmUp(settings policy.ManagerSettings) time.Duration {
	book, longest := policy.NewSet(settings.Settings), 10*time.Second
	book.SetPolicies(records.PoliciesOf(s.Policies))
	for _, n := range s.Nodes {
		if longest = max(longest, min(s.Intervals[n.Name], settings.GracePeriod.Duration)); book.For(n).Settings.PowersOff() {
			longest = max(longest, book.For(n).Settings.GracePeriod/2)
		}
	}
	return 3 * longest
}

func (s *Snapshot) isDead(n *kube.Node) bool {
	return n.Ready == v1.ConditionUnknown || n.Ready == "" || s.Silent.Has(n.Name)
}

func (s *Snapshot) populate(w *sim.World, q Question) {
	budgetOf := s.budgets(w, q)
	for _, n := range s.Nodes {
		w.Adopt(*n, s.Intervals[n.Name], !s.isDead(n), s.Pods[n.Name], func(pod *kube.Pod) string { return budgetOf[pod.UID] })
	}
	for _, p := range s.Policies {
		w.SetPolicy(p.Name, p.Spec)
	}
	selectors := map[string][]labels.Selector{}
	for _, service := range s.Services {
		if len(service.Spec.Selector) > 0 {
			selectors[service.Namespace] = append(selectors[service.Namespace], labels.SelectorFromValidatedSet(service.Spec.Selector))
		}
	}
	w.AdoptServices(selectors)
	w.AdoptPauses(s.Pause, s.Scoped)
}

// budgets returns the budget of each victim's pod. Such pods are not ready, and the Eviction API lets them all
// go if enough others are. Nothing replaces them here, so that stays as it is.
func (s *Snapshot) budgets(w *sim.World, q Question) map[types.UID]string {
	lost := map[string]map[kube.Labels][]*kube.Pod{}
	for node := range q.Victims {
		for _, pod := range s.Pods[node] {
			if lost[pod.Namespace] == nil {
				lost[pod.Namespace] = map[kube.Labels][]*kube.Pod{}
			}
			lost[pod.Namespace][pod.Labels] = append(lost[pod.Namespace][pod.Labels], pod)
		}
	}
	budgetOf := map[types.UID]string{}
	for _, budget := range s.Budgets {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		name, healthy := budget.Namespace+"/"+budget.Name, budget.Status.CurrentHealthy
		for shared, pods := range lost[budget.Namespace] {
			if err != nil || !selector.Matches(shared.Set()) {
				continue
			}
			for _, pod := range pods {
				if budgetOf[pod.UID] = name; s.Ready.Has(pod.UID) {
					healthy--
				}
			}
		}
		if healthy >= budget.Status.DesiredHealthy || ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow {
			w.AllowDisruptions(name, math.MaxInt)
		}
	}
	return budgetOf
}
