package hold

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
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

func (h aftermath) Covers(n *liveness.TrackedNode) bool { return h.wide.Covers(n) }

func (aftermath) Judge() bool { return false }

func (h aftermath) State(n *liveness.TrackedNode) (v State) {
	ended := slices.MaxFunc([]time.Time{h.Monitor.Regained(), h.pause.last.Ended, n.Unpaused, n.SettingsChanged, h.mass.last.Ended, h.wide.ended(n.Object.Zone)}, time.Time.Compare)
	if until := ended.Add(n.Grace()); h.Monitor.Now().Before(until) {
		v.Reason = &records.Hold{Cause: records.Aftermath, Until: until, Detail: "a start, a new policy, a pause, blindness or a wide silence is less than a grace period ago"}
	}
	return v
}
