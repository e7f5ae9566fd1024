package observer

import (
	"slices"
	"time"
)

// fewestForBrake is the number of nodes below which there is neither a partial disruption nor a mass silence.
const fewestForBrake = 3

// census counts the nodes that are down and up. It leans towards no brake:
// a node in doubt counts if it is up, and not if it is down.
type census struct{ down, up int }

func (c census) reaches(share float64) bool {
	return c.down >= fewestForBrake && float64(c.down) >= share*float64(c.down+c.up)
}

// surelyCounts reports whether the controller must have counted a node towards the brakes.
func (o *Observer) surelyCounts(node string) bool {
	return !o.settingsOf(node).maybe(settings.isExcluded) && !o.maybePausedAlone(node)
}

// maybeCounts reports whether the controller may have counted a node towards the brakes.
func (o *Observer) maybeCounts(node string) bool {
	return !o.settingsOf(node).surely(settings.isExcluded) && !o.surelyPausedAlone(node)
}

// partlyDisrupted reports whether a zone has been so at every time since the given one.
// That needs a survivor, because a zone that is wholly lost has the normal rate.
func (o *Observer) partlyDisrupted(zone string, since time.Time) bool {
	inZone := func(node nodeState) bool { return node.exists() && node.zone() == zone }
	var c census
	hasSurvivor := false
	for name, history := range o.nodes {
		states := history.statesSince(since)
		if !slices.ContainsFunc(states, inZone) {
			continue
		}
		if o.maybeCounts(name) && slices.ContainsFunc(states, nodeState.ready) {
			c.up++
		} else if o.surelyCounts(name) && every(states, nodeState.exists) {
			c.down++
		}
		if o.surelyCounts(name) && every(states, nodeState.ready) {
			hasSurvivor = true
		}
	}
	return hasSurvivor && c.reaches(o.rules.UnhealthyShare)
}

// massSilent reports whether the silent nodes are enough, against those heard since the given time.
func (o *Observer) massSilent(silent []string, since time.Time) bool {
	var c census
	for name, history := range o.nodes {
		isSilent := slices.Contains(silent, name)
		if isSilent && o.surelyCounts(name) {
			c.down++
		}
		if !isSilent && o.maybeCounts(name) && history.heardSince(since) {
			c.up++
		}
	}
	return c.reaches(o.rules.MassSilenceShare)
}
