package sim

import (
	"fmt"
	"runtime"
	"strings"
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
func admissionTolerations() []v1.Toleration {
	var tolerations []v1.Toleration
	for _, key := range []string{v1.TaintNodeNotReady, v1.TaintNodeUnreachable} {
		tolerations = append(tolerations, v1.Toleration{
			Key:               key,
			Operator:          v1.TolerationOpExists,
			Effect:            v1.TaintEffectNoExecute,
			TolerationSeconds: ptr.To[int64](300),
		})
	}
	return tolerations
}

func mustRun(b *testing.B, w *World, length time.Duration) {
	if err := w.Run(length); err != nil {
		b.Fatal(err)
	}
}

// settledWorld returns a world at rest, whose kubelets are left to the benchmark.
func settledWorld(b *testing.B, nodes int) *World {
	config := Defaults()
	config.Settings.EvictionRate = 1000
	config.QPS = 0
	w := New(config)
	tolerations := admissionTolerations()
	for i := range nodes {
		w.AddMachine(Spec{Name: fmt.Sprint("node-", i), Zone: fmt.Sprint("zone-", 4*i/nodes)})
	}
	for i, m := range w.machines {
		for j := range podsPerNode {
			m.AddPod(PodSpec{Name: fmt.Sprint("pod-", i*podsPerNode+j), Tolerations: tolerations})
		}
	}
	// Without their timers, the kubelets renew only when told to.
	w.timers = nil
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
		w := settledWorld(b, nodes)
		leader := w.leader()
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			w.elapsed += w.config.RenewalInterval / time.Duration(nodes)
			w.machines[i%nodes].renew()
			leader.loop.TakeIn()
			leader.engine.Advance(w.Now())
		}
	})
}

// BenchmarkNodeFailure follows a node with 30 pods from its last heartbeat to Unknown,
// tainted and all pods marked. The heartbeats of the other nodes are not timed.
func BenchmarkNodeFailure(b *testing.B) {
	bySize(b, func(b *testing.B, nodes int) {
		w := settledWorld(b, nodes)
		marked := 0
		w.Hooks.Sent = func(s Sending) {
			if s.Kind == action.List && s.Resource() == kube.Leases {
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
		for b.Loop() {
			marked = 0
			spent += failVictims(b, w)
			failures += victims
			if marked != victims*podsPerNode || w.machines[0].node.Ready != v1.ConditionUnknown {
				b.Fatalf("%d pods were marked", marked)
			}
			reviveVictims(b, w)
		}
		b.ReportMetric(float64(spent.Nanoseconds())/float64(failures), "ns/op")
	})
}

// victims is how many nodes fail in one round of BenchmarkNodeFailure. They are the first of the world's machines.
const victims = 50

// failVictims lets one victim fall silent in each step of a renewal interval, and goes on for six more intervals.
// It returns the real time that the manager took.
func failVictims(b *testing.B, w *World) time.Duration {
	const stepsPerInterval = victims
	var spent time.Duration
	for step := range 7 * stepsPerInterval {
		for i := step % stepsPerInterval; i < len(w.machines); i += stepsPerInterval {
			silent := i < victims && step >= stepsPerInterval
			if !silent {
				w.machines[i].renew()
			}
		}
		// Kubelets post their status now and then, which keeps the Node watch from being sampled.
		w.machines[len(w.machines)-1].Edit(func(*kube.Node) {})
		w.leader().loop.TakeIn()

		began := time.Now()
		mustRun(b, w, w.config.RenewalInterval/stepsPerInterval)
		spent += time.Since(began)
	}
	return spent
}

func reviveVictims(b *testing.B, w *World) {
	for _, m := range w.machines[:victims] {
		m.renew()
	}
	mustRun(b, w, engine.Tick)
	w.events.Clear()
}

// BenchmarkMemoryPerPod is the live heap for trimmed pods and the engine's state for them, under the watch of all pods.
func BenchmarkMemoryPerPod(b *testing.B) {
	bySize(b, func(b *testing.B, nodes int) {
		for b.Loop() {
			w := New(Defaults())
			for i := range nodes {
				// A NoExecute taint makes a node's pods matter.
				m := w.AddMachine(Spec{Name: fmt.Sprintf("node-%05d", i)})
				m.Edit(func(n *kube.Node) { n.Taints = []v1.Taint{{Key: "pool", Effect: v1.TaintEffectNoExecute}} })
			}
			w.Start()
			mustRun(b, w, time.Second)
			before := liveHeap()
			for i := range nodes * podsPerNode {
				// The pod is published without being stored, so that only the engine keeps it.
				w.publishPod(typicalPod(i, w.machines[i%nodes].Name), false)
				w.leader().loop.TakeIn()
			}
			b.ReportMetric((liveHeap()-before)/float64(nodes*podsPerNode), "B/pod")
			runtime.KeepAlive(w)
		}
	})
}

func typicalPod(number int, node string) *kube.Pod {
	return kube.TrimPod(&v1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       fmt.Sprint("team-", number%50),
			Name:            fmt.Sprintf("web-7c9f8d6b5-%07d", number),
			UID:             types.UID(fmt.Sprintf("%036d", number)),
			ResourceVersion: fmt.Sprint(number + 1),
		},
		// Each decoded pod has its own copy of its node's name.
		Spec: v1.PodSpec{NodeName: strings.Clone(node), Tolerations: admissionTolerations()},
	})
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
