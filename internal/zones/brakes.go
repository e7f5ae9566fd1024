package zones

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

// Pace is a zone's rate for one node, and the brake that keeps it below the normal one, if any.
type Pace struct {
	Rate  float64
	Brake *records.Hold
}

// FullDisruption is the brake while no node is Ready.
var FullDisruption = &records.Hold{Cause: records.FullDisruption, Detail: "every zone is in FullDisruption: no node is Ready, so there is nowhere to move pods to"}

// Pace returns what applied to the head of the Taints line at the last look.
func (z *Zone) Pace() Pace { return z.pace }

// SetPace reports whether the brake has changed.
func (z *Zone) SetPace(pace Pace) bool {
	was := z.pace.Brake
	z.pace = pace
	return !ptr.Equal(was, pace.Brake)
}

// WaryPace returns the pace for a node that is about to lose its pods. Leases do not run
// out together, so it is the lower of those with and without late nodes counted as unhealthy.
func (zs *Zones) WaryPace(z *Zone, victim *liveness.Node) Pace {
	here, everywhere := z.census, zs.Cluster()
	for n, late := range zs.liveness.Doubtful(zs.liveness.Cutoff(victim)) {
		if late && n.Object.Ready == v1.ConditionTrue && zs.Counts(n.Object) {
			if everywhere.Unhealthy++; n.Object.Zone == z.key && !n.Object.Excluded {
				here.Unhealthy++
			}
		}
	}
	plain := zs.RateIn(z.census, zs.Cluster())
	rate := min(plain, zs.RateIn(here, everywhere))

	switch {
	case zs.Cluster().Down():
		return Pace{0, FullDisruption}
	case rate == 0 && zs.Rate == 0:
		return Pace{0, &records.Hold{Cause: records.RateZero, Detail: "--node-eviction-rate is 0"}}
	case rate >= zs.Rate:
		return Pace{rate, nil}
	case rate < plain && everywhere.Down():
		return Pace{rate, &records.Hold{Cause: records.FullDisruption, Detail: "every zone is close to FullDisruption: all nodes are unhealthy or late"}}
	}
	state, effect := "is in", "no node is tainted"
	if rate < plain {
		state = "has enough late nodes to be in"
	}
	if rate > 0 {
		effect = fmt.Sprintf("one node is tainted every %v", Spacing(rate).Round(time.Millisecond))
	}
	return Pace{rate, &records.Hold{Cause: records.ZoneDisruption, Detail: fmt.Sprintf("zone %s %s PartialDisruption, so %s", DisplayName(z.key), state, effect)}}
}
