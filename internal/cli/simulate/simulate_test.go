package simulate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy/flagsettings"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// largeCluster has three zones, 30 pods a node, and a Service for each 50 pods. It also returns the
// nodes of the first zone.
func largeCluster(nodes int) (*Snapshot, sets.Set[string]) {
	s := &Snapshot{
		Now:   time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		Pods:  map[string][]*kube.Pod{},
		Ready: sets.New[types.UID](),
	}
	firstZone := sets.New[string]()
	for i := range nodes {
		name := fmt.Sprint("node-", i)
		s.Nodes = append(s.Nodes, &kube.Node{
			Meta:      kube.Meta{Name: name, UID: types.UID(name)},
			Zone:      fmt.Sprint(i % 3),
			Ready:     v1.ConditionTrue,
			Heartbeat: s.Now,
		})
		if i%3 == 0 {
			firstZone.Insert(name)
		}
		for slot := range 30 {
			app := labels.Set{"app": fmt.Sprint(i/50, "-", slot)}
			addReadyPod(s, name, fmt.Sprint(name, "-", slot), app)
			if i%50 == 0 {
				s.Services = append(s.Services, &v1.Service{
					ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: app["app"]},
					Spec:       v1.ServiceSpec{Selector: app},
				})
			}
		}
	}
	return s, firstZone
}

var defaultTolerations = []v1.Toleration{{
	Key:               v1.TaintNodeUnreachable,
	Operator:          v1.TolerationOpExists,
	Effect:            v1.TaintEffectNoExecute,
	TolerationSeconds: new(int64(300)),
}}

func addReadyPod(s *Snapshot, node, name string, podLabels labels.Set) {
	s.Pods[node] = append(s.Pods[node], &kube.Pod{
		Meta:        kube.Meta{Namespace: "default", Name: name, UID: types.UID(name)},
		Node:        node,
		Labels:      kube.ShareLabels(podLabels),
		Tolerations: defaultTolerations,
		Ready:       true,
	})
	s.Ready.Insert(types.UID(name))
}

func simulate(t testing.TB, s *Snapshot, victims sets.Set[string], length time.Duration, o *options.Options) *Answer {
	t.Helper()
	question := Question{Victims: victims, Failure: PowerCut, Length: length, Settings: flagsettings.Settings(o)}
	answer, err := Run(s, question)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func BenchmarkSimulateAnHourOf5000Nodes(b *testing.B) {
	for _, loss := range []struct {
		nodes                int
		massSilenceThreshold float64
	}{{50, 0}, {1667, 0}, {1667, 0.6}} {
		name := fmt.Sprintf("lost=%d/mass-silence-threshold=%v", loss.nodes, loss.massSilenceThreshold)
		b.Run(name, func(b *testing.B) {
			o := options.New()
			o.MassSilenceThreshold = loss.massSilenceThreshold
			for b.Loop() {
				b.StopTimer()
				s, zone := largeCluster(5000)
				victims := sets.New(sets.List(zone)[:loss.nodes]...)
				b.StartTimer()
				simulate(b, s, victims, time.Hour, o)
			}
		})
	}
}

func TestALargeOutageIsToldInOneScreen(t *testing.T) {
	s, zone := largeCluster(300)
	answer := simulate(t, s, zone, 10*time.Minute, options.New())
	var out strings.Builder
	if err := table.Print(&out, 80, answer.Tables(false)...); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(out.String(), "\n")
	tooWide := slices.ContainsFunc(lines, func(line string) bool { return len(line) > 80 })
	if len(lines) > 40 || tooWide {
		t.Errorf("want at most 40 lines of 80 columns, got:\n%s", &out)
	}
	if !strings.Contains(out.String(), "marked 3000 pods not ready") {
		t.Errorf("want one line for all marked pods, got:\n%s", &out)
	}
}

func TestNodesThatAwaitTheirTurnAreCounted(t *testing.T) {
	s, zone := largeCluster(60)
	answer := simulate(t, s, zone, 95*time.Second, options.New())
	if answer.QueuedNodes != 15 {
		t.Errorf("%d nodes are queued, want 15", answer.QueuedNodes)
	}
	if !slices.ContainsFunc(answer.Pods, func(p Pod) bool { return p.Fate == Queued }) {
		t.Errorf("no pod has the fate %s", Queued)
	}
}

func TestTheWarmUpShowsNoBrake(t *testing.T) {
	s, _ := largeCluster(6)
	s.Nodes[0].Ready = v1.ConditionUnknown
	s.Nodes[0].ReadySince = s.Now.Add(-time.Minute)
	answer := simulate(t, s, nil, time.Minute, options.New())
	if len(answer.Brakes) > 0 {
		t.Errorf("got %+v", answer.Brakes)
	}
}

func TestARunningMassSilenceGoesOnToItsEnd(t *testing.T) {
	s, zone := largeCluster(60)
	since := s.Now.Add(-3 * time.Minute)
	s.Recorded.Holds = []records.Hold{{Cause: records.MassSilence, Since: since}}
	for _, node := range s.Nodes {
		if zone.Has(node.Name) {
			node.Ready = v1.ConditionUnknown
			node.ReadySince = since.Add(30 * time.Second)
		}
	}
	o := options.New()
	o.MassSilenceThreshold = 0.3

	entries := simulate(t, s, nil, 10*time.Minute, o).Timeline
	first := slices.IndexFunc(entries, func(e records.Entry) bool { return strings.HasSuffix(e.Taint, "NoExecute") })
	if first < 0 {
		t.Fatal("no node got a NoExecute taint")
	}
	if after := entries[first].At.Sub(s.Now).Round(time.Minute); after != 7*time.Minute {
		t.Errorf("the first taint comes after %v, want 7m", after)
	}
}
