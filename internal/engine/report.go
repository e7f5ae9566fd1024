package engine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
)

const longestFailure = 400

// Status describes the present, without the time of writing.
func (e *Engine) Status() *records.Status {
	status := &records.Status{
		Leader: e.settings.Identity, Version: e.settings.Version, Settings: e.settings.Settings,
		Zones: e.zones.Describe(), Holds: e.holds.Active(), Nodes: []records.TroubledNode{},
		Warnings: e.holds.Pause.Problems(), Policies: e.describePolicies(), HistoryProblem: e.history.Problem(),
	}
	status.ScopedPauses, status.ReadsScopedPauses = e.holds.Scoped.InForce()
	for _, problem := range append(e.policySet.Problems(), e.holds.Policies.Problem(), e.podWatch.Problem(), status.HistoryProblem) {
		if problem != "" {
			status.Warnings = append(status.Warnings, problem)
		}
	}
	e.fencer.Describe(status)
	for resource := range kube.ResourceCount {
		if e.stale(resource) {
			status.Warnings = append(status.Warnings, "the watch of "+resource.String()+" is behind; lists stand in for it")
		}
	}
	turns := e.zones.EstimateTaintTimes()
	for _, n := range sorted(e.troubled) {
		switch saw, signs := plan.Evidence(e.viewOf(n), n.plan); {
		case saw == "":
		case len(status.Nodes) == records.MostNodes:
			status.OmittedNodes++
		default:
			status.Nodes = append(status.Nodes, e.describe(n, saw, signs, turns[n.Name]))
		}
	}
	return status
}

func (e *Engine) stale(resource kube.Resource) bool {
	if resource == kube.Pods {
		return e.podWatch.Stale()
	}
	return e.monitor.Stale(resource)
}

func (e *Engine) describe(n *node, saw string, signs []records.Sign, turn time.Time) records.TroubledNode {
	next := n.plan.Outlook()
	if next.Step == plan.AwaitTaintTurn {
		next.At = turn
	}
	described := records.TroubledNode{
		Name: n.Name, Zone: zones.DisplayName(n.Object.Zone), Ready: string(cmp.Or(n.Object.Ready, "None")),
		Policy: n.Settings.Policy, Saw: saw, Signs: signs, Degraded: e.degraded.Assessment(&n.badTime).Degraded, Clocks: n.Clocks,
		Step: string(next.Step), Next: next.Words(), NextAt: next.At.Round(time.Second), Held: next.Held, Failure: fmt.Sprintf("%.*s", longestFailure, n.plan.Failure),
	}
	if heard, heartbeat := n.Heard(); n.Quiet() {
		described.SilentSince, described.NeverHeard = heard.Round(time.Second), !heartbeat
	}
	return described
}

// Gauges is the state that metrics show.
type Gauges struct {
	Leading, Blind bool
	BlindTime      time.Duration
	Zones          map[string]zones.Count
	Holds          []records.Hold
	HeldNodes      map[records.Cause]int
	QueueDepths    [action.ClassCount]int
	StaleWatches   [kube.ResourceCount]bool

	DegradedNodes, OutOfServiceNodes, AwaitingTaint, StuckPods, DroppedEvents, FollowedNodes, PodWatches int

	Policies                                  map[string]api.Status
	PoliciesUnreadable                        bool
	ScopedPauses, PausedNodes, UnhealthyNodes int
}

// Gauges costs a walk over the zones and the troubled nodes.
func (e *Engine) Gauges() Gauges {
	g := Gauges{
		Leading: e.leading(), Blind: e.monitor.Blind(), BlindTime: e.monitor.Lost(), Holds: e.holds.Active(),
		Zones: e.zones.Censuses(), HeldNodes: map[records.Cause]int{}, DroppedEvents: e.events.Dropped,
	}
	pauses, _ := e.holds.Scoped.InForce()
	g.Policies, g.PoliciesUnreadable, g.ScopedPauses, g.PausedNodes = e.policyStatus.Statuses(), e.holds.Policies.Problem() != "", len(pauses), e.zones.Paused()
	g.FollowedNodes, g.PodWatches = e.podWatch.Counts()
	for _, n := range e.troubled {
		if held := cmp.Or(n.plan.Outlook().Held, n.fenced.Held); held != nil {
			g.HeldNodes[held.Cause]++
		}
		if e.degraded.Assessment(&n.badTime).Degraded {
			g.DegradedNodes++
		}
		if n.timing.Findings().Rule != nil {
			g.UnhealthyNodes++
		}
		if plan.LeftOutOfService(n.Object) {
			g.OutOfServiceNodes++
		}
		if g.StuckPods += plan.StuckPods(n.TrackedNode); plan.AwaitsTaint(n.Object) {
			g.AwaitingTaint++
		}
	}
	for resource := range kube.ResourceCount {
		g.StaleWatches[resource] = e.stale(resource)
	}
	for class := range action.ClassCount {
		g.QueueDepths[class] = e.sender.queues[class].Len()
	}
	g.QueueDepths[action.Events] = e.events.Len()
	return g
}
