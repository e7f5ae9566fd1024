package engine

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/zones"
)

const (
	longestFailure = 400
)

// statusRecord schedules the writes of the status record.
type statusRecord struct {
	retry
	changed, busy bool
	// built is when we last looked for a difference from written.
	built, sent time.Time
	written     *records.Status
	zonesSwept  time.Time
}

func (e *Engine) nextStatus() (action.Request, bool) {
	s := &e.status
	if !e.leading() || e.settings.DryRun || s.busy || e.handover.pending {
		return none()
	}
	// The record is also the write with which we learn whether the API server takes any.
	canary := e.writesUnproven() && e.now.Sub(s.sent) >= eagerProbing
	refresh := records.Refresh
	if e.settings.RetryPeriod == 0 {
		refresh = e.statusHeartbeat()
	}
	due := e.now.Sub(s.sent) >= refresh
	// A large record is dear to build and to store.
	rest := e.settings.Freshness + time.Duration(len(e.troubled))*time.Millisecond
	if !canary && (e.backedOff(&s.retry) || !due && (!s.changed || e.now.Sub(s.built) < rest)) {
		return none()
	}
	status := e.Status()
	s.built, s.changed = e.now, false
	if !canary && !due && reflect.DeepEqual(status, s.written) {
		return none()
	}
	s.busy, s.sent, s.written = true, e.now, status

	dated := *status
	dated.Updated = e.now
	if e.settings.RetryPeriod == 0 {
		dated.Expires = e.now.Add(3 * refresh)
	}
	return action.Request{Kind: action.WriteStatus, Status: &dated, Canary: canary}, true
}

// statusHeartbeat is how often the record shows that a manager without a Lease lives.
func (e *Engine) statusHeartbeat() time.Duration {
	return min(max(e.settings.MonitorPeriod.Duration, 2*e.settings.Freshness), records.Refresh)
}

func (e *Engine) statusDone(result action.Result) {
	s := &e.status
	s.busy = false
	if s.record(result, e.now); result.Outcome == action.OK {
		return
	}
	s.written, s.changed = nil, true
	if result.Canary && e.writesUnproven() {
		e.loseSight(health.NoWrites, e.sight.wrote, result.Err)
	}
}

// Status describes the present, without the time of writing.
func (e *Engine) Status() *records.Status {
	status := &records.Status{
		Leader: e.settings.Identity, Version: e.settings.Version, Settings: e.settings.Settings,
		Zones: []records.Zone{}, Holds: e.activeHolds(), Nodes: []records.Node{},
	}
	for _, key := range slices.Sorted(maps.Keys(e.zones)) {
		if z := e.zones[key]; z.members > 0 {
			status.Zones = append(status.Zones, records.Zone{
				Name: zones.DisplayName(key), State: e.zonePolicy.State(z.census),
				Nodes: z.census.Nodes, Unhealthy: z.census.Unhealthy, Rate: e.zonePolicy.RateIn(z.census, e.wholeCluster()),
			})
		}
	}
	if e.holds.pauseProblem != "" {
		status.Warnings = append(status.Warnings, e.holds.pauseProblem)
	}
	for resource := range cluster.ResourceCount {
		if e.gates.stale[resource] {
			status.Warnings = append(status.Warnings, "the watch of "+resource.String()+" is behind; lists stand in for it")
		}
	}
	turns := e.taintTurns()
	for _, n := range sorted(e.troubled) {
		switch saw := e.evidence(n); {
		case saw == "":
		case len(status.Nodes) == records.MostNodes:
			status.OmittedNodes++
		default:
			status.Nodes = append(status.Nodes, e.describe(n, saw, turns[n.name]))
		}
	}
	return status
}

// taintTurns estimates when the nodes behind the head of a zone's queue get their taint.
func (e *Engine) taintTurns() map[string]time.Time {
	turns := map[string]time.Time{}
	for _, z := range e.zones {
		if z.rate == 0 || e.evictionHold() != nil {
			continue
		}
		at := health.Later(z.tainting.OpensAt(z.rate), e.now)
		for _, name := range z.tainting.Order() {
			turns[name], at = at, at.Add(zones.Spacing(z.rate))
		}
	}
	return turns
}

func (e *Engine) activeHolds() []records.Hold {
	holds := []records.Hold{}
	for _, hold := range []*records.Hold{e.pauseHold(), e.massSilenceHold()} {
		if hold != nil {
			holds = append(holds, *hold)
		}
	}
	if e.gates.down {
		holds = append(holds, *fullDisruptionHold())
	}
	if !e.gates.trusting {
		holds = append(holds, *e.blindHold())
	}
	return holds
}

// evidence returns what is wrong with a node; "" if nothing is worth telling.
func (e *Engine) evidence(n *node) string {
	var saw []string
	switch {
	case n.silent:
		saw = append(saw, "silent")
	case n.obj.Ready == "":
		saw = append(saw, "has never posted its status")
	case e.late(n):
		saw = append(saw, "late")
	case n.presumed:
		saw = append(saw, "Unknown at first sight")
	case n.obj.Ready == v1.ConditionUnknown:
		saw = append(saw, "renews its Lease but has not posted its status")
	}
	if n.obj.Ready == v1.ConditionFalse {
		saw = append(saw, "its kubelet reports not Ready")
	}
	switch d := &n.degraded; {
	case d.is && d.tally.Degraded():
		saw = append(saw, "degraded: "+d.tally.String())
	case d.is:
		saw = append(saw, "degraded earlier")
	}
	for _, clock := range n.clocks {
		if n.hasDeadlines && !taints.IsLifecycle(clock.Taint) {
			saw = append(saw, "has taint "+clock.Taint.ToString())
		}
	}
	if n.outOfService() {
		saw = append(saw, "is Ready but still has the taint "+v1.TaintNodeOutOfService)
	}
	if stuck := n.stuckPods(); stuck > 0 {
		saw = append(saw, podCount(stuck)+" stuck Terminating")
	}
	if len(saw) == 0 && n.outlook.failure != "" {
		return "a write fails"
	}
	return strings.Join(saw, "; ")
}

// outOfService reports whether a node is back, and somebody has yet to take their taint off.
func (n *node) outOfService() bool {
	return n.obj.Ready == v1.ConditionTrue && slices.ContainsFunc(n.obj.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeOutOfService })
}

// stuckPods counts the deleted pods that no kubelet is there to finish.
func (n *node) stuckPods() (count int) {
	for _, p := range n.pods {
		if n.overdue && n.obj.Ready == v1.ConditionUnknown && p.obj.Terminating {
			count++
		}
	}
	return count
}

func (e *Engine) describe(n *node, saw string, turn time.Time) records.Node {
	described := records.Node{
		Name: n.name, Zone: zones.DisplayName(n.obj.Zone), Ready: string(cmp.Or(n.obj.Ready, "None")),
		Saw: saw, Degraded: n.degraded.is, Clocks: n.clocks,
		Next: n.outlook.next, NextAt: n.outlook.at.Round(time.Second), Held: n.outlook.held,
		Failure: strings.ToValidUTF8(n.outlook.failure[:min(len(n.outlook.failure), longestFailure)], ""),
	}
	if n.outlook.next == taintInTurn {
		described.NextAt = turn.Round(time.Second)
	}
	if n.pulse.Quiet() {
		described.SilentSince, described.NeverHeard = n.pulse.Heard.At.Round(time.Second), !n.heard
	}
	return described
}

// Gauges is the state that metrics show.
type Gauges struct {
	Leading, Blind                              bool
	BlindTime                                   time.Duration
	Zones                                       map[string]zones.Count
	Holds                                       []records.Hold
	HeldNodes                                   map[records.Cause]int
	DegradedNodes, OutOfServiceNodes, StuckPods int
	QueueDepths                                 [ClassCount]int
	// AwaitingTaint counts the nodes in the zone queues.
	AwaitingTaint int
	StaleWatches  [cluster.ResourceCount]bool
	DroppedEvents int
}

// Gauges costs a walk over the zones and the troubled nodes.
func (e *Engine) Gauges() Gauges {
	g := Gauges{
		Leading: e.leading(), Blind: e.gates.blind, BlindTime: e.sight.Lost(e.now), Holds: e.activeHolds(),
		Zones: map[string]zones.Count{}, HeldNodes: map[records.Cause]int{},
		StaleWatches: e.gates.stale, DroppedEvents: e.events.dropped,
	}
	for key, z := range e.zones {
		g.Zones[key] = z.census
	}
	for _, n := range e.troubled {
		if n.outlook.held != nil {
			g.HeldNodes[n.outlook.held.Cause]++
		}
		if n.degraded.is {
			g.DegradedNodes++
		}
		if n.outOfService() {
			g.OutOfServiceNodes++
		}
		g.StuckPods += n.stuckPods()
		if n.awaitsNoExecute() {
			g.AwaitingTaint++
		}
	}
	for class := range ClassCount {
		g.QueueDepths[class] = e.queues[class].len()
	}
	g.QueueDepths[Events] = e.events.len()
	return g
}
