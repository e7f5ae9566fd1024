package conditions

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/inventory"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/journal"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sight"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/taints"
)

var (
	deadlock = cluster.Condition{Type: "KernelDeadlock", Status: v1.ConditionTrue}
	settings = &policy.Node{Rules: []policy.Rule{{Condition: deadlock, For: time.Minute, Drain: true}}, MaxAffected: intstr.FromInt32(1)}

	healthy = &cluster.Node{}
	sick    = &cluster.Node{Conditions: []cluster.Condition{deadlock}}
	tainted = &cluster.Node{Conditions: sick.Conditions, Taints: []v1.Taint{{Key: taints.UnhealthyKey, Effect: v1.TaintEffectNoSchedule}}}
)

func at(seconds int) time.Time { return time.Date(2030, 1, 1, 0, 0, seconds, 0, time.UTC) }

// bench is a leader's Tracker and its nodes.
type bench struct {
	*Tracker
	nodes map[string]*Node
}

func newBench() bench {
	return bench{NewTracker(sight.New(&policy.Manager{}, func(journal.Transition) {}, at(0))), map[string]*Node{"a": {}, "b": {}}}
}

func (b bench) see(second int, name string, object *cluster.Node) Verdict {
	b.sight.SetTime(at(second))
	b.Judge(b.nodes[name], &inventory.Node{Name: name, Object: object, Match: policy.Match{Settings: settings}}, true)
	b.Share()
	return b.nodes[name].Verdict()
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
	if b.see(62, "b", healthy); b.nodes["a"].Verdict().Place != Placed {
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
