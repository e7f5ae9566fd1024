package observer

import "time"

type zoneHistory struct {
	taints   []moment
	peakSize int
	// brakedSince is zero unless the zone is partly disrupted.
	brakedSince time.Time
}

func (o *Observer) zone(name string) *zoneHistory {
	if o.zones[name] == nil {
		o.zones[name] = &zoneHistory{}
	}
	return o.zones[name]
}

func (o *Observer) nodesIn(zone string) []nodeState {
	var nodes []nodeState
	for _, history := range o.nodes {
		if node := history.current(); node.Node != absent && node.zone() == zone {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (o *Observer) updateBrake(name string) {
	zone, nodes := o.zone(name), o.nodesIn(name)
	zone.peakSize = max(zone.peakSize, len(nodes))
	unhealthy := 0
	for _, node := range nodes {
		if !node.ready() {
			unhealthy++
		}
	}
	partial := unhealthy >= 3 && unhealthy < len(nodes) && float64(unhealthy) >= o.rules.UnhealthyShare*float64(len(nodes))
	switch {
	case !partial:
		zone.brakedSince = time.Time{}
	case zone.brakedSince.IsZero():
		zone.brakedSince = o.now.latest
	}
}

// checkZoneRate measures from every earlier taint, so that the allowance for
// jitter is granted once and cannot add up to a higher rate.
func (o *Observer) checkZoneRate(node nodeState) {
	zone := o.zone(node.zone())
	for i := len(zone.taints) - 1; i >= 0; i-- {
		since := len(zone.taints) - i
		needed := time.Duration(float64(since) / o.rules.EvictionRate * float64(time.Second))
		if took := o.now.latest.Sub(zone.taints[i].earliest); took+o.rules.Jitter < needed {
			o.violate(ZoneRate, "node %s makes %d taints within %v in zone %s", node.Name, since+1, took, node.zone())
			break
		}
	}
	zone.taints = append(zone.taints, o.now)

	// A stalled watch may hide other nodes' conditions for up to a grace period.
	if !zone.brakedSince.IsZero() && zone.brakedSince.Add(o.rules.Grace).Before(o.decidedSince()) {
		o.violate(ZoneBrake, "node %s was tainted; zone %s is partly disrupted since %s", node.Name, node.zone(), clock(zone.brakedSince))
	}
}
