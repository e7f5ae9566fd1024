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

// Kind says what happened, and how the log and the events tell it. Nil tells nothing.
type Kind = *kind

type kind struct {
	Code  string
	log   func(klog.Logger, Transition)
	event func(Transition) *action.Event
}

func says(message string) func(klog.Logger, Transition) {
	return func(log klog.Logger, _ Transition) { log.Info(message) }
}

func stamp(at time.Time) string { return at.Format(time.RFC3339) }

// What happens to our own view.
var (
	BecameBlind = &kind{Code: "blinded", log: func(log klog.Logger, t Transition) {
		log.Info("Blind: "+t.Detail+"; silence does not count", "since", stamp(t.Since), "err", t.Err)
	}}
	BlindnessEnded = &kind{Code: "sighted", log: func(log klog.Logger, t Transition) {
		log.Info("Sight is back", "blindFor", t.At.Sub(t.Since).Round(time.Millisecond), "markingNothingFor", t.Until.Sub(t.At).Round(time.Millisecond))
	}}
	WatchBehind = &kind{Code: "watch_behind", log: func(log klog.Logger, t Transition) {
		log.Info("A watch is behind; reopening it, and listing meanwhile", "resource", t.Detail, "since", stamp(t.Since))
	}}
	StoreRewound     = &kind{Code: "store_rewound", log: says("The API server's state went back in time; listing everything again")}
	PodWatchWidened  = &kind{Code: "pod_watch_widened", log: says("So many nodes are in trouble or tainted that one watch of all pods is cheaper")}
	PodWatchNarrowed = &kind{Code: "pod_watch_narrowed", log: says("Watching only the pods of nodes in trouble again")}
	ServicesRefused  = &kind{Code: "services_refused", log: func(log klog.Logger, t Transition) {
		log.Info("Cannot list Services, so guessing which pods take traffic; apply manifests/rbac.yaml", "err", t.Err)
	}}
	HistoryUnusable = &kind{Code: "history_unusable", log: func(log klog.Logger, t Transition) {
		log.Info("The history is not kept", "problem", plain.Text(t.Detail))
	}}
	// Answered is the end of a request, well or badly. Log writes its lines.
	Answered = &kind{Code: "answered", event: changeEvent}
)

// What happens to the cluster.
var (
	Led    = &kind{Code: "led"}
	Paused = &kind{Code: "paused", event: pauseEvent, log: func(log klog.Logger, t Transition) {
		log.Info("Paused: no NoExecute taints and no deletions", "until", stamp(t.Pause.Until), "reason", plain.Text(t.Pause.Reason))
	}}
	Resumed       = &kind{Code: "resumed", event: resumeEvent, log: says("The pause is over")}
	PauseUnusable = &kind{Code: "pause_unusable", log: func(log klog.Logger, t Transition) {
		log.Error(t.Err, "The pause record is unusable", "problem", t.Detail)
	}}
	ScopePaused = &kind{Code: "scope_paused", event: pauseEvent, log: func(log klog.Logger, t Transition) {
		log.Info("Paused some nodes", "scope", plain.Text(t.Pause.Scope()), "until", stamp(t.Pause.Until), "reason", plain.Text(t.Pause.Reason), "by", plain.Text(t.Pause.By))
	}}
	ScopeResumed = &kind{Code: "scope_resumed", event: resumeEvent, log: func(log klog.Logger, t Transition) {
		log.Info("A pause of some nodes is over", "scope", plain.Text(t.Pause.Scope()))
	}}
	PoliciesChanged    = &kind{Code: "policies_changed", log: func(log klog.Logger, t Transition) { log.Info("The policies have changed", "policies", t.Detail) }}
	PoliciesUnreadable = &kind{Code: "policies_unreadable", log: func(log klog.Logger, t Transition) {
		log.Error(nil, "The policies are unreadable", "problem", plain.Text(t.Detail))
	}}
	MassSilenceBegan = &kind{Code: "mass_silence_began", log: func(log klog.Logger, t Transition) {
		log.Info("Mass silence: leaving the pods of silent nodes alone", "untilAtMost", stamp(t.Until))
	}}
	MassSilenceEnded    = &kind{Code: "mass_silence_ended", log: says("The mass silence hold is over")}
	FullDisruptionBegan = &kind{Code: "full_disruption_began", log: says("Every zone is in FullDisruption: NoExecute taints come off, and none is added")}
	FullDisruptionEnded = &kind{Code: "full_disruption_ended", log: says("A node is Ready again: every node gets a new grace period")}
	ZoneChanged         = &kind{Code: "zone_changed", log: func(log klog.Logger, t Transition) {
		log.Info("Zone state changed", "zone", t.Zone.Name, "state", t.Zone.State, "nodes", t.Zone.Nodes, "unhealthy", t.Zone.Unhealthy, "rate", t.Zone.Rate)
	}}
	// SharedLatenessEnded lets bad time count again.
	SharedLatenessEnded = &kind{Code: "shared_lateness_ended"}
)

// What happens to a node or a pod.
var (
	NodeRegistered = &kind{Code: "node_registered", event: nodeEvent("RegisteredNode", "Node %[1]s event: Registered Node %[1]s in Controller")}
	NodeRemoved    = &kind{Code: "node_removed", event: nodeEvent("RemovingNode", "Node %[1]s event: Removing Node %[1]s from Controller")}
	// Renewed ends a gap between two renewals of a Lease, and has the node's policy as its Detail.
	Renewed        = &kind{Code: "renewed"}
	BecameNotReady = &kind{Code: "became_not_ready"}
	BecameReady    = &kind{Code: "became_ready", event: nodeEvent("NodeRecovered", "Node %s is Ready again")}
	Tainted        = &kind{Code: "tainted", event: taintsEvent("TaintAdded", "Added ")}
	Untainted      = &kind{Code: "untainted", event: taintsEvent("TaintRemoved", "Removed ")}
	// LivenessChanged has the new state as its Detail.
	LivenessChanged = &kind{Code: "liveness_changed", log: func(log klog.Logger, t Transition) { log.V(4).Info("Liveness changed", "state", t.Detail) }}
	HeardAgain      = &kind{Code: "heard_again", log: says("A silent node is heard again")}
	Degraded        = &kind{Code: "degraded", log: func(log klog.Logger, t Transition) { log.Info("A node is degraded", "evidence", t.Detail) }}
	Recovered       = &kind{Code: "recovered", log: says("A degraded node has recovered")}
	Held            = &kind{Code: "held", event: heldEvent("EvictionHeld", "Eviction"), log: func(log klog.Logger, t Transition) {
		log.Info("Eviction is held", "cause", t.Hold.Cause, "detail", plain.Text(t.Hold.Detail))
	}}
	EvictionBegan     = &kind{Code: "eviction_began", event: taintEvent("Marking for deletion Pod ")}
	EvictionCancelled = &kind{Code: "eviction_cancelled", event: taintEvent("Cancelling deletion of Pod ")}
)

// What happens to fence devices.
var (
	DevicesRead     = &kind{Code: "devices_read", log: func(log klog.Logger, t Transition) { log.Info("Read the device file", "nodes", t.Detail) }}
	DevicesUnusable = &kind{Code: "devices_unusable", log: func(log klog.Logger, t Transition) {
		log.Error(nil, "The device file is unusable", "problem", plain.Text(t.Detail))
	}}
	DeviceTrusted = &kind{Code: "device_trusted", log: func(log klog.Logger, t Transition) {
		log.Info("A fence device is trusted", "device", plain.Text(t.Detail))
	}}
	DeviceUnreachable = &kind{Code: "device_unreachable", log: func(log klog.Logger, t Transition) {
		log.Error(nil, "A fence device fails", "problem", plain.Text(t.Detail))
	}}
	DeviceMiswired = &kind{Code: "device_miswired", event: miswiredEvent, log: func(log klog.Logger, t Transition) {
		log.Error(nil, "A fence device is miswired", "problem", plain.Text(t.Detail))
	}}
	FencingHeld = &kind{Code: "fencing_held", event: heldEvent("FencingHeld", "Fencing"), log: func(log klog.Logger, t Transition) {
		log.Info("Fencing is held", "cause", t.Hold.Cause, "detail", plain.Text(t.Hold.Detail))
	}}
)
