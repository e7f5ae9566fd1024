package kube

import (
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/node/topology"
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
var kubeletConditions = []v1.NodeConditionType{
	v1.NodeReady, v1.NodeMemoryPressure, v1.NodeDiskPressure, v1.NodePIDPressure,
}

// betaLabels has the deprecated label that mirrors each stable one.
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
	ProviderID         string
	// LabelFixes are the beta labels that are missing or wrong, with their right values.
	LabelFixes map[string]string

	Ready, MemoryPressure, DiskPressure, PIDPressure, NetworkUnavailable, Degraded v1.ConditionStatus

	// Conditions has all but Ready, for the rules of policies.
	Conditions []Condition
	// Posted says when each condition that is not the kubelet's was last posted, by its poster's clock.
	Posted map[v1.NodeConditionType]time.Time
	// KeepsLeaseDuration says that the kubelet is too old to update the duration in its Lease.
	KeepsLeaseDuration bool
	// ShuttingDown says that the Ready condition tells of a graceful shutdown.
	ShuttingDown bool
	// MarkedBy is who set Ready to Unknown, and TaintedBy who last wrote the taints, while the node is down.
	MarkedBy, TaintedBy Author
	// Kubelet is the node's InternalIP and the kubelet's port. It is not valid if the status lacks either.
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
		ProviderID:    full.Spec.ProviderID,
		BootID:        full.Status.NodeInfo.BootID,
	}
	n.KeepsLeaseDuration = keepsLeaseDuration(full.Status.NodeInfo.KubeletVersion)
	_, n.Excluded = full.Labels[excludeLabel]
	n.LabelFixes = labelFixes(full.Labels)
	for i := range full.Status.Conditions {
		n.keepForRules(&full.Status.Conditions[i])
	}
	// This goes backwards so that the first of two conditions of one type wins, as it does elsewhere in Kubernetes.
	for i := len(full.Status.Conditions) - 1; i >= 0; i-- {
		n.setCondition(&full.Status.Conditions[i])
	}
	n.MarkedBy, n.TaintedBy = nodeAuthors(full, n.Ready)
	return n
}

// labelFixes returns the beta labels that are missing or wrong, with their right values. It is nil if there are none.
func labelFixes(labels map[string]string) map[string]string {
	var fixes map[string]string
	for stable, beta := range betaLabels {
		want, hasStable := labels[stable]
		got, hasBeta := labels[beta]
		mirrored := hasBeta && got == want
		if !hasStable || mirrored {
			continue
		}
		if fixes == nil {
			fixes = map[string]string{}
		}
		fixes[beta] = want
	}
	return fixes
}

// keepForRules adds a condition to Conditions and Posted.
func (n *Node) keepForRules(c *v1.NodeCondition) {
	if c.Type != v1.NodeReady {
		n.Conditions = append(n.Conditions, Condition{Type: c.Type, Status: statusOf(c.Status)})
	}
	if slices.Contains(kubeletConditions, c.Type) {
		return
	}
	if n.Posted == nil {
		n.Posted = map[v1.NodeConditionType]time.Time{}
	}
	n.Posted[c.Type] = Later(c.LastHeartbeatTime.Time, c.LastTransitionTime.Time)
}

// setCondition sets the fields of a condition that has its own.
func (n *Node) setCondition(c *v1.NodeCondition) {
	status := statusOf(c.Status)
	switch c.Type {
	case v1.NodeReady:
		n.Ready = status
		n.ReadySince = c.LastTransitionTime.Time
		n.ShuttingDown = strings.Contains(c.Message, shutdownMessage)
		n.Heartbeat = c.LastHeartbeatTime.Time
		if c.Reason == NeverUpdatedReason && n.Heartbeat.Equal(n.Created) {
			// A controller has put the node's creation time there, and no kubelet.
			n.Heartbeat = time.Time{}
		}
	case v1.NodeMemoryPressure:
		n.MemoryPressure = status
	case v1.NodeDiskPressure:
		n.DiskPressure = status
	case v1.NodePIDPressure:
		n.PIDPressure = status
	case v1.NodeNetworkUnavailable:
		n.NetworkUnavailable = status
	case DegradedCondition:
		n.Degraded = status
	}
}

// kubeletAddress takes no host name: a node must not be able to make us look one up.
func kubeletAddress(status *v1.NodeStatus) netip.AddrPort {
	port := status.DaemonEndpoints.KubeletEndpoint.Port
	if port <= 0 || port > math.MaxUint16 {
		return netip.AddrPort{}
	}
	for _, address := range status.Addresses {
		if address.Type != v1.NodeInternalIP {
			continue
		}
		if ip, err := netip.ParseAddr(address.Address); err == nil {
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
