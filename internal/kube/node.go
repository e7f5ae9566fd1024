package kube

import (
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/node/topology"
	"k8s.io/utils/ptr"
)

// Names that we read from and write to Nodes.
const (
	DegradedCondition v1.NodeConditionType = "HeartbeatDegraded"
	// NeverUpdatedReason marks a condition that the kubelet did not write.
	NeverUpdatedReason = "NodeStatusNeverUpdated"

	shutdownMessage = "node is shutting down"
	excludeLabel    = "node.kubernetes.io/exclude-disruption"
)

// kubeletConditions are posted together, with each of a kubelet's status updates.
var kubeletConditions = []v1.NodeConditionType{v1.NodeReady, v1.NodeMemoryPressure, v1.NodeDiskPressure, v1.NodePIDPressure}

var betaLabels = map[string]string{
	v1.LabelOSStable:   "beta.kubernetes.io/os",
	v1.LabelArchStable: "beta.kubernetes.io/arch",
}

// Node is a trimmed v1.Node. A missing condition has the empty status.
type Node struct {
	Meta
	Created       time.Time
	Labels        Labels
	Zone          string
	Excluded      bool
	Unschedulable bool
	Taints        []v1.Taint
	// Annotations has only those that decisions use.
	Annotations        map[string]string
	SystemUUID, BootID string
	// LabelFixes are the beta labels that are missing or wrong, with their right values.
	LabelFixes map[string]string

	Ready, MemoryPressure, DiskPressure, PIDPressure, NetworkUnavailable, Degraded v1.ConditionStatus

	// Conditions has all but Ready, for the rules of policies.
	Conditions []Condition
	// Posted says when each condition that is not the kubelet's was last posted, by its poster's clock.
	Posted map[v1.NodeConditionType]time.Time
	// ShuttingDown says that the Ready condition tells of a graceful shutdown.
	ShuttingDown bool
	// Kubelet is its InternalIP and the kubelet's port; not valid if its status lacks either.
	Kubelet netip.AddrPort

	// Heartbeat is the Ready condition's lastHeartbeatTime, if a kubelet wrote it.
	Heartbeat  time.Time
	ReadySince time.Time
}

// Condition is a trimmed node condition.
type Condition struct {
	Type   v1.NodeConditionType
	Status v1.ConditionStatus
}

// DeepCopyObject implements runtime.Object; there is no need to copy what never changes.
func (n *Node) DeepCopyObject() runtime.Object { return n }

// Unhealthy reports whether the node's Ready condition is False or Unknown.
func (n *Node) Unhealthy() bool {
	return n.Ready == v1.ConditionFalse || n.Ready == v1.ConditionUnknown
}

// Has reports whether a condition has a status. The first of its type counts.
func (n *Node) Has(condition Condition) bool {
	i := slices.IndexFunc(n.Conditions, func(c Condition) bool { return c.Type == condition.Type })
	return i >= 0 && n.Conditions[i] == condition
}

// PostedAt returns when a condition was last posted, by its poster's clock.
func (n *Node) PostedAt(condition v1.NodeConditionType) time.Time {
	if slices.Contains(kubeletConditions, condition) {
		return n.Heartbeat
	}
	return n.Posted[condition]
}

// TrimNode keeps what decisions need.
func TrimNode(full *v1.Node) *Node {
	n := &Node{
		Meta:          metaOf(&full.ObjectMeta),
		Created:       full.CreationTimestamp.Time,
		Labels:        ShareLabels(full.Labels),
		Kubelet:       kubeletAddress(&full.Status),
		Zone:          topology.GetZoneKey(full),
		Unschedulable: full.Spec.Unschedulable,
		Taints:        full.Spec.Taints,
		Annotations:   trimAnnotations(full.Annotations),
		SystemUUID:    full.Status.NodeInfo.SystemUUID,
		BootID:        full.Status.NodeInfo.BootID,
	}
	_, n.Excluded = full.Labels[excludeLabel]
	for stable, beta := range betaLabels {
		want, wanted := full.Labels[stable]
		if got, has := full.Labels[beta]; wanted && (!has || got != want) {
			if n.LabelFixes == nil {
				n.LabelFixes = map[string]string{}
			}
			n.LabelFixes[beta] = want
		}
	}
	for _, c := range full.Status.Conditions {
		if c.Type != v1.NodeReady {
			n.Conditions = append(n.Conditions, Condition{c.Type, statusOf(c.Status)})
		}
		if !slices.Contains(kubeletConditions, c.Type) {
			if n.Posted == nil {
				n.Posted = map[v1.NodeConditionType]time.Time{}
			}
			n.Posted[c.Type] = Later(c.LastHeartbeatTime.Time, c.LastTransitionTime.Time)
		}
	}
	// Backwards, so that the first of two conditions of one type wins, as it does elsewhere in Kubernetes.
	for i := len(full.Status.Conditions) - 1; i >= 0; i-- {
		switch c := &full.Status.Conditions[i]; c.Type {
		case v1.NodeReady:
			n.Ready, n.ReadySince, n.Heartbeat = statusOf(c.Status), c.LastTransitionTime.Time, c.LastHeartbeatTime.Time
			n.ShuttingDown = strings.Contains(c.Message, shutdownMessage)
			if c.Reason == NeverUpdatedReason && n.Heartbeat.Equal(n.Created) {
				n.Heartbeat = time.Time{}
			}
		case v1.NodeMemoryPressure:
			n.MemoryPressure = statusOf(c.Status)
		case v1.NodeDiskPressure:
			n.DiskPressure = statusOf(c.Status)
		case v1.NodePIDPressure:
			n.PIDPressure = statusOf(c.Status)
		case v1.NodeNetworkUnavailable:
			n.NetworkUnavailable = statusOf(c.Status)
		case DegradedCondition:
			n.Degraded = statusOf(c.Status)
		}
	}
	return n
}

// kubeletAddress takes no host name: a node must not be able to make us look one up.
func kubeletAddress(status *v1.NodeStatus) netip.AddrPort {
	port := status.DaemonEndpoints.KubeletEndpoint.Port
	for _, address := range status.Addresses {
		if ip, err := netip.ParseAddr(address.Address); address.Type == v1.NodeInternalIP && err == nil && port > 0 && port <= math.MaxUint16 {
			return netip.AddrPortFrom(ip, uint16(port))
		}
	}
	return netip.AddrPort{}
}

// statusOf tells a condition with a status that the API does not define from a missing one.
func statusOf(status v1.ConditionStatus) v1.ConditionStatus {
	for _, known := range [...]v1.ConditionStatus{v1.ConditionTrue, v1.ConditionFalse, v1.ConditionUnknown} {
		if status == known {
			return known
		}
	}
	return "Invalid"
}

// Lease is a trimmed node Lease.
type Lease struct {
	Meta
	Renewed time.Time
	// Interval is how often the kubelet renews; 0 if the Lease does not say.
	Interval time.Duration
}

// DeepCopyObject implements runtime.Object.
func (l *Lease) DeepCopyObject() runtime.Object { return l }

// TrimLease keeps what decisions need.
func TrimLease(full *coordinationv1.Lease) *Lease {
	const renewalsPerDuration = 4
	l := &Lease{
		Meta:     metaOf(&full.ObjectMeta),
		Interval: time.Duration(max(ptr.Deref(full.Spec.LeaseDurationSeconds, 0), 0)) * time.Second / renewalsPerDuration,
	}
	if full.Spec.RenewTime != nil {
		l.Renewed = full.Spec.RenewTime.Time
	}
	return l
}
