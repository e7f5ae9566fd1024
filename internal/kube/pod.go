package kube

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"
)

// The reasons of the DisruptionTarget condition that precedes a deletion for a taint, and one by force.
const (
	TaintDeletionReason = "DeletionByTaintManager"
	FencingReason       = "DeletionByFencing"
)

// QoS orders the quality of service classes from the least protected up.
type QoS uint8

// The classes.
const (
	BestEffort QoS = iota
	Burstable
	Guaranteed
)

// Pod is a trimmed v1.Pod. Its size sets the memory that a large outage takes.
type Pod struct {
	Meta
	Node        string
	Labels      Labels
	Tolerations []v1.Toleration
	// Claims are those of its volumes, as NAMESPACE/NAME.
	Claims     []string
	Generation int64
	// ArrivedUnix is the later of its creation and PodScheduled turning True.
	ArrivedUnix int64
	Priority    int32
	QoS         QoS
	// Ready says that it has a Ready condition that is not False.
	Ready       bool
	Terminating bool
	// DisruptionTarget says that it carries the DisruptionTarget condition of a taint eviction.
	DisruptionTarget bool
	// EvictedByBuiltIn says that kube-controller-manager set that condition.
	EvictedByBuiltIn bool
	// Movable says that it still runs, and that its owner would start it again elsewhere.
	Movable bool
	// Stateful and Daemon say that a StatefulSet or a DaemonSet controls the pod.
	Stateful, Daemon bool
	// LooksLikeServer says that it has a readiness probe or a port, and belongs to no Job or DaemonSet.
	LooksLikeServer bool
	// Mirror says that it stands for a static pod.
	Mirror bool
	// Finished says that its phase is Succeeded or Failed.
	Finished bool
	// ForceDeleted says that it was deleted with no grace period.
	ForceDeleted bool
	// Overruled says that it is not Ready although its containers are, which is a controller's doing.
	Overruled bool
	// Fenced says that we marked it Failed.
	Fenced bool
}

// Key returns namespace/name.
func (p *Pod) Key() string { return p.Namespace + "/" + p.Name }

// Arrived returns ArrivedUnix as a time.
func (p *Pod) Arrived() time.Time { return time.Unix(p.ArrivedUnix, 0) }

// TrimPod keeps what decisions need.
func TrimPod(full *v1.Pod) *Pod {
	p := &Pod{
		Meta:            metaOf(&full.ObjectMeta),
		Node:            full.Spec.NodeName,
		Tolerations:     sharedTolerations(full.Spec.Tolerations),
		Generation:      full.Generation,
		ArrivedUnix:     full.CreationTimestamp.Unix(),
		Priority:        ptr.Deref(full.Spec.Priority, 0),
		Terminating:     full.DeletionTimestamp != nil,
		QoS:             qosOf(full),
		Claims:          claimsOf(full),
		Mirror:          metav1.HasAnnotation(full.ObjectMeta, v1.MirrorPodAnnotationKey),
		Finished:        full.Status.Phase == v1.PodSucceeded || full.Status.Phase == v1.PodFailed,
		ForceDeleted:    full.DeletionTimestamp != nil && ptr.Deref(full.DeletionGracePeriodSeconds, 1) == 0,
		Labels:          ShareLabels(full.Labels),
		LooksLikeServer: looksLikeServer(full),
	}
	if owner := metav1.GetControllerOfNoCopy(full); owner != nil {
		p.Stateful = owner.Kind == "StatefulSet"
		p.Daemon = owner.Kind == "DaemonSet"
	}
	p.Movable = ownerWouldMove(full) && !p.Mirror && !p.Finished
	// This goes backwards so that the first of two conditions of one type wins.
	containersReady := false
	for i := len(full.Status.Conditions) - 1; i >= 0; i-- {
		condition := &full.Status.Conditions[i]
		isTrue := condition.Status == v1.ConditionTrue
		switch condition.Type {
		case v1.PodReady:
			p.Ready = condition.Status != v1.ConditionFalse
		case v1.ContainersReady:
			containersReady = isTrue
		case v1.PodScheduled:
			if isTrue {
				p.ArrivedUnix = max(p.ArrivedUnix, condition.LastTransitionTime.Unix())
			}
		case v1.DisruptionTarget:
			p.DisruptionTarget = isTrue && condition.Reason == TaintDeletionReason
			p.Fenced = isTrue && condition.Reason == FencingReason
		}
	}
	p.Overruled = !p.Ready && containersReady && readinessGatesPass(full)
	p.EvictedByBuiltIn = p.DisruptionTarget && evictedByBuiltIn(full)
	return p
}

func qosOf(pod *v1.Pod) QoS {
	switch pod.Status.QOSClass {
	case v1.PodQOSGuaranteed:
		return Guaranteed
	case v1.PodQOSBurstable:
		return Burstable
	default:
		return BestEffort
	}
}

func readinessGatesPass(pod *v1.Pod) bool {
	for _, gate := range pod.Spec.ReadinessGates {
		passes := func(c v1.PodCondition) bool { return c.Type == gate.ConditionType && c.Status == v1.ConditionTrue }
		if !slices.ContainsFunc(pod.Status.Conditions, passes) {
			return false
		}
	}
	return true
}

func ownerWouldMove(pod *v1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil && len(pod.OwnerReferences) > 0 {
		owner = &pod.OwnerReferences[0]
	}
	return owner != nil && owner.Kind != "DaemonSet" && owner.Kind != "Node"
}

// InlineVolume stands for the claim of any disk that a pod names itself. The VolumeAttachment of such a disk does
// not say which pod that is.
const InlineVolume = "an inline disk"

func claimsOf(pod *v1.Pod) []string {
	var claims []string
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		switch {
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, pod.Namespace+"/"+volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			claims = append(claims, pod.Namespace+"/"+pod.Name+"-"+volume.Name)
		case isInlineDisk(volume):
			claims = append(claims, InlineVolume)
		}
	}
	return claims
}

func isInlineDisk(v *v1.Volume) bool {
	return v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil ||
		v.Cinder != nil || v.VsphereVolume != nil || v.PortworxVolume != nil
}

func looksLikeServer(pod *v1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner != nil && (owner.Kind == "Job" || owner.Kind == "DaemonSet") {
		return false
	}
	serves := func(c v1.Container) bool { return c.ReadinessProbe != nil || len(c.Ports) > 0 }
	return slices.ContainsFunc(pod.Spec.Containers, serves)
}

// Nearly all pods have one of a few lists of tolerations, and a copy each would
// outweigh the rest of the trimmed pod.
var tolerationLists = lru.New(256)

func sharedTolerations(tolerations []v1.Toleration) []v1.Toleration {
	if len(tolerations) == 0 {
		return nil
	}
	encoded, err := (&v1.PodSpec{Tolerations: tolerations}).Marshal()
	if err != nil {
		return tolerations
	}
	key := string(encoded)
	cached, _ := tolerationLists.Get(key)
	if shared, ok := cached.([]v1.Toleration); ok {
		return shared
	}
	tolerationLists.Add(key, tolerations)
	return tolerations
}
