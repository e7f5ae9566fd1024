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
	records.FirstSight:        "already silent when this leader started",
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
	records.DeviceMiswired:    "its fence device cannot be trusted",
	records.PermitRevoked:     "its watchdog was left to reset it",
	records.DrillStarted:      "a drill began",
	records.DrillSucceeded:    "passed its drill",
	records.DrillUnsuccessful: "failed its drill",
	records.RepairStarted:     "a repair began",
	records.RepairStepTaken:   "repair step",
	records.RepairStepFailed:  "the repair step did not help",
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
	records.HoldBegan:         "all evictions went on hold",
	records.HoldEnded:         "a hold on all evictions ended",
}

var clusterHolds = map[records.Cause]string{
	records.MassSilence:    "too many nodes were silent at once",
	records.FullDisruption: "no node was Ready",
}

var zoneStates = map[records.ZoneState]string{
	records.ZoneNormal:  "back to normal",
	records.ZonePartial: "largely down",
	records.ZoneFull:    "all down",
}

// heldWork names what a cause keeps waiting.
func heldWork(cause records.Cause) string {
	switch cause {
	case records.MaxAtOnce, records.WideSilence, records.Aftermath, records.NeverSwitched, records.Unconfirmed,
		records.Maintenance:
		return "power-off or repair"
	case records.Paused:
		return "work on it"
	case records.MaxAffected:
		return "its policy's action"
	}
	return "eviction"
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
		return heldWork(r.Cause) + " on hold" + r.detail()
	case records.HoldBegan, records.HoldEnded:
		return phrase + ": " + cmp.Or(clusterHolds[r.Cause], string(r.Cause))
	case records.ZoneChanged:
		return fmt.Sprintf("zone %s is %s, with %s not Ready", r.Zone, zoneStates[r.State], table.Count(r.total, "node"))
	case records.PauseBegan, records.PauseEnded:
		return phrase + r.pauseTerms(formatTime) + r.authorAndDetail()
	case records.WasBlind:
		return fmt.Sprintf("the leader could not hear heartbeats for %v", r.Until.Sub(r.At).Round(100*time.Millisecond))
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
	if r.By == "" {
		return r.detail()
	}
	return " by " + r.By + r.detail()
}

func (r *row) detail() string {
	switch {
	case r.detailsDiffer:
		return ": " + table.Example(r.Detail)
	case r.Detail != "":
		return ": " + r.Detail
	}
	return ""
}
