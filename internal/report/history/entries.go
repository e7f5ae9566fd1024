package history

import (
	"cmp"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// longestDetail keeps one entry from crowding out many.
const longestDetail = 300

// plainCodes has the transitions whose entries need no more than a code, a node and a cause.
var plainCodes = map[journal.Kind]records.Code{
	journal.HeardAgain:          records.HeardAgain,
	journal.BecameReady:         records.Recovered,
	journal.BecameNotReady:      records.NotReady,
	journal.NodeRemoved:         records.NodeRemoved,
	journal.MassSilenceBegan:    records.HoldBegan,
	journal.MassSilenceEnded:    records.HoldEnded,
	journal.FullDisruptionBegan: records.HoldBegan,
	journal.FullDisruptionEnded: records.HoldEnded,
}

// causes has the transitions that are the start or the end of a hold on the whole cluster.
var causes = map[journal.Kind]records.Cause{
	journal.MassSilenceBegan:    records.MassSilence,
	journal.MassSilenceEnded:    records.MassSilence,
	journal.FullDisruptionBegan: records.FullDisruption,
	journal.FullDisruptionEnded: records.FullDisruption,
}

// entriesOf returns what is worth keeping of a transition. Of most transitions, nothing is.
func entriesOf(t journal.Transition) []records.Entry {
	entry := basicEntry(t)
	switch t.Kind {
	case journal.Answered:
		return changeEntries(entry, t.Result)
	case journal.EvictedByOther, journal.DeletedByOther:
		entry.Pod = t.Pod.Key()
	case journal.Tainted, journal.Untainted, journal.TaintedByOther:
		return taintEntries(entry, t)
	case journal.NodeRemoved:
		if !t.Node.Unhealthy() {
			return nil
		}
	case journal.ZoneChanged:
		entry.Code = records.ZoneChanged
		entry.Zone = t.Zone.Name
		entry.State = t.Zone.State
		entry.Count = t.Zone.Unhealthy
	case journal.Paused:
		entry.Code = records.PauseBegan
		entry.Node = t.Pause.Node
		entry.Selector = t.Pause.Selector
		entry.Until = t.Pause.Until
		entry.By = t.Pause.By
		entry.Detail = t.Pause.Reason
	case journal.Resumed:
		entry.Code = records.PauseEnded
		entry.Node = t.Pause.Node
		entry.Selector = t.Pause.Selector
	case journal.BlindnessEnded:
		entry.Code = records.WasBlind
		entry.At = t.Since
		entry.Until = t.At
	case journal.Led:
		entry.Code = records.NewLeader
		entry.By = t.Detail
		entry.Detail = ""
	}
	if entry.Code == "" {
		return nil
	}
	return []records.Entry{entry}
}

// basicEntry fills in what does not depend on the kind of transition. The entry may have no code yet.
func basicEntry(t journal.Transition) records.Entry {
	entry := records.Entry{
		At:     t.At,
		Code:   cmp.Or(t.Kind.History, plainCodes[t.Kind]),
		Cause:  causes[t.Kind],
		Detail: t.Detail,
		By:     t.By,
	}
	if t.Node != nil {
		entry.Node = t.Node.Name
	}
	if t.Hold != nil {
		entry.Code = records.Held
		entry.Cause = t.Hold.Cause
		entry.Detail = t.Hold.Detail
		entry.Until = t.Hold.Until
		entry.By = t.Hold.By
	}
	return entry
}

// taintEntries returns an entry for each taint. The out-of-service taint also gets one that says why it was added.
func taintEntries(entry records.Entry, t journal.Transition) []records.Entry {
	entry.Detail = ""
	entry.Code = records.TaintAdded
	if t.Kind == journal.Untainted {
		entry.Code = records.TaintRemoved
	}
	var entries []records.Entry
	for _, taint := range t.Taints {
		if t.Kind == journal.Tainted && taints.IsOutOfService(taint) {
			fenced := records.Entry{At: entry.At, Code: records.Fenced, Node: entry.Node, Detail: t.Detail}
			entries = append(entries, fenced)
		}
		entry.Taint = taints.Name(taint)
		entries = append(entries, entry)
	}
	return entries
}

// changeEntries returns the entries for a write to a node or a pod.
func changeEntries(entry records.Entry, result *action.Result) []records.Entry {
	if result.Outcome != action.OK {
		return nil
	}
	entry.Code = changeCode(result.Request)
	switch entry.Code {
	case "":
		return nil
	case records.MarkedUnknown:
		return []records.Entry{lastHeardEntry(entry.Node, result.ConditionChange()), entry}
	case records.PodsMarked:
		entry.Count = 1
	case records.PodEvicted, records.PodDrained, records.PodForced:
		entry.Pod = result.Pod.Key()
		if taint := result.PodChange().Taint; taint != nil {
			entry.Taint = taints.Name(*taint)
		}
	default:
		entry.Detail = result.Why().Reason
	}
	return []records.Entry{entry}
}

// changeCode returns "" for a request that the history does not tell of.
func changeCode(request action.Request) records.Code {
	switch request.Kind {
	case action.MarkUnknown:
		return records.MarkedUnknown
	case action.MarkPodNotReady:
		return records.PodsMarked
	case action.DeletePod, action.EvictPod:
		return records.PodEvicted
	case action.DrainPod:
		return records.PodDrained
	case action.FailPod:
		return records.PodForced
	case action.ForceDeletePod:
		// Unless the pod had stopped by itself, it got its entry when we marked it Failed.
		if !request.Pod.Fenced {
			return records.PodForced
		}
	case action.SetDegraded:
		// Later writes only renew the condition.
		if request.Node.Degraded != v1.ConditionTrue {
			return records.Degraded
		}
	case action.ClearDegraded:
		return records.DegradedOver
	}
	return ""
}

func lastHeardEntry(node string, change action.ConditionChange) records.Entry {
	code := records.LastHeartbeat
	if change.NeverHeard {
		code = records.FirstSight
	}
	return records.Entry{At: change.Heard, Code: code, Node: node}
}
