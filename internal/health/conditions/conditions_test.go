package conditions

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

var (
	deadlock = kube.Condition{Type: "KernelDeadlock", Status: v1.ConditionTrue}
	settings = &policy.NodeSettings{Rules: []policy.Rule{{Condition: deadlock, For: time.Minute, Drain: true}}, MaxAffected: intstr.FromInt32(1)}

	healthy = &kube.Node{}
	sick    = &kube.Node{Conditions: []kube.Condition{deadlock}}
	tainted = &kube.Node{Conditions: sick.Conditions, Taints: []v1.Taint{{Key: taints.UnhealthyKey, Effect: v1.TaintEffectNoSchedule}}}
)

func at(seconds int) time.Time { return time.Date(2030, 1, 1, 0, 0, seconds, 0, time.UTC) }

// bench is a leader's Tracker and its nodes.
type bench struct {
	*Tracker
	nodes map[string]*Timers
}

func newBench() bench {
	return bench{NewTracker(reachability.NewMonitor(&policy.ManagerSettings{}, func(journal.Transition) {}, at(0))), map[string]*Timers{"a": {}, "b": {}}}
}

func (b bench) see(second int, name string, object *kube.Node) Findings {
	b.monitor.SetTime(at(second))
	b.Judge(b.nodes[name], &cache.NodeInfo{Name: name, Object: object, Match: policy.Match{Settings: settings}}, true)
	b.Share()
	return b.nodes[name].Findings()
}

func TestARuleHoldsOnceItsConditionHasLastedWithoutABreak(t *testing.T) {
	b := newBench()
	b.see(0, "a", sick)
	b.see(30, "a", healthy)
	b.see(40, "a", sick)
	if v := b.see(99, "a", sick); v.Rule != nil || !v.Next.At.Equal(at(100)) {
		t.Errorf("got %+v, want no rule until a minute after the break", v)
	}
	if v := b.see(100, "a", sick); v.Rule == nil || !v.Drain {
		t.Errorf("got %+v, want a drain", v)
	}
}

func TestNodesBeyondMaxAffectedWaitForAPlace(t *testing.T) {
	b := newBench()
	b.see(0, "b", sick)
	b.see(1, "a", sick)
	if first, second := b.see(60, "b", sick), b.see(61, "a", sick); first.Place != Placed || second.Place != Waiting {
		t.Errorf("the first has %+v and the second %+v, want only the first placed", first, second)
	}
	if b.see(62, "b", healthy); b.nodes["a"].Findings().Place != Placed {
		t.Error("the free place was not passed on")
	}
}

func TestATaintFoundAtFirstSightStaysButTheDrainWaitsItsTime(t *testing.T) {
	b := newBench()
	if v := b.see(0, "a", tainted); v.Rule == nil || v.Place != Placed || v.Drain {
		t.Errorf("got %+v, want it placed and not drained", v)
	}
	if v := b.see(60, "a", tainted); !v.Drain {
		t.Errorf("got %+v, want a drain", v)
	}
}
