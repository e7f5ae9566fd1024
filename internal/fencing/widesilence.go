package fencing

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

// alwaysAllowed is the number of a zone's nodes that may be silent without pointing to the network.
const alwaysAllowed = 2

// wideSilence follows whether so many nodes are silent that the network is the likelier cause.
type wideSilence struct {
	// cluster is about half of all nodes, and zones about a fifth of each zone's.
	cluster period
	zones   map[string]period
	// countedAt and revision say when the nodes were last counted.
	countedAt time.Time
	revision  uint64
}

// census counts the nodes that are not heard. Paused nodes are expected to be down, and are left out.
type census struct{ silent, off int }

// followWideSilence counts the silent nodes again, if any has changed or a tick has passed.
func (c *Controller) followWideSilence() {
	s := &c.silence
	now := c.now()
	if len(c.machines) == 0 || s.revision == c.Liveness.Revision() && now.Sub(s.countedAt) < engine.Tick {
		return
	}
	s.countedAt = now
	s.revision = c.Liveness.Revision()

	var all census
	byZone := map[string]census{}
	var silentAndOn []*machine
	for node, silent := range c.Liveness.MaybeSilent() {
		if node.Pause != nil {
			continue
		}
		m := c.machines[node.Name]
		inZone := byZone[node.Object.Zone]
		switch {
		case m != nil && m.knownOff():
			all.off++
			inZone.off++
		case silent:
			all.silent++
			inZone.silent++
		}
		byZone[node.Object.Zone] = inZone
		if m != nil && (silent || m.missed()) && m.mayBeOn() {
			silentAndOn = append(silentAndOn, m)
		}
	}

	clusterChanged := s.cluster.follow(2*all.silent > c.Zones.UnpausedNodes()-all.off, now)
	zonesChanged := c.followZones(byZone)
	togetherChanged := c.followSilentTogether(silentAndOn)
	if clusterChanged || zonesChanged || togetherChanged {
		c.enqueueAll(c.busy)
	}
}

// followZones reports whether any zone has begun or ceased to be too silent.
func (c *Controller) followZones(counts map[string]census) (changed bool) {
	next := map[string]period{}
	for zone := range sets.KeySet(counts).Union(sets.KeySet(c.silence.zones)) {
		count, state := counts[zone], c.silence.zones[zone]
		size := c.Zones.UnpausedNodesIn(zone)
		if state.follow(count.silent > alwaysAllowed && 5*count.silent > size-count.off, c.now()) {
			changed = true
		}
		if state != (period{}) && size > 0 {
			next[zone] = state
		}
	}
	c.silence.zones = next
	return changed
}

// followSilentTogether finds the machines that are among more than maxSilentTogether that fell
// silent within two renewal intervals. A rack's switch does that, and no fault of the machines does.
func (c *Controller) followSilentTogether(silentAndOn []*machine) (changed bool) {
	slices.SortFunc(silentAndOn, func(a, b *machine) int { return a.lastHeard().Compare(b.lastHeard()) })
	largestGroup := map[*machine]int{}
	end := 0
	for start, first := range silentAndOn {
		windowEnds := first.lastHeard().Add(2 * first.renewalInterval())
		grewFrom := end
		for end < len(silentAndOn) && !silentAndOn[end].lastHeard().After(windowEnds) {
			end++
		}
		if end == grewFrom {
			// This group is a part of the one before.
			continue
		}
		for _, m := range silentAndOn[start:end] {
			largestGroup[m] = max(largestGroup[m], end-start)
		}
	}
	for _, m := range c.busy {
		tooMany := largestGroup[m] > m.node.Settings.PowerLimits().MaxSilentTogether
		if m.silentTogether.follow(tooMany, c.now()) {
			changed = true
		}
	}
	return changed
}

// knownOff reports whether the machine was last known to be off, however old the proof.
// It is no sign of trouble in the network.
func (m *machine) knownOff() bool {
	releasedEarlier := m.node.FoundUnknown() && m.hasOurTaint() && m.powerState() != power.On
	return m.status.Proof != "" || releasedEarlier
}

// mayBeOn reports whether a device says On, or gives no answer. A rack's switch often carries its BMCs too.
func (m *machine) mayBeOn() bool {
	state := m.powerState()
	noAnswer := state == power.Unknown && (len(m.devices) > 0 || m.node.Settings.Repair != nil)
	return !m.knownOff() && (noAnswer || state == power.On || m.witnessesHearIt())
}
