package eviction

import (
	"math"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

const (
	notReady    = v1.TaintNodeNotReady
	unreachable = v1.TaintNodeUnreachable
	never       = time.Duration(math.MaxInt64)
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func taint(key string, added time.Duration) v1.Taint {
	return v1.Taint{Key: key, Effect: v1.TaintEffectNoExecute, TimeAdded: &metav1.Time{Time: now.Add(added)}}
}

func tolerate(key string, seconds int64) v1.Toleration {
	return v1.Toleration{
		Key:               key,
		Operator:          v1.TolerationOpExists,
		Effect:            v1.TaintEffectNoExecute,
		TolerationSeconds: &seconds,
	}
}

func TestAForeignTaintKeepsItsClockHoweverItIsRewritten(t *testing.T) {
	first := taint("example.com/repair", 0)
	rewritten := taint("example.com/repair", time.Minute)
	rewritten.Value = "again"
	clocks := Clocks(nil, &kube.Node{Taints: []v1.Taint{first}}, now)
	clocks = Clocks(clocks, &kube.Node{Taints: []v1.Taint{rewritten}}, now.Add(time.Minute))
	if got := clocks[0]; !got.Since.Equal(now) || got.Taint.Value != "again" {
		t.Errorf("got %+v, want the new value and the first time", got)
	}
}

// dueIn returns the time from now to a pod's first deadline, on a node that we see for the first time.
func dueIn(node *kube.Node, tolerations []v1.Toleration, arrived time.Duration) time.Duration {
	policy := Policy{DefaultTimeout: 2 * time.Minute}
	deadline := Earlier(policy.Deadlines(Clocks(nil, node, now), node.Ready, tolerations, now.Add(arrived)))
	if !deadline.Set() {
		return never
	}
	return deadline.At.Sub(now)
}

func TestDeadlineUnderOneTaint(t *testing.T) {
	const s = time.Second
	down := taint(unreachable, -100*s)
	valued := func(value string) v1.Taint { return v1.Taint{Key: "x", Value: value, Effect: v1.TaintEffectNoExecute} }
	overFive := v1.Toleration{Key: "x", Operator: v1.TolerationOpGt, Value: "5"}
	tests := []struct {
		name       string
		taint      v1.Taint
		toleration v1.Toleration
		want       time.Duration
	}{
		{"counts from the second after timeAdded", down, tolerate(unreachable, 200), 101 * s},
		{"no toleration matches", down, tolerate("x", 200), -99 * s},
		{"negative seconds", down, tolerate(unreachable, math.MinInt64), -99 * s},
		{"huge seconds", down, tolerate(unreachable, math.MaxInt64), never},
		{"no seconds", down, v1.Toleration{Operator: v1.TolerationOpExists}, never},
		{"the timeout stands in for admission", down, tolerate(unreachable, 300), 21 * s},
		{"but not for an owner's 300 seconds", down, tolerate("", 300), 201 * s},
		{"a future timeAdded counts from now", taint(unreachable, time.Hour), tolerate(unreachable, 7), 7 * s},
		{"other taints count from now", taint("x", -time.Hour), tolerate("x", 7), 7 * s},
		{"Gt compares numbers", valued("9"), overFive, never},
		{"Gt does not match a word", valued("high"), overFive, 0},
	}
	for _, test := range tests {
		node := &kube.Node{Taints: []v1.Taint{test.taint}}
		if got := dueIn(node, []v1.Toleration{test.toleration}, -time.Hour); got != test.want {
			t.Errorf("%s: due in %v, want %v", test.name, got, test.want)
		}
	}
}

func TestDeadlineGivenTheWholeNodeAndPod(t *testing.T) {
	const s = time.Second
	down := []v1.Taint{taint(unreachable, -100*s)}
	swapped := now.Add(-10 * s).Format(time.RFC3339)
	for name, test := range map[string]struct {
		node        kube.Node
		tolerations []v1.Toleration
		arrived     time.Duration
		want        time.Duration
	}{
		"a pod that came later counts from then": {
			node:        kube.Node{Taints: down},
			tolerations: []v1.Toleration{tolerate(unreachable, 200)},
			arrived:     -5 * s,
			want:        195 * s,
		},
		"the first toleration that matches applies": {
			node:        kube.Node{Taints: down},
			tolerations: []v1.Toleration{tolerate("", 500), tolerate(unreachable, 1)},
			arrived:     -time.Hour,
			want:        401 * s,
		},
		"a Ready node evicts nothing": {
			node:    kube.Node{Taints: down, Ready: v1.ConditionTrue},
			arrived: -time.Hour,
			want:    never,
		},
		"the earliest taint wins": {
			node:        kube.Node{Taints: append([]v1.Taint{taint("x", 0)}, down...)},
			tolerations: []v1.Toleration{tolerate("x", 7), tolerate(unreachable, 102)},
			arrived:     -time.Hour,
			want:        3 * s,
		},
		"a swap leaves equal tolerations running": {
			kube.Node{Taints: down, Annotations: map[string]string{kube.SwappedAtAnnotation: swapped}}, []v1.Toleration{tolerate(unreachable, 200), tolerate(notReady, 200)}, -time.Hour, 101 * s,
		},
		"a swap restarts unequal ones": {
			kube.Node{Taints: down, Annotations: map[string]string{kube.SwappedAtAnnotation: swapped}}, []v1.Toleration{tolerate(unreachable, 200), tolerate(notReady, 3600)}, -time.Hour, 191 * s,
		},
		"an unreadable swap note counts from now": {
			kube.Node{Taints: down, Annotations: map[string]string{kube.SwappedAtAnnotation: "soon"}}, []v1.Toleration{tolerate(unreachable, 200)}, -time.Hour, 200 * s,
		},
		"a swap that is still to come holds unequal ones": {
			node:        kube.Node{Taints: down, Ready: v1.ConditionFalse},
			tolerations: []v1.Toleration{tolerate(notReady, 3600)},
			arrived:     -time.Hour,
			want:        never,
		},
	} {
		if got := dueIn(&test.node, test.tolerations, test.arrived); got != test.want {
			t.Errorf("%s: due in %v, want %v", name, got, test.want)
		}
	}
}

func TestClocksKeepRunningUntilTheTaintIsAnother(t *testing.T) {
	later := now.Add(time.Minute)
	first := Clocks(nil, &kube.Node{Taints: []v1.Taint{taint(notReady, time.Hour)}}, now)

	swapped := Clocks(first, &kube.Node{Taints: []v1.Taint{taint(unreachable, time.Hour)}}, later)
	if got := swapped[0]; !got.Since.Equal(now) || !got.Swapped.Equal(later) {
		t.Errorf("after a swap: %+v", got)
	}
	addedAgain := Clocks(first, &kube.Node{Taints: []v1.Taint{taint(notReady, 2*time.Hour)}}, later)
	if got := addedAgain[0]; !got.Since.Equal(later) {
		t.Errorf("after the taint came off and on: %+v", got)
	}
}
