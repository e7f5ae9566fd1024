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
	victims, err := s.victims(q.Victims)
	if err != nil {
		return nil, err
	}
	asked := q.Victims != nil
	q.Victims = victims
	warmUp := s.warmUp(q.Settings)
	w := sim.New(configFor(q.Settings, s.Now.Add(-warmUp)))
	s.populate(w, victims)
	failDevices, err := addDevices(w, s, q)
	if err != nil {
		return nil, err
	}
	witness := newWitness(s, q, asked)
	w.Hooks.Told = witness.take
	w.Hooks.BuiltInChangedPod = func(pod *kube.Pod) { witness.takeBuiltInChange(pod, w.Now()) }
	w.ShowBuiltInPods(witness.builtIn)
	w.RunBuiltIn(witness.builtIn)

	w.StartAfter(&s.Recorded)
	if err := w.Run(warmUp); err != nil {
		return nil, err
	}
	witness.endWarmUp(w.Status())

	for _, name := range sets.List(victims) {
		m := w.Machine(name)
		if m.Alive() {
			m.Die()
			failDevices(m)
		}
	}
	if err := w.Run(q.Length); err != nil {
		return nil, err
	}
	return witness.answer(w), nil
}

// victims returns the nodes that were asked for or, given nil, those that are dead already.
func (s *Snapshot) victims(asked sets.Set[string]) (sets.Set[string], error) {
	if asked == nil {
		return s.deadNodes(), nil
	}
	known := sets.New[string]()
	for _, n := range s.Nodes {
		known.Insert(n.Name)
	}
	if unknown := sets.List(asked.Difference(known)); len(unknown) > 0 {
		return nil, errors.New("there is no node " + table.Some(unknown, 3))
	}
	return asked, nil
}

func (s *Snapshot) deadNodes() sets.Set[string] {
	dead := sets.New[string]()
	for _, n := range s.Nodes {
		if s.isDead(n) {
			dead.Insert(n.Name)
		}
	}
	return dead
}

func (s *Snapshot) isTroubled(n *kube.Node) bool { return s.isDead(n) || n.Ready != v1.ConditionTrue }

func (s *Snapshot) isDead(n *kube.Node) bool {
	if s.heardAgain.Has(n.Name) {
		return false
	}
	return n.Ready == v1.ConditionUnknown || n.Ready == "" || s.Silent.Has(n.Name)
}

// configFor returns a World with one manager, which has the given settings.
func configFor(settings policy.ManagerSettings, start time.Time) sim.Config {
	config := sim.Defaults()
	config.Start = start
	config.QPS = settings.QPS
	config.Burst = settings.Burst
	config.Settings = settings
	// As a dry run, the engine spends no time on events and records. Its writes land all the same.
	config.Settings.DryRun = true
	config.Settings.HasDevices = true
	config.Settings.RetryPeriod = 0
	return config
}

// warmUp is long enough for the manager to be past all that it waits out after a start.
func (s *Snapshot) warmUp(settings policy.ManagerSettings) time.Duration {
	policies := policy.NewSet(settings.Settings)
	policies.SetPolicies(records.PoliciesOf(s.Policies))
	longest := 10 * time.Second
	for _, n := range s.Nodes {
		longest = max(longest, min(s.Intervals[n.Name], settings.GracePeriod.Duration))
		if own := policies.For(n).Settings; own.PowersOff() || own.Repair != nil {
			longest = max(longest, own.GracePeriod/2)
		}
	}
	return 3 * longest
}

// populate puts the snapshot's objects into a World.
func (s *Snapshot) populate(w *sim.World, victims sets.Set[string]) {
	budgets := s.addBudgets(w, victims.Union(s.deadNodes()))
	budgetOf := func(pod *kube.Pod) string { return budgets[pod.UID] }
	answering := s.kubeletsThatAnswer()
	for _, n := range s.Nodes {
		m := w.Adopt(*n, s.Intervals[n.Name], !s.isDead(n), s.Pods[n.Name], budgetOf)
		m.Isolate(answering.Has(n.Name))
	}
	for _, p := range s.Policies {
		w.SetPolicy(p.Name, p.Spec)
	}
	selectors := map[string][]labels.Selector{}
	for _, service := range s.Services {
		if len(service.Spec.Selector) > 0 {
			selector := labels.SelectorFromValidatedSet(service.Spec.Selector)
			selectors[service.Namespace] = append(selectors[service.Namespace], selector)
		}
	}
	w.AdoptServices(selectors)
	w.AdoptPauses(s.Pause, s.Scoped)
}

// addBudgets returns the PodDisruptionBudget of each victim's pod. Such pods are not ready, and the Eviction API
// lets them all go if enough others are. Nothing replaces them here, so that stays as it is.
func (s *Snapshot) addBudgets(w *sim.World, victims sets.Set[string]) map[types.UID]string {
	lost := s.podsByLabels(victims)
	budgetOf := map[types.UID]string{}
	for _, budget := range s.Budgets {
		name := budget.Namespace + "/" + budget.Name
		healthy := budget.Status.CurrentHealthy
		for _, pod := range selectPods(lost[budget.Namespace], budget.Spec.Selector) {
			budgetOf[pod.UID] = name
			if s.Ready.Has(pod.UID) {
				healthy--
			}
		}
		alwaysAllows := ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
		if alwaysAllows || healthy >= budget.Status.DesiredHealthy {
			w.AllowDisruptions(name, math.MaxInt)
		}
	}
	return budgetOf
}

// labelGroups has the pods of one namespace by their labels, so that a selector is tried once for each workload.
type labelGroups map[kube.Labels][]*kube.Pod

// podsByLabels returns the pods of some nodes, by namespace.
func (s *Snapshot) podsByLabels(nodes sets.Set[string]) map[string]labelGroups {
	groups := map[string]labelGroups{}
	for node := range nodes {
		for _, pod := range s.Pods[node] {
			if groups[pod.Namespace] == nil {
				groups[pod.Namespace] = labelGroups{}
			}
			groups[pod.Namespace][pod.Labels] = append(groups[pod.Namespace][pod.Labels], pod)
		}
	}
	return groups
}

func selectPods(groups labelGroups, labelSelector *metav1.LabelSelector) []*kube.Pod {
	selector, err := metav1.LabelSelectorAsSelector(labelSelector)
	if err != nil {
		return nil
	}
	var selected []*kube.Pod
	for podLabels, pods := range groups {
		if selector.Matches(podLabels.Set()) {
			selected = append(selected, pods...)
		}
	}
	return selected
}
