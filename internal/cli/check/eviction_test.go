package check

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

const recovered = "nodes that have recovered"

func TestEvictionThatCannotBeCancelled(t *testing.T) {
	const alone = "--controllers=*,-nodelifecycle"
	dryRun, noEviction := options.New(), options.New()
	dryRun.DryRun, noEviction.TaintEviction = true, false
	for _, test := range []struct {
		tag, flags string
		unsound    bool
	}{
		{"v1.28.9", alone, false},
		{"v1.29.0-rc.1", alone, true},
		{"v1.32.9", alone, true},
		{"v1.33.0", alone, false},
		{"v1.31.0", "--controllers *,-node-lifecycle-controller", true},
		{"v1.31.0", "--controllers=taint-eviction-controller", true},
		{"v1.31.0", "", false},
		{"v1.31.0", alone + ",-taint-eviction-controller", false},
		{"v1.31.0", alone + " --feature-gates=A=true,SeparateTaintEvictionController=false", false},
		{"v1.32.0", alone + " --feature_gates kube:SeparateTaintEvictionController=0", false},
		{"v1.31.0", alone + " --feature-gates=AllBeta=false", false},
		{"v1.31.0", alone + " --feature-gates=SeparateTaintEvictionController=true,AllBeta=false", true},
		{"v1.31.0", alone + " --feature-gates=SeparateTaintEvictionController=false --feature-gates=SeparateTaintEvictionController=true", true},
	} {
		kcms := readPods(kcmPod("kcm", test.tag, "sh", "-c", "kcm "+test.flags))
		for cure, opts := range map[string]*options.Options{"Give": options.New(), "For a dry run": dryRun, "Drop --taint-eviction=false": noEviction} {
			got := kcms.judgeEviction(opts)
			if (got.Result == Fail && strings.Contains(got.Detail, recovered)) != test.unsound ||
				test.unsound && (!strings.HasPrefix(got.Remedy, cure) || !strings.Contains(got.Remedy, ",-"+taintEvictionController)) {
				t.Errorf("%s %s: got %+v", test.tag, test.flags, got)
			}
		}
		if got := strings.Join(kcms.beyondPause(), "\n"); strings.Contains(got, recovered) != test.unsound {
			t.Errorf("%s %s: pause says %q", test.tag, test.flags, got)
		}
	}
}

func TestTheCureSparesAnOlderControllerManager(t *testing.T) {
	const alone = "--controllers=*,-nodelifecycle"
	got := readPods(kcmPod("old", "v1.28.9", "kcm", alone), kcmPod("new", "v1.29.4", "kcm", alone)).judgeEviction(options.New())
	if !strings.Contains(got.Detail, "in new:") || !strings.Contains(got.Remedy, ",-taint-eviction-controller (without the last entry in old") {
		t.Errorf("got %+v", got)
	}
}

func TestUnseenFlagsLeaveEvictionInDoubtWhereItMayBeUnsound(t *testing.T) {
	for minor, want := range map[uint]Result{28: Pass, 29: Unknown, 33: Unknown, 34: Pass} {
		if got := readControllerManagers(nil, version.MajorMinor(1, minor)).judgeEviction(options.New()); got.Result != want {
			t.Errorf("no pods on 1.%d: got %+v, want %s", minor, got, want)
		}
	}
	for tag, want := range map[string]Result{"v1.32.3": Unknown, "v1.33.4": Pass} {
		pods := []corev1.Pod{kcmPod("kcm", tag, "kcm", "--controllers=$(X)")}
		if got := readControllerManagers(pods, version.MajorMinor(1, 33)).judgeEviction(options.New()); got.Result != want {
			t.Errorf("an unreadable %s: got %+v, want %s", tag, got, want)
		}
	}
}

func TestWhatGoesOnDuringAPause(t *testing.T) {
	for flags, want := range map[string][2]bool{
		"--controllers=*":                                           {true, true},
		"--controllers=*,-nodelifecycle":                            {true, false},
		"--controllers=*,-nodelifecycle --feature-gates=AllBeta=0":  {true, false},
		"--controllers=*,-taint-eviction-controller":                {false, true},
		"--controllers=*,-nodelifecycle,-taint-eviction-controller": {false, false},
		"--controllers=$(X)":                                        {true, true},
	} {
		said := strings.Join(readPods(kcmPod("kcm", "v1.37.2", "sh", "-c", "kcm "+flags)).beyondPause(), "\n")
		if got := [2]bool{strings.Contains(said, "still be deleting"), strings.Contains(said, " new ")}; got != want {
			t.Errorf("%s: deleting and tainting are %v, want %v, in %q", flags, got, want, said)
		}
	}
}
