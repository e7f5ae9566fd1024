package action

import (
	"maps"
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// Kind says what a Request does. The names of writes are values of metric labels.
type Kind string

// LiveReads is a set of reads whose answers must be fresh when a write is sent.
type LiveReads uint8

// The live reads.
const (
	LiveLease LiveReads = 1 << iota
	LiveNode
	LivePod
	LivePause
)

// Traits is all that the rest of the program needs to know of a Kind.
type Traits struct {
	Class     Class
	LiveReads LiveReads
	// ForWatch says that the request opens or closes a watch. It is not rate limited, and has no sender.
	ForWatch bool
	// Report says that the request writes something of our own, and neither a node nor a pod.
	Report bool
	// Removes says that the request deletes a pod, which even a full etcd allows.
	Removes bool
	// ForTaint says that the removal is a taint eviction, as the built-in controller's metrics count them.
	ForTaint bool
	// Did is the log line, which has the given Verbosity. Would is that of a dry run.
	Did, Would string
	Verbosity  int

	// A change has one of these functions, which are in effects.go.
	changeNode func(*kube.Node, Request)
	changePod  func(*kube.Pod)
}

// These requests read.
var (
	// ReadPause is also the ping that shows whether the API server answers.
	ReadPause   = define("read_pause", Traits{})
	ReadStatus  = define("read_status", Traits{})
	ReadHistory = define("read_history", Traits{})
	ReadLease   = define("read_lease", Traits{Class: LeaseChecks})
	ReadNode    = define("read_node", Traits{})
	ReadPod     = define("read_pod", Traits{})
	// List lists all Nodes, all Leases, or the pods of one node.
	List         = define("list", Traits{Class: PodLists})
	ListServices = define("list_services", Traits{})
	// SampleNodes looks for a Node that is newer than the watch.
	SampleNodes = define("sample_nodes", Traits{})
	// Handshake finds out whether a kubelet's port answers.
	Handshake = define("handshake", Traits{Class: KubeletChecks})
)

// These requests change a watch.
var (
	// Reopen resumes the watch of a resource on a new connection, and Relist starts it again with a list.
	Reopen = define("reopen", Traits{ForWatch: true})
	Relist = define("relist", Traits{ForWatch: true})

	WatchPods   = define("watch_pods", Traits{ForWatch: true})
	UnwatchPods = define("unwatch_pods", Traits{ForWatch: true})
)

// These requests write our own reports.
var (
	WritePolicyStatus = define("write_policy_status", Traits{Report: true})
	WriteStatus       = define("write_status", Traits{Report: true})
	WriteHistory      = define("write_history", Traits{Report: true})
	WriteEvent        = define("write_event", Traits{Class: Events, Report: true})
)

// These requests change a node.
var (
	MarkUnknown = define("mark_unknown", Traits{
		Class:      NodeConditions,
		LiveReads:  LiveLease,
		Did:        "Marked node Unknown",
		Would:      "mark node Unknown",
		changeNode: markUnknown,
	})
	// UpdateNode writes taints, annotations and labels together. It has no live reads of its own: the rules that add
	// a NoExecute taint make theirs first (rateAllowsTaint and mayAddOutOfService in package plan).
	UpdateNode = define("update_node", Traits{
		Class:      NodeTaints,
		Did:        "Updated node",
		Would:      "update node",
		changeNode: updateNode,
	})
	SetDegraded = define("set_degraded", Traits{
		Class:      DegradedReports,
		Did:        "Reported node as degraded",
		Would:      "report node as degraded",
		changeNode: setDegraded,
	})
	ClearDegraded = define("clear_degraded", Traits{
		Class:      DegradedReports,
		Did:        "Removed the degraded condition",
		Would:      "remove the degraded condition",
		changeNode: clearDegraded,
	})
)

// These requests change a pod.
var (
	MarkPodNotReady = define("mark_pod_not_ready", Traits{
		Class: PodReadiness,
		Did:   "Marked pod not ready",
		Would: "mark pod not ready",
		// A lost zone has thousands of these, and the node's log line says it all.
		Verbosity: 2,
		changePod: markNotReady,
	})
	SetDisruptionTarget = define("set_disruption_target", Traits{
		Class:     PodRemoval,
		LiveReads: LiveNode | LivePause,
		changePod: setDisruptionTarget,
	})
	DeletePod = define("delete_pod", Traits{
		Class:     PodRemoval,
		LiveReads: LiveNode | LivePause,
		Removes:   true,
		ForTaint:  true,
		Did:       "Evicted pod",
		Would:     "evict pod",
		changePod: terminate,
	})
	// EvictPod and DrainPod use the Eviction API, which a pod's version cannot guard. So they read the pod first.
	EvictPod = define("evict_pod", Traits{
		Class:     PodRemoval,
		LiveReads: LiveNode | LivePod | LivePause,
		Removes:   true,
		ForTaint:  true,
		Did:       "Evicted pod within its budget",
		Would:     "evict pod if its budget allows",
		changePod: terminate,
	})
	DrainPod = define("drain_pod", Traits{
		Class:     PodRemoval,
		LiveReads: LiveNode | LivePod | LivePause,
		Removes:   true,
		Did:       "Drained pod",
		Would:     "drain pod if its budget allows",
		changePod: terminate,
	})
	// FailPod sets the DisruptionTarget condition and the phase Failed.
	FailPod = define("fail_pod", Traits{
		Class:     PodRelease,
		LiveReads: LiveLease | LiveNode | LivePause,
		Did:       "Marked pod Failed",
		Would:     "mark pod Failed",
		changePod: markFailed,
	})
	ForceDeletePod = define("force_delete_pod", Traits{
		Class:     PodRelease,
		LiveReads: LiveLease | LiveNode | LivePause,
		Removes:   true,
		Did:       "Deleted pod by force",
		Would:     "delete pod by force",
		changePod: forceDelete,
	})
)

var traitsOf = map[Kind]*Traits{}

func define(kind Kind, traits Traits) Kind {
	traitsOf[kind] = &traits
	return kind
}

// Kinds returns every Kind.
func Kinds() []Kind { return slices.Sorted(maps.Keys(traitsOf)) }

// Traits returns the kind's traits.
func (k Kind) Traits() *Traits { return traitsOf[k] }

// IsChange reports whether the kind changes a node or a pod.
func (k Kind) IsChange() bool {
	traits := k.Traits()
	return traits.changeNode != nil || traits.changePod != nil
}

// IsWrite reports whether the kind changes anything.
func (k Kind) IsWrite() bool { return k.IsChange() || k.Traits().Report }
