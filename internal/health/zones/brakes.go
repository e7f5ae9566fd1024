package zones

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// Pace is the rate that applies to one node.
type Pace struct {
	Rate float64
	// Brake says why the rate is not the normal one. It is nil if the rate is normal.
	Brake *records.Hold
}

// FullDisruption is the Brake while no node is Ready.
var FullDisruption = &records.Hold{
	Cause:  records.FullDisruption,
	Detail: "no node is Ready (FullDisruption), so there is nowhere to move pods to",
}

// Pace returns what last applied to the head of the node's TaintQueue, and so explains why the node waits.
func (m *Membership) Pace() Pace { return m.group.pace }

// SetPace records what applies to the head of the node's TaintQueue, and reports whether the Brake has changed.
func (m *Membership) SetPace(pace Pace) bool {
	previous := m.group.pace
	m.group.pace = pace
	return !ptr.Equal(previous.Brake, pace.Brake)
}

// RatesFor returns the rates for a node. PartialDisruption never makes a policy's nodes go faster than its own rate.
func (zs *Zones) RatesFor(settings *policy.NodeSettings) Rates {
	rates := zs.Rates
	if settings.EvictionRate != nil {
		rates.Rate = *settings.EvictionRate
		rates.SecondaryRate = min(*settings.EvictionRate, zs.SecondaryRate)
	}
	return rates
}

// PaceCountingLateNodes returns the Pace for a node that is about to lose its pods.
//
// Nodes that fail together do not become Unknown together, so the first of them sees a zone that looks healthy.
// The rate is therefore the lower of two: as the zone is, and as it would be if its late nodes were unhealthy.
func (zs *Zones) PaceCountingLateNodes(zone *Zone, node *liveness.TrackedNode) Pace {
	if zs.Cluster().Down() {
		return Pace{Brake: FullDisruption}
	}
	rates := zs.RatesFor(node.Settings)
	if rates.Rate == 0 && node.Settings.EvictionRate != nil {
		return stoppedBy("the evictionRate of policy " + node.Settings.Policy)
	}

	zoneWithLate, clusterWithLate := zs.countWithLateNodes(zone, node)
	rateWithoutLate := rates.RateIn(zone.included, zs.Cluster())
	rate := min(rateWithoutLate, rates.RateIn(zoneWithLate, clusterWithLate))
	if rate == 0 && rates.Rate == 0 {
		return stoppedBy("--node-eviction-rate")
	}

	// In PartialDisruption a policy's nodes are braked even at their full rate, since all groups then share one rate.
	partial := zs.State(zone.included) == records.ZonePartial || zs.State(zoneWithLate) == records.ZonePartial
	sharesRate := node.Settings.EvictionRate != nil && partial
	if rate >= rates.Rate && !sharesRate {
		return Pace{Rate: rate}
	}

	dueToLateNodes := rate < rateWithoutLate
	if dueToLateNodes && clusterWithLate.Down() {
		const detail = "all nodes are unhealthy or late, so there may be nowhere to move pods to"
		return Pace{Rate: rate, Brake: &records.Hold{Cause: records.FullDisruption, Detail: detail}}
	}
	return Pace{Rate: rate, Brake: partialDisruption(zone, rate, dueToLateNodes)}
}

// countWithLateNodes counts a zone and the cluster as if the Ready nodes that are late were unhealthy.
func (zs *Zones) countWithLateNodes(zone *Zone, dead *liveness.TrackedNode) (inZone, inCluster Count) {
	inZone = zone.included
	inCluster = zs.Cluster()
	for n, late := range zs.liveness.NotHeardSince(zs.liveness.Cutoff(dead)) {
		countedAsHealthy := n.Object.Ready == v1.ConditionTrue && zs.InClusterCount(n.NodeInfo)
		if !late || !countedAsHealthy {
			continue
		}
		inCluster.Unhealthy++
		if n.Object.Zone == zone.key && !n.Excluded() {
			inZone.Unhealthy++
		}
	}
	return inZone, inCluster
}

func stoppedBy(setting string) Pace {
	return Pace{Brake: &records.Hold{Cause: records.RateZero, Detail: setting + " is 0, so no node is tainted for eviction"}}
}

func partialDisruption(zone *Zone, rate float64, dueToLateNodes bool) *records.Hold {
	state := "unhealthy"
	if dueToLateNodes {
		state = "unhealthy or have not been heard lately"
	}
	effect := "none is tainted"
	if rate > 0 {
		effect = fmt.Sprintf("only one is tainted every %v", Spacing(rate).Round(time.Millisecond))
	}
	return &records.Hold{
		Cause: records.ZoneDisruption,
		Detail: fmt.Sprintf("so many nodes of zone %s are %s (PartialDisruption) that %s",
			DisplayName(zone.key), state, effect),
	}
}
