package journal

import (
	"time"

	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/plain"
)

// These things happen to our own view of the cluster.
var (
	BecameBlind = &Definition{
		Code: "blinded",
		Log: func(log klog.Logger, t Transition) {
			log.Info("Cannot hear heartbeats, so silence does not count: "+t.Detail,
				"since", formatTime(t.Since), "err", t.Err)
		},
	}
	BlindnessEnded = &Definition{
		Code: "sighted",
		Log: func(log klog.Logger, t Transition) {
			log.Info("Can hear heartbeats again",
				"blindFor", t.At.Sub(t.Since).Round(time.Millisecond),
				"markingNothingFor", t.Until.Sub(t.At).Round(time.Millisecond))
		},
	}
	WatchBehind = &Definition{
		Code: "watch_behind",
		Log: func(log klog.Logger, t Transition) {
			log.Info("A watch is behind; reopening it, and listing meanwhile",
				"resource", t.Detail, "since", formatTime(t.Since))
		},
	}
	StoreRewound = &Definition{
		Code: "store_rewound",
		Log:  says("The API server's state went back in time; listing everything again"),
	}
	PodWatchWidened = &Definition{
		Code: "pod_watch_widened",
		Log:  says("So many nodes are in trouble or tainted that one watch of all pods is cheaper"),
	}
	PodWatchNarrowed = &Definition{
		Code: "pod_watch_narrowed",
		Log:  says("Watching only the pods of nodes in trouble again"),
	}
	ServicesRefused = &Definition{
		Code: "services_refused",
		Log: func(log klog.Logger, t Transition) {
			log.Info("Cannot list Services, so guessing which pods take traffic; apply manifests/rbac.yaml",
				"err", t.Err)
		},
	}
	HistoryUnusable = &Definition{
		Code: "history_unusable",
		Log: func(log klog.Logger, t Transition) {
			log.Info("The history is not kept", "problem", plain.Text(t.Detail))
		},
	}
	// Answered is the end of a request, whether it went well or badly. Its log lines are in log.go.
	Answered = &Definition{Code: "answered", Event: changeEvent}
)

// These things happen to the cluster.
var (
	// Led is the start of this process's term as the leader. Its Detail is the process's identity.
	Led = &Definition{Code: "led"}
	// Paused and Resumed are the start and the end of a Pause, whatever its scope.
	Paused  = &Definition{Code: "paused", Log: logPaused, Event: pausedEvent}
	Resumed = &Definition{Code: "resumed", Log: logResumed, Event: resumedEvent}

	PauseUnusable = &Definition{
		Code: "pause_unusable",
		Log: func(log klog.Logger, t Transition) {
			log.Error(t.Err, "The pause record is unusable", "problem", t.Detail)
		},
	}
	PoliciesChanged = &Definition{
		Code: "policies_changed",
		Log: func(log klog.Logger, t Transition) {
			log.Info("The policies have changed", "policies", t.Detail)
		},
	}
	PoliciesUnreadable = &Definition{
		Code: "policies_unreadable",
		Log: func(log klog.Logger, t Transition) {
			log.Error(nil, "The policies are unreadable", "problem", plain.Text(t.Detail))
		},
	}
	MassSilenceBegan = &Definition{
		Code: "mass_silence_began",
		Log: func(log klog.Logger, t Transition) {
			log.Info("Mass silence: leaving the pods of silent nodes alone", "untilAtMost", formatTime(t.Until))
		},
	}
	MassSilenceEnded = &Definition{
		Code: "mass_silence_ended",
		Log:  says("The mass silence hold is over"),
	}
	FullDisruptionBegan = &Definition{
		Code: "full_disruption_began",
		Log:  says("Every zone is in FullDisruption: NoExecute taints come off, and none is added"),
	}
	FullDisruptionEnded = &Definition{
		Code: "full_disruption_ended",
		Log:  says("A node is Ready again: every node gets a new grace period"),
	}
	ZoneChanged = &Definition{
		Code: "zone_changed",
		Log: func(log klog.Logger, t Transition) {
			log.Info("Zone state changed", "zone", t.Zone.Name, "state", t.Zone.State,
				"nodes", t.Zone.Nodes, "unhealthy", t.Zone.Unhealthy, "rate", t.Zone.Rate)
		},
	}
	// SharedLatenessEnded lets bad time count again.
	SharedLatenessEnded = &Definition{Code: "shared_lateness_ended"}
)

// These things happen to a node or a pod.
var (
	NodeRegistered = &Definition{
		Code:  "node_registered",
		Event: normalNodeEvent("RegisteredNode", "Node %[1]s event: Registered Node %[1]s in Controller"),
	}
	NodeRemoved = &Definition{
		Code:  "node_removed",
		Event: normalNodeEvent("RemovingNode", "Node %[1]s event: Removing Node %[1]s from Controller"),
	}
	// Renewed ends a gap between two renewals of a Lease. Its Detail is the name of the node's policy.
	Renewed        = &Definition{Code: "renewed"}
	BecameNotReady = &Definition{Code: "became_not_ready"}
	BecameReady    = &Definition{
		Code:  "became_ready",
		Event: normalNodeEvent("NodeRecovered", "Node %s is Ready again"),
	}
	Tainted   = &Definition{Code: "tainted", Event: taintsEvent("TaintAdded", "Added")}
	Untainted = &Definition{Code: "untainted", Event: taintsEvent("TaintRemoved", "Removed")}
	// LivenessChanged has the new state as its Detail.
	LivenessChanged = &Definition{
		Code: "liveness_changed",
		Log: func(log klog.Logger, t Transition) {
			log.V(4).Info("Liveness changed", "state", t.Detail)
		},
	}
	HeardAgain = &Definition{Code: "heard_again", Log: says("A silent node is heard again")}
	Degraded   = &Definition{
		Code: "degraded",
		Log: func(log klog.Logger, t Transition) {
			log.Info("A node is degraded", "evidence", t.Detail)
		},
	}
	Recovered = &Definition{Code: "recovered", Log: says("A degraded node has recovered")}
	Held      = &Definition{
		Code:  "held",
		Event: HeldEvent("EvictionHeld", "Eviction"),
		Log: func(log klog.Logger, t Transition) {
			log.Info("Eviction is on hold", "cause", t.Hold.Cause, "detail", plain.Text(t.Hold.Detail))
		},
	}
	EvictionBegan     = &Definition{Code: "eviction_began", Event: evictionEvent("Marking for deletion Pod")}
	EvictionCancelled = &Definition{Code: "eviction_cancelled", Event: evictionEvent("Cancelling deletion of Pod")}
)
