package writer

import (
	"context"
	"encoding/json"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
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

func nodePatch(r action.Request) patch {
	n, now := r.Node, &metav1.Time{Time: r.At}
	p := patch{Metadata: patchMetadata{UID: n.UID, ResourceVersion: n.Version.String()}, Status: &patchStatus{}}
	switch r.Kind {
	case action.MarkUnknown:
		for _, present := range action.SilentConditions(n) {
			c := condition{Type: string(present.Type), Status: v1.ConditionUnknown, LastTransitionTime: now}
			switch present.Status {
			case v1.ConditionUnknown:
				continue
			case "":
				c.Reason, c.Message = cluster.NeverUpdatedReason, "Kubelet never posted node status."
				c.LastHeartbeatTime = &metav1.Time{Time: n.Created}
			default:
				c.Reason, c.Message = "NodeStatusUnknown", "Kubelet stopped posting node status."
			}
			p.Status.Conditions = append(p.Status.Conditions, c)
		}
	case action.SetDegraded:
		c := condition{Type: string(cluster.DegradedCondition), Status: v1.ConditionTrue, Reason: "RepeatedEpisodes", Message: r.Reason, LastHeartbeatTime: now}
		if n.Degraded != v1.ConditionTrue {
			c.LastTransitionTime = now
		}
		p.Status.Conditions = []condition{c}
	case action.ClearDegraded:
		p.Status.Conditions = []condition{{Directive: "delete", Type: string(cluster.DegradedCondition)}}
	default:
		p.Status, p.Metadata.Labels = nil, n.LabelFixes
		if r.Taints.Any() {
			p.Spec = &patchSpec{Taints: r.Taints.Taints}
		}
		if r.SwapNote != n.SwapNote {
			p.Metadata.Annotations = map[string]*string{cluster.SwapAnnotation: nil}
			if r.SwapNote != "" {
				p.Metadata.Annotations[cluster.SwapAnnotation] = &r.SwapNote
			}
		}
	}
	return p
}

func podPatch(r action.Request) patch {
	c := condition{Type: string(v1.PodReady), Status: v1.ConditionFalse, LastTransitionTime: &metav1.Time{Time: r.At}}
	if r.Kind == action.CondemnPod {
		c.Type, c.Status, c.ObservedGeneration = string(v1.DisruptionTarget), v1.ConditionTrue, r.Pod.Generation
		c.Reason, c.Message = cluster.TaintDeletionReason, "Taint manager: deleting due to NoExecute taint"
	}
	p := patch{Metadata: patchMetadata{UID: r.Pod.UID}, Status: &patchStatus{Conditions: []condition{c}}}
	if !r.AnyVersion {
		p.Metadata.ResourceVersion = r.Pod.Version.String()
	}
	return p
}

func (w *Writer) patchRequest(resource cluster.Resource, object cluster.Meta, p patch) (*rest.Request, error) {
	body, err := json.Marshal(p)
	request := w.client.Core.Patch(types.StrategicMergePatchType).MaxRetries(0).
		NamespaceIfScoped(object.Namespace, resource == cluster.Pods).Resource(resource.String()).Name(object.Name).
		Param("fieldManager", records.FieldManager).Body(body)
	if p.Status != nil {
		request.SubResource("status")
	}
	return request, err
}

func (w *Writer) patchNode(ctx context.Context, r *action.Result) error {
	request, err := w.patchRequest(cluster.Nodes, r.Node.Meta, nodePatch(r.Request))
	if err == nil {
		err = fetch(ctx, r, cluster.Nodes, request)
	}
	if err != nil {
		return err
	}
	got, _ := r.Update.Objects[0].(*cluster.Node)
	if got == nil || !nodeAsWanted(got, r.Request) {
		return errUndone
	}
	return nil
}

// nodeAsWanted lets a write that a webhook undoes be retried with backoff, instead of at full speed.
func nodeAsWanted(got *cluster.Node, r action.Request) bool {
	want := r.NodeAfter()
	has := func(t v1.Taint) bool {
		return slices.ContainsFunc(got.Taints, func(other v1.Taint) bool { return t.MatchTaint(&other) })
	}
	return got.Ready == want.Ready && got.Degraded == want.Degraded && got.SwapNote == want.SwapNote &&
		len(got.LabelFixes) <= len(want.LabelFixes) && !slices.ContainsFunc(r.Taints.Removed, has) &&
		!slices.ContainsFunc(r.Taints.Added, func(t v1.Taint) bool { return !has(t) })
}

func (w *Writer) patchPod(ctx context.Context, r *action.Result) error {
	request, err := w.patchRequest(cluster.Pods, r.Pod.Meta, podPatch(r.Request))
	if err == nil {
		err = fetch(ctx, r, cluster.Pods, request)
	}
	if err != nil {
		return err
	}
	got, _ := r.Update.Objects[0].(*cluster.Pod)
	if got == nil || r.Kind == action.MarkPod && got.InService || r.Kind == action.CondemnPod && !got.Condemned {
		return errUndone
	}
	return nil
}
