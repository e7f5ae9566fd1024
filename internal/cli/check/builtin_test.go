package check

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/builtin"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

func optionsOf(t *testing.T, flags string) *options.Options {
	t.Helper()
	opts := options.New()
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	opts.AddFlags(set)
	if err := set.Parse(strings.Fields(flags)); err != nil {
		t.Fatal(err)
	}
	return opts
}

// The results are of the checks built-in-controller, other-controllers and taint-eviction.
func TestAControllerManagerWithoutPods(t *testing.T) {
	const on, off = "--built-in-controller=on ", "--built-in-controller=off "
	never := api.Spec{PodEvictionTimeout: api.Never}
	sawEviction := records.Status{BuiltIn: records.BuiltIn{Seen: records.Sightings{TaintEviction: "evicted pod a"}}}
	sawMark := records.Status{BuiltIn: records.BuiltIn{Seen: records.Sightings{NodeLifecycle: "marked node a"}}}
	declaresOn := records.Status{Settings: records.Settings{BuiltInController: "on"}}
	for _, test := range []struct {
		flags  string
		policy api.Spec
		leader records.Status
		want   string
	}{
		{policy: never, want: "unknown unknown unknown"},
		{flags: on, want: "pass pass pass"},
		{flags: on + "--pod-eviction-timeout=1m --node-monitor-grace-period=20s", want: "pass pass pass"},
		{flags: on + "--taint-eviction=false", want: "pass pass pass"},
		{flags: on + "--node-monitor-grace-period=5m", want: "fail pass pass"},
		{flags: on + "--unhealthy-zone-threshold=0.3", want: "fail pass pass"},
		{flags: on + "--secondary-node-eviction-rate=0", want: "fail pass pass"},
		{flags: on + "--large-cluster-size-threshold=100", want: "fail pass pass"},
		{flags: on + "--unhealthy-zone-threshold=0.7 --large-cluster-size-threshold=10", want: "pass pass pass"},
		{flags: on + "--mass-silence-threshold=0.6", want: "fail pass fail"},
		{flags: on, policy: api.Spec{KeepPodsReady: true}, want: "fail pass pass"},
		{flags: on, policy: never, want: "pass pass fail"},
		{flags: off, policy: never, want: "pass unknown pass"},
		{flags: off + "--taint-eviction=false", want: "pass unknown fail"},
		{policy: never, leader: declaresOn, want: "pass pass fail"},
		{policy: never, leader: sawEviction, want: "unknown unknown fail"},
		{flags: off, leader: sawMark, want: "fail unknown pass"},
	} {
		opts := optionsOf(t, test.flags)
		kcms := readPods()
		kcms.leader = test.leader
		var x extras
		x.Items = []api.NodeLifecyclePolicy{{Spec: test.policy}}
		findings := Findings{
			kcms.judgeBuiltIn(opts, records.PoliciesOf(x.Items)...),
			kcms.judgeOthers(opts),
			kcms.judgeEviction(opts, x),
		}
		if got := resultsOf(findings); got != test.want {
			t.Errorf("%q with %+v: got %+v, want %s", test.flags, test.policy, findings, test.want)
		}
	}
}

func TestAGracePeriodIsComparedWithTheBuiltInOne(t *testing.T) {
	policy := records.Policy{Name: "slow", Spec: api.Spec{GracePeriod: "45s"}}
	for _, test := range []struct {
		tag, flag string
		want      Result
	}{
		{"v1.37.2", "", Pass},
		{"v1.31.0", "", Fail},
		{"v1.31.0", "--node-monitor-grace-period=1m", Pass},
		{"v1.37.2", "--node-monitor-grace-period=20s", Fail},
	} {
		kcms := readPods(kcmPod("kcm", test.tag, "kcm", test.flag))
		got := kcms.judgeBuiltIn(optionsOf(t, "--built-in-controller=on"), policy)
		if got.Result != test.want || strings.Contains(got.Detail, "overrides --") {
			t.Errorf("%s %s: got %+v, want %s for the policy alone", test.tag, test.flag, got, test.want)
		}
	}
}

func TestASightingCountsAgainstPodsThatSayOffOnlyIfNoPodHadExplainedIt(t *testing.T) {
	off := readPods(kcmPod("kcm", "v1.37.2", "kcm", "--controllers=*,-nodelifecycle,-taint-eviction-controller"))
	on := readPods(kcmPod("kcm", "v1.37.2", "kcm", "--controllers=*"))
	seen := records.Sightings{NodeLifecycle: "marked node a", TaintEviction: "evicted pod a"}
	for want, leadersReading := range map[Result]records.BuiltIn{Pass: on.Summary(), Fail: off.Summary()} {
		off.leader.BuiltIn = builtin.Evidence{Pods: leadersReading, Seen: seen}.Update()
		opts := optionsOf(t, "")
		if got := off.judgeBuiltIn(opts); got.Result != want || off.verdict(opts).BothOff() != (want == Pass) {
			t.Errorf("got %+v and %+v, want %s", got, off.verdict(opts), want)
		}
	}
}
