package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
)

const (
	maintenance  = "example.com/maintenance"
	worstLatency = 300 * time.Millisecond
)

// referee judges each write against what really happened, with rules of its own.
type referee struct {
	*world
	// tainted is when each node got each of its NoExecute taints; the two lifecycle taints share one entry.
	tainted    map[string]map[string]time.Time
	swapped    map[string]time.Time
	arrived    map[types.UID]time.Time
	lastInZone map[string]time.Time
	checked    map[string]int
}

func ours(t v1.Taint) bool { return t.Key == v1.TaintNodeNotReady || t.Key == v1.TaintNodeUnreachable }

func lifecycleTaint(taints []v1.Taint) (v1.Taint, bool) {
	i := slices.IndexFunc(taints, func(t v1.Taint) bool { return ours(t) && t.Effect == v1.TaintEffectNoExecute })
	if i < 0 {
		return v1.Taint{}, false
	}
	return taints[i], true
}

func (r *referee) judge(request action.Request) {
	m := r.byName[request.Node.Name]
	switch request.Kind {
	case action.MarkUnknown:
		r.checked["Unknown"]++
		// A heartbeat that lands between our last look and our write is a race that nobody can win.
		if silence := r.now().Sub(m.heard); silence < grace && silence > time.Second+3*worstLatency {
			r.tb.Errorf("%v: %s is marked after %v of silence", r.elapsed, m.node.Name, silence)
		} else if silence < grace {
			r.checked["race"]++
		}
	case action.UpdateNode:
		r.judgeTaints(m, request)
	case action.CondemnPod, action.DeletePod:
		r.checked["eviction"]++
		pod := m.pods[slices.IndexFunc(m.pods, func(p *cluster.Pod) bool { return p.UID == request.Pod.UID })]
		if !r.due(m, pod) {
			r.tb.Errorf("%v: %s goes from %s before its deadline; taints %v, tolerations %v", r.elapsed, pod.Name, m.node.Name, m.node.Taints, pod.Tolerations)
		}
	}
}

func (r *referee) judgeTaints(m *machine, request action.Request) {
	foreign := func(taints []v1.Taint) []v1.Taint { return slices.DeleteFunc(append([]v1.Taint{}, taints...), ours) }
	if diff := cmp.Diff(foreign(m.node.Taints), foreign(request.Taints.Taints)); diff != "" {
		r.tb.Errorf("%v: foreign taints of %s change:\n%s", r.elapsed, m.node.Name, diff)
	}
	r.checked["foreign taint"] += len(foreign(m.node.Taints))

	before, had := lifecycleTaint(m.node.Taints)
	switch after, has := lifecycleTaint(request.Taints.Taints); {
	case has && !had:
		r.checked["rate"]++
		// A new process knows of the last taint only if it is still there, and then to the second.
		spacing := time.Duration(float64(time.Second)/r.settings.EvictionRate) - worstLatency
		if gap := r.now().Sub(r.lastInZone[m.node.Zone]); gap < spacing {
			r.tb.Errorf("%v: zone %s gets a taint %v after the last", r.elapsed, m.node.Zone, gap)
		}
		r.lastInZone[m.node.Zone], r.tainted[m.node.Name]["lifecycle"] = r.now(), request.At
	case has && after.Key != before.Key:
		r.swapped[m.node.Name] = request.At
	}
}

func allowance(pod *cluster.Pod, key string) (allowed time.Duration, forever bool) {
	for _, t := range pod.Tolerations {
		if t.Key == key {
			if t.TolerationSeconds == nil {
				return 0, true
			}
			return time.Duration(*t.TolerationSeconds) * time.Second, false
		}
	}
	return 0, false
}

func (r *referee) due(m *machine, pod *cluster.Pod) bool {
	for _, taint := range m.node.Taints {
		allowed, forever := allowance(pod, taint.Key)
		if taint.Effect != v1.TaintEffectNoExecute || forever {
			continue
		}
		starts := []time.Time{r.arrived[pod.UID], r.tainted[m.node.Name][taint.Key]}
		if ours(taint) {
			starts = append(starts, r.tainted[m.node.Name]["lifecycle"])
			notReady, notReadyForever := allowance(pod, v1.TaintNodeNotReady)
			if unreachable, unreachableForever := allowance(pod, v1.TaintNodeUnreachable); notReady != unreachable || notReadyForever != unreachableForever {
				starts = append(starts, r.swapped[m.node.Name])
			}
		}
		if !r.now().Before(slices.MaxFunc(starts, time.Time.Compare).Add(allowed)) {
			return true
		}
	}
	// The same race as for Unknown: the node changed after our last look.
	return r.now().Sub(r.tainted[m.node.Name]["changed"]) < time.Second+3*worstLatency
}

func (r *referee) addRandomPod(m *machine) {
	var tolerations []v1.Toleration
	for _, key := range []string{v1.TaintNodeNotReady, v1.TaintNodeUnreachable, maintenance} {
		switch choice := r.random.IntN(6); choice {
		case 0:
		case 1:
			tolerations = append(tolerations, v1.Toleration{Key: key, Operator: v1.TolerationOpExists})
		default:
			tolerations = append(tolerations, tolerate(key, []int64{0, 20, 60, 60}[choice-2]))
		}
	}
	r.arrived[r.addPod(m, tolerations...).UID] = r.now()
}

func (r *referee) toggleTaint(m *machine, effect v1.TaintEffect) {
	r.changeNode(m, func(n *cluster.Node) {
		taint := v1.Taint{Key: maintenance, Value: "x", Effect: effect}
		if i := slices.Index(n.Taints, taint); i >= 0 {
			n.Taints, r.tainted[n.Name]["changed"] = slices.Delete(n.Taints, i, i+1), r.now()
			return
		}
		n.Taints = append(n.Taints, taint)
		// With the watch stalled, a taint that went and came back looks as if it had stayed.
		if effect == v1.TaintEffectNoExecute && !r.stalled[cluster.Nodes] {
			r.tainted[n.Name][maintenance] = r.now()
		}
	})
}

func (r *referee) disturb() {
	m := r.machines[r.random.IntN(len(r.machines))]
	switch choice := r.random.IntN(20); {
	case r.down:
		r.down = choice < 8
	case choice < 6:
		m.alive = !m.alive
	case choice < 8:
		m.ready = !m.ready
	case choice < 12:
		r.addRandomPod(m)
	case choice < 14:
		r.toggleTaint(m, []v1.TaintEffect{v1.TaintEffectNoSchedule, v1.TaintEffectNoExecute}[choice-12])
	case choice < 16:
		if resource := cluster.Resource(r.random.IntN(3)); r.stalled[resource] {
			r.unstall(resource)
		} else {
			r.stalled[resource] = true
		}
	case choice == 16:
		r.down = true
	case choice == 17:
		r.start()
		for zone := range r.lastInZone {
			if !slices.ContainsFunc(r.machines, func(m *machine) bool {
				_, has := lifecycleTaint(m.node.Taints)
				return has && r.lastInZone[zone].Sub(r.tainted[m.node.Name]["lifecycle"]) <= worstLatency && m.node.Zone == zone
			}) {
				delete(r.lastInZone, zone)
			}
		}
	}
}

// expectConverged holds once faults have stopped for long enough.
func (r *referee) expectConverged() {
	for _, m := range r.machines {
		taint, tainted := lifecycleTaint(m.node.Taints)
		switch {
		case m.alive && (m.node.Ready != v1.ConditionTrue || slices.ContainsFunc(m.node.Taints, ours)):
			r.tb.Errorf("live node %s ends as %s with taints %v", m.node.Name, m.node.Ready, m.node.Taints)
		case !m.alive && (m.node.Ready != v1.ConditionUnknown || !tainted || taint.Key != v1.TaintNodeUnreachable):
			r.tb.Errorf("dead node %s ends as %s with taints %v", m.node.Name, m.node.Ready, m.node.Taints)
		}
		for _, pod := range m.pods {
			if !m.alive && pod.InService || r.due(m, pod) {
				r.tb.Errorf("pod %s is left on %s: %+v", pod.Name, m.node.Name, pod)
			}
		}
	}
}

func TestDecisionsHoldUnderRandomFaults(t *testing.T) {
	checked := map[string]int{}
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := &referee{
				world: newWorld(t, seed, defaults()), checked: checked,
				tainted: map[string]map[string]time.Time{}, swapped: map[string]time.Time{},
				arrived: map[types.UID]time.Time{}, lastInZone: map[string]time.Time{},
			}
			for _, zone := range []string{"a", "b", "c"} {
				for _, m := range r.addMachines(zone, 6) {
					r.tainted[m.node.Name] = map[string]time.Time{}
					for range 3 {
						r.addRandomPod(m)
					}
				}
			}
			r.beforeWrite = func(request action.Request) {
				r.judge(request)
				if request.Kind == action.UpdateNode && len(request.Taints.Removed) > 0 {
					r.tainted[request.Node.Name]["changed"] = r.now()
				}
			}
			r.latency = func() time.Duration { return r.between(time.Millisecond, worstLatency) }
			r.refuse = func(request action.Request) action.Outcome {
				if request.Kind.IsChange() && r.random.IntN(10) == 0 {
					return action.Failed
				}
				return action.OK
			}
			// A busy pod watch, so that no poll of ours wakes a node that forgot to set its timer.
			r.churnPods()
			r.start()
			for range 150 {
				r.disturb()
				r.run(r.between(0, 20*time.Second))
			}

			r.down = false
			for i, m := range r.machines {
				m.alive, m.ready = i%6 > 1, true
			}
			// Odd seeds must converge with their watches still stalled.
			for resource := range cluster.ResourceCount * cluster.Resource(1-seed%2) {
				r.unstall(resource)
			}
			r.run(6 * time.Minute)
			r.expectConverged()
		})
	}
	t.Log(checked)
	for _, rule := range []string{"Unknown", "eviction", "rate", "foreign taint"} {
		if checked[rule] < 100 {
			t.Errorf("the rule %q was put to the test only %d times", rule, checked[rule])
		}
	}
	if checked["race"]*50 > checked["Unknown"] {
		t.Errorf("%d of %d marks met a returning kubelet, which is too many for chance", checked["race"], checked["Unknown"])
	}
}
