package simulate

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

func TestAPauseBesideTheBuiltInController(t *testing.T) {
	on := records.BuiltInController{State: records.On}
	off := records.BuiltInController{State: records.Off}
	bothOn := records.BuiltIn{NodeLifecycle: on, TaintEviction: on}
	for name, test := range map[string]struct {
		flag   string
		pods   records.BuiltIn
		length time.Duration
		want   Fate
		note   string
	}{
		"unknown":             {"auto", records.BuiltIn{}, time.Hour, Held, "flags cannot be seen"},
		"declared on":         {"on", records.BuiltIn{}, time.Hour, Stuck, "is simulated too"},
		"before its deadline": {"auto", bothOn, 3 * time.Minute, Waiting, "is simulated too"},
		"only its eviction":   {"auto", records.BuiltIn{NodeLifecycle: off, TaintEviction: on}, time.Hour, Held, "too"},
		"only its taints":     {"auto", records.BuiltIn{NodeLifecycle: on, TaintEviction: off}, time.Hour, Held, "too"},
		"what if it were off": {"off", bothOn, time.Hour, Held, ""},
	} {
		s, _ := largeCluster(6)
		s.Pause = records.Pause{Until: s.Now.Add(2 * time.Hour), Reason: "work"}
		s.BuiltInPods = test.pods
		o := options.New()
		o.BuiltInController = test.flag
		answer := simulate(t, s, sets.New("node-0"), test.length, o)

		pod := answer.Pods[0]
		if pod.Fate != test.want {
			t.Errorf("%s: got %+v, want %s", name, pod, test.want)
		}
		notes := strings.Join(answer.builtInNotes(), " ")
		if !strings.Contains(notes, test.note) || (notes == "") != (test.note == "") {
			t.Errorf("%s: got the notes %q, want %q", name, notes, test.note)
		}
		if test.want != Stuck {
			continue
		}
		if after := pod.At.Sub(s.Now).Round(time.Minute); after != 6*time.Minute {
			t.Errorf("%s: the pod goes after %v, want about 6m", name, after)
		}
		if brake := answer.Brakes[0]; !strings.Contains(brake.Detail, records.BuiltInName) {
			t.Errorf("%s: the brake promises too much: %+v", name, brake)
		}
		byBuiltIn := func(e records.Entry) bool { return e.Code == records.PodEvicted && e.By == records.BuiltInName }
		if !slices.ContainsFunc(answer.Timeline, byBuiltIn) {
			t.Errorf("%s: the timeline does not say who evicts: %+v", name, answer.Timeline)
		}
	}
}
