package metrics

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// clusterCauses are the causes of the holds on the whole cluster.
var clusterCauses = []records.Cause{
	records.Paused, records.MassSilence, records.FullDisruption, records.PoliciesUnreadable,
}

// Publish sets the gauges.
func (m *Metrics) Publish(g engine.Gauges) {
	// A dry run must not hide from alerts that nobody acts.
	m.leading.Set(oneIf(g.Leading && !m.dryRun))
	m.blind.Set(oneIf(g.Blind))
	m.degradedNodes.Set(float64(g.DegradedNodes))
	m.outOfService.Set(float64(g.OutOfServiceNodes))
	m.stuckPods.Set(float64(g.StuckPods))
	m.followedNodes.Set(float64(g.FollowedNodes))
	m.podWatches.Set(float64(g.PodWatches))
	m.blindSeconds.Add(max(g.BlindTime-m.published.BlindTime, 0).Seconds())
	m.droppedEvents.Add(float64(g.DroppedEvents - m.published.DroppedEvents))
	for class := action.LeaseChecks; class < action.ClassCount; class++ {
		m.queueDepth.WithLabelValues(class.String()).Set(float64(g.QueueDepths[class]))
	}
	m.queueDepth.WithLabelValues("zone_tainting").Set(float64(g.AwaitingTaint))
	for resource := range kube.ResourceCount {
		m.watchStale.WithLabelValues(resource.String()).Set(oneIf(g.StaleWatches[resource]))
	}
	for _, cause := range clusterCauses {
		active := slices.ContainsFunc(g.Holds, func(hold records.Hold) bool { return hold.Cause == cause })
		m.holdActive.WithLabelValues(string(cause)).Set(oneIf(active))
	}
	for _, cause := range records.Causes {
		m.heldNodes.WithLabelValues(string(cause)).Set(float64(g.HeldNodes[cause]))
	}
	m.publishPolicies(g)
	if g.Leading {
		m.publishZones(g)
	}
	m.published = g
}

func (m *Metrics) publishPolicies(g engine.Gauges) {
	m.policiesUnreadable.Set(oneIf(g.PoliciesUnreadable))
	m.unhealthyNodes.Set(float64(g.UnhealthyNodes))
	m.scopedPauses.Set(float64(g.ScopedPauses))
	m.pausedNodes.Set(float64(g.PausedNodes))
	for name, status := range g.Policies {
		if g.Leading {
			m.policyNodes.WithLabelValues(name).Set(float64(status.Nodes))
			unworkable := meta.IsStatusConditionFalse(status.Conditions, api.Workable)
			m.policyUnworkable.WithLabelValues(name).Set(oneIf(unworkable))
		}
	}
	for name := range m.published.Policies {
		if _, exists := g.Policies[name]; !exists {
			m.policyNodes.Delete(map[string]string{"policy": name})
			m.policyUnworkable.Delete(map[string]string{"policy": name})
			m.gaps.Delete(map[string]string{"policy": name})
			delete(m.gapsOf, name)
		}
	}
}

func (m *Metrics) publishZones(g engine.Gauges) {
	for zone, count := range g.Zones {
		health := 100.0
		if count.Nodes > 0 {
			health *= float64(count.Nodes-count.Unhealthy) / float64(count.Nodes)
		}
		m.zoneHealth.WithLabelValues(zone).Set(health)
		m.zoneSize.WithLabelValues(zone).Set(float64(count.Nodes))
		m.zoneUnhealthy.WithLabelValues(zone).Set(float64(count.Unhealthy))
		// This creates the series, so that a rate shows the zone's first eviction.
		m.evictions.WithLabelValues(zone)
	}
	for zone := range m.published.Zones {
		if _, exists := g.Zones[zone]; !exists {
			labels := map[string]string{"zone": zone}
			m.zoneHealth.Delete(labels)
			m.zoneSize.Delete(labels)
			m.zoneUnhealthy.Delete(labels)
			m.evictions.Delete(labels)
		}
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
