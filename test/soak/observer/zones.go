package observer

import "time"

type zoneHistory struct {
	// queues has the taints of the zone's own queue under "", and those of each policy with a rate under its name.
	queues   map[string][]turn
	peakSize int
}

// turn is one NoExecute taint, and the least time that it had to keep from the one before.
type turn struct {
	moment
	spacing time.Duration
}

func (o *Observer) zone(name string) *zoneHistory {
	if o.zones[name] == nil {
		o.zones[name] = &zoneHistory{queues: map[string][]turn{}}
	}
	return o.zones[name]
}

func (o *Observer) nodesIn(zone string) []nodeState {
	var nodes []nodeState
	for _, history := range o.nodes {
		if node := history.current(); node.exists() && node.zone() == zone {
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
	all := o.settingsOf(node.Name)
	queue := all[0].queue
	// A node that may have stood in either of two queues is charged to neither.
	if !all.surely(func(s settings) bool { return s.queue == queue }) {
		return
	}
	if queue != "" {
		o.actions[TaintedInOwnQueue]++
	}
	zone := o.zone(node.zone())
	turns := zone.queues[queue]
	turns = append(turns, turn{o.now, all.shortest(settings.spacing)})
	zone.queues[queue] = turns
	var needed time.Duration
	for i := len(turns) - 2; i >= 0; i-- {
		needed += turns[i+1].spacing
		if took := o.now.latest.Sub(turns[i].earliest); took+o.rules.Jitter < needed {
			o.violate(ZoneRate, "node %s makes %d taints within %v in queue %q of zone %s", node.Name, len(turns)-i, took, queue, node.zone())
			return
		}
	}
}

func (o *Observer) checkZoneBrake(node nodeState) {
	// A stalled watch may hide other nodes' conditions for up to a grace period.
	if since := o.decidedSince().Add(-o.rules.Grace); o.partlyDisrupted(node.zone(), since) {
		o.violate(ZoneBrake, "node %s was tainted; zone %s is partly disrupted since %s", node.Name, node.zone(), clock(since))
	}
}
