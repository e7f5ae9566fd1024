package status

import (
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

func TestTextFromTheClusterStaysText(t *testing.T) {
	const (
		hostile = "é\x1b[2J\tcolumn\nrow\u202e"
		escaped = `é\x1b[2J\tcolumn\nrow\u202e`
	)
	report := &Report{recorded: true, Status: records.Status{
		Leader:   hostile,
		Warnings: []string{hostile},
		Holds:    []records.Hold{{Detail: hostile}},
		Nodes:    []records.TroubledNode{{Name: hostile, Failure: hostile}},
	}}
	var out strings.Builder
	if err := table.Print(&out, 0, report.Tables(true)...); err != nil {
		t.Fatal(err)
	}
	if got := strings.Count(out.String(), escaped); got != 5 {
		t.Errorf("escaped %d of 5 texts:\n%s", got, out.String())
	}
	if strings.ContainsAny(out.String(), "\x1b\t\u202e") {
		t.Errorf("a control character got through: %q", out.String())
	}
}

func TestWhyAPodIsStillThere(t *testing.T) {
	plainPod := &kube.Pod{}
	deletedPod := &kube.Pod{Terminating: true}
	tolerantPod := &kube.Pod{Tolerations: []v1.Toleration{{Operator: v1.TolerationOpExists}}}
	tainted := []eviction.Clock{{Taint: v1.Taint{Key: "maintenance", Effect: v1.TaintEffectNoExecute}, Since: now}}

	for _, test := range []struct {
		pod    *kube.Pod
		ready  v1.ConditionStatus
		clocks []eviction.Clock
		reason Reason
		why    string
	}{
		{deletedPod, v1.ConditionUnknown, nil, StuckTerminating, "until its kubelet returns"},
		{deletedPod, v1.ConditionTrue, nil, Terminating, "its kubelet is stopping it"},
		{plainPod, v1.ConditionTrue, tainted, HasDeadline, "maintenance"},
		{plainPod, v1.ConditionUnknown, nil, AwaitsTaint, "which the node does not have yet"},
		{tolerantPod, v1.ConditionUnknown, nil, Tolerates, "unreachable:NoExecute for ever"},
		{tolerantPod, v1.ConditionTrue, tainted, Tolerates, "taints for ever"},
		{plainPod, v1.ConditionTrue, nil, Untainted, "nothing evicts it"},
		{&kube.Pod{Mirror: true}, v1.ConditionTrue, tainted, Mirror, "never evicted"},
	} {
		got := ExplainPod(test.pod, &kube.Node{Ready: test.ready}, test.clocks, eviction.Policy{}, now)
		if got.Reason != test.reason || !strings.Contains(got.Why, test.why) {
			t.Errorf("got %+v, want %s and %q", got, test.reason, test.why)
		}
		if got.Deadline.IsZero() == (test.reason == HasDeadline) {
			t.Errorf("got %+v, want a deadline only with the reason %s", got, HasDeadline)
		}
	}
}

func TestAPodsDeadlineBesideTheBuiltInTaintEviction(t *testing.T) {
	taint := v1.Taint{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoExecute}
	node := &kube.Node{Ready: v1.ConditionUnknown}
	pod := &kube.Pod{Tolerations: []v1.Toleration{
		{Key: taint.Key, Effect: taint.Effect, Operator: v1.TolerationOpExists, TolerationSeconds: new(int64(300))},
	}}
	paused := &records.Hold{Cause: records.Paused}

	for _, test := range []struct {
		builtIn       records.BuiltInState
		timeout, want time.Duration
		held          *records.Hold
		caveat        string
	}{
		{builtIn: records.On, timeout: eviction.Forever, want: 5 * time.Minute, caveat: "then evicts it"},
		{builtIn: records.On, timeout: time.Minute, want: time.Minute},
		{builtIn: records.On, timeout: time.Minute, held: paused, want: 5 * time.Minute, caveat: "then evicts it"},
		{builtIn: records.Unknown, timeout: time.Hour, want: time.Hour, caveat: "goes at 2030-01-01T05:50:00Z"},
		{builtIn: records.Unknown, timeout: 5 * time.Minute, want: 5 * time.Minute},
		{builtIn: records.Off, timeout: time.Hour, held: paused, want: time.Hour},
	} {
		report := &Report{Now: now}
		report.BuiltIn.TaintEviction.State = test.builtIn
		report.Nodes = []records.TroubledNode{{Held: test.held, Clocks: []eviction.Clock{{Taint: taint, Since: now}}}}
		got := report.explainBesideBuiltIn(pod, node, eviction.Policy{DefaultTimeout: test.timeout})
		hasCaveat := strings.Contains(got.Why, records.BuiltInName)
		wrongWords := hasCaveat != (test.caveat != "") || !strings.Contains(got.Why, test.caveat)
		if got.Deadline.Sub(now) != test.want || wrongWords {
			t.Errorf("%+v: got %v, %q", test, got.Deadline, got.Why)
		}
	}
}
