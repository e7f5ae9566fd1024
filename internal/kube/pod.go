package kube

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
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
	// Movable says that it still runs, and that its owner would start it again elsewhere.
	Movable bool
	// Stateful and Daemon say that a StatefulSet or a DaemonSet controls the pod.
	Stateful, Daemon bool
	// LooksLikeServer says that it has a readiness probe or a port, and belongs to no Job or DaemonSet.
	LooksLikeServer bool
	// Mirror says that it stands for a static pod, Finished that its phase is final, and ForceDeleted that it was deleted with no grace period.
	Mirror, Finished, ForceDeleted bool
	// Overruled says that it is not Ready although its containers are, which is a controller's doing, and Fenced that we marked it Failed.
	Overruled, Fenced bool
}

// DeepCopyObject implements runtime.Object.
func (p *Pod) DeepCopyObject() runtime.Object { return p }

// Key is namespace/name.
func (p *Pod) Key() string { return p.Namespace + "/" + p.Name }

// Arrived is ArrivedUnix as a time.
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
	switch full.Status.QOSClass {
	case v1.PodQOSGuaranteed:
		p.QoS = Guaranteed
	case v1.PodQOSBurstable:
		p.QoS = Burstable
	default:
		p.QoS = BestEffort
	}
	for i := len(full.Status.Conditions) - 1; i >= 0; i-- {
		switch c := &full.Status.Conditions[i]; c.Type {
		case v1.PodReady:
			p.Ready = c.Status != v1.ConditionFalse
		case v1.ContainersReady:
			p.Overruled = c.Status == v1.ConditionTrue
		case v1.PodScheduled:
			if c.Status == v1.ConditionTrue {
				p.ArrivedUnix = max(p.ArrivedUnix, c.LastTransitionTime.Unix())
			}
		case v1.DisruptionTarget:
			p.DisruptionTarget = c.Status == v1.ConditionTrue && c.Reason == TaintDeletionReason
			p.Fenced = c.Status == v1.ConditionTrue && c.Reason == FencingReason
		}
	}
	p.Overruled = p.Overruled && !p.Ready && !slices.ContainsFunc(full.Spec.ReadinessGates, func(gate v1.PodReadinessGate) bool {
		return !slices.ContainsFunc(full.Status.Conditions, func(c v1.PodCondition) bool { return c.Type == gate.ConditionType && c.Status == v1.ConditionTrue })
	})
	return p
}

func ownerWouldMove(pod *v1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil && len(pod.OwnerReferences) > 0 {
		owner = &pod.OwnerReferences[0]
	}
	return owner != nil && owner.Kind != "DaemonSet" && owner.Kind != "Node"
}

// InlineVolume stands for the claim of any disk that a pod names itself. Its VolumeAttachment does not say which pod that is.
const InlineVolume = "an inline disk"

func claimsOf(pod *v1.Pod) (claims []string) {
	for i := range pod.Spec.Volumes {
		switch v := &pod.Spec.Volumes[i]; {
		case v.PersistentVolumeClaim != nil:
			claims = append(claims, pod.Namespace+"/"+v.PersistentVolumeClaim.ClaimName)
		case v.Ephemeral != nil:
			claims = append(claims, pod.Namespace+"/"+pod.Name+"-"+v.Name)
		case v.AWSElasticBlockStore != nil, v.GCEPersistentDisk != nil, v.AzureDisk != nil, v.Cinder != nil, v.VsphereVolume != nil, v.PortworxVolume != nil:
			claims = append(claims, InlineVolume)
		}
	}
	return claims
}

func looksLikeServer(pod *v1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return (owner == nil || owner.Kind != "Job" && owner.Kind != "DaemonSet") &&
		slices.ContainsFunc(pod.Spec.Containers, func(c v1.Container) bool { return c.ReadinessProbe != nil || len(c.Ports) > 0 })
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
