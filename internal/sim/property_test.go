package sim_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim/script"
)

var propertySeeds = flag.Int("seeds", 32, "how many random scripts the property test plays")

// invariant is a rule that no run may break.
type invariant string

const (
	onlyLeadersWrite    invariant = "only a leader writes"
	fullGrace           invariant = "a node is marked only after a grace period of silence"
	liveNodesStay       invariant = "a node whose kubelet has been sound is not marked"
	onlyDeadPodsMarked  invariant = "a pod is marked only on an Unknown node"
	foreignTaintsStay   invariant = "other people's taints are left alone"
	zoneRate            invariant = "a zone gets NoExecute taints no faster than its rate"
	neverEarly          invariant = "no pod goes before its deadline"
	condemnedFirst      invariant = "DisruptionTarget is set before a deletion"
	budgetsGetTheirWait invariant = "a deletion waits for the disruption budget"
	evictionOff         invariant = "no pod goes while taint eviction is off"
	onlyDegradedDrained invariant = "only movable pods of degraded nodes are drained"
	pauseHolds          invariant = "a pause stops NoExecute taints and removals"
	massSilenceHolds    invariant = "a mass silence stops pod marks and NoExecute taints"
	fullDisruptionHolds invariant = "no NoExecute taint is added while no node is Ready"
	converges           invariant = "all work is done once the faults stop"
)

var invariants = []invariant{
	onlyLeadersWrite, fullGrace, liveNodesStay, onlyDeadPodsMarked, foreignTaintsStay, zoneRate, neverEarly, condemnedFirst,
	budgetsGetTheirWait, evictionOff, onlyDegradedDrained, pauseHolds, massSilenceHolds, fullDisruptionHolds, converges,
}

// referee judges each request against the truth.
type referee struct {
	truth
	t *testing.T
	// exercised counts the moments at which an invariant could have been broken.
	exercised map[invariant]int
	// races counts the marks that met a kubelet that had just returned.
	races int
	// senders has the replica behind each node's latest NoExecute taint, and lastTaints each zone's latest.
	senders    map[string]string
	lastTaints map[string]landedTaint
}

type landedTaint struct {
	at     time.Time
	sender string
}

// forbid fails the test if an invariant is broken.
func (r *referee) forbid(rule invariant, broken bool, request action.Request) {
	if !broken {
		return
	}
	about := ""
	if request.Pod != nil {
		about = request.Pod.Name
	} else if request.Node != nil {
		about = request.Node.Name
	}
	r.t.Errorf("%v: %s %s breaks the rule that %s; its reason: %s", r.Elapsed(), request.Kind, about, rule, request.Reason)
}

// require is forbid for an invariant that this very request puts to the test.
func (r *referee) require(rule invariant, holds bool, request action.Request) {
	r.exercised[rule]++
	r.forbid(rule, !holds, request)
}

// sent judges a decision at the moment at which it is made.
func (r *referee) sent(s sim.Sending) {
	if !s.Leading {
		r.require(onlyLeadersWrite, !s.Kind.IsWrite(), s.Request)
	}
	if !s.Kind.IsChange() {
		return
	}
	m := r.Machine(s.Node.Name)
	// The API server refuses a write to what is not the present version.
	current := m.Node() != nil && m.Node().Version == s.Node.Version
	switch {
	case s.Kind == action.MarkUnknown && current:
		r.judgeMark(m, s.Request)
	case s.Taints.StartsEviction() && current:
		r.senders[m.Name] = s.Replica
		r.forbid(pauseHolds, r.pauseIsKnown(), s.Request)
		r.forbid(massSilenceHolds, r.inMassSilence(m), s.Request)
		r.forbid(fullDisruptionHolds, r.allUnknown(), s.Request)
	case s.Kind == action.MarkPodNotReady:
		// No read comes before a mark, so a stalled watch may hide the node's return for a while.
		wasUnknown := r.within(r.scaled(3*time.Minute), m.Name, func(v nodeVersion) bool { return v.Ready == v1.ConditionUnknown })
		r.require(onlyDeadPodsMarked, wasUnknown, s.Request)
		r.forbid(massSilenceHolds, r.inMassSilence(m), s.Request)
	case s.Pod != nil:
		r.judgeRemoval(m, s.Request)
	}
}

func (r *referee) judgeMark(m *sim.Machine, request action.Request) {
	grace, silence := r.config.Settings.GracePeriod.Duration, r.since(m.Heard())
	if silence < r.lastLook() {
		r.races++
		return
	}
	r.require(fullGrace, silence >= grace, request)
	// After an outage a kubelet backs off for up to 7 s, which a short grace period does not cover.
	if !r.fast {
		r.require(liveNodesStay, r.unsound[m.Name].After(m.Heard().Add(-grace)), request)
	}
}

// pauseIsKnown reports whether a pause has been there to read for long enough.
func (r *referee) pauseIsKnown() bool {
	return r.PausedFor() > r.lastLook() && r.since(r.pauseUnreadable) > r.lastLook()
}

func (r *referee) judgeRemoval(m *sim.Machine, request action.Request) {
	settings := r.config.Settings
	r.forbid(pauseHolds, r.pauseIsKnown(), request)
	if request.Kind == action.DrainPod {
		degraded := r.lately(m.Name, func(v nodeVersion) bool { return v.Degraded == v1.ConditionTrue })
		r.require(onlyDegradedDrained, degraded && request.Pod.Movable && settings.DegradedNodeAction == "evict", request)
		return
	}
	dueFor := func(least time.Duration) bool {
		return r.lately(m.Name, func(v nodeVersion) bool { return r.dueFor(least, request.Pod, v) })
	}
	r.forbid(evictionOff, !settings.TaintEviction, request)
	r.require(neverEarly, dueFor(0), request)
	firstAsked, asked := r.firstAsked[m.Name][request.Pod.UID]
	if request.Kind == action.EvictPod && !asked {
		r.firstAsked[m.Name][request.Pod.UID] = r.Now()
	}
	if request.Kind != action.DeletePod {
		return
	}
	r.require(condemnedFirst, request.Pod.DisruptionTarget, request)
	if wait := settings.DisruptionBudgetWait.Duration; wait > 0 {
		// The wait may have begun under another taint.
		r.require(budgetsGetTheirWait, dueFor(wait) || asked && r.since(firstAsked)+r.lastLook() >= wait, request)
	}
}

// landing judges a write against what the API server holds.
func (r *referee) landing(request action.Request) {
	r.written = request.At
	if request.Kind != action.UpdateNode {
		return
	}
	m := r.Machine(request.Node.Name)
	if before, after := foreignTaints(m.Node().Taints), foreignTaints(request.Taints.Taints); len(before)+len(after) > 0 {
		r.require(foreignTaintsStay, cmp.Equal(before, after), request)
	}
	if request.Taints.StartsEviction() {
		r.judgeRate(m, request)
	}
}

func foreignTaints(taints []v1.Taint) []v1.Taint {
	return slices.DeleteFunc(slices.Clone(taints), func(t v1.Taint) bool { return strings.Contains(t.Key, "/") })
}

func (r *referee) judgeRate(m *sim.Machine, request action.Request) {
	last, this := r.lastTaints[m.Zone], landedTaint{r.Now(), r.senders[m.Name]}
	r.lastTaints[m.Zone] = this
	// A write that hangs gives up its turn, and a new leader knows only of the taints that it can still see.
	if r.since(request.At) < r.config.RenewalInterval && last.sender == this.sender {
		spacing := time.Duration(float64(time.Second) / r.config.Settings.EvictionRate)
		r.require(zoneRate, r.since(last.at) >= spacing, request)
	}
}

// countHeld notes the holds that have something to hold back.
func (r *referee) countHeld() {
	allUnknown := r.allUnknown()
	for _, m := range r.Machines() {
		v := r.present(m.Name)
		if v.Node == nil {
			continue
		}
		taint, _ := noExecute(v.Node)
		untainted := v.Ready == v1.ConditionUnknown && taint == ""
		due := slices.ContainsFunc(m.Pods(), func(p *kube.Pod) bool { return !p.Terminating && r.dueFor(0, p, v) })
		r.count(pauseHolds, (due || untainted) && r.pauseIsKnown())
		r.count(massSilenceHolds, untainted && r.inMassSilence(m))
		r.count(fullDisruptionHolds, untainted && allUnknown)
		r.count(evictionOff, due && !r.config.Settings.TaintEviction)
	}
}

func (r *referee) count(rule invariant, exercised bool) {
	if exercised {
		r.exercised[rule]++
	}
}

func (r *referee) expectConverged() {
	for _, m := range r.Machines() {
		r.exercised[converges]++
		v := r.present(m.Name)
		taint, _ := noExecute(v.Node)
		if m.Alive() && (v.Ready != v1.ConditionTrue || slices.ContainsFunc(v.Taints, isLifecycleKey)) ||
			!m.Alive() && (v.Ready != v1.ConditionUnknown || taint != v1.TaintNodeUnreachable) {
			r.t.Errorf("%s (alive: %t) ends as Ready=%s with the taints %v", m.Name, m.Alive(), v.Ready, v.Taints)
		}
		for _, pod := range m.Pods() {
			due := r.config.Settings.TaintEviction && !pod.Terminating && r.dueFor(r.scaled(2*time.Minute), pod, v)
			if due || !m.Alive() && pod.Ready {
				r.t.Errorf("%s is left as %+v", pod.Name, pod)
			}
		}
	}
}

// refereed plays one random script. When its troubles are over a third of the nodes die for good.
func refereed(t *testing.T, seed int, exercised map[invariant]int) (races int) {
	p, source := randomScript(seed)
	source += "taint a-1..6 owner:NoSchedule\n"
	calm := p.scaled(troubleLasts + longestSpell)
	if seed%5 == 0 {
		source += fmt.Sprintf("%v stall all\n", calm)
	}
	source += fmt.Sprintf("%v kill a-1..2,b-1..2,c-1..2\n%v end\n", calm, calm+p.scaled(10*time.Minute))
	s, err := script.Parse(source)
	if err != nil {
		t.Fatal(err)
	}
	r := &referee{
		t: t, exercised: exercised, senders: map[string]string{}, lastTaints: map[string]landedTaint{},
		truth: truth{
			World: sim.New(s.Config), profile: p, config: s.Config,
			versions: map[string][]nodeVersion{}, untainted: map[string]time.Time{}, unsound: map[string]time.Time{},
			firstAsked: map[string]map[types.UID]time.Time{},
		},
	}
	r.Hooks = sim.Hooks{Sent: r.sent, Served: r.served, Landing: r.landing, NodeChanged: r.nodeChanged}
	r.Every(r.scaled(3*time.Second), func() {
		r.poll()
		r.countHeld()
	})
	if _, err := s.RunIn(r.World); err != nil {
		t.Fatal(err)
	}
	if r.expectConverged(); t.Failed() {
		t.Logf("The script, to cut down into a scenario:\n%s", source)
	}
	return r.races
}

func TestInvariantsHoldUnderRandomFaults(t *testing.T) {
	t.Parallel()
	exercised, races, played := map[invariant]int{}, 0, 0
	// Other seeds than those of the golden timelines.
	for seed := 1000; seed < 1000+*propertySeeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			races += refereed(t, seed, exercised)
			played++
		})
	}
	if played < *propertySeeds {
		return
	}
	for _, rule := range invariants {
		if t.Logf("%6d: %s", exercised[rule], rule); exercised[rule] < 10 {
			t.Errorf("the rule that %s was put to the test only %d times", rule, exercised[rule])
		}
	}
	if races*20 > exercised[fullGrace] {
		t.Errorf("%d marks met a returning kubelet and %d did not, which is too many for chance", races, exercised[fullGrace])
	}
}
