package action

// Class is the urgency of a request; a lower one goes first. Each class has its own queue of nodes, its own slots
// and its own backoff.
type Class uint8

// The classes.
const (
	Housekeeping Class = iota
	LeaseChecks
	KubeletChecks
	NodeConditions
	NodeTaints
	PodLists
	// StatefulRelease is PodRelease for the pods of StatefulSets, which cannot be replaced while they exist.
	StatefulRelease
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

var classes = [ClassCount]struct {
	name  string
	slots int
}{
	Housekeeping:    {name: "housekeeping", slots: 64},
	LeaseChecks:     {name: "lease_checks", slots: 32},
	KubeletChecks:   {name: "kubelet_checks", slots: 128},
	NodeConditions:  {name: "node_conditions", slots: 64},
	NodeTaints:      {name: "node_taints", slots: 32},
	PodLists:        {name: "pod_lists", slots: 8},
	StatefulRelease: {name: "stateful_pod_release", slots: 32},
	PodRelease:      {name: "pod_release", slots: 32},
	TrafficPods:     {name: "traffic_pod_readiness", slots: 32},
	PodReadiness:    {name: "pod_readiness", slots: 32},
	PodRemoval:      {name: "pod_removal", slots: 32},
	PodRetries:      {name: "pod_retries", slots: 32},
	DegradedReports: {name: "degraded_reports", slots: 4},
	Events:          {name: "events", slots: 2},
}

// String returns the class's name in the metrics.
func (c Class) String() string { return classes[c].name }

// Slots returns how many quick requests of the class may be in flight.
func (c Class) Slots() int { return classes[c].slots }

// OffCluster reports whether the class's requests go to kubelets, and so are not rate limited.
func (c Class) OffCluster() bool { return c == KubeletChecks }
