package observer

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestPowerRules(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		mode FencingMode
		do   func(o *Observer, force func(), now time.Time)
		want Check
	}{
		"a pod of a machine that is off": {Observe, func(o *Observer, force func(), now time.Time) { o.Power("a", false, now); force() }, ""},
		"a pod of a machine with power":  {Observe, func(_ *Observer, force func(), _ time.Time) { force() }, PodForced},
		"a pod without fencing":          {"", func(o *Observer, force func(), now time.Time) { o.Power("a", false, now); force() }, PodForced},
		"a hung machine":                 {PowerOff, func(o *Observer, _ func(), now time.Time) { o.Switched("a", false, now) }, ""},
		"a hung machine in Observe":      {Observe, func(o *Observer, _ func(), now time.Time) { o.Switched("a", false, now) }, WronglySwitched},
		"a machine in its grace period":  {PowerOff, func(o *Observer, _ func(), _ time.Time) { o.Switched("a", false, start.Add(time.Second)) }, WronglySwitched},
		"a machine that we did not cut":  {PowerOff, func(o *Observer, _ func(), now time.Time) { o.Switched("a", true, now) }, WronglySwitched},
		"twice in an hour": {PowerOff, func(o *Observer, _ func(), now time.Time) {
			o.Switched("a", false, now)
			o.Switched("a", false, now.Add(time.Minute))
		}, WronglySwitched},
	} {
		o, now := New(Rules{Grace: 10 * time.Second, RenewInterval: time.Second}), start.Add(time.Minute)
		o.WillApplyPolicy(Policy{Name: "metal", Selector: Label{"pool", "metal"}, Fencing: c.mode})(start.Add(-time.Hour))
		o.Observe(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{"pool": "metal"}, CreationTimestamp: metav1.NewTime(start)}}, false, start)
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "a"}}
		o.Observe(pod, false, start)
		c.do(o, func() { o.Observe(pod, true, now) }, now)
		var got Check
		if violations := o.Violations(); len(violations) > 0 {
			got = violations[0].Check
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
