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

// plainCodes has the transitions that need no more than their code, and causes those that are the start or end of a hold.
var (
	plainCodes = map[journal.Kind]records.Code{
		journal.HeardAgain: records.HeardAgain, journal.BecameReady: records.Recovered, journal.BecameNotReady: records.NotReady,
		journal.NodeRemoved: records.NodeRemoved, journal.Resumed: records.PauseEnded,
		journal.MassSilenceBegan: records.HoldBegan, journal.MassSilenceEnded: records.HoldEnded,
		journal.FullDisruptionBegan: records.HoldBegan, journal.FullDisruptionEnded: records.HoldEnded,
	}
	causes = map[journal.Kind]records.Cause{
		journal.MassSilenceBegan: records.MassSilence, journal.MassSilenceEnded: records.MassSilence,
		journal.FullDisruptionBegan: records.FullDisruption, journal.FullDisruptionEnded: records.FullDisruption,
	}
	changeCodes = map[action.Kind]records.Code{
		action.MarkUnknown: records.MarkedUnknown, action.MarkPodNotReady: records.PodsMarked,
		action.DeletePod: records.PodEvicted, action.EvictPod: records.PodEvicted, action.DrainPod: records.PodDrained, action.FailPod: records.PodForced,
		action.SetDegraded: records.Degraded, action.ClearDegraded: records.DegradedOver,
	}
)

// entriesOf returns what is worth keeping of a transition. Of most there is nothing.
func entriesOf(t journal.Transition) []records.Entry {
	e := records.Entry{At: t.At, Code: cmp.Or(t.Kind.History, plainCodes[t.Kind]), Cause: causes[t.Kind], Detail: t.Detail}
	if t.Node != nil {
		e.Node = t.Node.Name
	}
	if t.Hold != nil {
		e.Code, e.Cause, e.Detail, e.Until, e.By = records.Held, t.Hold.Cause, t.Hold.Detail, t.Hold.Until, t.Hold.By
	}
	switch t.Kind {
	case journal.Answered:
		return changeEntries(e, t.Result)
	case journal.Tainted, journal.Untainted:
		return taintEntries(e, t)
	case journal.NodeRemoved:
		if !t.Node.Unhealthy() {
			return nil
		}
	case journal.ZoneChanged:
		e.Code, e.Zone, e.State, e.Count = records.ZoneChanged, t.Zone.Name, t.Zone.State, t.Zone.Unhealthy
	case journal.Paused, journal.ScopePaused:
		e.Code, e.Node, e.Selector, e.Until, e.By, e.Detail = records.PauseBegan, t.Pause.Node, t.Pause.Selector, t.Pause.Until, t.Pause.By, t.Pause.Reason
	case journal.ScopeResumed:
		e.Code, e.Node, e.Selector = records.PauseEnded, t.Pause.Node, t.Pause.Selector
	case journal.BlindnessEnded:
		e.Code, e.At, e.Until = records.WasBlind, t.Since, t.At
	case journal.Led:
		e.Code, e.By, e.Detail = records.NewLeader, t.Detail, ""
	}
	if e.Code == "" {
		return nil
	}
	return []records.Entry{e}
}

func taintEntries(e records.Entry, t journal.Transition) (entries []records.Entry) {
	e.Code, e.Detail = records.TaintAdded, ""
	if t.Kind == journal.Untainted {
		e.Code = records.TaintRemoved
	}
	for _, taint := range t.Taints {
		if e.Taint = taints.Name(taint); taints.IsOutOfService(taint) && t.Kind == journal.Tainted {
			entries = append(entries, records.Entry{At: e.At, Code: records.Fenced, Node: e.Node, Detail: t.Detail})
		}
		entries = append(entries, e)
	}
	return entries
}

func changeEntries(e records.Entry, r *action.Result) []records.Entry {
	// A forced pod is told of when it is marked Failed, unless it had stopped by itself.
	if e.Code = changeCodes[r.Kind]; r.Kind == action.ForceDeletePod && !r.Pod.Fenced {
		e.Code = records.PodForced
	}
	switch {
	case r.Outcome != action.OK || e.Code == "" || r.Kind == action.SetDegraded && r.Node.Degraded == v1.ConditionTrue:
		return nil
	case e.Code == records.MarkedUnknown:
		heard := records.Entry{At: r.Heard, Code: records.LastHeartbeat, Node: e.Node}
		if r.NeverHeard {
			heard.Code = records.FirstSight
		}
		return []records.Entry{heard, e}
	case e.Code == records.PodsMarked:
		e.Count = 1
	case r.Pod != nil:
		if e.Pod = r.Pod.Key(); r.Taint != nil {
			e.Taint = taints.Name(*r.Taint)
		}
	default:
		e.Detail = r.Reason
	}
	return []records.Entry{e}
}
