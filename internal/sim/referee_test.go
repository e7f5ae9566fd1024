package sim_test

import (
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
)

// referee judges each request of the manager against the truth.
type referee struct {
	*truth
	*coverage
	t *testing.T
	// taintSenders has the replica behind each node's latest NoExecute taint.
	taintSenders map[string]string
	// lastTaints has each zone's latest NoExecute taint.
	lastTaints map[string]landedTaint
	// firstEviction is when the Eviction API was first asked for each pod.
	firstEviction map[podOnNode]time.Time
}

type landedTaint struct {
	at     time.Time
	sender string
}

// podOnNode is a pod under one Node object. A pod may outlive its Node, and meet a new one of the same name.
type podOnNode struct {
	pod, node types.UID
}

func newReferee(t *testing.T, tr *truth, total *coverage) *referee {
	r := &referee{
		truth:         tr,
		coverage:      total,
		t:             t,
		taintSenders:  map[string]string{},
		lastTaints:    map[string]landedTaint{},
		firstEviction: map[podOnNode]time.Time{},
	}
	r.Hooks = sim.Hooks{Sent: r.sent, Served: r.served, Landing: r.landing, NodeChanged: r.nodeChanged}
	r.Every(r.scaled(3*time.Second), func() {
		r.poll()
		r.countHeld()
	})
	return r
}

// forbid fails the test if an invariant is broken.
func (r *referee) forbid(rule invariant, broken bool, request action.Request) {
	if !broken {
		return
	}
	about := request.Owner()
	if request.Pod != nil {
		about = request.Pod.Name
	}
	r.t.Errorf("%v: %s %s breaks the rule that %s; its reason: %s",
		r.Elapsed(), request.Kind, about, rule, request.Why().Reason)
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
	// The API server refuses a write to a Node that is not at its present version, so such a write does no harm.
	canLand := m.Node() != nil && m.Node().Version == s.Node.Version
	switch {
	case s.Kind == action.MarkUnknown && canLand:
		r.judgeNodeMark(m, s.Request)
	case s.StartsEviction() && canLand:
		r.judgeTaint(m, s)
	case s.Kind == action.MarkPodNotReady:
		r.judgePodMark(m, s.Request)
	case s.Kind == action.DrainPod:
		r.judgeDrain(m, s.Request)
	case s.Pod != nil:
		r.judgeEviction(m, s.Request)
	}
}

func (r *referee) judgeNodeMark(m *sim.Machine, request action.Request) {
	grace := r.config.Settings.GracePeriod.Duration
	silence := r.since(m.Heard())
	if silence < r.readAge() {
		r.races++
		return
	}
	r.require(fullGrace, silence >= grace, request)
	// After an outage a kubelet backs off for up to 7 s, which a short grace period does not cover.
	if !r.fast {
		wasUnsound := r.unsound[m.Name].After(m.Heard().Add(-grace))
		r.require(liveNodesStay, wasUnsound, request)
	}
}

func (r *referee) judgeTaint(m *sim.Machine, s sim.Sending) {
	r.taintSenders[m.Name] = s.Replica
	r.forbid(pauseHolds, r.pauseIsKnown(), s.Request)
	r.forbid(massSilenceHolds, r.inMassSilence(m), s.Request)
	r.forbid(fullDisruptionHolds, r.allUnknown(), s.Request)
}

func (r *referee) judgePodMark(m *sim.Machine, request action.Request) {
	// No read comes before a mark, so a stalled watch may hide the node's return for a while.
	wasUnknown := r.within(r.scaled(3*time.Minute), m.Name, nodeVersion.isUnknown)
	r.require(onlyDeadPodsMarked, wasUnknown, request)
	r.forbid(massSilenceHolds, r.inMassSilence(m), request)
}

func (r *referee) judgeDrain(m *sim.Machine, request action.Request) {
	r.forbid(pauseHolds, r.pauseIsKnown(), request)
	degraded := r.lately(m.Name, func(v nodeVersion) bool { return v.Degraded == v1.ConditionTrue })
	drains := r.config.Settings.DegradedNodeAction == "evict"
	r.require(onlyDegradedDrained, drains && degraded && request.Pod.Movable, request)
}

// judgeEviction judges each step of a pod's eviction for a taint.
func (r *referee) judgeEviction(m *sim.Machine, request action.Request) {
	r.forbid(pauseHolds, r.pauseIsKnown(), request)
	r.forbid(evictionOff, !r.config.Settings.TaintEviction, request)
	r.require(neverEarly, r.wasDueFor(0, request.Pod), request)

	key := podOnNode{pod: request.Pod.UID, node: r.nodeUIDs[m.Name]}
	if request.Kind == action.EvictPod && r.firstEviction[key].IsZero() {
		r.firstEviction[key] = r.Now()
	}
	if request.Kind == action.DeletePod {
		r.judgeDeletion(request, r.firstEviction[key])
	}
}

func (r *referee) judgeDeletion(request action.Request, firstEviction time.Time) {
	r.require(conditionFirst, request.Pod.DisruptionTarget || r.conditionKeptFailing(request.Pod), request)
	wait := r.config.Settings.DisruptionBudgetWait.Duration
	if wait == 0 {
		return
	}
	// The wait may have begun under another taint.
	askedLongAgo := !firstEviction.IsZero() && r.since(firstEviction)+r.readAge() >= wait
	r.require(budgetsGetTheirWait, askedLongAgo || r.wasDueFor(wait, request.Pod), request)
}

// landing judges a write against what the API server holds.
func (r *referee) landing(request action.Request) {
	r.writeDecided = request.At
	if request.Kind != action.UpdateNode {
		return
	}
	m := r.Machine(request.Node.Name)
	before := foreignTaints(m.Node().Taints)
	after := foreignTaints(request.NodeChange().Taints.Taints)
	if len(before) > 0 || len(after) > 0 {
		r.require(foreignTaintsStay, cmp.Equal(before, after), request)
	}
	if request.StartsEviction() {
		r.judgeRate(m, request)
	}
}

// foreignTaints returns those of the script, whose keys have no prefix.
func foreignTaints(taints []v1.Taint) []v1.Taint {
	return slices.DeleteFunc(slices.Clone(taints), func(t v1.Taint) bool { return strings.Contains(t.Key, "/") })
}

func (r *referee) judgeRate(m *sim.Machine, request action.Request) {
	last := r.lastTaints[m.Zone]
	this := landedTaint{at: r.Now(), sender: r.taintSenders[m.Name]}
	r.lastTaints[m.Zone] = this
	// A write that hangs gives up its turn, and a new leader knows only of the taints that it can still see.
	hung := r.since(request.At) >= r.config.RenewalInterval
	if hung || last.sender != this.sender {
		return
	}
	spacing := time.Duration(float64(time.Second) / r.config.Settings.EvictionRate)
	r.require(zoneRate, r.since(last.at) >= spacing, request)
}

// countHeld counts the holds that have something to hold back.
func (r *referee) countHeld() {
	allUnknown := r.allUnknown()
	for _, m := range r.Machines() {
		v := r.present(m.Name)
		if v.Node == nil {
			continue
		}
		taintIsDue := v.isUnknown() && lifecycleTaint(v.Node) == ""
		podIsDue := slices.ContainsFunc(m.Pods(), func(p *kube.Pod) bool { return !p.Terminating && r.dueFor(0, p, v) })
		r.countIf(pauseHolds, (podIsDue || taintIsDue) && r.pauseIsKnown())
		r.countIf(massSilenceHolds, taintIsDue && r.inMassSilence(m))
		r.countIf(fullDisruptionHolds, taintIsDue && allUnknown)
		r.countIf(evictionOff, podIsDue && !r.config.Settings.TaintEviction)
	}
}

func (r *referee) countIf(rule invariant, exercised bool) {
	if exercised {
		r.exercised[rule]++
	}
}

// expectConverged checks that no work is left at the end of a run.
func (r *referee) expectConverged() {
	for _, m := range r.Machines() {
		r.exercised[converges]++
		v := r.present(m.Name)
		if !isSettled(v, m.Alive()) {
			r.t.Errorf("%s (alive: %t) ends as Ready=%s with the taints %v", m.Name, m.Alive(), v.Ready, v.Taints)
		}
		for _, pod := range m.Pods() {
			overdue := !pod.Terminating && r.dueFor(r.scaled(2*time.Minute), pod, v)
			if overdue && r.config.Settings.TaintEviction {
				r.t.Errorf("%s is overdue, and was not evicted: %+v", pod.Name, pod)
			}
			if pod.Ready && !m.Alive() {
				r.t.Errorf("%s is left Ready on a dead node: %+v", pod.Name, pod)
			}
		}
	}
}

func isSettled(v nodeVersion, alive bool) bool {
	if alive {
		return v.Ready == v1.ConditionTrue && !slices.ContainsFunc(v.Taints, hasLifecycleKey)
	}
	return v.isUnknown() && lifecycleTaint(v.Node) == v1.TaintNodeUnreachable
}
