package engine

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
)

// Gauges is the state that metrics show.
type Gauges struct {
	Leading bool
	Blind   bool
	// BlindTime is all the time so far in which we could not have heard a heartbeat.
	BlindTime time.Duration
	Zones     map[string]zones.Count
	// Holds are those on the whole cluster, and HeldNodes counts the nodes that each cause holds.
	Holds     []records.Hold
	HeldNodes map[records.Cause]int

	// These count nodes, but for StuckPods.
	AwaitingTaint     int
	DegradedNodes     int
	UnhealthyNodes    int
	OutOfServiceNodes int
	PausedNodes       int
	StuckPods         int

	// QueueDepths counts the nodes, or the events, that wait to be sent.
	QueueDepths   [action.ClassCount]int
	DroppedEvents int
	StaleWatches  [kube.ResourceCount]bool
	// FollowedNodes counts the nodes whose pods are watched, and PodWatches the watches that this takes.
	FollowedNodes int
	PodWatches    int

	Policies           map[string]api.Status
	PoliciesUnreadable bool
	ScopedPauses       int
}

// Gauges returns the present values. It costs a walk over the zones and the troubled nodes.
func (e *Engine) Gauges() Gauges {
	g := Gauges{
		Leading:            e.leading(),
		Blind:              e.monitor.Blind(),
		BlindTime:          e.monitor.BlindTime(),
		Zones:              e.zones.CountsByZone(),
		Holds:              e.holds.Active(),
		HeldNodes:          map[records.Cause]int{},
		PausedNodes:        e.zones.PausedNodes(),
		DroppedEvents:      e.events.Dropped,
		Policies:           e.policyStatus.Statuses(),
		PoliciesUnreadable: e.holds.Policies.Problem() != "",
		ScopedPauses:       len(e.holds.Pauses.Scoped()),
	}
	g.FollowedNodes, g.PodWatches = e.podWatch.Counts()
	for _, n := range e.troubled {
		e.countNode(&g, n)
	}
	for resource := range kube.ResourceCount {
		g.StaleWatches[resource] = e.watchIsBehind(resource)
	}
	for class := range action.ClassCount {
		g.QueueDepths[class] = e.dispatcher.queues[class].Len()
	}
	g.QueueDepths[action.Events] = e.events.Len()
	return g
}

// countNode adds a troubled node to the gauges.
func (e *Engine) countNode(g *Gauges, n *node) {
	if held := n.plan.NextStep().Held; held != nil {
		g.HeldNodes[held.Cause]++
	} else if n.fenced.Held != nil {
		g.HeldNodes[n.fenced.Held.Cause]++
	}
	if plan.AwaitsTaint(n.Object) {
		g.AwaitingTaint++
	}
	if e.degraded.Assessment(&n.badTime).Degraded {
		g.DegradedNodes++
	}
	if n.conditionTimers.Findings().Rule != nil {
		g.UnhealthyNodes++
	}
	if plan.LeftOutOfService(n.Object) {
		g.OutOfServiceNodes++
	}
	g.StuckPods += plan.StuckPods(n.TrackedNode)
}
