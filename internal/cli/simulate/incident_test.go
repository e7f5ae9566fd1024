package simulate

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// incident is a cluster of 30 nodes under one policy, whose fence devices all report On.
type incident struct {
	*Snapshot
	t *testing.T
}

func newIncident(t *testing.T, spec string) incident {
	t.Helper()
	s, _ := largeCluster(30)
	s.Silent = sets.New[string]()
	file := "{kind: NodeLifecyclePolicy, metadata: {name: all}, spec: {allNodes: true, " + spec + "}}"
	policies, err := ReadPolicies(strings.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	s.Apply(policies)
	for _, node := range s.Nodes {
		machine := records.Machine{Node: node.Name, Power: records.PowerOn, Devices: 1}
		s.Recorded.Machines = append(s.Recorded.Machines, machine)
	}
	return incident{Snapshot: s, t: t}
}

// silence makes a node silent for some time, with what the leader has done about that after a grace period.
func (in incident) silence(i int, length time.Duration) *records.TroubledNode {
	node := in.Nodes[i]
	since := in.Now.Add(-length)
	node.Heartbeat = since
	in.Silent.Insert(node.Name)
	if length > time.Minute {
		node.Ready = v1.ConditionUnknown
		node.ReadySince = since.Add(50 * time.Second)
		for _, pod := range in.Pods[node.Name] {
			pod.Ready = false
			in.Ready.Delete(pod.UID)
		}
	}
	in.Recorded.Nodes = append(in.Recorded.Nodes, records.TroubledNode{Name: node.Name, SilentSince: since})
	return &in.Recorded.Nodes[len(in.Recorded.Nodes)-1]
}

func (in incident) forecast(nodes ...string) *Answer {
	in.t.Helper()
	return simulate(in.t, in.Snapshot, sets.New(nodes...), 30*time.Minute, options.New())
}

// expectFirst fails the test unless the first entry with a code comes within ten seconds of a time.
func (in incident) expectFirst(answer *Answer, code records.Code, want time.Duration) {
	in.t.Helper()
	i := slices.IndexFunc(answer.Timeline, func(e records.Entry) bool { return e.Code == code })
	if i < 0 {
		in.t.Fatalf("there is no %s in %+v", code, answer.Timeline)
	}
	if got := answer.Timeline[i].At.Sub(in.Now); (got - want).Abs() > 10*time.Second {
		in.t.Errorf("%s comes after %v, want %v", code, got, want)
	}
}

func TestOtherNodesInTroubleStayOutOfTheForecast(t *testing.T) {
	in := newIncident(t, "gracePeriod: 50s")
	for i, app := range []string{"asked", "other"} {
		selector := labels.Set{"app": app}
		addReadyPod(in.Snapshot, in.Nodes[i].Name, app, selector)
		in.Services = append(in.Services, &v1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: app},
			Spec:       v1.ServiceSpec{Selector: selector},
		})
		in.silence(i, 2*time.Minute)
	}
	answer := in.forecast("node-0")
	if slices.ContainsFunc(answer.Timeline, func(e records.Entry) bool { return e.Node == "node-1" }) {
		t.Errorf("the timeline has node-1: %+v", answer.Timeline)
	}
	if dark := answer.DarkServices; len(dark) != 1 || dark[0].Name != "asked" || !dark[0].Already {
		t.Errorf("got the Services %+v, want the one that has no endpoint already", dark)
	}
	if len(answer.OtherDarkServices) != 1 || !slices.Equal(answer.OtherTroubledNodes, []string{"node-1"}) {
		t.Errorf("got the other Services %+v and nodes %v", answer.OtherDarkServices, answer.OtherTroubledNodes)
	}
}

func TestWaitsGoOnFromWhereTheLeaderIs(t *testing.T) {
	t.Run("a grace period", func(t *testing.T) {
		in := newIncident(t, "fencing: {mode: PowerOff, after: 1h}")
		in.silence(0, 25*time.Second)
		in.expectFirst(in.forecast("node-0"), records.MarkedUnknown, 25*time.Second)
	})
	t.Run("a toleration", func(t *testing.T) {
		in := newIncident(t, "fencing: {mode: PowerOff, after: 1h}")
		added := in.Now.Add(-20 * time.Second)
		taint := v1.Taint{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoExecute}
		taint.TimeAdded = &metav1.Time{Time: added}
		in.Nodes[0].Taints = []v1.Taint{taint}
		in.silence(0, 70*time.Second).Clocks = []eviction.Clock{{Taint: taint, Since: added}}
		for _, pod := range in.Pods["node-0"] {
			pod.ArrivedUnix = in.Now.Add(-time.Hour).Unix()
		}
		in.expectFirst(in.forecast("node-0"), records.PodEvicted, 280*time.Second)
	})
	t.Run("maintenance", func(t *testing.T) {
		in := newIncident(t, "fencing: {mode: PowerOff, maintenanceGrace: 15m}")
		in.Nodes[0].Unschedulable = true
		in.silence(0, 10*time.Minute)
		in.expectFirst(in.forecast("node-0"), records.PoweredOff, 5*time.Minute)
	})
	t.Run("the hour between two power-offs", func(t *testing.T) {
		in := newIncident(t, "fencing: {mode: PowerOff}")
		in.silence(0, 2*time.Minute)
		record := records.FencedNode{UID: "node-0", SwitchedOff: in.Now.Add(-50 * time.Minute)}
		in.Fencing.Nodes = map[string]records.FencedNode{"node-0": record}
		in.expectFirst(in.forecast("node-0"), records.PoweredOff, 10*time.Minute)
	})
	t.Run("a watchdog's reset", func(t *testing.T) {
		in := newIncident(t, "fencing: {watchdog: {}}")
		in.silence(0, 30*time.Second)
		in.Recorded.Machines[0] = records.Machine{Node: "node-0", Step: "await_reset", NextAt: in.Now.Add(time.Minute)}
		in.expectFirst(in.forecast("node-0"), records.Fenced, time.Minute)
	})
}

func TestTheForecastGoesByWhatTheLeaderKnowsOfDevices(t *testing.T) {
	const detail = "what the leader says"
	for name, test := range map[string]struct {
		down  bool
		known records.Machine
		want  Fate
	}{
		"off":           {true, records.Machine{Power: records.PowerOff}, Gone},
		"not asked yet": {true, records.Machine{Power: records.PowerUnknown}, Gone},
		"confirmed off": {true, records.Machine{Flaw: records.Unreachable, Proof: records.ByOperator}, Gone},
		"no answer":     {true, records.Machine{Flaw: records.Unreachable, Detail: detail}, Stuck},
		"miswired":      {true, records.Machine{Power: records.PowerOn, Flaw: records.Miswired, Detail: detail}, Stuck},
		"node is well":  {false, records.Machine{Flaw: records.Unreachable, Detail: detail}, Stuck},
	} {
		in := newIncident(t, "fencing: {mode: PowerOff}")
		if test.down {
			in.silence(0, 2*time.Minute)
		}
		test.known.Node = "node-0"
		test.known.Devices = 1
		in.Recorded.Machines[0] = test.known
		answer := in.forecast("node-0")
		if got := answer.Pods[0].Fate; got != test.want {
			t.Errorf("%s: the pod is %s, want %s", name, got, test.want)
		}
		printed, err := json.Marshal(answer)
		if err != nil {
			t.Fatal(err)
		}
		text := string(printed)
		madeUp := strings.Contains(text, "feed 1") || strings.Contains(text, "u003cdevice")
		if madeUp || !strings.Contains(text, test.known.Detail) {
			t.Errorf("%s: want the leader's words and none of the model's, got the holds %+v", name, answer.Brakes)
		}
	}
}

func TestAMachineThatHasJustGoneOffIsNotTakenForMiswired(t *testing.T) {
	in := newIncident(t, "fencing: {}")
	in.silence(0, 15*time.Second)
	in.Recorded.Machines[0].Power = records.PowerOff

	answer := in.forecast("node-0")

	if slices.ContainsFunc(answer.Timeline, func(e records.Entry) bool { return e.Code == records.DeviceMiswired }) {
		t.Errorf("the device is taken for miswired: %+v", answer.Timeline)
	}
	in.expectFirst(answer, records.Fenced, 0)
}

func TestATaintComesWhenTheLeaderExpectsIt(t *testing.T) {
	in := newIncident(t, "gracePeriod: 50s")
	waiting := in.silence(0, 2*time.Minute)
	waiting.Step = "add_taint"
	waiting.NextAt = in.Now.Add(time.Minute)
	for _, pod := range in.Pods["node-0"] {
		pod.ArrivedUnix = in.Now.Add(-time.Hour).Unix()
	}
	in.expectFirst(in.forecast("node-0"), records.PodEvicted, 6*time.Minute)
}
