package zones

import (
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

// Count is a census of the nodes that are not excluded from disruption checks.
type Count struct{ Nodes, Unhealthy int }

// Down reports whether there are nodes and none is Ready.
func (c Count) Down() bool { return c.Nodes > 0 && c.Unhealthy >= c.Nodes }

// Rates turns a census into a rate.
type Rates struct {
	Rate, SecondaryRate float64
	LargeSize           int
	UnhealthyShare      float64
}

// State classifies a zone.
func (r Rates) State(zone Count) records.ZoneState {
	const fewestForPartial = 3
	switch {
	case zone.Down():
		return records.ZoneFull
	case zone.Unhealthy >= fewestForPartial && float64(zone.Unhealthy)/float64(zone.Nodes) >= r.UnhealthyShare:
		return records.ZonePartial
	}
	return records.ZoneNormal
}

// RateIn returns the nodes a second that may get a NoExecute taint in a zone of a cluster.
func (r Rates) RateIn(zone, cluster Count) float64 {
	switch {
	case cluster.Down():
		return 0
	case r.State(zone) != records.ZonePartial:
		return r.Rate
	case zone.Nodes > r.LargeSize:
		return r.SecondaryRate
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
