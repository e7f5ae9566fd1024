package engine_test

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

const (
	interval = 10 * time.Second
	grace    = 50 * time.Second
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 123456789, time.UTC)

func defaults() engine.Settings {
	duration := func(d time.Duration) metav1.Duration { return metav1.Duration{Duration: d} }
	return engine.Settings{Identity: "simulated", Freshness: time.Second, Settings: records.Settings{
		MonitorPeriod: duration(5 * time.Second), GracePeriod: duration(grace), StartupGracePeriod: duration(time.Minute),
		EvictionRate: 0.1, SecondaryEvictionRate: 0.01, LargeClusterSize: 50, UnhealthyZoneThreshold: 0.55,
		TaintEviction: true, PodEvictionTimeout: duration(5 * time.Minute), MassSilenceHold: duration(10 * time.Minute),
		DegradedNodeAction: "report", DegradedNodeWindow: duration(20 * time.Minute),
	}}
}

// world is a cluster in simulated time: an API server, kubelets and one engine.
type world struct {
	tb       testing.TB
	random   *rand.Rand
	settings engine.Settings
	engine   *engine.Engine
	elapsed  time.Duration
	agenda   agenda
	// urgent says that the engine should look before its next Tick.
	urgent bool

	version  cluster.Version
	machines []*machine
	byName   map[string]*machine
	pause    records.Pause
	recorded *records.Status

	// down makes the API server answer nobody.
	down    bool
	stalled [cluster.ResourceCount]bool
	held    [cluster.ResourceCount][]cluster.Update
	latency func() time.Duration
	// refuse may answer a request in the API server's place.
	refuse func(action.Request) action.Outcome
	// beforeWrite sees each change to a node or pod that is about to land.
	beforeWrite func(action.Request)
	landed      []action.Request
	sent        map[action.Kind]int
	sentBy      [engine.ClassCount]int
}

// machine is a node as the API server stores it, with its kubelet.
type machine struct {
	node  *cluster.Node
	lease *cluster.Lease
	pods  []*cluster.Pod

	alive, ready bool
	every        time.Duration
	// failures is the share of renewals that fail at the first try.
	failures float64
	heard    time.Time
	backoff  time.Duration
}

func newWorld(tb testing.TB, seed uint64, settings engine.Settings) *world {
	return &world{
		tb: tb, random: rand.New(rand.NewPCG(seed, 0)), settings: settings, byName: map[string]*machine{}, sent: map[action.Kind]int{},
		latency:     func() time.Duration { return 5 * time.Millisecond },
		refuse:      func(action.Request) action.Outcome { return action.OK },
		beforeWrite: func(action.Request) {},
	}
}

func (w *world) now() time.Time { return epoch.Add(w.elapsed) }

func (w *world) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.random.Int64N(int64(most-least)+1))
}

func (w *world) meta(namespace, name string) cluster.Meta {
	w.version++
	return cluster.Meta{Namespace: namespace, Name: name, UID: types.UID(fmt.Sprint("uid-", w.version)), Version: w.version}
}

// addMachines registers healthy nodes named ZONE-N, whose kubelets renew out of phase.
func (w *world) addMachines(zone string, count int) []*machine {
	for range count {
		name := fmt.Sprintf("%s-%d", zone, len(w.machines))
		m := &machine{
			node: &cluster.Node{
				Meta: w.meta("", name), Zone: zone, Created: w.now(), Ready: v1.ConditionTrue,
				Heartbeat: w.now(), ReadySince: w.now(),
			},
			lease: &cluster.Lease{Meta: w.meta(v1.NamespaceNodeLease, name), Renewed: w.now(), Interval: interval},
			alive: true, ready: true, every: interval, heard: w.now(),
		}
		w.machines, w.byName[name] = append(w.machines, m), m
		w.publish(cluster.Nodes, m.node, false)
		w.publish(cluster.Leases, m.lease, false)
		var renew func()
		renew = func() { w.after(w.renew(m), renew) }
		w.after(w.between(0, interval), renew)
	}
	return slices.Clone(w.machines[len(w.machines)-count:])
}

// renew is one turn of a kubelet, and returns the wait until the next.
func (w *world) renew(m *machine) time.Duration {
	if m.alive && (w.down || m.backoff == 0 && w.random.Float64() < m.failures) {
		m.backoff = min(max(2*m.backoff, 200*time.Millisecond), 7*time.Second)
		return m.backoff
	}
	if m.backoff = 0; m.alive {
		lease := *m.lease
		w.version++
		lease.Version, lease.Renewed = w.version, w.now()
		m.lease, m.heard = &lease, w.now()
		w.publish(cluster.Leases, m.lease, false)
		w.postStatus(m)
	}
	return w.between(m.every, m.every*104/100)
}

func (w *world) postStatus(m *machine) {
	status := v1.ConditionFalse
	if m.ready {
		status = v1.ConditionTrue
	}
	if m.node.Ready == status || w.down {
		return
	}
	m.heard = w.now()
	w.changeNode(m, func(n *cluster.Node) {
		n.Ready, n.Heartbeat, n.ReadySince = status, w.now().Truncate(time.Second), w.now().Truncate(time.Second)
	})
	for i := range m.pods {
		w.changePod(m, i, func(p *cluster.Pod) { p.InService = true })
	}
}

func (w *world) changeNode(m *machine, change func(*cluster.Node)) {
	node := *m.node
	node.Taints = slices.Clone(node.Taints)
	change(&node)
	for i, taint := range node.Taints {
		if taint.TimeAdded != nil {
			node.Taints[i].TimeAdded = &metav1.Time{Time: taint.TimeAdded.Truncate(time.Second)}
		}
	}
	w.version++
	node.Version, m.node = w.version, &node
	w.publish(cluster.Nodes, m.node, false)
}

func (w *world) addPod(m *machine, tolerations ...v1.Toleration) *cluster.Pod {
	pod := &cluster.Pod{
		Meta: w.meta("default", fmt.Sprint("pod-", w.version)), Node: m.node.Name, Tolerations: tolerations,
		ArrivedUnix: w.now().Unix(), InService: true, Movable: true,
	}
	m.pods = append(m.pods, pod)
	w.publish(cluster.Pods, pod, false)
	return pod
}

func (w *world) changePod(m *machine, i int, change func(*cluster.Pod)) {
	pod := *m.pods[i]
	change(&pod)
	w.version++
	pod.Version, m.pods[i] = w.version, &pod
	w.publish(cluster.Pods, &pod, false)
}

// churnPods has a pod that no node has taken change every second.
func (w *world) churnPods() {
	w.publish(cluster.Pods, &cluster.Pod{Meta: w.meta("default", "pending")}, false)
	w.after(time.Second, w.churnPods)
}

func tolerate(key string, seconds int64) v1.Toleration {
	return v1.Toleration{Key: key, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoExecute, TolerationSeconds: &seconds}
}

func tolerateDown(seconds int64) []v1.Toleration {
	return []v1.Toleration{tolerate(v1.TaintNodeNotReady, seconds), tolerate(v1.TaintNodeUnreachable, seconds)}
}

func (w *world) publish(resource cluster.Resource, object cluster.Object, gone bool) {
	update := cluster.Update{Resource: resource, Objects: []cluster.Object{object}, Gone: gone}
	switch {
	case w.engine == nil:
	case w.stalled[resource]:
		w.held[resource] = append(w.held[resource], update)
	default:
		w.engine.Observe(w.now(), update)
		w.urgent = w.urgent || resource != cluster.Leases
	}
}

func (w *world) unstall(resource cluster.Resource) {
	for _, update := range w.held[resource] {
		w.engine.Observe(w.now(), update)
	}
	w.stalled[resource], w.held[resource], w.urgent = false, nil, true
}

// start starts a process that knows only what the API server holds.
func (w *world) start() {
	w.engine, w.held = engine.New(w.settings, klog.Logger{}, w.now()), [cluster.ResourceCount][]cluster.Update{}
	for resource := range cluster.ResourceCount {
		list := w.list(resource, "")
		list.Source = cluster.Relisted
		w.engine.Observe(w.now(), *list)
	}
	w.engine.Lead(w.now())
	w.urgent = true
}

// run lets time pass.
func (w *world) run(length time.Duration) {
	end, wake := w.elapsed+length, w.elapsed
	for turns := 0; w.elapsed < end; {
		if len(w.agenda) > 0 && w.agenda[0].at <= min(wake, end) && !w.urgent {
			w.elapsed, turns = w.agenda[0].at, 0
			w.agenda.takeFirst()()
			continue
		}
		if !w.urgent && wake > w.elapsed {
			w.elapsed, turns = min(wake, end), 0
		}
		if turns++; turns > 1000 {
			w.tb.Fatalf("the engine spins at %v", w.elapsed)
		}
		w.urgent = false
		w.engine.Advance(w.now())
		for w.dispatch() {
		}
		wake = w.engine.WakeAt().Sub(epoch)
	}
}

func (w *world) outage(length time.Duration) {
	w.down = true
	w.run(length)
	w.down = false
}

// freeze stops the process for a time; what was due meanwhile happens when it runs again.
func (w *world) freeze(length time.Duration) {
	from := w.now()
	w.elapsed += length
	for i := range w.agenda {
		w.agenda[i].at = max(w.agenda[i].at, w.elapsed)
	}
	w.engine.Stalled(from, w.now())
}

func (w *world) dispatch() bool {
	request, class, ok := w.engine.Next(true)
	if !ok {
		return false
	}
	w.sent[request.Kind]++
	w.sentBy[class]++
	asker := w.engine
	w.after(w.latency(), func() {
		result := w.serve(request)
		// The watch may tell of a write before its answer does.
		w.after(time.Millisecond, func() {
			if result.Update != nil {
				asker.Observe(w.now(), *result.Update)
			}
			asker.Done(w.now(), result)
			w.urgent = true
		})
	})
	return true
}

// when returns the times, from the start, of the writes of a kind that landed on a machine.
func (w *world) when(kind action.Kind, m *machine) (times []time.Duration) {
	for _, request := range w.landed {
		if request.Kind == kind && (m == nil || request.Node.Name == m.node.Name) {
			times = append(times, request.At.Sub(epoch))
		}
	}
	return times
}

type appointment struct {
	at time.Duration
	do func()
}

// agenda is a heap of what happens next.
type agenda []appointment

func (a agenda) Len() int           { return len(a) }
func (a agenda) Less(i, j int) bool { return a[i].at < a[j].at }
func (a agenda) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(item any)     { *a = append(*a, item.(appointment)) }

func (a *agenda) Pop() any {
	*a = (*a)[:len(*a)-1]
	return nil
}

func (a *agenda) takeFirst() func() {
	do := (*a)[0].do
	heap.Pop(a)
	return do
}

func (w *world) after(wait time.Duration, do func()) {
	heap.Push(&w.agenda, appointment{w.elapsed + wait, do})
}
