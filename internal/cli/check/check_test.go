package check

import (
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

func kcmPod(name, tag string, command ...string) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: "sidecar"},
			{Name: kcmName, Image: "localhost:5000/kcm:" + tag, Command: command},
		}},
	}
}

func readPods(pods ...corev1.Pod) controllerManagers {
	return readControllerManagers(pods, version.MajorMinor(1, 37))
}

func TestControllerManagerFlags(t *testing.T) {
	longTimeout, noEviction := options.New(), options.New()
	longTimeout.PodEvictionTimeout = time.Hour
	noEviction.TaintEviction = false
	for _, test := range []struct {
		tag, flags string
		// Built-in controller, other controllers, eviction with a long timeout, eviction with ours off.
		want string
	}{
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
		{"v1.37.2", "--controllers=deployment-controller,replicaset,daemonset,endpointslice,namespace,serviceaccount,garbagecollector", "pass pass pass fail"},
		{"v1.37.2", "--controllers=$(CONTROLLERS)", "unknown unknown unknown unknown"},
		{"v1.37.2", "$KCM_ARGS", "unknown unknown unknown unknown"},
		{"latest", "--controllers=*,-nodelifecycle", "pass pass fail pass"},
		{"v1.33.4", "--controllers=*,-nodelifecycle --feature-gates=SeparateTaintEvictionController=false", "pass pass pass fail"},
		{"v1.32.3@sha256:1234", "--controllers=*,-nodelifecycle", "pass pass fail fail"},
		{"v1.29.4", "--controllers=*,-taint-eviction-controller", "fail pass pass fail"},
		{"v1.25.3", "--controllers=*", "fail pass fail pass"},
		{"v1.25.3", "--controllers=*,-nodelifecycle,-taint-eviction-controller", "pass fail pass fail"},
	} {
		kcms := readPods(kcmPod("kcm", test.tag, "sh", "-c", "kcm "+test.flags))
		var got []string
		for _, f := range []Finding{kcms.judgeBuiltIn(longTimeout), kcms.judgeOthers(), kcms.judgeEviction(longTimeout), kcms.judgeEviction(noEviction)} {
			got = append(got, string(f.Result))
			if (f.Result == Pass) != (f.Remedy == "") {
				t.Errorf("%+v: all but a pass needs a remedy", f)
			}
			if test.tag == "v1.25.3" && strings.Contains(f.Remedy, ",-"+taintEvictionController) {
				t.Errorf("%+v: this remedy would stop kube-controller-manager", f)
			}
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s %s: got %v, want %s", test.tag, test.flags, got, test.want)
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
		{"v1.37.2", "*,-device-taint-eviction-controller,-cloud-node-lifecycle,-csrcleaner,-nodeipam,a-future-controller", false},
		{"v1.37.2", `"*"`, false},
	} {
		for _, command := range [][]string{{"kcm", "--controllers=" + test.controllers}, {"kcm", "--controllers", test.controllers}} {
			got := readPods(kcmPod("kcm", test.tag, command...)).judgeOthers()
			if (got.Result == Fail) != test.fatal || strings.Contains(got.Detail, "cannot start") != test.fatal {
				t.Errorf("%s %q: got %+v", test.tag, command, got)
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
		"backing off":      {corev1.ContainerStatus{Name: kcmName, State: waiting("CrashLoopBackOff")}, Fail},
		"exited":           {corev1.ContainerStatus{Name: kcmName, State: exited}, Fail},
		"starting":         {corev1.ContainerStatus{Name: kcmName, State: waiting("ContainerCreating")}, Pass},
		"recovered":        {corev1.ContainerStatus{Name: kcmName, State: running, LastTerminationState: exited}, Pass},
		"only its sidecar": {corev1.ContainerStatus{Name: "sidecar", State: exited}, Pass},
	} {
		pod := kcmPod("kcm", "v1.37.2", "kcm", "--controllers=*,-anything")
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{test.status}
		if got := readPods(pod).judgeOthers(); got.Result != test.want {
			t.Errorf("%s: got %+v, want %s", name, got, test.want)
		}
	}
}

func TestOneUnreadableControllerManagerSpoilsAPassButHidesNoFailure(t *testing.T) {
	longTimeout, noEviction := options.New(), options.New()
	longTimeout.PodEvictionTimeout = time.Hour
	noEviction.TaintEviction = false
	for controllers, want := range map[string][4]Result{
		"*,-nodelifecycle,-taint-eviction-controller": {Unknown, Unknown, Unknown, Fail},
		"*,-nodelifecycle":                            {Unknown, Unknown, Fail, Unknown},
		"nodelifecycle":                               {Fail, Fail, Unknown, Fail},
	} {
		kcms := readPods(kcmPod("a", "v1.37.2", "kcm", "--controllers="+controllers), kcmPod("b", "v1.37.2", "kcm", "--controllers=$(X)"))
		got := [4]Result{kcms.judgeBuiltIn(longTimeout).Result, kcms.judgeOthers().Result, kcms.judgeEviction(longTimeout).Result, kcms.judgeEviction(noEviction).Result}
		if got != want {
			t.Errorf("%s: got %v, want %v", controllers, got, want)
		}
	}
}

func TestServerVersions(t *testing.T) {
	for text, want := range map[string]Result{"v1.24.17": Fail, "v1.25.0": Pass, "v1.37.9-vendor.1": Pass, "v1.38.0-alpha.1": Unknown} {
		if got := judgeServer("host", version.MustParseGeneric(text), nil); got.Result != want {
			t.Errorf("%s: got %+v, want %s", text, got, want)
		}
	}
}

func TestPrintKeepsClusterTextInert(t *testing.T) {
	var out strings.Builder
	if err := (Findings{fail("%v", errors.New("\x1b[2J\npass"))}).Print(&out); err != nil {
		t.Fatal(err)
	}
	if got := out.String(); strings.Contains(got, "\x1b") || strings.Count(got, "\n") != 1 {
		t.Errorf("got %q", got)
	}
}
