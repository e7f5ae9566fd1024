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
	return v1.Toleration{Key: key, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoExecute, TolerationSeconds: &seconds}
}

func TestAForeignTaintKeepsItsClockHoweverItIsRewritten(t *testing.T) {
	first, rewritten := taint("example.com/repair", 0), taint("example.com/repair", time.Minute)
	rewritten.Value = "again"
	clocks := Clocks(nil, &kube.Node{Taints: []v1.Taint{first}}, now)
	clocks = Clocks(clocks, &kube.Node{Taints: []v1.Taint{rewritten}}, now.Add(time.Minute))
	if got := clocks[0]; !got.Since.Equal(now) || got.Taint.Value != "again" {
		t.Errorf("got %+v, want the new value and the first time", got)
	}
}

func TestDeadlinesAtFirstSight(t *testing.T) {
	const s = time.Second
	down := []v1.Taint{taint(unreachable, -100*s)}
	swapped := now.Add(-10 * s).Format(time.RFC3339)
	for name, c := range map[string]struct {
		node        kube.Node
		tolerations []v1.Toleration
		arrived     time.Duration
		want        time.Duration
	}{
		"counts from the second after timeAdded": {kube.Node{Taints: down}, []v1.Toleration{tolerate(unreachable, 200)}, -time.Hour, 101 * s},
		"a pod that came later counts from then": {kube.Node{Taints: down}, []v1.Toleration{tolerate(unreachable, 200)}, -5 * s, 195 * s},
		"no toleration":                          {kube.Node{Taints: down}, nil, -time.Hour, -99 * s},
		"negative seconds":                       {kube.Node{Taints: down}, []v1.Toleration{tolerate(unreachable, math.MinInt64)}, -time.Hour, -99 * s},
		"huge seconds":                           {kube.Node{Taints: down}, []v1.Toleration{tolerate(unreachable, math.MaxInt64)}, -time.Hour, never},
		"no seconds":                             {kube.Node{Taints: down}, []v1.Toleration{{Operator: v1.TolerationOpExists}}, -time.Hour, never},
		"the first match applies":                {kube.Node{Taints: down}, []v1.Toleration{tolerate("", 500), tolerate(unreachable, 1)}, -time.Hour, 401 * s},
		"the timeout stands in for admission":    {kube.Node{Taints: down}, []v1.Toleration{tolerate(unreachable, 300)}, -time.Hour, 21 * s},
		"but not for an owner's 300 seconds":     {kube.Node{Taints: down}, []v1.Toleration{tolerate("", 300)}, -time.Hour, 201 * s},
		"a Ready node warrants no taint":         {kube.Node{Taints: down, Ready: v1.ConditionTrue}, nil, -time.Hour, never},
		"a future timeAdded counts from now":     {kube.Node{Taints: []v1.Taint{taint(unreachable, time.Hour)}}, []v1.Toleration{tolerate(unreachable, 7)}, -time.Hour, 7 * s},
		"other taints count from now":            {kube.Node{Taints: []v1.Taint{taint("x", -time.Hour)}}, []v1.Toleration{tolerate("x", 7)}, -time.Hour, 7 * s},
		"the earliest taint wins": {
			kube.Node{Taints: append([]v1.Taint{taint("x", 0)}, down...)}, []v1.Toleration{tolerate("x", 7), tolerate(unreachable, 102)}, -time.Hour, 3 * s,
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
			kube.Node{Taints: down, Ready: v1.ConditionFalse}, []v1.Toleration{tolerate(notReady, 3600)}, -time.Hour, never,
		},
		"Gt compares numbers": {
			kube.Node{Taints: []v1.Taint{{Key: "x", Value: "9", Effect: v1.TaintEffectNoExecute}}},
			[]v1.Toleration{{Key: "x", Operator: v1.TolerationOpGt, Value: "5"}}, -time.Hour, never,
		},
		"Gt does not match a word": {
			kube.Node{Taints: []v1.Taint{{Key: "x", Value: "high", Effect: v1.TaintEffectNoExecute}}},
			[]v1.Toleration{{Key: "x", Operator: v1.TolerationOpGt, Value: "5"}}, -time.Hour, 0,
		},
	} {
		deadline := Earlier(Policy{DefaultTimeout: 2 * time.Minute}.Deadlines(Clocks(nil, &c.node, now), c.node.Ready, c.tolerations, now.Add(c.arrived)))
		got := never
		if deadline.Set() {
			got = deadline.At.Sub(now)
		}
		if got != c.want {
			t.Errorf("%s: due in %v, want %v", name, got, c.want)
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
	if got := Clocks(first, &kube.Node{Taints: []v1.Taint{taint(notReady, 2*time.Hour)}}, later)[0]; !got.Since.Equal(later) {
		t.Errorf("after the taint came off and on: %+v", got)
	}
}
