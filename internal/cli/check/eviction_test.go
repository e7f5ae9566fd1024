package check

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/kcm"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

const recovered = "nodes that have recovered"

func pauseWarnings(kcms controllerManagers) string {
	return strings.Join(BeyondPause(kcms.Instances, kcms.verdict(options.New())), "\n")
}

func TestEvictionThatCannotBeCancelled(t *testing.T) {
	const alone = "--controllers=*,-nodelifecycle"
	const gate = "SeparateTaintEvictionController"
	dryRun := options.New()
	dryRun.DryRun = true
	optionsByRemedy := map[string]*options.Options{
		"Give":                        options.New(),
		"For a dry run":               dryRun,
		"Drop --taint-eviction=false": withoutTaintEviction(),
	}
	for _, test := range []struct {
		tag, flags   string
		cannotCancel bool
	}{
		{"v1.28.9", alone, false},
		{"v1.29.0-rc.1", alone, true},
		{"v1.32.9", alone, true},
		{"v1.33.0", alone, false},
		{"v1.31.0", "--controllers *,-node-lifecycle-controller", true},
		{"v1.31.0", "--controllers=taint-eviction-controller", true},
		{"v1.31.0", "", false},
		{"v1.31.0", alone + ",-taint-eviction-controller", false},
		{"v1.31.0", alone + " --feature-gates=A=true," + gate + "=false", false},
		{"v1.32.0", alone + " --feature_gates kube:" + gate + "=0", false},
		{"v1.31.0", alone + " --feature-gates=AllBeta=false", false},
		{"v1.31.0", alone + " --feature-gates=" + gate + "=true,AllBeta=false", true},
		{"v1.31.0", alone + " --feature-gates=" + gate + "=false --feature-gates=" + gate + "=true", true},
	} {
		kcms := readPods(kcmPod("kcm", test.tag, "sh", "-c", "kcm "+test.flags))
		for remedy, opts := range optionsByRemedy {
			got := kcms.judgeEviction(opts, extras{})
			found := got.Result == Fail && strings.Contains(got.Detail, recovered)
			if found != test.cannotCancel {
				t.Errorf("%s %s: got %+v, want the fault found: %t", test.tag, test.flags, got, test.cannotCancel)
			}
			turnsItOff := strings.Contains(got.Remedy, ",-"+kcm.TaintEvictionController)
			if found && (!turnsItOff || !strings.HasPrefix(got.Remedy, remedy)) {
				t.Errorf("%s %s: got the remedy %q, want %q first", test.tag, test.flags, got.Remedy, remedy)
			}
		}
		got := pauseWarnings(kcms)
		if strings.Contains(got, recovered) != test.cannotCancel {
			t.Errorf("%s %s: pause says %q", test.tag, test.flags, got)
		}
	}
}

func TestTheRemedySparesAnOlderControllerManager(t *testing.T) {
	const alone = "--controllers=*,-nodelifecycle"
	kcms := readPods(kcmPod("old", "v1.28.9", "kcm", alone), kcmPod("new", "v1.29.4", "kcm", alone))
	got := kcms.judgeEviction(options.New(), extras{})
	if !strings.Contains(got.Detail, "in new:") {
		t.Errorf("got %q, want only the new pod named", got.Detail)
	}
	if !strings.Contains(got.Remedy, ",-taint-eviction-controller (without the last entry in old") {
		t.Errorf("got %q, want an exception for the old pod", got.Remedy)
	}
}

func TestUnseenFlagsLeaveEvictionInDoubtWhereItMayBeUnsound(t *testing.T) {
	for minor, want := range map[uint]Result{28: Pass, 29: Unknown, 33: Unknown, 34: Pass} {
		kcms := controllerManagers{Instances: kcm.FromPods(nil, version.MajorMinor(1, minor))}
		got := kcms.judgeEviction(options.New(), extras{})
		if got.Result != want {
			t.Errorf("no pods on 1.%d: got %+v, want %s", minor, got, want)
		}
	}
	for tag, want := range map[string]Result{"v1.32.3": Unknown, "v1.33.4": Pass} {
		pods := []corev1.Pod{kcmPod("kcm", tag, "kcm", "--controllers=$(X)")}
		kcms := controllerManagers{Instances: kcm.FromPods(pods, version.MajorMinor(1, 33))}
		got := kcms.judgeEviction(options.New(), extras{})
		if got.Result != want {
			t.Errorf("an unreadable %s: got %+v, want %s", tag, got, want)
		}
	}
}

func TestWhatGoesOnDuringAPause(t *testing.T) {
	type activity struct{ deleting, tainting bool }
	for flags, want := range map[string]activity{
		"--controllers=*":                                           {true, true},
		"--controllers=*,-nodelifecycle":                            {true, false},
		"--controllers=*,-nodelifecycle --feature-gates=AllBeta=0":  {true, false},
		"--controllers=*,-taint-eviction-controller":                {false, true},
		"--controllers=*,-nodelifecycle,-taint-eviction-controller": {false, false},
		"--controllers=$(X)":                                        {true, true},
	} {
		said := pauseWarnings(readPods(kcmPod("kcm", "v1.37.2", "sh", "-c", "kcm "+flags)))
		got := activity{
			deleting: strings.Contains(said, "still be deleting"),
			tainting: strings.Contains(said, " new "),
		}
		if got != want {
			t.Errorf("%s: got %+v, want %+v, in %q", flags, got, want, said)
		}
	}
}
