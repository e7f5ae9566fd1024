package check

import (
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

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
		{"v1.37.2", "--controllers=deployment,replicaset", "pass pass pass fail"},
		{"v1.37.2", "--controllers=$(CONTROLLERS)", "unknown unknown unknown unknown"},
		{"latest", "--controllers=*,-nodelifecycle", "pass pass fail pass"},
		{"v1.33.4", "--controllers=*,-nodelifecycle --feature-gates=SeparateTaintEvictionController=false", "pass pass pass fail"},
		{"v1.32.3@sha256:1234", "--controllers=*,-nodelifecycle", "pass pass pass fail"},
		{"v1.29.4", "--controllers=*,-taint-eviction-controller", "fail pass pass fail"},
		{"v1.25.3", "--controllers=*", "fail pass fail pass"},
		{"v1.25.3", "--controllers=*,-nodelifecycle,-taint-eviction-controller", "pass fail pass fail"},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: "sidecar"},
			{Name: kcmName, Image: "localhost:5000/kcm:" + test.tag, Command: []string{"kcm", test.flags}},
		}}}
		kcms := controllerManagers{unseen: errors.New("unseen")}
		if kcm, ok := readControllerManager(pod, version.MajorMinor(1, 37)); ok {
			kcms = controllerManagers{all: []controllerManager{kcm}}
		}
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
