package writer

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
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

func conditions(all ...condition) patch { return patch{Status: &patchStatus{Conditions: all}} }

func unknownPatch(r action.Request) patch {
	n, p := r.Node, conditions()
	for _, present := range []v1.NodeCondition{
		{Type: v1.NodeMemoryPressure, Status: n.MemoryPressure}, {Type: v1.NodeDiskPressure, Status: n.DiskPressure},
		{Type: v1.NodePIDPressure, Status: n.PIDPressure}, {Type: v1.NodeReady, Status: n.Ready},
	} {
		c := condition{
			Type: string(present.Type), Status: v1.ConditionUnknown, LastTransitionTime: &metav1.Time{Time: r.At},
			Reason: "NodeStatusUnknown", Message: "Kubelet stopped posting node status.",
		}
		if present.Status == "" {
			c.Reason, c.Message, c.LastHeartbeatTime = kube.NeverUpdatedReason, "Kubelet never posted node status.", &metav1.Time{Time: n.Created}
		}
		if present.Status != v1.ConditionUnknown {
			p.Status.Conditions = append(p.Status.Conditions, c)
		}
	}
	return p
}

func degradedPatch(r action.Request) patch {
	c := condition{Type: string(kube.DegradedCondition), Status: v1.ConditionTrue, Reason: "RepeatedEpisodes", Message: r.Reason, LastHeartbeatTime: &metav1.Time{Time: r.At}}
	if r.Node.Degraded != v1.ConditionTrue {
		c.LastTransitionTime = c.LastHeartbeatTime
	}
	return conditions(c)
}

func recoveredPatch(action.Request) patch {
	return conditions(condition{Directive: "delete", Type: string(kube.DegradedCondition)})
}

func specPatch(r action.Request) patch {
	p := patch{Metadata: patchMetadata{Labels: r.Node.LabelFixes}}
	if r.Taints.Any() {
		p.Spec = &patchSpec{Taints: r.Taints.Taints}
	}
	p.Metadata.Annotations = map[string]*string{}
	for key, value := range r.Annotations {
		if value == "" {
			p.Metadata.Annotations[key] = nil
		} else {
			p.Metadata.Annotations[key] = &value
		}
	}
	return p
}

func notReadyPatch(r action.Request) patch {
	return conditions(condition{Type: string(v1.PodReady), Status: v1.ConditionFalse, LastTransitionTime: &metav1.Time{Time: r.At}})
}

func disruption(r action.Request, reason, message string) condition {
	return condition{
		Type: string(v1.DisruptionTarget), Status: v1.ConditionTrue, ObservedGeneration: r.Pod.Generation,
		Reason: reason, Message: message, LastTransitionTime: &metav1.Time{Time: r.At},
	}
}

func condemnedPatch(r action.Request) patch {
	return conditions(disruption(r, kube.TaintDeletionReason, "Taint manager: deleting due to NoExecute taint"))
}

func failedPatch(r action.Request) patch {
	p := notReadyPatch(r)
	p.Status.Phase, p.Status.Conditions = v1.PodFailed, append(p.Status.Conditions, disruption(r, kube.FencingReason, "The node's machine is off."))
	return p
}

// patch adds the preconditions.
func (w *Writer) patch(ctx context.Context, r *action.Result, resource kube.Resource, object kube.Meta, p patch) error {
	if p.Metadata.UID = object.UID; !r.AnyVersion {
		p.Metadata.ResourceVersion = object.Version.String()
	}
	body, err := json.Marshal(p)
	if err != nil {
		return err
	}
	request := w.client.Core.Patch(types.StrategicMergePatchType).MaxRetries(0).
		NamespaceIfScoped(object.Namespace, resource == kube.Pods).Resource(resource.String()).Name(object.Name).
		Param("fieldManager", records.FieldManager).Body(body)
	if p.Status != nil {
		request.SubResource("status")
	}
	return fetch(ctx, r, resource, request)
}

func patchNode(build func(action.Request) patch) sender {
	return func(w *Writer, ctx context.Context, r *action.Result) error {
		if err := w.patch(ctx, r, kube.Nodes, r.Node.Meta, build(r.Request)); err != nil {
			return err
		}
		if got, _ := r.Update.Objects[0].(*kube.Node); got == nil || !nodeAsWanted(got, r.Request) {
			return errUndone
		}
		return nil
	}
}

// nodeAsWanted lets a write that a webhook undoes be retried with backoff, instead of at full speed.
func nodeAsWanted(got *kube.Node, r action.Request) bool {
	want := r.NodeAfter()
	has := func(t v1.Taint) bool {
		return slices.ContainsFunc(got.Taints, func(other v1.Taint) bool { return t.MatchTaint(&other) })
	}
	return got.Ready == want.Ready && got.Degraded == want.Degraded && maps.Equal(got.Annotations, want.Annotations) &&
		len(got.LabelFixes) <= len(want.LabelFixes) && !slices.ContainsFunc(r.Taints.Removed, has) &&
		!slices.ContainsFunc(r.Taints.Added, func(t v1.Taint) bool { return !has(t) })
}

func patchPod(build func(action.Request) patch) sender {
	return func(w *Writer, ctx context.Context, r *action.Result) error {
		if err := w.patch(ctx, r, kube.Pods, r.Pod.Meta, build(r.Request)); err != nil {
			return err
		}
		// The write has had its effect if doing it again would change nothing.
		got, _ := r.Update.Objects[0].(*kube.Pod)
		if got == nil || !reflect.DeepEqual(got, action.Request{Kind: r.Kind, Pod: got}.PodAfter()) {
			return errUndone
		}
		return nil
	}
}
