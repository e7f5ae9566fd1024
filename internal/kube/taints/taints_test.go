package taints

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

func TestPlan(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	fresh, old := &metav1.Time{Time: now}, &metav1.Time{Time: now.Add(-time.Hour)}
	taint := func(key string, effect v1.TaintEffect, at *metav1.Time) v1.Taint {
		return v1.Taint{Key: "node.kubernetes.io/" + key, Effect: effect, TimeAdded: at}
	}
	const schedule, execute = v1.TaintEffectNoSchedule, v1.TaintEffectNoExecute
	foreign := []v1.Taint{taint("out-of-service", execute, nil), taint("not-ready", v1.TaintEffectPreferNoSchedule, nil), taint("disk-pressure", execute, old)}
	down := []v1.Taint{taint("not-ready", schedule, old), taint("not-ready", execute, old)}

	for name, c := range map[string]struct {
		node            kube.Node
		mode            NoExecute
		want            []v1.Taint
		swapped, starts bool
	}{
		"foreign taints stay":  {node: kube.Node{Ready: v1.ConditionTrue, Taints: foreign}, mode: Lift, want: foreign},
		"recovery lifts both":  {node: kube.Node{Ready: v1.ConditionTrue, Taints: down}, want: []v1.Taint{}},
		"waiting for its turn": {node: kube.Node{Ready: v1.ConditionFalse}, want: []v1.Taint{taint("not-ready", schedule, fresh)}},
		"its turn": {
			node: kube.Node{Ready: v1.ConditionUnknown}, mode: Add, starts: true,
			want: []v1.Taint{taint("unreachable", schedule, fresh), taint("unreachable", execute, fresh)},
		},
		"a swap keeps the time": {
			node: kube.Node{Ready: v1.ConditionUnknown, Taints: down}, swapped: true,
			want: []v1.Taint{taint("unreachable", schedule, fresh), taint("unreachable", execute, old)},
		},
		"full disruption lifts NoExecute": {node: kube.Node{Ready: v1.ConditionFalse, Taints: down}, mode: Lift, want: down[:1]},
		"Unknown pressure is no pressure": {
			node: kube.Node{MemoryPressure: v1.ConditionUnknown, PIDPressure: v1.ConditionTrue, Unschedulable: true},
			want: []v1.Taint{taint("pid-pressure", schedule, fresh), taint("unschedulable", schedule, fresh)},
		},
	} {
		change := Plan(&c.node, c.mode, Own{}, now)
		if diff := cmp.Diff(c.want, change.Taints); diff != "" || change.Swapped != c.swapped || change.StartsEviction() != c.starts {
			t.Errorf("%s: %+v\n%s", name, change, diff)
		}
		c.node.Taints = change.Taints
		if again := Plan(&c.node, c.mode, Own{}, now.Add(time.Minute)); again.Any() {
			t.Errorf("%s: a second plan changes more: %+v", name, again)
		}
	}
}
