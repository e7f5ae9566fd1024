package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/impact"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

var now = time.Date(2030, 1, 1, 5, 45, 0, 0, time.UTC)

// racks returns the report on 60 healthy nodes n0 to n59, in racks of eight.
func racks() *Report {
	r := &Report{Leading: true, recorded: true, Now: now, labels: map[string]labels.Set{}}
	r.Impact = &impact.Impact{StatefulPods: map[string]int{}}
	for i := range 60 {
		name := fmt.Sprint("n", i)
		r.labels[name] = labels.Set{"os": "linux", "rack": fmt.Sprint(i / 8)}
		r.Machines = append(r.Machines, records.Machine{Node: name, Power: records.PowerOn, Devices: 1})
	}
	return r
}

// silence has some nodes fall silent four minutes ago, each with a StatefulSet's pod.
func silence(r *Report, from, to int) {
	for i := from; i < to; i++ {
		name := fmt.Sprint("n", i)
		silent := []records.Sign{records.Silent}
		r.Nodes = append(r.Nodes, records.TroubledNode{Name: name, Saw: "silent", Signs: silent, SilentSince: now.Add(-4 * time.Minute)})
		r.Impact.StatefulPods[name] = 1
	}
}

func breakDevices(r *Report, from, to int, problem string) {
	for i := from; i < to; i++ {
		r.Machines[i].Power = records.PowerUnknown
		r.Machines[i].Flaw = records.Unreachable
		r.Machines[i].Detail = fmt.Sprintf("https://bmc-%d.example fails: dial tcp 10.0.0.%[1]d:443: %s", i, problem)
	}
}

func TestTheDiagnosis(t *testing.T) {
	for name, test := range map[string]struct {
		arrange      func(*Report)
		want, absent []string
	}{
		"a dark rack": {
			arrange: func(r *Report) {
				silence(r, 8, 16)
				breakDevices(r, 8, 16, "no route to host")
				r.Shell.ClusterFlags = []string{"--context=my cluster"}
			},
			want: []string{
				"8 nodes silent since 05:41 UTC, all with rack=1; the BMCs or other fence devices do not answer.\n" +
					"8 StatefulSet pods cannot move until the power is known to be off.\n",
				"\n  node-lifecycle-manager fence -l rack=1 --confirmed-off '--context=my cluster'\n",
			},
		},
		"a rack with a survivor is fenced by name": {
			arrange: func(r *Report) {
				silence(r, 8, 15)
				breakDevices(r, 8, 15, "no route to host")
			},
			want:   []string{"7 nodes silent since 05:41 UTC, all with rack=1", "fence n10 n11 n12 n13 n14 n8 n9 --confirmed-off"},
			absent: []string{"-l rack"},
		},
		"an old outage is told apart": {
			arrange: func(r *Report) {
				silence(r, 7, 16)
				r.Nodes[0].SilentSince = now.Add(-48 * time.Hour)
			},
			want: []string{"8 nodes silent since 05:41 UTC, all with rack=1", "1 node silent since Dec 30 05:45 UTC (n7)"},
		},
		"a machine that is on is not to be fenced": {
			arrange: func(r *Report) { silence(r, 0, 2) },
			want:    []string{"the power is on", "Check the network"},
			absent:  []string{"--confirmed-off"},
		},
		"nor is a whole cluster that has fallen silent": {
			arrange: func(r *Report) {
				silence(r, 0, 60)
				r.Machines = nil
				r.Holds = []records.Hold{{Cause: records.MassSilence, Detail: "mass silence"}}
			},
			want:   []string{"60 nodes silent", "Check the network", "On hold:   mass silence"},
			absent: []string{"--confirmed-off", "os=linux"},
		},
		"nor most of it": {
			arrange: func(r *Report) {
				silence(r, 0, 50)
				r.Machines = nil
				r.Zones = []records.Zone{{Nodes: 60, Unhealthy: 50}}
			},
			want:   []string{"Check the network"},
			absent: []string{"--confirmed-off"},
		},
		"nor a rack that is paused": {
			arrange: func(r *Report) {
				silence(r, 8, 16)
				breakDevices(r, 8, 16, "no route to host")
				for i := range r.Nodes {
					r.Nodes[i].Held = &records.Hold{Cause: records.Paused, Detail: "paused: new switch"}
				}
			},
			want:   []string{"paused, so the pods stay", "fence -l rack=1\n"},
			absent: []string{"--confirmed-off"},
		},
		"nor a machine that the manager has just switched off": {
			arrange: func(r *Report) {
				silence(r, 0, 1)
				r.Machines[0].Power = records.PowerOff
				r.Machines[0].Step = records.StepAwaitProof
			},
			want:   []string{"cut the power"},
			absent: []string{"--confirmed-off"},
		},
		"a repair that has given up does not hide a dead node": {
			arrange: func(r *Report) {
				silence(r, 0, 1)
				breakDevices(r, 0, 1, "no route to host")
				r.Machines[0].Repair.Stage = records.RepairFailed
			},
			want: []string{"1 node silent", "fence n0 --confirmed-off"},
		},
		"devices that fail are trouble, and each error is told once": {
			arrange: func(r *Report) {
				breakDevices(r, 0, 26, "connection refused")
				breakDevices(r, 26, 57, "no route to host")
			},
			want:   []string{"57 nodes cannot be fenced", "n0, n1, n10 and 23 more", "e.g. unknown: https://bmc-0.", "no route to host"},
			absent: []string{"No node is in trouble", "bmc-1."},
		},
		"an eviction in a pause has no time": {
			arrange: func(r *Report) {
				silence(r, 0, 1)
				n := &r.Nodes[0]
				n.Step, n.Next, n.NextAt = "evict", "evict 1 pod", now.Add(4*time.Minute)
				n.Held = records.Pause{Reason: "new switch", Until: now.Add(29 * time.Minute)}.Hold()
			},
			want:   []string{"evict 1 pod, once the hold is over", "paused: new switch (ends in 29m)"},
			absent: []string{"in 4m"},
		},
		"a healthy cluster": {
			arrange: func(*Report) {},
			want:    []string{"No node is in trouble.\n", "60 on, 0 off, 0 unknown"},
			absent:  []string{"n0", "Grace period"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			report := racks()
			test.arrange(report)
			var out strings.Builder
			if err := table.Print(&out, table.Width, report.Tables(false)...); err != nil {
				t.Fatal(err)
			}
			for _, want := range test.want {
				if !strings.Contains(out.String(), want) {
					t.Errorf("%q is missing from:\n%s", want, &out)
				}
			}
			for _, absent := range test.absent {
				if strings.Contains(out.String(), absent) {
					t.Errorf("%q must not be in:\n%s", absent, &out)
				}
			}
		})
	}
}

func TestWhyADrainLeavesAPod(t *testing.T) {
	tolerant := []v1.Toleration{{Key: taints.UnhealthyKey, Operator: v1.TolerationOpExists}}
	for why, pod := range map[string]*kube.Pod{
		"the drain evicts it": {Movable: true},
		"it has no owner":     {},
		"a DaemonSet":         {Daemon: true},
		"it tolerates":        {Movable: true, Tolerations: tolerant},
	} {
		report := &Report{Now: now}
		report.Nodes = []records.TroubledNode{{DrainTaint: taints.UnhealthyKey}}
		got := report.explainOurs(pod, &kube.Node{Ready: v1.ConditionTrue}, eviction.Policy{})
		if !strings.Contains(got.Why, why) {
			t.Errorf("got %q, want %q", got.Why, why)
		}
	}
}

func TestAPauseThatOutlastsADeadlineTakesItsPlace(t *testing.T) {
	taint := v1.Taint{Key: "maintenance", Effect: v1.TaintEffectNoExecute}
	pod := &kube.Pod{Tolerations: []v1.Toleration{{Operator: v1.TolerationOpExists, TolerationSeconds: new(int64(240))}}}
	for pause, want := range map[time.Duration]string{29 * time.Minute: "on hold", time.Minute: "in 4m"} {
		report := &Report{Now: now, Leading: true}
		report.Holds = []records.Hold{{Cause: records.Paused, Until: now.Add(pause)}}
		report.Nodes = []records.TroubledNode{{Clocks: []eviction.Clock{{Taint: taint, Since: now}}}}
		explained := report.explainOurs(pod, &kube.Node{Ready: v1.ConditionTrue}, eviction.Policy{})
		if got := report.describeEviction(explained, false); got != want {
			t.Errorf("with a pause of %v: got %q, want %q", pause, got, want)
		}
	}
}
