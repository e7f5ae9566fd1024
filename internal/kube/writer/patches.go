package writer

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// patch is a strategic merge patch. It names only what changes, since our copies are trimmed.
type patch struct {
	Metadata patchMetadata `json:"metadata"`
	Spec     *patchSpec    `json:"spec,omitempty"`
	Status   *patchStatus  `json:"status,omitempty"`
}

// patchMetadata carries the preconditions.
type patchMetadata struct {
	UID             types.UID          `json:"uid"`
	ResourceVersion string             `json:"resourceVersion,omitempty"`
	Labels          map[string]string  `json:"labels,omitempty"`
	Annotations     map[string]*string `json:"annotations,omitempty"`
}

type patchSpec struct {
	Taints []v1.Taint `json:"taints"`
}

type patchStatus struct {
	Phase      v1.PodPhase `json:"phase,omitempty"`
	Conditions []condition `json:"conditions"`
}

type condition struct {
	Directive          string             `json:"$patch,omitempty"`
	Type               string             `json:"type"`
	Status             v1.ConditionStatus `json:"status,omitempty"`
	Reason             string             `json:"reason,omitempty"`
	Message            string             `json:"message,omitempty"`
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	LastHeartbeatTime  *metav1.Time       `json:"lastHeartbeatTime,omitempty"`
	LastTransitionTime *metav1.Time       `json:"lastTransitionTime,omitempty"`
}

func conditionsPatch(conditions ...condition) patch {
	return patch{Status: &patchStatus{Conditions: conditions}}
}

// unknownPatch sets each of the kubelet's conditions to Unknown, unless it is so already.
func unknownPatch(request action.Request) patch {
	node := request.Node
	current := []kube.Condition{
		{Type: v1.NodeMemoryPressure, Status: node.MemoryPressure},
		{Type: v1.NodeDiskPressure, Status: node.DiskPressure},
		{Type: v1.NodePIDPressure, Status: node.PIDPressure},
		{Type: v1.NodeReady, Status: node.Ready},
	}
	var changed []condition
	for _, before := range current {
		if before.Status == v1.ConditionUnknown {
			continue
		}
		after := condition{
			Type:               string(before.Type),
			Status:             v1.ConditionUnknown,
			Reason:             "NodeStatusUnknown",
			Message:            "Kubelet stopped posting node status.",
			LastTransitionTime: &metav1.Time{Time: request.At},
		}
		if before.Status == "" {
			after.Reason = kube.NeverUpdatedReason
			after.Message = "Kubelet never posted node status."
			after.LastHeartbeatTime = &metav1.Time{Time: node.Created}
		}
		changed = append(changed, after)
	}
	return conditionsPatch(changed...)
}

func degradedPatch(request action.Request) patch {
	now := &metav1.Time{Time: request.At}
	degraded := condition{
		Type:              string(kube.DegradedCondition),
		Status:            v1.ConditionTrue,
		Reason:            "RepeatedEpisodes",
		Message:           request.Why().Reason,
		LastHeartbeatTime: now,
	}
	if request.Node.Degraded != v1.ConditionTrue {
		degraded.LastTransitionTime = now
	}
	return conditionsPatch(degraded)
}

func recoveredPatch(action.Request) patch {
	return conditionsPatch(condition{Directive: "delete", Type: string(kube.DegradedCondition)})
}

// updatePatch writes a node's taints, annotations and labels.
func updatePatch(request action.Request) patch {
	update := request.NodeChange()
	annotations := map[string]*string{}
	for key, value := range update.Annotations {
		if value == "" {
			// In a patch, null removes a key.
			annotations[key] = nil
		} else {
			annotations[key] = &value
		}
	}
	p := patch{Metadata: patchMetadata{Labels: request.Node.LabelFixes, Annotations: annotations}}
	if update.Taints.Any() {
		p.Spec = &patchSpec{Taints: update.Taints.Taints}
	}
	return p
}

func notReadyPatch(request action.Request) patch {
	return conditionsPatch(notReady(request))
}

func disruptionTargetPatch(request action.Request) patch {
	const message = "Taint manager: deleting due to NoExecute taint"
	return conditionsPatch(disruptionTarget(request, kube.TaintDeletionReason, message))
}

func failedPatch(request action.Request) patch {
	const message = "The node's machine is off."
	p := conditionsPatch(notReady(request), disruptionTarget(request, kube.FencingReason, message))
	p.Status.Phase = v1.PodFailed
	return p
}

func notReady(request action.Request) condition {
	return condition{
		Type:               string(v1.PodReady),
		Status:             v1.ConditionFalse,
		LastTransitionTime: &metav1.Time{Time: request.At},
	}
}

func disruptionTarget(request action.Request, reason, message string) condition {
	return condition{
		Type:               string(v1.DisruptionTarget),
		Status:             v1.ConditionTrue,
		Reason:             reason,
		Message:            message,
		ObservedGeneration: request.Pod.Generation,
		LastTransitionTime: &metav1.Time{Time: request.At},
	}
}
