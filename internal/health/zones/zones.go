// Package zones counts each zone's unhealthy nodes, turns that into a rate, and has
// nodes take turns at that rate.
package zones

import (
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Zones holds every zone.
type Zones struct {
	Rates
	monitor  *reachability.Monitor
	liveness *liveness.Tracker
	emit     journal.Stream
	// onTurn is told of a node whose turn may have come.
	onTurn func(node string)

	byKey map[string]*Zone
	// counted leaves out the nodes that are excluded from disruption checks.
	counted, everyone Count
	paused            int
}

// Zone is the nodes with one zone key.
type Zone struct {
	key string
	// members includes the nodes that census leaves out.
	members, pausedMembers, degradedTaints int
	census                                 Count
	state                                  records.ZoneState
	// vacated says that one of its queues lost its last node, at emptied.
	vacated bool
	emptied time.Time

	drains *Queue
	// queues has the zone's own under "", and one for each policy with a rate.
	queues map[string]*queue
}

// queue is where some of a zone's nodes wait to lose their pods.
type queue struct {
	name  string
	seats int
	// lines has the zone's one Pacer of Drains.
	lines [QueueKindCount]*Queue
	// landing is when the NoExecute taint that is on its way was sent, and unsure
	// until when one that failed might still show up.
	landing, unsure time.Time
	pace            Pace
	// released is when the latest turn in the Backlog began.
	released time.Time
}

// Membership is a node's place in its zone.
type Membership struct {
	*Zone
	*queue
	// node is the version that the counts include.
	node             *kube.Node
	excluded, paused bool
	// turn is when its latest turn in the Backlog began.
	turn time.Time
}

// New returns Zones without nodes.
func New(flags records.Settings, s *reachability.Monitor, tracker *liveness.Tracker, emit journal.Stream, onTurn func(node string)) *Zones {
	rates := Rates{Rate: flags.EvictionRate, SecondaryRate: flags.SecondaryEvictionRate, LargeSize: flags.LargeClusterSize, UnhealthyShare: flags.UnhealthyZoneThreshold}
	return &Zones{Rates: rates, monitor: s, liveness: tracker, emit: emit, onTurn: onTurn, byKey: map[string]*Zone{}}
}

// Place counts a node as it now is, or takes it out if it is gone.
func (zs *Zones) Place(seat *Membership, n *cache.NodeInfo) {
	old, queueName := seat.node, ""
	if n.Settings.Rate != nil {
		queueName = n.Settings.Policy
	}
	if old != nil {
		if n.Object == nil || n.Object.Zone != old.Zone || queueName != seat.name {
			zs.SetQueues(seat, [QueueKindCount]bool{})
		}
		zs.count(seat, -1)
		if seat.seats == 0 {
			seat.vacated, seat.emptied = true, zs.monitor.Now()
		}
	}
	if seat.node = n.Object; n.Object == nil {
		return
	}
	if seat.Zone = zs.byKey[n.Object.Zone]; seat.Zone == nil {
		seat.Zone = &Zone{key: n.Object.Zone, state: records.ZoneNormal, drains: newPacer(), queues: map[string]*queue{}}
		zs.byKey[seat.key] = seat.Zone
	}
	if seat.queue = seat.queues[queueName]; seat.queue == nil {
		seat.queue = &queue{name: queueName, lines: [QueueKindCount]*Queue{TaintQueue: newPacer(), BacklogQueue: newPacer(), DrainQueue: seat.drains}}
		seat.queues[queueName] = seat.queue
	}
	seat.excluded, seat.paused = n.Excluded(), n.Pause != nil
	zs.count(seat, 1)
	// Whoever added a taint, ours are spaced from it. That carries the rate across a failover.
	for _, clock := range n.Clocks {
		switch {
		case !taints.IsLifecycle(clock.Taint):
		case old == nil:
			seat.lines[TaintQueue].land(clock.Since)
		case !slices.ContainsFunc(old.Taints, taints.IsLifecycle) && n.Object.Ready != v1.ConditionTrue:
			seat.lines[TaintQueue].land(zs.monitor.Now())
		}
	}
}

func (zs *Zones) count(seat *Membership, delta int) {
	seat.seats += delta
	if seat.members += delta; slices.ContainsFunc(seat.node.Taints, taints.IsDegraded) {
		seat.degradedTaints += delta
	}
	censuses := []*Count{&zs.everyone, &zs.counted, &seat.census}
	if seat.paused {
		zs.paused, seat.pausedMembers = zs.paused+delta, seat.pausedMembers+delta
		return
	} else if seat.excluded {
		censuses = censuses[:1]
	}
	for _, census := range censuses {
		if census.Nodes += delta; seat.node.Ready != v1.ConditionTrue {
			census.Unhealthy += delta
		}
	}
}

// Counted returns the number of nodes that are not excluded from disruption checks.
func (zs *Zones) Counted() int { return zs.counted.Nodes }

// Paused returns the number of nodes under a scoped pause, which no census has.
func (zs *Zones) Paused() int { return zs.paused }

// Everyone returns the number of nodes that are not under a scoped pause.
func (zs *Zones) Everyone() int { return zs.everyone.Nodes }

// Unpaused returns the same for one zone.
func (zs *Zones) Unpaused(zone string) int {
	if z := zs.byKey[zone]; z != nil {
		return z.members - z.pausedMembers
	}
	return 0
}

// Counts reports whether a node is part of the Cluster census: where all are excluded, all but the paused are.
func (zs *Zones) Counts(n *cache.NodeInfo) bool {
	return !n.Excluded() || zs.counted.Nodes == 0 && n.Pause == nil
}

// Cluster returns the census that says whether every zone is in FullDisruption.
func (zs *Zones) Cluster() Count {
	if zs.counted.Nodes == 0 {
		return zs.everyone
	}
	return zs.counted
}

// Size returns a zone's number of nodes, and of those with the degraded taint.
func (z *Zone) Size() (nodes, degradedTaints int) { return z.members, z.degradedTaints }

// Judge tells of changed states, and drops empty queues and zones once their last taint no longer bears on the next.
func (zs *Zones) Judge() {
	var changed []string
	for key, z := range zs.byKey {
		if state := zs.State(z.census); state != z.state {
			z.state, changed = state, append(changed, key)
		} else if z.vacated && zs.monitor.Now().Sub(z.emptied) > max(Spacing(zs.Rate), Spacing(zs.SecondaryRate)) {
			maps.DeleteFunc(z.queues, func(_ string, q *queue) bool { return q.seats == 0 && q.landing.IsZero() })
			if z.vacated = z.members == 0; len(z.queues) == 0 {
				delete(zs.byKey, key)
			}
		}
	}
	slices.Sort(changed)
	for _, key := range changed {
		zs.emit(journal.Transition{Kind: journal.ZoneChanged, Zone: new(zs.describe(zs.byKey[key]))})
	}
}

func (zs *Zones) describe(z *Zone) records.Zone {
	return records.Zone{
		Name: DisplayName(z.key), State: zs.State(z.census), Nodes: z.census.Nodes, Unhealthy: z.census.Unhealthy, Rate: zs.RateIn(z.census, zs.Cluster()),
	}
}

// Describe returns the zones that have nodes, in order.
func (zs *Zones) Describe() []records.Zone {
	described := []records.Zone{}
	for _, key := range slices.Sorted(maps.Keys(zs.byKey)) {
		if z := zs.byKey[key]; z.members > 0 {
			described = append(described, zs.describe(z))
		}
	}
	return described
}

// Censuses returns each zone's by its key.
func (zs *Zones) Censuses() map[string]Count {
	censuses := map[string]Count{}
	for key, z := range zs.byKey {
		censuses[key] = z.census
	}
	return censuses
}
