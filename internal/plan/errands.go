package plan

import "github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"

// Errands are the reads and writes that another controller needs on a node. The rules carry them
// out together with their own, so that every request about the node has the same guards.
type Errands struct {
	// ReadLease, ReadNode and ReadPause each ask for a live read.
	ReadLease, ReadNode, ReadPause bool
	// WatchPods asks for the node's pods to be watched.
	WatchPods bool
	// RemoveOutOfService takes that taint off, and says why. It is empty while the taint stays.
	RemoveOutOfService string
	// Unhealthy overrules the condition rules on the unhealthy taint. Drain has the pods moved off a node with
	// that taint, as the action Drain does. Reason explains both.
	Unhealthy UnhealthyTaint
	Drain     bool
	Reason    string
	// RemoveAnnotations has the keys of annotations to remove.
	RemoveAnnotations []string
}

// UnhealthyTaint is what another controller wants of the unhealthy taint.
type UnhealthyTaint uint8

const (
	// LeaveTaintToRules is no wish at all.
	LeaveTaintToRules UnhealthyTaint = iota
	// KeepTaint keeps a taint that is there. The rules may add one.
	KeepTaint
	// AddTaintNow has the node tainted whatever the rules say.
	AddTaintNow
	// LiftTaintNow keeps the taint off whatever the rules say.
	LiftTaintNow
	// AdmitDaemonSets puts the unschedulable taint in its place, which every DaemonSet's pod tolerates.
	AdmitDaemonSets
)

// runErrands makes the live reads that another controller has asked for.
func runErrands(v *View) decision {
	var d decision
	if v.Errands.ReadNode {
		d.intents = append(d.intents, Intent{Send: action.ReadNode, Class: action.NodeTaints})
	}
	if v.Errands.ReadLease {
		d.intents = append(d.intents, Intent{Send: action.ReadLease})
	}
	if v.Errands.ReadPause {
		d.Wait = waitForPauseRead(v)
	}
	return d
}
