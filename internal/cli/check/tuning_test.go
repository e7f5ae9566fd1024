package check

import (
	"strings"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

func TestFlagsToCarryOver(t *testing.T) {
	const all = "--node-monitor-period=2s --node-monitor-grace-period=5m --node-startup-grace-period=2m " +
		"--node-eviction-rate=0 --secondary-node-eviction-rate=1 --large-cluster-size-threshold=9 " +
		"--unhealthy-zone-threshold=0.3"
	for flags, want := range map[string]string{
		all:                            all,
		"":                             "",
		"--node_eviction_rate 0":       "--node-eviction-rate=0",
		"$ARGS --node-eviction-rate=0": "--node-eviction-rate=0",
		"--node-eviction-rate=1 --node-eviction-rate 2":             "--node-eviction-rate=2",
		"--node-eviction-rate=1 --node-eviction-rate=0.1":           "",
		"--node-startup-grace-period=60s":                           "",
		"--node-eviction-rate=1e-1 --unhealthy-zone-threshold=.550": "",
		"--kube-api-qps=5 --leader-elect-lease-duration=1m":         "",
		"--pod-eviction-timeout=1m":                                 "",
		"--enable-taint-manager=false --pod-eviction-timeout=1m":    "--pod-eviction-timeout=1m",
	} {
		words := strings.Fields("kcm " + flags)
		for _, command := range [][]string{words, {"sh", "-c", strings.Join(words, " \\\n")}} {
			kcms := readPods(kcmPod("a", "v1.37.2", command...), kcmPod("b", "v1.37.2", command...))
			got := kcms.judgeTuning(options.New())
			_, toCarryOver, _ := strings.Cut(got.Remedy, ": ")
			warned := got.Result == Warn
			if toCarryOver != want || warned != (want != "") {
				t.Errorf("%q: got %+v, want %q", command, got, want)
			}
		}
	}
}

func TestFlagsThatCannotSimplyBeCarriedOver(t *testing.T) {
	for _, test := range []struct{ a, b, want, not string }{
		{"--unhealthy-zone-threshold=2", "", `cannot take "2"`, "--unhealthy"},
		{"--node-eviction-rate=$(RATE)", "", `cannot take "$(RATE)"`, "--node"},
		{"--node-eviction-rate=0.1", "--node-eviction-rate=0", "disagree on node-eviction-rate", "=0.1"},
		{"--node-monitor-period=60s", "--node-monitor-period=1m", "=60s", "disagree"},
	} {
		kcms := readPods(kcmPod("a", "v1.37.2", "kcm", test.a), kcmPod("b", "v1.37.2", "kcm", test.b))
		got := kcms.judgeTuning(options.New())
		if got.Result != Warn || !strings.Contains(got.Remedy, test.want) || strings.Contains(got.Remedy, test.not) {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func TestAGracePeriodMustOutlastADeadConnection(t *testing.T) {
	for grace, want := range map[time.Duration]Result{
		40 * time.Second: Warn,
		45 * time.Second: Warn,
		50 * time.Second: Pass,
	} {
		if got := judgeGrace(grace); got.Result != want {
			t.Errorf("%v: got %+v, want %s", grace, got, want)
		}
	}
}
