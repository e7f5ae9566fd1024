package sim

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/builtin"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

// This file is a model of kube-controller-manager's two controllers, as far as they can get ahead of the manager.
// It leaves it to the manager to lift taints, and to add those that only stop scheduling.

// These are the built-in controller's defaults for what records.BuiltInTiming lacks.
const (
	builtInPeriod         = 5 * time.Second
	builtInFewestForBrake = 3
)

// builtInModel is the state of one kube-controller-manager.
type builtInModel struct {
	world  *World
	timing records.BuiltInTiming
	// lastTaint is when a node of each zone last got a NoExecute taint.
	lastTaint map[string]time.Time
	clocks    map[*Machine][]eviction.Clock
	stopped   bool
}

// RunBuiltIn starts those of the built-in controllers that are on, and returns what stops them.
func (w *World) RunBuiltIn(which records.BuiltIn) (stop func()) {
	b := &builtInModel{
		world:     w,
		timing:    which.Timing,
		lastTaint: map[string]time.Time{},
		clocks:    map[*Machine][]eviction.Clock{},
	}
	w.Every(builtInPeriod, func() {
		if which.NodeLifecycle.On() && b.canWrite() {
			b.markSilentNodes()
			b.taintUnhealthyNodes()
		}
		if which.TaintEviction.On() && b.canWrite() {
			b.scheduleEvictions()
		}
	})
	return func() { b.stopped = true }
}

// ShowBuiltInPods gives every replica, now and when it starts, a reading of kube-controller-manager's pods.
func (w *World) ShowBuiltInPods(pods records.BuiltIn) {
	w.builtInPods = pods
	for _, r := range w.replicas {
		r.seeBuiltInPods()
	}
}

func (r *replica) seeBuiltInPods() {
	if pods := r.world.builtInPods; pods != (records.BuiltIn{}) {
		r.receive(func() { r.loop.BuiltInPods(pods) })
	}
}

func (b *builtInModel) canWrite() bool { return !b.stopped && b.world.TakesWrites() }

func (b *builtInModel) markSilentNodes() {
	for _, m := range b.world.machines {
		if m.node == nil {
			continue
		}
		grace := b.timing.GracePeriod.Duration
		if m.node.Ready == "" {
			grace = b.timing.StartupGracePeriod.Duration
		}
		if m.node.Ready != v1.ConditionUnknown && b.world.Now().Sub(m.heard) > grace {
			m.changeNode(BuiltIn, func(n *kube.Node) {
				n.Ready = v1.ConditionUnknown
				n.ReadySince = b.world.Now()
			})
		}
		if m.node.Ready == v1.ConditionUnknown && !m.alive {
			b.markPods(m)
		}
	}
}

func (b *builtInModel) markPods(m *Machine) {
	for i, pod := range m.pods {
		if pod.Ready {
			b.changePod(m, i, func(p *kube.Pod) { p.Ready = false })
		}
	}
}

// zoneCensus counts the nodes of one zone, but for those that are excluded from its brakes.
type zoneCensus struct {
	nodes, unhealthy int
}

func (z zoneCensus) rate(timing records.BuiltInTiming) float64 {
	share := float64(z.unhealthy) / float64(z.nodes)
	overThreshold := share >= timing.UnhealthyZoneThreshold
	partlyDisrupted := z.unhealthy >= builtInFewestForBrake && overThreshold && z.unhealthy < z.nodes
	if !partlyDisrupted {
		return timing.EvictionRate
	}
	if z.nodes > timing.LargeClusterSize {
		return timing.SecondaryEvictionRate
	}
	return 0
}

func (b *builtInModel) countZones() (zones map[string]zoneCensus, anyReady bool) {
	zones = map[string]zoneCensus{}
	for _, m := range b.world.machines {
		if m.node == nil || m.node.Excluded {
			continue
		}
		zone := zones[m.Zone]
		zone.nodes++
		if m.node.Ready == v1.ConditionTrue {
			anyReady = true
		} else {
			zone.unhealthy++
		}
		zones[m.Zone] = zone
	}
	return zones, anyReady
}

func (b *builtInModel) taintUnhealthyNodes() {
	zones, anyReady := b.countZones()
	if !anyReady {
		return
	}
	now := b.world.Now()
	for _, m := range b.world.machines {
		if m.node == nil || !m.node.Unhealthy() || slices.ContainsFunc(m.node.Taints, taints.IsLifecycle) {
			continue
		}
		tokens := now.Sub(b.lastTaint[m.Zone]).Seconds() * zones[m.Zone].rate(b.timing)
		if tokens < 1 {
			continue
		}
		b.lastTaint[m.Zone] = now
		taint := v1.Taint{
			Key:       taints.LifecycleKey(m.node.Ready),
			Effect:    v1.TaintEffectNoExecute,
			TimeAdded: &metav1.Time{Time: now},
		}
		m.changeNode(BuiltIn, func(n *kube.Node) { n.Taints = append(n.Taints, taint) })
	}
}

// scheduleEvictions sets a timer for each deadline that comes before the next period.
func (b *builtInModel) scheduleEvictions() {
	now := b.world.Now()
	for _, m := range b.world.machines {
		if m.node == nil || len(m.node.Taints) == 0 {
			delete(b.clocks, m)
			continue
		}
		b.clocks[m] = eviction.Clocks(b.clocks[m], m.node, now)
		for _, pod := range m.pods {
			deadline := b.deadlineOf(m, pod.Pod)
			if deadline.Due(now.Add(builtInPeriod)) {
				b.world.After(max(deadline.At.Sub(now), 0), func() { b.evictIfDue(m, pod.Meta) })
			}
		}
	}
}

func (b *builtInModel) deadlineOf(m *Machine, pod *kube.Pod) eviction.Deadline {
	if pod.Terminating || pod.Mirror {
		return eviction.Deadline{}
	}
	return eviction.Earlier(builtin.Eviction.Deadlines(b.clocks[m], m.node.Ready, pod.Tolerations, pod.Arrived()))
}

func (b *builtInModel) evictIfDue(m *Machine, pod kube.Meta) {
	i := slices.IndexFunc(m.pods, func(p storedPod) bool { return p.UID == pod.UID })
	if i < 0 || m.node == nil || !b.canWrite() {
		return
	}
	now := b.world.Now()
	b.clocks[m] = eviction.Clocks(b.clocks[m], m.node, now)
	if !b.deadlineOf(m, m.pods[i].Pod).Due(now) {
		return
	}
	b.changePod(m, i, func(p *kube.Pod) {
		p.EvictedByBuiltIn = !p.DisruptionTarget
		p.DisruptionTarget = true
		p.Terminating = true
	})
}

func (b *builtInModel) changePod(m *Machine, i int, change func(*kube.Pod)) {
	m.changePod(BuiltIn, i, change)
	if changed := b.world.Hooks.BuiltInChangedPod; changed != nil {
		changed(m.pods[i].Pod)
	}
}

// noteAuthors does what managedFields do for the author of a change to a Node.
func noteAuthors(by Topic, before, after *kube.Node) {
	author := kube.ByUs
	if by == BuiltIn {
		author = kube.ByBuiltIn
	} else if by != Writes {
		author = kube.ByOther
	}
	if after.Ready != before.Ready {
		after.MarkedBy = author
	}
	sameTaint := func(a, b v1.Taint) bool { return a.MatchTaint(&b) }
	if !slices.EqualFunc(before.Taints, after.Taints, sameTaint) {
		after.TaintedBy = author
	}
}
