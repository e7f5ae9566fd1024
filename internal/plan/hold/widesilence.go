package hold

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// fewestForWide is the number of a zone's nodes that may always be silent without pointing to the network.
const fewestForWide = 2

// wideSilence keeps machines switched on while so many nodes are late or silent that the network is the likelier cause.
type wideSilence struct {
	Env
	// everywhere is about half of the cluster, and zones about a fifth of each.
	everywhere spell
	zones      map[string]spell
}

// spell is a state that holds now, or ended at some time.
type spell struct {
	holds bool
	ended time.Time
}

// follow reports whether the state has changed.
func (s *spell) follow(holds bool, now time.Time) bool {
	was := s.holds
	if s.holds = holds; was && !holds {
		s.ended = now
	}
	return was != holds
}

func (*wideSilence) Stops() Work { return SwitchingOff }

func (*wideSilence) Covers(n *liveness.TrackedNode) bool { return n != nil && n.Settings.PowersOff() }

func (h *wideSilence) State(n *liveness.TrackedNode) (v State) {
	if h.everywhere.holds {
		v.Reason = &records.Hold{Cause: records.WideSilence, Detail: "over half of the cluster is late or silent, which points to the network"}
	} else if h.zones[n.Object.Zone].holds {
		v.Reason = &records.Hold{Cause: records.WideSilence, Detail: "too much of zone " + zones.DisplayName(n.Object.Zone) + " is late or silent, which points to the network"}
	}
	return v
}

func (h *wideSilence) ended(zone string) time.Time {
	return kube.Later(h.everywhere.ended, h.zones[zone].ended)
}

func (h *wideSilence) Judge() (changed bool) {
	now := h.Monitor.Now()
	if !h.Fencing.InUse() {
		// Nobody has been counting, so for all we know one has just ended.
		h.everywhere, h.zones = spell{ended: now}, nil
		return false
	}
	silent, off := map[string]int{}, map[string]int{}
	var allSilent, allOff int
	for n, late := range h.Liveness.Doubtful(h.Liveness.Cutoff(nil)) {
		switch {
		case n.Pause != nil:
		case h.Fencing.Off(n):
			off[n.Object.Zone], allOff = off[n.Object.Zone]+1, allOff+1
		case late || n.FoundUnknown():
			silent[n.Object.Zone], allSilent = silent[n.Object.Zone]+1, allSilent+1
		}
	}
	if h.zones == nil {
		h.zones = map[string]spell{}
	}
	for zone := range silent {
		if _, known := h.zones[zone]; !known {
			h.zones[zone] = spell{}
		}
	}
	for zone, s := range h.zones {
		changed = s.follow(silent[zone] > fewestForWide && 5*silent[zone] > h.Zones.Unpaused(zone)-off[zone], now) || changed
		if h.zones[zone] = s; s == (spell{}) || h.Zones.Unpaused(zone) == 0 {
			delete(h.zones, zone)
		}
	}
	return h.everywhere.follow(2*allSilent > h.Zones.Everyone()-allOff, now) || changed
}
