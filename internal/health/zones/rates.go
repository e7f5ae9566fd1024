package zones

import (
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// fewestForPartial is the number of unhealthy nodes below which no zone is in PartialDisruption.
const fewestForPartial = 3

// Count is a number of nodes, and how many of them are not Ready.
type Count struct {
	Nodes     int
	Unhealthy int
}

// Down reports whether there are nodes and none is Ready.
func (c Count) Down() bool { return c.Nodes > 0 && c.Unhealthy >= c.Nodes }

func (c *Count) add(node *kube.Node, delta int) {
	c.Nodes += delta
	if node.Ready != v1.ConditionTrue {
		c.Unhealthy += delta
	}
}

// Rates holds the flags that turn a Count into a rate.
type Rates struct {
	// Rate is --node-eviction-rate, in nodes a second.
	Rate float64
	// SecondaryRate is --secondary-node-eviction-rate.
	SecondaryRate float64
	// LargeSize is --large-cluster-size-threshold.
	LargeSize int
	// UnhealthyShare is --unhealthy-zone-threshold.
	UnhealthyShare float64
}

// State classifies a zone.
func (r Rates) State(zone Count) records.ZoneState {
	if zone.Down() {
		return records.ZoneFull
	}
	if zone.Unhealthy < fewestForPartial {
		return records.ZoneNormal
	}
	if float64(zone.Unhealthy)/float64(zone.Nodes) >= r.UnhealthyShare {
		return records.ZonePartial
	}
	return records.ZoneNormal
}

// RateIn returns how many nodes a second may get a NoExecute taint in a zone of a cluster.
// A zone that is wholly down has the normal rate, since other zones can take its pods.
func (r Rates) RateIn(zone, cluster Count) float64 {
	switch {
	case cluster.Down():
		return 0
	case r.State(zone) != records.ZonePartial:
		return r.Rate
	case zone.Nodes > r.LargeSize:
		return r.SecondaryRate
	default:
		return 0
	}
}

// Spacing returns the time between two nodes at a rate, or 0 for a rate of 0.
func Spacing(rate float64) time.Duration {
	// The limit keeps a tiny rate from overflowing a Duration.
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
