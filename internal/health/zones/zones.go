// Package zones limits how fast the nodes of each zone lose their pods.
//
// When much of a zone is unhealthy at once, the cause is more likely the network than the nodes, and evictions would
// do harm. So each zone's nodes are counted (membership.go), and the share that is unhealthy gives the zone's state
// and rate, by the same rules as in kube-controller-manager (rates.go). Nodes that are merely late can lower that rate
// too (brakes.go).
//
// Nodes wait in their zone's queues (queue.go). The node at the head of a queue may go once enough time has passed
// since the previous node's write took effect (pacing.go).
package zones

import (
	"maps"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Zones holds every zone of the cluster.
type Zones struct {
	Rates
	monitor  *reachability.Monitor
	liveness *liveness.Tracker
	emit     journal.Stream
	// enqueue asks for a new plan for a node at the head of a queue. It ignores the empty name.
	enqueue func(node string)

	byKey map[string]*Zone
	// unpaused counts the nodes that are not under a scoped pause.
	unpaused Count
	// included counts those of them that are not excluded from disruption checks either.
	included    Count
	pausedNodes int
}

// Zone is the nodes that have one zone key.
type Zone struct {
	key   string
	state records.ZoneState
	// included counts the nodes that decide the state. The other counts are of all nodes.
	included       Count
	nodes          int
	pausedNodes    int
	degradedTaints int

	// groups has the zone's own group under "", and one for each policy that has a rate.
	groups map[string]*rateGroup
	// drains is shared by all groups, so that a zone drains one node at a time.
	drains *Queue

	// needsCleanup says that one of the groups lost its last node, at emptiedAt.
	needsCleanup bool
	emptiedAt    time.Time
}

// New returns Zones without nodes. It calls enqueue with each node that may have become free to go.
func New(
	flags records.Settings,
	monitor *reachability.Monitor,
	tracker *liveness.Tracker,
	emit journal.Stream,
	enqueue func(node string),
) *Zones {
	return &Zones{
		Rates: Rates{
			Rate:           flags.EvictionRate,
			SecondaryRate:  flags.SecondaryEvictionRate,
			LargeSize:      flags.LargeClusterSize,
			UnhealthyShare: flags.UnhealthyZoneThreshold,
		},
		monitor:  monitor,
		liveness: tracker,
		emit:     emit,
		enqueue:  enqueue,
		byKey:    map[string]*Zone{},
	}
}

// IncludedNodes returns the number of nodes that are not excluded from disruption checks.
func (zs *Zones) IncludedNodes() int { return zs.included.Nodes }

// PausedNodes returns the number of nodes under a scoped pause, which no Count includes.
func (zs *Zones) PausedNodes() int { return zs.pausedNodes }

// UnpausedNodes returns the number of nodes that are not under a scoped pause.
func (zs *Zones) UnpausedNodes() int { return zs.unpaused.Nodes }

// UnpausedNodesIn returns the number of a zone's nodes that are not under a scoped pause.
func (zs *Zones) UnpausedNodesIn(key string) int {
	zone := zs.byKey[key]
	if zone == nil {
		return 0
	}
	return zone.nodes - zone.pausedNodes
}

// Cluster returns the Count that says whether every zone is in FullDisruption. If all nodes
// are excluded from disruption checks, it includes them all the same, but for the paused ones.
func (zs *Zones) Cluster() Count {
	if zs.included.Nodes == 0 {
		return zs.unpaused
	}
	return zs.included
}

// InClusterCount reports whether a node is part of the Count that Cluster returns.
func (zs *Zones) InClusterCount(n *cache.NodeInfo) bool {
	if zs.included.Nodes == 0 {
		return n.Pause == nil
	}
	return !n.Excluded()
}

// Size returns the number of the zone's nodes, and of those that have the degraded taint.
func (z *Zone) Size() (nodes, degradedTaints int) { return z.nodes, z.degradedTaints }

// Update reports each zone whose state has changed, and drops groups and zones that have no nodes.
func (zs *Zones) Update() {
	var changed []string
	for key, zone := range zs.byKey {
		state := zs.State(zone.included)
		if state == zone.state {
			zs.cleanUp(zone)
			continue
		}
		zone.state = state
		changed = append(changed, key)
	}
	slices.Sort(changed)
	for _, key := range changed {
		described := zs.describe(zs.byKey[key])
		zs.emit(journal.Transition{Kind: journal.ZoneChanged, Zone: &described})
	}
}

// cleanUp keeps an empty group for as long as its last taint could delay the next, since a node may yet join it.
func (zs *Zones) cleanUp(zone *Zone) {
	if !zone.needsCleanup {
		return
	}
	longestSpacing := max(Spacing(zs.Rate), Spacing(zs.SecondaryRate))
	if zs.monitor.Now().Sub(zone.emptiedAt) <= longestSpacing {
		return
	}
	maps.DeleteFunc(zone.groups, func(_ string, group *rateGroup) bool {
		return group.nodes == 0 && group.taintInFlight.IsZero()
	})
	zone.needsCleanup = zone.nodes == 0
	if len(zone.groups) == 0 {
		delete(zs.byKey, zone.key)
	}
}

func (zs *Zones) describe(zone *Zone) records.Zone {
	return records.Zone{
		Name:      DisplayName(zone.key),
		State:     zs.State(zone.included),
		Nodes:     zone.included.Nodes,
		Unhealthy: zone.included.Unhealthy,
		Rate:      zs.RateIn(zone.included, zs.Cluster()),
	}
}

// Describe returns the zones that have nodes, in the order of their keys.
func (zs *Zones) Describe() []records.Zone {
	described := []records.Zone{}
	for _, key := range slices.Sorted(maps.Keys(zs.byKey)) {
		zone := zs.byKey[key]
		if zone.nodes > 0 {
			described = append(described, zs.describe(zone))
		}
	}
	return described
}

// CountsByZone returns each zone's Count by its key.
func (zs *Zones) CountsByZone() map[string]Count {
	counts := map[string]Count{}
	for key, zone := range zs.byKey {
		counts[key] = zone.included
	}
	return counts
}
