package engine_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
)

const podsPerNode = 30

func bySize(b *testing.B, run func(b *testing.B, nodes int)) {
	for _, nodes := range []int{5000, 50000} {
		b.Run(fmt.Sprint("nodes=", nodes), func(b *testing.B) { run(b, nodes) })
	}
}

// still returns a settled world whose kubelets are left to the benchmark.
func still(b *testing.B, nodes int) *world {
	settings := defaults()
	settings.EvictionRate = 1000
	w := newWorld(b, 1, settings)
	for _, zone := range []string{"a", "b", "c", "d"} {
		w.addMachines(zone, nodes/4)
	}
	tolerations := tolerateDown(300)
	for _, m := range w.machines {
		for range podsPerNode {
			w.addPod(m, tolerations...)
		}
	}
	w.agenda = nil
	w.start()
	w.run(time.Second)
	w.landed = nil
	return w
}

// BenchmarkHeartbeat takes in one Lease renewal, and has the engine look round after it.
func BenchmarkHeartbeat(b *testing.B) {
	bySize(b, func(b *testing.B, nodes int) {
		w := still(b, nodes)
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			w.elapsed += interval / time.Duration(nodes)
			w.renew(w.machines[i%nodes])
			w.engine.Advance(w.now())
		}
	})
}

// BenchmarkNodeFailure follows a node with 30 pods from its last heartbeat to Unknown,
// tainted and all pods marked. The heartbeats of the other nodes are not timed.
func BenchmarkNodeFailure(b *testing.B) {
	const together = 50
	bySize(b, func(b *testing.B, nodes int) {
		w := still(b, nodes)
		w.refuse = func(request action.Request) action.Outcome {
			if request.Kind == action.List && request.Resource == cluster.Leases {
				b.Fatal("a few failures must not take a list of all Leases")
			}
			return action.OK
		}
		var spent time.Duration
		failures := 0
		for ; b.Loop(); failures += together {
			victims := w.machines[:together]
			// One failure each 200 ms, and everybody else heard every interval.
			for step := 0; step < 350; step++ {
				for i := step % 50; i < nodes; i += 50 {
					m := w.machines[i]
					m.alive = i >= together || step < 50
					w.renew(m)
				}
				// Kubelets post their status now and then, which keeps the Node watch from being sampled.
				w.changeNode(w.machines[nodes-1], func(*cluster.Node) {})
				began := time.Now()
				w.run(interval / 50)
				spent += time.Since(began)
			}
			if marked := len(w.when(action.MarkPod, nil)); marked != together*podsPerNode || victims[0].node.Ready != v1.ConditionUnknown {
				b.Fatalf("%d pods were marked", marked)
			}
			for _, m := range victims {
				m.alive = true
				w.renew(m)
			}
			w.run(engine.Tick)
			w.landed = nil
		}
		b.ReportMetric(float64(spent.Nanoseconds())/float64(failures), "ns/op")
	})
}

// BenchmarkMemoryPerPod is the live heap for trimmed pods and the engine's state for them.
func BenchmarkMemoryPerPod(b *testing.B) {
	liveHeap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	bySize(b, func(b *testing.B, nodes int) {
		for b.Loop() {
			before := liveHeap()
			e := engine.New(defaults(), klog.Logger{}, epoch)
			for i := range nodes * podsPerNode {
				pod := cluster.TrimPod(&v1.Pod{
					ObjectMeta: metav1.ObjectMeta{
						Namespace: fmt.Sprint("team-", i%50), Name: fmt.Sprintf("web-7c9f8d6b5-%07d", i),
						UID: types.UID(fmt.Sprintf("%036d", i)), ResourceVersion: fmt.Sprint(i + 1),
					},
					Spec: v1.PodSpec{NodeName: fmt.Sprintf("node-%05d", i%nodes), Tolerations: tolerateDown(300)},
				})
				e.Observe(epoch, cluster.Update{Resource: cluster.Pods, Objects: []cluster.Object{pod}})
			}
			b.ReportMetric((liveHeap()-before)/float64(nodes*podsPerNode), "B/pod")
			runtime.KeepAlive(e)
		}
	})
}
