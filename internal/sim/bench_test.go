package sim

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

const podsPerNode = 30

func bySize(b *testing.B, run func(b *testing.B, nodes int)) {
	for _, nodes := range []int{5000, 50000} {
		b.Run(fmt.Sprint("nodes=", nodes), func(b *testing.B) { run(b, nodes) })
	}
}

// admissionTolerations returns the two tolerations that nearly every pod has.
func admissionTolerations() (tolerations []v1.Toleration) {
	for _, key := range []string{v1.TaintNodeNotReady, v1.TaintNodeUnreachable} {
		tolerations = append(tolerations, v1.Toleration{
			Key: key, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoExecute, TolerationSeconds: ptr.To[int64](300),
		})
	}
	return tolerations
}

func mustRun(b *testing.B, w *World, length time.Duration) {
	if err := w.Run(length); err != nil {
		b.Fatal(err)
	}
}

// still returns a settled world whose kubelets are left to the benchmark.
func still(b *testing.B, nodes int) *World {
	config := Defaults()
	config.Settings.EvictionRate, config.QPS = 1000, 0
	w, tolerations := New(config), admissionTolerations()
	for i := range nodes {
		w.AddMachine(Spec{Name: fmt.Sprint("node-", i), Zone: fmt.Sprint("zone-", 4*i/nodes)})
	}
	for i, m := range w.machines {
		for j := range podsPerNode {
			m.AddPod(PodSpec{Name: fmt.Sprint("pod-", i*podsPerNode+j), Tolerations: tolerations})
		}
	}
	w.agenda = nil
	w.Start()
	// Until the RegisteredNode events, which go two at a time, are all written.
	for step := 0; step < 5 || w.Gauges().QueueDepths[action.Events] > 0; step++ {
		for _, m := range w.machines {
			m.renew()
		}
		mustRun(b, w, time.Second)
	}
	return w
}

// BenchmarkHeartbeat takes in one Lease renewal, and has the engine look round after it.
func BenchmarkHeartbeat(b *testing.B) {
	bySize(b, func(b *testing.B, nodes int) {
		w := still(b, nodes)
		leader := w.leader()
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			w.elapsed += w.config.RenewalInterval / time.Duration(nodes)
			w.machines[i%nodes].renew()
			leader.advance()
		}
	})
}

// BenchmarkNodeFailure follows a node with 30 pods from its last heartbeat to Unknown,
// tainted and all pods marked. The heartbeats of the other nodes are not timed.
func BenchmarkNodeFailure(b *testing.B) {
	const together = 50
	bySize(b, func(b *testing.B, nodes int) {
		w := still(b, nodes)
		marked := 0
		w.Hooks.Sent = func(s Sending) {
			if s.Kind == action.List && s.Resource == kube.Leases {
				b.Fatal("a few failures must not take a list of all Leases")
			}
		}
		w.Hooks.Landing = func(r action.Request) {
			if r.Kind == action.MarkPodNotReady {
				marked++
			}
		}
		var spent time.Duration
		failures := 0
		for ; b.Loop(); failures += together {
			victims := w.machines[:together]
			// One failure each 200 ms, and everybody else heard every interval.
			for step := range 350 {
				for i := step % 50; i < nodes; i += 50 {
					if i >= together || step < 50 {
						w.machines[i].renew()
					}
				}
				// Kubelets post their status now and then, which keeps the Node watch from being sampled.
				w.machines[nodes-1].Edit(func(*kube.Node) {})
				began := time.Now()
				mustRun(b, w, w.config.RenewalInterval/50)
				spent += time.Since(began)
			}
			if marked != together*podsPerNode || victims[0].node.Ready != v1.ConditionUnknown {
				b.Fatalf("%d pods were marked", marked)
			}
			for _, m := range victims {
				m.renew()
			}
			mustRun(b, w, engine.Tick)
			marked = 0
			w.events.Clear()
		}
		b.ReportMetric(float64(spent.Nanoseconds())/float64(failures), "ns/op")
	})
}

// BenchmarkMemoryPerPod is the live heap for trimmed pods and the engine's state for them, under the wide watch.
func BenchmarkMemoryPerPod(b *testing.B) {
	liveHeap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	bySize(b, func(b *testing.B, nodes int) {
		for b.Loop() {
			w := New(Defaults())
			for i := range nodes {
				w.AddMachine(Spec{Name: fmt.Sprintf("node-%05d", i)}).Edit(func(n *kube.Node) { n.Taints = []v1.Taint{{Key: "pool", Effect: v1.TaintEffectNoExecute}} })
			}
			w.Start()
			mustRun(b, w, time.Second)
			before := liveHeap()
			for i := range nodes * podsPerNode {
				// Published without being stored, so that only the engine keeps it.
				w.publishPod(kube.TrimPod(&v1.Pod{
					ObjectMeta: metav1.ObjectMeta{
						Namespace: fmt.Sprint("team-", i%50), Name: fmt.Sprintf("web-7c9f8d6b5-%07d", i),
						UID: types.UID(fmt.Sprintf("%036d", i)), ResourceVersion: fmt.Sprint(i + 1),
					},
					Spec: v1.PodSpec{NodeName: fmt.Sprintf("node-%05d", i%nodes), Tolerations: admissionTolerations()},
				}), false)
			}
			b.ReportMetric((liveHeap()-before)/float64(nodes*podsPerNode), "B/pod")
			runtime.KeepAlive(w)
		}
	})
}
