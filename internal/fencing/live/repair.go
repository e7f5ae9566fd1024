package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// The remedies for a missing right.
const (
	applyRemediateRBAC  = "apply manifests/rbac-remediate.yaml"
	applyDeleteNodeRBAC = "apply manifests/rbac-delete-node.yaml"
)

// errStalePlan stops a write that no precondition guards against a decision that has grown old.
var errStalePlan = errors.New("this manager may no longer lead, or was stalled")

// conditionPatch is a strategic merge patch of one condition. The UID is its precondition.
type conditionPatch struct {
	Metadata struct {
		UID types.UID `json:"uid"`
	} `json:"metadata"`
	Status struct {
		Conditions []patchedCondition `json:"conditions"`
	} `json:"status"`
}

type patchedCondition struct {
	Directive string `json:"$patch,omitempty"`
	v1.NodeCondition
}

// SetRepairCondition implements fencing.Backend.
func (b *Backend) SetRepairCondition(ctx context.Context, node *kube.Node, condition v1.NodeCondition) error {
	patched := patchedCondition{NodeCondition: condition}
	patched.LastHeartbeatTime = metav1.Now()
	if condition.Type == "" {
		patched = patchedCondition{Directive: "delete", NodeCondition: v1.NodeCondition{Type: fencing.UnderRepair}}
	}
	var patch conditionPatch
	patch.Metadata.UID = node.UID
	patch.Status.Conditions = []patchedCondition{patched}
	request := b.Client.Core.Patch(types.StrategicMergePatchType).Resource("nodes").Name(node.Name).SubResource("status")
	return sendJSON(ctx, b.Client, request.Param("fieldManager", records.FieldManager), patch).Error()
}

// DeleteNode implements fencing.Backend.
func (b *Backend) DeleteNode(ctx context.Context, node *kube.Node) error {
	if !b.MayAct() {
		return errStalePlan
	}
	request := b.Client.Core.Delete().Resource("nodes").Name(node.Name)
	err := sendJSON(ctx, b.Client, request, metav1.NewPreconditionDeleteOptions(string(node.UID))).Error()
	// A conflict is another Node of that name.
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return withRemedy(err, applyDeleteNodeRBAC)
}

// CheckStep implements fencing.Backend. It asks about the rights of whoever the Client is.
func (b *Backend) CheckStep(ctx context.Context, step policy.RepairStep) (problem string, err error) {
	if step.Action == api.DeleteNode {
		needed := authorizationv1.ResourceAttributes{Verb: "delete", Resource: "nodes"}
		return b.missingRight(ctx, needed, applyDeleteNodeRBAC)
	}
	remediator, err := b.findRemediator(ctx, step.Template)
	if err == nil {
		_, err = remediator.readTemplate(ctx)
	}
	if errors.Is(err, errUnusableTemplate) || apierrors.IsForbidden(err) {
		return err.Error(), nil
	}
	if err != nil {
		return "", err
	}
	for _, verb := range []string{"create", "get", "patch", "delete"} {
		problem, err := b.missingRight(ctx, remediator.right(verb), applyRemediateRBAC)
		if problem != "" || err != nil {
			return problem, err
		}
	}
	return "", nil
}

// missingRight says that we lack a right; "" if we have it.
func (b *Backend) missingRight(
	ctx context.Context, needed authorizationv1.ResourceAttributes, remedy string,
) (string, error) {
	review := &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &needed},
	}
	request := b.Client.Core.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews")
	if err := sendJSON(ctx, b.Client, request, review).Into(review); err != nil || review.Status.Allowed {
		return "", err
	}
	return fmt.Sprintf("there is no right to %s %s; %s", needed.Verb, needed.Resource, remedy), nil
}

// send makes a request whose answer is JSON, since custom resources have no other form.
func send(ctx context.Context, client *kube.Client, request *rest.Request) rest.Result {
	client.SpendToken()
	return request.SetHeader("Accept", runtime.ContentTypeJSON).MaxRetries(0).Timeout(kube.RequestTimeout).Do(ctx)
}

// sendJSON is send with a body, which the API server takes for JSON unless the request names another type.
func sendJSON[T any](ctx context.Context, client *kube.Client, request *rest.Request, body T) rest.Result {
	// Marshal fails only on types that none of our bodies has.
	encoded, _ := json.Marshal(body)
	return send(ctx, client, request.Body(encoded))
}
