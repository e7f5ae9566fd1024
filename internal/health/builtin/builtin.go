// Package builtin judges whether kube-controller-manager's own node lifecycle and taint eviction controllers run
// beside us, and which of our settings they would defeat.
//
// The answer changes nothing that we do to a node or a pod. It changes what we promise: in the status, in a
// policy's Workable condition, and in the commands pause, simulate and check.
package builtin

import (
	"cmp"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// Auto is the value of --built-in-controller that leaves the answer to the evidence.
const Auto = "auto"

// Evidence is all that can tell whether the built-in controllers run.
type Evidence struct {
	// Flag is the value of --built-in-controller. The empty string stands for Auto.
	Flag string
	// Pods is what the flags in kube-controller-manager's pods say. It is the zero value until they are read.
	Pods records.BuiltIn
	Seen records.Sightings
}

// Update weighs the evidence. Any sign that a controller is on wins, so a wrong "off" never leads to a promise.
func (e Evidence) Update() records.BuiltIn {
	verdict := records.BuiltIn{
		NodeLifecycle: e.judgeOne(e.Pods.NodeLifecycle, e.Seen.NodeLifecycle),
		TaintEviction: e.judgeOne(e.Pods.TaintEviction, e.Seen.TaintEviction),
		Timing:        cmp.Or(e.Pods.Timing, records.DefaultBuiltInTiming),
		Seen:          e.Seen,
	}
	// Taint eviction comes with the node lifecycle controller unless it is turned off by name. To wait for its
	// first eviction would be to warn too late.
	if e.Seen.NodeLifecycle != "" && !verdict.TaintEviction.On() && !e.Pods.TaintEviction.Off() {
		verdict.TaintEviction = records.BuiltInController{
			State:    records.On,
			Evidence: "by default, since " + records.BuiltInName + " " + e.Seen.NodeLifecycle,
		}
	}
	return verdict
}

func (e Evidence) judgeOne(byPods records.BuiltInController, seen string) records.BuiltInController {
	flag := records.BuiltInState(e.Flag)
	byFlag := records.BuiltInController{State: flag, Evidence: "by --built-in-controller=" + e.Flag}
	switch {
	case byPods.On():
		return byPods
	case flag == records.On:
		return byFlag
	case seen != "":
		return onSince(seen)
	case byPods.Off():
		return byPods
	case flag == records.Off:
		return byFlag
	default:
		const unread = "the flags of " + records.BuiltInName + " have not been read"
		return records.BuiltInController{State: records.Unknown, Evidence: cmp.Or(byPods.Evidence, unread)}
	}
}

func onSince(seen string) records.BuiltInController {
	return records.BuiltInController{State: records.On, Evidence: "since it " + seen}
}

// StillSeen returns the leader's sightings, less those that a fresh reading of the pods has overtaken. The leader
// itself forgets those at its next reading. One that its verdict rests on stands, since no pod had explained it.
func StillSeen(leader, pods records.BuiltIn) records.Sightings {
	seen := leader.Seen
	if pods.NodeLifecycle.Off() && leader.NodeLifecycle != onSince(seen.NodeLifecycle) {
		seen.NodeLifecycle = ""
	}
	if pods.TaintEviction.Off() && leader.TaintEviction != onSince(seen.TaintEviction) {
		seen.TaintEviction = ""
	}
	return seen
}

// Tracker collects one replica's Evidence.
type Tracker struct {
	evidence Evidence
	verdict  records.BuiltIn
	changed  func()
}

// NewTracker takes the value of --built-in-controller, and what to call whenever the verdict has changed.
func NewTracker(flag string, changed func()) *Tracker {
	evidence := Evidence{Flag: flag}
	return &Tracker{evidence: evidence, verdict: evidence.Update(), changed: changed}
}

// Verdict returns what follows from the evidence so far.
func (t *Tracker) Verdict() records.BuiltIn { return t.verdict }

// SetPods takes in a reading of kube-controller-manager's pods. If that shows that a controller has been turned
// off, what we saw it do before no longer counts.
func (t *Tracker) SetPods(pods records.BuiltIn) {
	before := t.evidence.Pods
	if pods.NodeLifecycle.Off() && !before.NodeLifecycle.Off() {
		t.evidence.Seen.NodeLifecycle = ""
	}
	if pods.TaintEviction.Off() && !before.TaintEviction.Off() {
		t.evidence.Seen.TaintEviction = ""
	}
	t.evidence.Pods = pods
	t.judge()
}

// SawMark notes that the built-in controller has marked or tainted a node.
func (t *Tracker) SawMark(node string, at time.Time) {
	if t.evidence.Seen.NodeLifecycle == "" {
		t.evidence.Seen.NodeLifecycle = "marked node " + node + " at " + kube.FormatTime(at)
		t.judge()
	}
}

// SawEviction notes that the built-in taint eviction has deleted a pod.
func (t *Tracker) SawEviction(pod string, at time.Time) {
	if t.evidence.Seen.TaintEviction == "" {
		t.evidence.Seen.TaintEviction = "evicted pod " + pod + " at " + kube.FormatTime(at)
		t.judge()
	}
}

func (t *Tracker) judge() {
	verdict := t.evidence.Update()
	if verdict != t.verdict {
		t.verdict = verdict
		t.changed()
	}
}

// Describe sums a verdict up in one line.
func Describe(verdict records.BuiltIn) string {
	if verdict.NodeLifecycle == verdict.TaintEviction {
		return verdict.NodeLifecycle.String()
	}
	return "node lifecycle " + verdict.NodeLifecycle.String() + "; taint eviction " + verdict.TaintEviction.String()
}
