// Package journal is the stream of all that happens. Each happening is one
// Transition, and the log, the events, the metrics and the history are made from those alone.
package journal

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/plain"
)

// Transition is one thing that happened. Its Kind says which other fields are set.
type Transition struct {
	Kind Kind
	At   time.Time

	Node   *kube.Node
	Pod    *kube.Pod
	Zone   *records.Zone
	Hold   *records.Hold
	Pause  *records.ScopedPause
	Taints []v1.Taint
	Result *action.Result
	// Since and Until are the start of what it is about, and the end of its effect.
	Since, Until time.Time
	// Detail is for people.
	Detail string
	Err    error
}

// Stream takes transitions in, and dates them.
type Stream func(Transition)

// Kind says what happened. Each kind is one Definition, and is compared by its address.
type Kind = *Definition

// Definition says how one kind of transition is reported. Whatever is left out reports nothing.
type Definition struct {
	Code  string
	Log   func(klog.Logger, Transition)
	Event func(Transition) *action.Event
	// History is the code of its entry in the history, if that entry needs no more than the Detail.
	History records.Code
	// Action is the label under which the metrics count it as a change or, if it has an Err, as a failed write.
	Action string
}

func says(message string) func(klog.Logger, Transition) {
	return func(log klog.Logger, _ Transition) { log.Info(message) }
}

func stamp(at time.Time) string { return at.Format(time.RFC3339) }

// What happens to our own view.
var (
	BecameBlind = &Definition{Code: "blinded", Log: func(log klog.Logger, t Transition) {
		log.Info("Blind: "+t.Detail+"; silence does not count", "since", stamp(t.Since), "err", t.Err)
	}}
	BlindnessEnded = &Definition{Code: "sighted", Log: func(log klog.Logger, t Transition) {
		log.Info("Sight is back", "blindFor", t.At.Sub(t.Since).Round(time.Millisecond), "markingNothingFor", t.Until.Sub(t.At).Round(time.Millisecond))
	}}
	WatchBehind = &Definition{Code: "watch_behind", Log: func(log klog.Logger, t Transition) {
		log.Info("A watch is behind; reopening it, and listing meanwhile", "resource", t.Detail, "since", stamp(t.Since))
	}}
	StoreRewound     = &Definition{Code: "store_rewound", Log: says("The API server's state went back in time; listing everything again")}
	PodWatchWidened  = &Definition{Code: "pod_watch_widened", Log: says("So many nodes are in trouble or tainted that one watch of all pods is cheaper")}
	PodWatchNarrowed = &Definition{Code: "pod_watch_narrowed", Log: says("Watching only the pods of nodes in trouble again")}
	ServicesRefused  = &Definition{Code: "services_refused", Log: func(log klog.Logger, t Transition) {
		log.Info("Cannot list Services, so guessing which pods take traffic; apply manifests/rbac.yaml", "err", t.Err)
	}}
	HistoryUnusable = &Definition{Code: "history_unusable", Log: func(log klog.Logger, t Transition) {
		log.Info("The history is not kept", "problem", plain.Text(t.Detail))
	}}
	// Answered is the end of a request, well or badly. Log writes its lines.
	Answered = &Definition{Code: "answered", Event: changeEvent}
)

// What happens to the cluster.
var (
	Led    = &Definition{Code: "led"}
	Paused = &Definition{Code: "paused", Event: pauseEvent, Log: func(log klog.Logger, t Transition) {
		log.Info("Paused: no NoExecute taints and no deletions", "until", stamp(t.Pause.Until), "reason", plain.Text(t.Pause.Reason))
	}}
	Resumed       = &Definition{Code: "resumed", Event: resumeEvent, Log: says("The pause is over")}
	PauseUnusable = &Definition{Code: "pause_unusable", Log: func(log klog.Logger, t Transition) {
		log.Error(t.Err, "The pause record is unusable", "problem", t.Detail)
	}}
	ScopePaused = &Definition{Code: "scope_paused", Event: pauseEvent, Log: func(log klog.Logger, t Transition) {
		log.Info("Paused some nodes", "scope", plain.Text(t.Pause.Scope()), "until", stamp(t.Pause.Until), "reason", plain.Text(t.Pause.Reason), "by", plain.Text(t.Pause.By))
	}}
	ScopeResumed = &Definition{Code: "scope_resumed", Event: resumeEvent, Log: func(log klog.Logger, t Transition) {
		log.Info("A pause of some nodes is over", "scope", plain.Text(t.Pause.Scope()))
	}}
	PoliciesChanged    = &Definition{Code: "policies_changed", Log: func(log klog.Logger, t Transition) { log.Info("The policies have changed", "policies", t.Detail) }}
	PoliciesUnreadable = &Definition{Code: "policies_unreadable", Log: func(log klog.Logger, t Transition) {
		log.Error(nil, "The policies are unreadable", "problem", plain.Text(t.Detail))
	}}
	MassSilenceBegan = &Definition{Code: "mass_silence_began", Log: func(log klog.Logger, t Transition) {
		log.Info("Mass silence: leaving the pods of silent nodes alone", "untilAtMost", stamp(t.Until))
	}}
	MassSilenceEnded    = &Definition{Code: "mass_silence_ended", Log: says("The mass silence hold is over")}
	FullDisruptionBegan = &Definition{Code: "full_disruption_began", Log: says("Every zone is in FullDisruption: NoExecute taints come off, and none is added")}
	FullDisruptionEnded = &Definition{Code: "full_disruption_ended", Log: says("A node is Ready again: every node gets a new grace period")}
	ZoneChanged         = &Definition{Code: "zone_changed", Log: func(log klog.Logger, t Transition) {
		log.Info("Zone state changed", "zone", t.Zone.Name, "state", t.Zone.State, "nodes", t.Zone.Nodes, "unhealthy", t.Zone.Unhealthy, "rate", t.Zone.Rate)
	}}
	// SharedLatenessEnded lets bad time count again.
	SharedLatenessEnded = &Definition{Code: "shared_lateness_ended"}
)

// What happens to a node or a pod.
var (
	NodeRegistered = &Definition{Code: "node_registered", Event: nodeEvent("RegisteredNode", "Node %[1]s event: Registered Node %[1]s in Controller")}
	NodeRemoved    = &Definition{Code: "node_removed", Event: nodeEvent("RemovingNode", "Node %[1]s event: Removing Node %[1]s from Controller")}
	// Renewed ends a gap between two renewals of a Lease, and has the node's policy as its Detail.
	Renewed        = &Definition{Code: "renewed"}
	BecameNotReady = &Definition{Code: "became_not_ready"}
	BecameReady    = &Definition{Code: "became_ready", Event: nodeEvent("NodeRecovered", "Node %s is Ready again")}
	Tainted        = &Definition{Code: "tainted", Event: taintsEvent("TaintAdded", "Added ")}
	Untainted      = &Definition{Code: "untainted", Event: taintsEvent("TaintRemoved", "Removed ")}
	// LivenessChanged has the new state as its Detail.
	LivenessChanged = &Definition{Code: "liveness_changed", Log: func(log klog.Logger, t Transition) { log.V(4).Info("Liveness changed", "state", t.Detail) }}
	HeardAgain      = &Definition{Code: "heard_again", Log: says("A silent node is heard again")}
	Degraded        = &Definition{Code: "degraded", Log: func(log klog.Logger, t Transition) { log.Info("A node is degraded", "evidence", t.Detail) }}
	Recovered       = &Definition{Code: "recovered", Log: says("A degraded node has recovered")}
	Held            = &Definition{Code: "held", Event: HeldEvent("EvictionHeld", "Eviction"), Log: func(log klog.Logger, t Transition) {
		log.Info("Eviction is held", "cause", t.Hold.Cause, "detail", plain.Text(t.Hold.Detail))
	}}
	EvictionBegan     = &Definition{Code: "eviction_began", Event: taintEvent("Marking for deletion Pod ")}
	EvictionCancelled = &Definition{Code: "eviction_cancelled", Event: taintEvent("Cancelling deletion of Pod ")}
)
