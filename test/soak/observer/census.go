package observer

import (
	"slices"
	"time"
)

// fewestForBrake is the number of nodes below which there is neither a partial disruption nor a mass silence.
const fewestForBrake = 3

// census leans towards no brake: a node in doubt counts if it is up, and not if it is down.
type census struct{ down, up int }

func (c census) reaches(share float64) bool {
	return c.down >= fewestForBrake && float64(c.down) >= share*float64(c.down+c.up)
}

// counts says whether the controller must, and whether it may, have counted a node towards the brakes.
func (o *Observer) counts(node string) (surely, maybe bool) {
	all := o.settingsOf(node)
	return !all.maybe(settings.isExcluded) && !o.maybePausedAlone(node),
		!all.surely(settings.isExcluded) && !o.surelyPausedAlone(node)
}

// partlyDisrupted reports whether a zone has been so at every time since the given one.
func (o *Observer) partlyDisrupted(zone string, since time.Time) bool {
	var c census
	// A zone that is wholly lost has the normal rate.
	survivor := false
	for name, history := range o.nodes {
		states := history.statesSince(since)
		if !slices.ContainsFunc(states, func(node nodeState) bool { return node.exists() && node.zone() == zone }) {
			continue
		}
		switch surely, maybe := o.counts(name); {
		case maybe && slices.ContainsFunc(states, nodeState.ready):
			c.up++
			survivor = survivor || surely && every(states, nodeState.ready)
		case surely && every(states, nodeState.exists):
			c.down++
		}
	}
	return survivor && c.reaches(o.rules.UnhealthyShare)
}

// massSilent reports whether the silent nodes are enough, against those heard since the given time.
func (o *Observer) massSilent(silent []string, since time.Time) bool {
	var c census
	for name, history := range o.nodes {
		switch surely, maybe := o.counts(name); {
		case !slices.Contains(silent, name):
			if maybe && history.heardSince(since) {
				c.up++
			}
		case surely:
			c.down++
		}
	}
	return c.reaches(o.rules.MassSilenceShare)
}
