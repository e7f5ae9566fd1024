package action

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// Kind says what a Request does. The names of writes are values of metric labels.
type Kind string

// Class is the urgency of a request; a lower one goes first. Each class has its own
// queue of nodes, its own slots and its own backoff.
type Class uint8

// The classes.
const (
	Housekeeping Class = iota
	LeaseChecks
	KubeletChecks
	NodeConditions
	NodeTaints
	PodLists
	PodRelease
	// TrafficPods is PodReadiness for the pods that take traffic.
	TrafficPods
	PodReadiness
	PodRemoval
	// PodRetries is any write to a pod whose last try failed, so that it starves no pod that has had none.
	PodRetries
	DegradedReports
	Events
	ClassCount
)

func (c Class) String() string {
	return [ClassCount]string{
		"housekeeping", "lease_checks", "kubelet_checks", "node_conditions", "node_taints",
		"pod_lists", "pod_release", "traffic_pod_readiness", "pod_readiness", "pod_removal", "pod_retries", "degraded_reports", "events",
	}[c]
}

// Slots returns how many quick requests may be in flight.
func (c Class) Slots() int {
	return [ClassCount]int{64, 32, 128, 64, 32, 8, 32, 32, 32, 32, 32, 4, 2}[c]
}

// OffCluster reports whether its requests go to kubelets, not to the API server, and so are not rate limited.
func (c Class) OffCluster() bool { return c == KubeletChecks }

// LiveReads is a set of second looks: reads that must be fresh when a write is sent.
type LiveReads uint8

// The second looks.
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
	// ForWatch says that it is an order to a watch, which costs no budget and has no sender.
	ForWatch bool
	// Report says that it writes something of our own, not a node or a pod.
	Report bool
	// Removes says that it deletes a pod, which even a full etcd allows. ForTaint
	// says that this is a taint eviction, as the built-in controller's metrics count them.
	Removes, ForTaint bool
	// Did and Would are the log lines of a run and a dry run, and Verbosity that of the first.
	Did, Would string
	Verbosity  int

	// One of these does to our copy what a change does to the object.
	node func(*kube.Node, Request)
	pod  func(*kube.Pod)
}

// The table of requests. A write also needs a rule that wants it, and a sender in package writer.
var (
	// ReadPause is also the ping that shows whether the API server answers.
	ReadPause   = define("read_pause", Traits{})
	ReadStatus  = define("read_status", Traits{})
	ReadHistory = define("read_history", Traits{})
	ReadLease   = define("read_lease", Traits{Class: LeaseChecks})
	ReadNode    = define("read_node", Traits{})
	ReadPod     = define("read_pod", Traits{})
	// List lists Resource; pods only on Node.
	List         = define("list", Traits{Class: PodLists})
	ListServices = define("list_services", Traits{})
	// SampleNodes looks for a Node that is newer than the watch.
	SampleNodes = define("sample_nodes", Traits{})
	// Reopen and Relist restart the watch of Resource.
	Reopen = define("reopen", Traits{ForWatch: true})
	Relist = define("relist", Traits{ForWatch: true})
	// WatchPods and UnwatchPods open and close Watch.
	WatchPods   = define("watch_pods", Traits{ForWatch: true})
	UnwatchPods = define("unwatch_pods", Traits{ForWatch: true})

	// Handshake asks a kubelet for a second opinion.
	Handshake = define("handshake", Traits{Class: KubeletChecks})

	WritePolicyStatus = define("write_policy_status", Traits{Report: true})
	WriteStatus       = define("write_status", Traits{Report: true})
	WriteHistory      = define("write_history", Traits{Report: true})
	WriteEvent        = define("write_event", Traits{Class: Events, Report: true})

	MarkUnknown = define("mark_unknown", Traits{Class: NodeConditions, LiveReads: LiveLease, Did: "Marked node Unknown", Would: "mark node Unknown", node: markUnknown})
	// UpdateNode writes taints, annotations and labels together.
	UpdateNode = define("update_node", Traits{Class: NodeTaints, Did: "Updated node", Would: "update node",
		node: func(n *kube.Node, r Request) {
			n.Taints = r.Taints.Taints
			n.Annotations = kube.PatchAnnotations(n.Annotations, r.Annotations)
			n.LabelFixes = nil
		}})
	SetDegraded = define("set_degraded", Traits{Class: DegradedReports, Did: "Reported node as degraded", Would: "report node as degraded",
		node: func(n *kube.Node, _ Request) { n.Degraded = v1.ConditionTrue }})
	ClearDegraded = define("clear_degraded", Traits{Class: DegradedReports, Did: "Removed the degraded condition", Would: "remove the degraded condition",
		node: func(n *kube.Node, _ Request) { n.Degraded = "" }})
	// A lost zone has thousands of these, and the node's log line says it all.
	MarkPodNotReady = define("mark_pod_not_ready", Traits{Class: PodReadiness, Did: "Marked pod not ready", Would: "mark pod not ready", Verbosity: 2,
		pod: func(p *kube.Pod) { p.Ready = false }})
	// SetDisruptionTarget sets the DisruptionTarget condition.
	SetDisruptionTarget = define("set_disruption_target", Traits{Class: PodRemoval, LiveReads: LiveNode | LivePause, pod: func(p *kube.Pod) { p.DisruptionTarget = true }})
	DeletePod           = define("delete_pod", Traits{Class: PodRemoval, LiveReads: LiveNode | LivePause, Removes: true, ForTaint: true, Did: "Evicted pod", Would: "evict pod", pod: terminate})
	// EvictPod and DrainPod use the Eviction API, which a pod's version cannot guard.
	EvictPod = define("evict_pod", Traits{Class: PodRemoval, LiveReads: LiveNode | LivePod | LivePause, Removes: true, ForTaint: true,
		Did: "Evicted pod within its budget", Would: "evict pod if its budget allows", pod: terminate})
	DrainPod = define("drain_pod", Traits{Class: PodRemoval, LiveReads: LiveNode | LivePod | LivePause, Removes: true, Did: "Drained pod", Would: "drain pod if its budget allows", pod: terminate})

	// FailPod sets the DisruptionTarget condition and the phase Failed.
	FailPod = define("fail_pod", Traits{Class: PodRelease, LiveReads: LiveLease | LiveNode | LivePause, Did: "Marked pod Failed", Would: "mark pod Failed",
		pod: func(p *kube.Pod) { p.Finished, p.Fenced, p.Movable, p.Ready = true, true, false, false }})
	ForceDeletePod = define("force_delete_pod", Traits{Class: PodRelease, LiveReads: LiveLease | LiveNode | LivePause, Removes: true, Did: "Deleted pod by force", Would: "delete pod by force",
		pod: func(p *kube.Pod) { p.Terminating, p.ForceDeleted = true, true }})
)

var table = map[Kind]*Traits{}

func define(kind Kind, traits Traits) Kind {
	table[kind] = &traits
	return kind
}

// Kinds returns every Kind.
func Kinds() []Kind { return slices.Sorted(maps.Keys(table)) }

// Traits returns the kind's row of the table.
func (k Kind) Traits() *Traits { return table[k] }

// IsChange reports whether the kind changes a node or a pod.
func (k Kind) IsChange() bool { return table[k].node != nil || table[k].pod != nil }

// IsWrite reports whether the kind changes anything.
func (k Kind) IsWrite() bool { return k.IsChange() || table[k].Report }

// NodeAfter returns the node as a successful write leaves it, but for its version.
func (r Request) NodeAfter() *kube.Node {
	n := *r.Node
	table[r.Kind].node(&n, r)
	return &n
}

// PodAfter returns the pod as a successful write leaves it, but for its version.
func (r Request) PodAfter() *kube.Pod {
	p := *r.Pod
	table[r.Kind].pod(&p)
	return &p
}

func markUnknown(n *kube.Node, r Request) {
	if n.Ready != v1.ConditionUnknown {
		n.ReadySince = r.At
	}
	n.ShuttingDown = false
	n.Ready, n.MemoryPressure, n.DiskPressure, n.PIDPressure = v1.ConditionUnknown, v1.ConditionUnknown, v1.ConditionUnknown, v1.ConditionUnknown
}

func terminate(p *kube.Pod) { p.Terminating = true }
