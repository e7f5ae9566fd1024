package check

import (
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/kcm"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// kcmPod returns the mirror pod of a kube-controller-manager with the given image tag.
func kcmPod(name, tag string, command ...string) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: "sidecar"},
			{Name: kcm.Name, Image: "localhost:5000/kcm:" + tag, Command: command},
		}},
	}
}

func readPods(pods ...corev1.Pod) controllerManagers {
	return controllerManagers{Instances: kcm.FromPods(pods, version.MajorMinor(1, 37))}
}

func withoutTaintEviction() *options.Options {
	opts := options.New()
	opts.TaintEviction = false
	return opts
}

// judgeAll returns four findings: on the built-in controller, on the other controllers, on eviction with a
// long timeout, and on eviction with ours off.
func judgeAll(kcms controllerManagers) Findings {
	longTimeout := options.New()
	longTimeout.PodEvictionTimeout = time.Hour
	return Findings{
		kcms.judgeBuiltIn(longTimeout),
		kcms.judgeOthers(options.New()),
		kcms.judgeEviction(longTimeout, extras{}),
		kcms.judgeEviction(withoutTaintEviction(), extras{}),
	}
}

func resultsOf(findings Findings) string {
	var results []string
	for _, f := range findings {
		results = append(results, string(f.Result))
	}
	return strings.Join(results, " ")
}

func TestControllerManagerFlags(t *testing.T) {
	const (
		core    = "deployment-controller,replicaset,daemonset,endpointslice,namespace,serviceaccount,garbagecollector"
		gateOff = " --feature-gates=SeparateTaintEvictionController=false"
	)
	for _, test := range []struct{ tag, flags, want string }{
		{"v1.37.2", "", "fail pass fail pass"},
		{"v1.37.2", "--controllers=*,-nodelifecycle", "pass pass fail pass"},
		{"v1.37.2", "--controllers *,-node-lifecycle-controller,-taint-eviction-controller", "pass pass pass fail"},
		{"v1.37.2", "--controllers=* --controllers=-nodelifecycle", "pass pass fail pass"},
		{"v1.37.2", "--controllers=*,nodelifecycle --controllers=-nodelifecycle", "fail pass fail pass"},
		{"v1.37.2", `exec kcm "--controllers=*,-nodelifecycle" 1>>log`, "pass pass fail pass"},
		{"v1.37.2", "--controllers=-nodelifecycle", "pass fail pass fail"},
		{"v1.37.2", "--controllers=bootstrapsigner,tokencleaner,-nodelifecycle", "pass fail pass fail"},
		{"v1.37.2", "--controllers=bootstrapsigner,tokencleaner", "pass fail pass fail"},
		{"v1.37.2", "--controllers=", "pass fail pass fail"},
		{"v1.37.2", "--controllers=" + core, "pass pass pass fail"},
		{"v1.37.2", "--controllers=$(CONTROLLERS)", "unknown unknown unknown unknown"},
		{"v1.37.2", "$KCM_ARGS", "unknown unknown unknown unknown"},
		{"latest", "--controllers=*,-nodelifecycle", "pass pass fail pass"},
		{"v1.33.4", "--controllers=*,-nodelifecycle" + gateOff, "pass pass pass fail"},
		{"v1.32.3@sha256:1234", "--controllers=*,-nodelifecycle", "pass pass fail fail"},
		{"v1.29.4", "--controllers=*,-taint-eviction-controller", "fail pass pass fail"},
		{"v1.25.3", "--controllers=*", "fail pass fail pass"},
		{"v1.25.3", "--controllers=*,-nodelifecycle,-taint-eviction-controller", "pass fail pass fail"},
	} {
		findings := judgeAll(readPods(kcmPod("kcm", test.tag, "sh", "-c", "kcm "+test.flags)))
		if got := resultsOf(findings); got != test.want {
			t.Errorf("%s %s: got %s, want %s", test.tag, test.flags, got, test.want)
		}
		for _, f := range findings {
			if (f.Result == Pass) != (f.Remedy == "") {
				t.Errorf("%+v: all but a pass needs a remedy", f)
			}
			if test.tag == "v1.25.3" && strings.Contains(f.Remedy, ",-"+kcm.TaintEvictionController) {
				t.Errorf("%+v: this remedy would stop kube-controller-manager", f)
			}
		}
	}
}

func TestEntriesThatStopAControllerManager(t *testing.T) {
	for _, test := range []struct {
		tag, controllers string
		fatal            bool
	}{
		{"v1.37.2", "*,-nodelifecycle,", true},
		{"v1.37.2", "*,,-nodelifecycle", true},
		{"v1.37.2", "*, -nodelifecycle", true},
		{"v1.37.2", "*,-nodelifecycle,-ttl ", true},
		{"v1.37.2", `"*,-nodelifecycle"`, true},
		{"v1.37.2", "*,-nodelifecycle,-taint-eviction", true},
		{"v1.37.2", "*,-taint-eviction-controler", true},
		{"v1.37.2", "*,-node-lifecycle", true},
		{"v1.37.2", "*,-nodelifecylce", true},
		{"v1.37.2", "*,--NodeLifecycle", true},
		{"v1.37.2", "*,bootstrapsigner,tokencleanr", true},
		{"v1.27.9", "*,-node-lifecycle-controller", true},
		{"v1.28.0", "*,-taint-eviction-controller", true},
		{"v1.28.0", "*,-node-lifecycle-controller,token-cleaner-controller", false},
		{"v1.37.2", "*,-device-taint-eviction-controller,-cloud-node-lifecycle", false},
		{"v1.37.2", "*,-csrcleaner,-nodeipam,a-future-controller", false},
		{"v1.37.2", `"*"`, false},
	} {
		oneWord := []string{"kcm", "--controllers=" + test.controllers}
		twoWords := []string{"kcm", "--controllers", test.controllers}
		for _, command := range [][]string{oneWord, twoWords} {
			got := readPods(kcmPod("kcm", test.tag, command...)).judgeOthers(options.New())
			failed := got.Result == Fail
			saysWhy := strings.Contains(got.Detail, "cannot start")
			if failed != test.fatal || saysWhy != test.fatal {
				t.Errorf("%s %q: got %+v, want fatal to be %t", test.tag, command, got, test.fatal)
			}
		}
	}
}

func TestACrashingControllerManagerFails(t *testing.T) {
	waiting := func(reason string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
	}
	exited := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	for name, test := range map[string]struct {
		status corev1.ContainerStatus
		want   Result
	}{
		"backing off": {corev1.ContainerStatus{Name: kcm.Name, State: waiting("CrashLoopBackOff")}, Fail},
		"exited":      {corev1.ContainerStatus{Name: kcm.Name, State: exited}, Fail},
		"starting":    {corev1.ContainerStatus{Name: kcm.Name, State: waiting("ContainerCreating")}, Pass},
		"runs again":  {corev1.ContainerStatus{Name: kcm.Name, State: running, LastTerminationState: exited}, Pass},
		"its sidecar": {corev1.ContainerStatus{Name: "sidecar", State: exited}, Pass},
	} {
		pod := kcmPod("kcm", "v1.37.2", "kcm", "--controllers=*,-anything")
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{test.status}
		got := readPods(pod).judgeOthers(options.New())
		if got.Result != test.want {
			t.Errorf("%s: got %+v, want %s", name, got, test.want)
		}
	}
}

func TestOneUnreadableControllerManagerSpoilsAPassButHidesNoFailure(t *testing.T) {
	for controllers, want := range map[string]string{
		"*,-nodelifecycle,-taint-eviction-controller": "unknown unknown unknown fail",
		"*,-nodelifecycle":                            "unknown unknown fail unknown",
		"nodelifecycle":                               "fail fail unknown fail",
	} {
		readable := kcmPod("a", "v1.37.2", "kcm", "--controllers="+controllers)
		unreadable := kcmPod("b", "v1.37.2", "kcm", "--controllers=$(X)")
		if got := resultsOf(judgeAll(readPods(readable, unreadable))); got != want {
			t.Errorf("%s: got %s, want %s", controllers, got, want)
		}
	}
}

func TestServerVersions(t *testing.T) {
	for text, want := range map[string]Result{
		"v1.24.17":         Fail,
		"v1.25.0":          Pass,
		"v1.37.9-vendor.1": Pass,
		"v1.38.0-alpha.1":  Unknown,
	} {
		if got := judgeServer("host", version.MustParseGeneric(text), nil); got.Result != want {
			t.Errorf("%s: got %+v, want %s", text, got, want)
		}
	}
}

func TestPrintKeepsClusterTextInert(t *testing.T) {
	findings := Findings{fail("%v", errors.New("\x1b[2J\npass"))}
	var out strings.Builder
	if err := table.Print(&out, 0, findings.Tables(false)...); err != nil {
		t.Fatal(err)
	}
	got := out.String()
	if strings.Contains(got, "\x1b") || strings.Count(got, "\n") != 1 {
		t.Errorf("got %q, want one line with no escape character", got)
	}
}
