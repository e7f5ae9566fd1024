package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/zones"
)

type zone struct {
	key string
	// members includes the nodes that census leaves out.
	members int
	census  zones.Count
	emptied time.Time
	// logged is its state as the log has it.
	logged zones.State

	tainting *zones.Queue
	// landing is when the NoExecute taint that is on its way was sent, and unsure
	// until when one that failed might still show up.
	landing, unsure time.Time
	// rate and brake are what applied to the head of tainting at the last look.
	rate  float64
	brake *records.Hold

	// backlog paces the nodes whose evictions came due while we could not act.
	backlog *zones.Queue
	// released is when the latest turn in the backlog began.
	released time.Time

	degradedTaints int
	draining       *node
	drained        time.Time
}

func (e *Engine) count(n *node, delta int) {
	z := n.zone
	z.members += delta
	if slices.ContainsFunc(n.obj.Taints, taints.IsDegraded) {
		z.degradedTaints += delta
	}
	censuses := []*zones.Count{&e.everyone, &z.census, &e.census}
	if n.obj.Excluded {
		censuses = censuses[:1]
	}
	for _, census := range censuses {
		census.Nodes += delta
		if n.obj.Ready != v1.ConditionTrue {
			census.Unhealthy += delta
		}
	}
}

// wholeCluster is the census that says whether every zone is in FullDisruption.
func (e *Engine) wholeCluster() zones.Count {
	if e.census.Nodes == 0 {
		return e.everyone
	}
	return e.census
}

func (e *Engine) logZoneStates() {
	var changed []*zone
	for _, z := range e.zones {
		if z.logged != e.zonePolicy.State(z.census) {
			changed = append(changed, z)
		}
	}
	slices.SortFunc(changed, func(a, b *zone) int { return strings.Compare(a.key, b.key) })
	for _, z := range changed {
		z.logged = e.zonePolicy.State(z.census)
		e.log.Info("Zone state changed", "zone", zones.DisplayName(z.key), "state", z.logged,
			"nodes", z.census.Nodes, "unhealthy", z.census.Unhealthy, "rate", e.zonePolicy.RateIn(z.census, e.wholeCluster()))
	}
}

// leaveZone takes a node out of the counts, and out of the queues if it is bound for another zone.
func (e *Engine) leaveZone(n *node, next string) {
	if n.obj == nil {
		return
	}
	if next != n.obj.Zone {
		e.leaveQueues(n)
	}
	e.count(n, -1)
	n.zone.emptied = e.now
}

func (e *Engine) leaveQueues(n *node) {
	e.enqueue(n.zone.tainting, n, false)
	e.enqueue(n.zone.backlog, n, false)
	n.zone.stopDraining(n)
	e.status.changed = true
}

func (e *Engine) joinZone(n *node, old *cluster.Node) {
	z := e.zones[n.obj.Zone]
	if z == nil {
		z = &zone{key: n.obj.Zone, logged: zones.Normal, tainting: zones.NewQueue(), backlog: zones.NewQueue()}
		e.zones[z.key] = z
	}
	n.zone = z
	e.count(n, 1)
	if old == nil || old.Ready != n.obj.Ready || old.Excluded != n.obj.Excluded {
		e.status.changed = true
	}

	// Whoever added a taint, ours are spaced from it. That carries the rate across a failover.
	for _, clock := range n.clocks {
		switch {
		case !taints.IsLifecycle(clock.Taint):
		case old == nil:
			z.tainting.Landed(clock.Since)
		case !slices.ContainsFunc(old.Taints, taints.IsLifecycle) && n.obj.Ready != v1.ConditionTrue:
			z.tainting.Landed(e.now)
		}
	}
}

// enqueue puts a node into a zone's queue or takes it out, and wakes a new head.
func (e *Engine) enqueue(q *zones.Queue, n *node, waiting bool) {
	head := q.Head()
	if waiting {
		q.Add(n.name)
	} else if head != "" {
		q.Remove(n.name)
	}
	if next := q.Head(); next != head && next != n.name {
		e.touch(e.nodes[next])
	}
}

// sweepZones drops empty zones once their last taint no longer bears on the next.
func (e *Engine) sweepZones() {
	if e.now.Sub(e.status.zonesSwept) < e.settings.MonitorPeriod.Duration {
		return
	}
	e.status.zonesSwept = e.now
	memory := max(zones.Spacing(e.zonePolicy.Rate), zones.Spacing(e.zonePolicy.SecondaryRate))
	for key, z := range e.zones {
		if z.members == 0 && z.landing.IsZero() && e.now.Sub(z.emptied) > memory {
			delete(e.zones, key)
		}
	}
}

// suspect reports whether a node is late, or has not been heard since the cutoff
// although it should have been.
func (e *Engine) suspect(n *node, cutoff time.Time) bool {
	return e.late(n) || n.lease != nil && n.pulse.Heard.At.Before(cutoff)
}

// waryRate returns the rate for the zone of a node that is about to be evicted:
// the lower of those with and without late nodes counted as unhealthy. If that
// is below the normal rate, it says why.
func (e *Engine) waryRate(victim *node) (float64, *records.Hold) {
	// Nodes that died with the victim may not be late yet if the grace period is short.
	var cutoff time.Time
	if victim.silent || victim.presumed {
		cutoff = e.graceStart(victim).At.Add(e.interval())
	}
	z, lateHere, lateAnywhere := victim.zone, 0, 0
	for pulse := range e.tracker.Suspects(cutoff) {
		if n := e.nodes[pulse.Name]; n.obj.Ready == v1.ConditionTrue && (!n.obj.Excluded || e.census.Nodes == 0) && e.suspect(n, cutoff) {
			lateAnywhere++
			if n.zone == z && !n.obj.Excluded {
				lateHere++
			}
		}
	}
	everywhere := e.wholeCluster().Doubting(lateAnywhere)
	plain := e.zonePolicy.RateIn(z.census, e.wholeCluster())
	rate := min(plain, e.zonePolicy.RateIn(z.census.Doubting(lateHere), everywhere))

	switch {
	case e.wholeCluster().Down():
		return 0, fullDisruptionHold()
	case rate == 0 && e.zonePolicy.Rate == 0:
		return 0, &records.Hold{Cause: records.RateZero, Detail: "--node-eviction-rate is 0"}
	case rate >= e.zonePolicy.Rate:
		return rate, nil
	case rate < plain && everywhere.Down():
		return rate, &records.Hold{Cause: records.FullDisruption, Detail: "every zone is close to FullDisruption: all nodes are unhealthy or late"}
	}
	state, effect := "is in", "no node is tainted"
	if rate < plain {
		state = "has enough late nodes to be in"
	}
	if rate > 0 {
		effect = fmt.Sprintf("one node is tainted every %v", zones.Spacing(rate).Round(time.Millisecond))
	}
	return rate, &records.Hold{
		Cause:  records.ZoneDisruption,
		Detail: fmt.Sprintf("zone %s %s PartialDisruption, so %s", zones.DisplayName(z.key), state, effect),
	}
}

func fullDisruptionHold() *records.Hold {
	return &records.Hold{Cause: records.FullDisruption, Detail: "every zone is in FullDisruption: no node is Ready, so there is nowhere to move pods to"}
}
