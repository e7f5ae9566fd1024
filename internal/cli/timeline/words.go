package timeline

import (
	"cmp"
	"fmt"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// phrases has the words for each code. A code that is missing here is printed as it is.
var phrases = map[records.Code]string{
	records.LastHeartbeat:     "last heartbeat",
	records.FirstSight:        "silent since the leader's start, at least",
	records.MarkedUnknown:     "marked Unknown",
	records.NotReady:          "its kubelet reports not Ready",
	records.HeardAgain:        "heard again",
	records.Recovered:         "Ready again",
	records.NodeRemoved:       "deleted",
	records.Degraded:          "degraded",
	records.DegradedOver:      "no longer degraded",
	records.Fenced:            "fenced",
	records.PoweredOff:        "switched off",
	records.PoweredOn:         "switched on",
	records.DeviceMiswired:    "miswired",
	records.PermitRevoked:     "its watchdog's permit was revoked",
	records.DrillStarted:      "a drill began",
	records.DrillSucceeded:    "passed its drill",
	records.DrillUnsuccessful: "failed its drill",
	records.RepairStarted:     "a repair began",
	records.RepairStepTaken:   "repair step",
	records.RepairStepFailed:  "not cured",
	records.RepairSucceeded:   "repaired",
	records.RepairGivenUp:     "the repair gave up",
	records.RepairReset:       "its repair was reset",
	records.RepairCalledOff:   "its repair was called off",
	records.TaintAdded:        "tainted",
	records.TaintRemoved:      "untainted",
	records.PodEvicted:        "evicted",
	records.PodDrained:        "drained",
	records.PodDeleted:        "deleted",
	records.PodForced:         "deleted by force",
	records.PauseBegan:        "paused",
	records.PauseEnded:        "resumed",
	records.HoldBegan:         "began",
	records.HoldEnded:         "ended",
}

// describe says what happened in a row.
func (r *row) describe(formatTime func(time.Time) string) string {
	phrase := cmp.Or(phrases[r.Code], string(r.Code))
	switch r.Code {
	case records.TaintAdded, records.TaintRemoved:
		return phrase + " " + r.Taint + r.authorAndDetail()
	case records.PodsMarked:
		return "marked " + table.Count(r.total, "pod") + " not ready"
	case records.PodEvicted, records.PodDrained, records.PodForced, records.PodDeleted:
		return phrase + r.removedPods() + r.authorAndDetail()
	case records.Held:
		return "held (" + string(r.Cause) + ")" + r.authorAndDetail()
	case records.HoldBegan, records.HoldEnded:
		return "the hold " + string(r.Cause) + " " + phrase
	case records.ZoneChanged:
		return fmt.Sprintf("zone %s: %s, with %d unhealthy", r.Zone, r.State, r.total)
	case records.PauseBegan, records.PauseEnded:
		return phrase + r.pauseTerms(formatTime) + r.authorAndDetail()
	case records.WasBlind:
		return fmt.Sprintf("the leader was blind for %v", r.Until.Sub(r.At).Round(100*time.Millisecond))
	case records.NewLeader:
		return "new leader " + r.By
	default:
		return phrase + r.authorAndDetail()
	}
}

func (r *row) removedPods() string {
	text := " " + r.Pod
	if r.pods > 1 {
		text = " " + table.Count(r.pods, "pod")
	}
	if r.Taint != "" {
		text += " for " + r.Taint
	}
	return text
}

func (r *row) pauseTerms(formatTime func(time.Time) string) string {
	var text string
	if r.Selector != "" {
		text += " " + r.Selector
	}
	if !r.Until.IsZero() {
		text += " until " + formatTime(r.Until)
	}
	return text
}

func (r *row) authorAndDetail() string {
	var text string
	if r.By != "" {
		text += " by " + r.By
	}
	if r.Detail != "" {
		text += ": " + r.Detail
	}
	return text
}
