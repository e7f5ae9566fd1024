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

// largeCluster has three zones, 30 pods a node, and a Service for each 50 pods.
func largeCluster(nodes int) (s *Snapshot, zone sets.Set[string]) {
	s = &Snapshot{Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), Pods: map[string][]*kube.Pod{}, Ready: sets.New[types.UID]()}
	zone = sets.New[string]()
	tolerations := []v1.Toleration{{Key: v1.TaintNodeUnreachable, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoExecute, TolerationSeconds: new(int64(300))}}
	for i := range nodes {
		name := fmt.Sprint("node-", i)
		s.Nodes = append(s.Nodes, &kube.Node{Meta: kube.Meta{Name: name, UID: types.UID(name)}, Zone: fmt.Sprint(i % 3), Ready: v1.ConditionTrue, Heartbeat: s.Now})
		if i%3 == 0 {
			zone.Insert(name)
		}
		for slot := range 30 {
			app, pod := labels.Set{"app": fmt.Sprint(i/50, "-", slot)}, fmt.Sprint(name, "-", slot)
			s.Pods[name] = append(s.Pods[name], &kube.Pod{
				Meta: kube.Meta{Namespace: "default", Name: pod, UID: types.UID(pod)}, Node: name, Labels: kube.ShareLabels(app), Tolerations: tolerations, Ready: true,
			})
			if s.Ready.Insert(types.UID(pod)); i%50 == 0 {
				s.Services = append(s.Services, &v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: app["app"]}, Spec: v1.ServiceSpec{Selector: app}})
			}
		}
	}
	return s, zone
}

func BenchmarkSimulateAnHourOf5000Nodes(b *testing.B) {
	for _, loss := range []struct {
		nodes                int
		massSilenceThreshold float64
	}{{50, 0}, {1667, 0}, {1667, 0.6}} {
		b.Run(fmt.Sprintf("lost=%d/mass-silence-threshold=%v", loss.nodes, loss.massSilenceThreshold), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				s, zone := largeCluster(5000)
				victims, o := sets.New(sets.List(zone)[:loss.nodes]...), options.New()
				o.MassSilenceThreshold = loss.massSilenceThreshold
				b.StartTimer()
				if _, err := Run(s, Question{Victims: victims, Failure: PowerCut, Length: time.Hour, Settings: flagsettings.Settings(o)}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestALargeOutageIsToldInOneScreen(t *testing.T) {
	s, zone := largeCluster(300)
	var out strings.Builder
	if err := table.Print(&out, 80, simulate(t, s, zone, 10*time.Minute, options.New()).Tables(false)...); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(out.String(), "\n")
	if len(lines) > 40 || slices.ContainsFunc(lines, func(line string) bool { return len(line) > 80 }) || !strings.Contains(out.String(), "marked 3000 pods not ready") {
		t.Errorf("got:\n%s", &out)
	}
}

func simulate(t *testing.T, s *Snapshot, victims sets.Set[string], length time.Duration, o *options.Options) *Answer {
	t.Helper()
	answer, err := Run(s, Question{Victims: victims, Failure: PowerCut, Length: length, Settings: flagsettings.Settings(o)})
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestNodesThatAwaitTheirTurnAreCounted(t *testing.T) {
	s, zone := largeCluster(60)
	answer := simulate(t, s, zone, 95*time.Second, options.New())
	if answer.QueuedNodes != 15 || !slices.ContainsFunc(answer.Pods, func(p Pod) bool { return p.Fate == Queued }) {
		t.Errorf("%d nodes are queued, want 15 and their pods", answer.QueuedNodes)
	}
}

func TestTheWarmUpShowsNoBrake(t *testing.T) {
	s, _ := largeCluster(6)
	s.Nodes[0].Ready, s.Nodes[0].ReadySince = v1.ConditionUnknown, s.Now.Add(-time.Minute)
	if answer := simulate(t, s, nil, time.Minute, options.New()); len(answer.Brakes) > 0 {
		t.Errorf("got %+v", answer.Brakes)
	}
}

func TestARunningMassSilenceGoesOnToItsEnd(t *testing.T) {
	s, zone := largeCluster(60)
	o, since := options.New(), s.Now.Add(-3*time.Minute)
	o.MassSilenceThreshold, s.Recorded.Holds = 0.3, []records.Hold{{Cause: records.MassSilence, Since: since}}
	for _, n := range s.Nodes {
		if zone.Has(n.Name) {
			n.Ready, n.ReadySince = v1.ConditionUnknown, since.Add(30*time.Second)
		}
	}
	entries := simulate(t, s, nil, 10*time.Minute, o).Timeline
	first := entries[slices.IndexFunc(entries, func(e records.Entry) bool { return strings.HasSuffix(e.Taint, "NoExecute") })]
	if after := first.At.Sub(s.Now).Round(time.Minute); after != 7*time.Minute {
		t.Errorf("the first taint comes after %v, want 7m", after)
	}
}
