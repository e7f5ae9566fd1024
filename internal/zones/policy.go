// Package zones holds the disruption states of zones, their eviction rates and
// the queues in which nodes wait for their turn.
package zones

import (
	"strings"
	"time"
)

// State is a zone's degree of disruption.
type State string

// The states.
const (
	Normal            State = "Normal"
	PartialDisruption State = "PartialDisruption"
	FullDisruption    State = "FullDisruption"
)

// Count is a census of the nodes that are not excluded from disruption checks.
type Count struct{ Nodes, Unhealthy int }

// Down reports whether there are nodes and none is Ready.
func (c Count) Down() bool { return c.Nodes > 0 && c.Unhealthy >= c.Nodes }

// Doubting returns the census with more nodes counted as unhealthy.
func (c Count) Doubting(late int) Count { return Count{c.Nodes, c.Unhealthy + late} }

// Policy turns a census into a rate.
type Policy struct {
	Rate, SecondaryRate float64
	LargeSize           int
	UnhealthyShare      float64
}

// State classifies a zone.
func (p Policy) State(zone Count) State {
	const fewestForPartial = 3
	switch {
	case zone.Down():
		return FullDisruption
	case zone.Unhealthy >= fewestForPartial && float64(zone.Unhealthy)/float64(zone.Nodes) >= p.UnhealthyShare:
		return PartialDisruption
	}
	return Normal
}

// RateIn returns the nodes a second that may get a NoExecute taint in a zone of a cluster.
func (p Policy) RateIn(zone, cluster Count) float64 {
	switch {
	case cluster.Down():
		return 0
	case p.State(zone) != PartialDisruption:
		return p.Rate
	case zone.Nodes > p.LargeSize:
		return p.SecondaryRate
	}
	return 0
}

// Spacing returns the time between two nodes at a rate; 0 for a rate of 0.
func Spacing(rate float64) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	if rate <= 0 {
		return 0
	}
	return time.Duration(min(float64(time.Second)/rate, float64(century)))
}

// DisplayName turns a zone key, which holds a NUL byte, into region/zone.
func DisplayName(key string) string {
	if key == "" {
		return "<none>"
	}
	return strings.Trim(strings.Replace(key, ":\x00:", "/", 1), "/")
}
