package zones

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// Pace is a zone's rate for one node, and the brake that keeps it below the normal one, if any.
type Pace struct {
	Rate  float64
	Brake *records.Hold
}

// FullDisruption is the brake while no node is Ready.
var FullDisruption = &records.Hold{Cause: records.FullDisruption, Detail: "every zone is in FullDisruption: no node is Ready, so there is nowhere to move pods to"}

// Pace returns what applied to the head of the Taints line at the last look.
func (s *Membership) Pace() Pace { return s.pace }

// SetPace reports whether the brake has changed.
func (s *Membership) SetPace(pace Pace) bool {
	was := s.pace.Brake
	s.pace = pace
	return !ptr.Equal(was, pace.Brake)
}

// RatesFor returns the rates for a node. A brake never makes a policy's nodes go faster.
func (zs *Zones) RatesFor(settings *policy.NodeSettings) Rates {
	rates := zs.Rates
	if settings.Rate != nil {
		rates.Rate, rates.SecondaryRate = *settings.Rate, min(*settings.Rate, zs.SecondaryRate)
	}
	return rates
}

// PaceCountingLateNodes returns the pace for a node that is about to lose its pods. Leases do not run
// out together, so it is the lower of those with and without late nodes counted as unhealthy.
func (zs *Zones) PaceCountingLateNodes(z *Zone, victim *liveness.TrackedNode) Pace {
	here, everywhere := z.census, zs.Cluster()
	for n, late := range zs.liveness.Doubtful(zs.liveness.Cutoff(victim)) {
		if late && n.Object.Ready == v1.ConditionTrue && zs.Counts(n.NodeInfo) {
			if everywhere.Unhealthy++; n.Object.Zone == z.key && !n.Excluded() {
				here.Unhealthy++
			}
		}
	}
	rates, ownRate := zs.RatesFor(victim.Settings), victim.Settings.Rate != nil
	plain := rates.RateIn(z.census, zs.Cluster())
	rate := min(plain, rates.RateIn(here, everywhere))

	switch {
	case zs.Cluster().Down():
		return Pace{0, FullDisruption}
	case rates.Rate == 0 && ownRate:
		return Pace{0, &records.Hold{Cause: records.RateZero, Detail: "the evictionRate of policy " + victim.Settings.Policy + " is 0"}}
	case rate == 0 && rates.Rate == 0:
		return Pace{0, &records.Hold{Cause: records.RateZero, Detail: "--node-eviction-rate is 0"}}
	case rate >= rates.Rate && (!ownRate || zs.State(z.census) != records.ZonePartial && zs.State(here) != records.ZonePartial):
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
