package observer

import "time"

type zoneHistory struct {
	// queues has the taints of the zone's own queue under "", and those of each policy with a rate under its name.
	queues map[string][]queuedTaint
	// peakSize is the most nodes that the zone has had.
	peakSize int
}

// queuedTaint is one NoExecute taint, and the least time that it had to keep from the one before.
type queuedTaint struct {
	at      moment
	spacing time.Duration
}

func (o *Observer) zone(name string) *zoneHistory {
	if o.zones[name] == nil {
		o.zones[name] = &zoneHistory{queues: map[string][]queuedTaint{}}
	}
	return o.zones[name]
}

func (o *Observer) nodesIn(zone string) []nodeState {
	var nodes []nodeState
	for _, history := range o.nodes {
		node := history.current()
		if node.exists() && node.zone() == zone {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (o *Observer) updatePeakSize(name string) {
	zone := o.zone(name)
	zone.peakSize = max(zone.peakSize, len(o.nodesIn(name)))
}

// checkQueueRate measures from every earlier taint, so that the allowance for
// jitter is granted once and cannot add up to a higher rate.
func (o *Observer) checkQueueRate(node nodeState) {
	candidates := o.settingsOf(node.Name)
	queue := candidates[0].queue
	// A node that may have stood in either of two queues is charged to neither.
	if !candidates.surely(func(s settings) bool { return s.queue == queue }) {
		return
	}
	if queue != "" {
		o.actions[TaintedInOwnQueue]++
	}
	zone := o.zone(node.zone())
	newest := queuedTaint{at: o.now, spacing: candidates.shortest(settings.spacing)}
	zone.queues[queue] = append(zone.queues[queue], newest)
	taints := zone.queues[queue]

	var needed time.Duration
	for first := len(taints) - 2; first >= 0; first-- {
		needed += taints[first+1].spacing
		took := o.now.latest.Sub(taints[first].at.earliest)
		if took+o.rules.Jitter < needed {
			o.violate(ZoneRate, "node %s makes %d taints within %v in queue %q of zone %s",
				node.Name, len(taints)-first, took, queue, node.zone())
			return
		}
	}
}

func (o *Observer) checkZoneBrake(node nodeState) {
	// A stalled watch may hide other nodes' conditions for up to a grace period.
	since := o.decidedSince().Add(-o.rules.Grace)
	if o.partlyDisrupted(node.zone(), since) {
		o.violate(ZoneBrake, "node %s was tainted; zone %s is partly disrupted since %s",
			node.Name, node.zone(), clock(since))
	}
}
