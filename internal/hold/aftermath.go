package hold

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

// aftermath keeps machines switched on for a grace period after anything that forbade a
// power-off, because the last kubelets are still backing off.
type aftermath struct {
	Env
	pause *Pause
	mass  *massSilence
	wide  *wideSilence
}

func (aftermath) Stops() Work { return SwitchingOff }

func (h aftermath) Covers(n *liveness.Node) bool { return h.wide.Covers(n) }

func (aftermath) Judge() bool { return false }

func (h aftermath) Verdict(n *liveness.Node) (v Verdict) {
	ended := slices.MaxFunc([]time.Time{h.Sight.Regained(), h.pause.last.Ended, n.Unpaused, n.Resettled, h.mass.last.Ended, h.wide.ended(n.Object.Zone)}, time.Time.Compare)
	if until := ended.Add(n.Grace()); h.Sight.Now().Before(until) {
		v.Reason = &records.Hold{Cause: records.Aftermath, Until: until, Detail: "a start, a new policy, a pause, blindness or a wide silence is less than a grace period ago"}
	}
	return v
}
