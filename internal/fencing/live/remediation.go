package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// This file follows medik8s' contract for remediators.

const (
	// timedOutAnnotation tells a remediator to stop.
	timedOutAnnotation = "remediation.medik8s.io/nhc-timed-out"
	// attemptAnnotation has the ID of the step that created an object. Without it, the object is somebody else's.
	attemptAnnotation = kube.AnnotationPrefix + "repair-attempt"
)

var errUnusableTemplate = errors.New("the template is unusable")

// remediationTemplate is what we read of a template.
type remediationTemplate struct {
	Spec struct {
		Template *struct {
			Spec json.RawMessage `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

// remediationObject is what we write and read of the object that orders a remediation.
type remediationObject struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            json.RawMessage   `json:"spec,omitempty"`
	Status          struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status,omitzero"`
}

// remediator is the two resources of one remediator, as discovery names them.
type remediator struct {
	client                  *kube.Client
	template                api.RemediationTemplate
	templates, remediations string
}

func kindOf(template api.RemediationTemplate) string {
	return strings.TrimSuffix(template.Kind, "Template")
}

func (b *Backend) findRemediator(ctx context.Context, template api.RemediationTemplate) (*remediator, error) {
	served := &metav1.APIResourceList{}
	err := decode(send(ctx, b.Client, b.Client.Core.Get().AbsPath("/apis", template.APIVersion)), served)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	resourceOf := map[string]string{}
	for _, resource := range served.APIResources {
		isSubresource := strings.Contains(resource.Name, "/")
		if !isSubresource {
			resourceOf[resource.Kind] = resource.Name
		}
	}
	for _, kind := range []string{template.Kind, kindOf(template)} {
		if resourceOf[kind] == "" {
			return nil, fmt.Errorf("%w: %s has no kind %s; is the remediator installed?",
				errUnusableTemplate, template.APIVersion, kind)
		}
	}
	found := &remediator{client: b.Client, template: template}
	found.templates = resourceOf[template.Kind]
	found.remediations = resourceOf[kindOf(template)]
	return found, nil
}

// at points a request to one of the remediator's resources.
func (r *remediator) at(request *rest.Request, resource string) *rest.Request {
	return request.AbsPath("/apis", r.template.APIVersion).Namespace(r.template.Namespace).Resource(resource)
}

func (r *remediator) right(verb string) authorizationv1.ResourceAttributes {
	group, _, _ := strings.Cut(r.template.APIVersion, "/")
	return authorizationv1.ResourceAttributes{
		Verb: verb, Group: group, Resource: r.remediations, Namespace: r.template.Namespace,
	}
}

// readTemplate returns the spec that a new object is to have.
func (r *remediator) readTemplate(ctx context.Context) (json.RawMessage, error) {
	var template remediationTemplate
	err := decode(send(ctx, r.client, r.at(r.client.Core.Get(), r.templates).Name(r.template.Name)), &template)
	name := fmt.Sprintf("%s %s/%s", r.template.Kind, r.template.Namespace, r.template.Name)
	switch {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%w: there is no %s", errUnusableTemplate, name)
	case err != nil:
		return nil, withRemedy(err, applyRemediateRBAC)
	case template.Spec.Template == nil:
		return nil, fmt.Errorf("%w: %s has no spec.template", errUnusableTemplate, name)
	}
	return template.Spec.Template.Spec, nil
}

// read returns the object that is named after a node, or nil.
func (r *remediator) read(ctx context.Context, node string) (*remediationObject, error) {
	object := &remediationObject{}
	err := decode(send(ctx, r.client, r.at(r.client.Core.Get(), r.remediations).Name(node)), object)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, withRemedy(err, applyRemediateRBAC)
}

func (r *remediator) delete(ctx context.Context, object *remediationObject) error {
	request := r.at(r.client.Core.Delete(), r.remediations).Name(object.Metadata.Name)
	err := sendJSON(ctx, r.client, request, metav1.NewPreconditionDeleteOptions(string(object.Metadata.UID))).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	return withRemedy(err, applyRemediateRBAC)
}

// CreateRemediation implements fencing.Backend.
func (b *Backend) CreateRemediation(ctx context.Context, wanted records.Remediation) error {
	r, err := b.findRemediator(ctx, wanted.Template)
	if err != nil {
		return err
	}
	existing, err := r.read(ctx, wanted.Node)
	if err != nil {
		return err
	}
	if existing != nil {
		switch existing.Metadata.Annotations[attemptAnnotation] {
		case wanted.ID:
			return nil
		case "":
			return fmt.Errorf("somebody else has created a %s for this node", existing.Kind)
		}
		// An earlier step has left it. Should a finalizer keep it for a while, the create fails and is tried again.
		if err := r.delete(ctx, existing); err != nil {
			return err
		}
	}

	spec, err := r.readTemplate(ctx)
	if err != nil {
		return err
	}
	object := remediationObject{
		TypeMeta: metav1.TypeMeta{APIVersion: wanted.Template.APIVersion, Kind: kindOf(wanted.Template)},
		Metadata: metav1.ObjectMeta{Name: wanted.Node, Annotations: map[string]string{attemptAnnotation: wanted.ID}},
		Spec:     spec,
	}
	if !b.MayAct() {
		return errStalePlan
	}
	request := r.at(b.Client.Core.Post(), r.remediations).SetHeader("Content-Type", runtime.ContentTypeJSON)
	return withRemedy(sendJSON(ctx, b.Client, request, object).Error(), applyRemediateRBAC)
}

// withOurObject calls do with the object of a remediation. It does nothing if that is gone, or is another's.
func (b *Backend) withOurObject(
	ctx context.Context, remediation records.Remediation, do func(*remediator, *remediationObject) error,
) error {
	r, err := b.findRemediator(ctx, remediation.Template)
	if errors.Is(err, errUnusableTemplate) {
		// Its objects have gone with the remediator's CRDs.
		return nil
	}
	if err != nil {
		return err
	}
	object, err := r.read(ctx, remediation.Node)
	if err != nil || object == nil || object.Metadata.Annotations[attemptAnnotation] != remediation.ID {
		return err
	}
	return do(r, object)
}

// ReadRemediation implements fencing.Backend.
func (b *Backend) ReadRemediation(ctx context.Context, remediation records.Remediation) (metav1.Condition, error) {
	var succeeded metav1.Condition
	err := b.withOurObject(ctx, remediation, func(_ *remediator, object *remediationObject) error {
		succeeded = ptr.Deref(meta.FindStatusCondition(object.Status.Conditions, "Succeeded"), metav1.Condition{})
		return nil
	})
	return succeeded, err
}

// StopRemediation implements fencing.Backend.
func (b *Backend) StopRemediation(ctx context.Context, remediation records.Remediation) error {
	return b.withOurObject(ctx, remediation, func(r *remediator, object *remediationObject) error {
		patch := remediationObject{Metadata: metav1.ObjectMeta{
			UID:         object.Metadata.UID,
			Annotations: map[string]string{timedOutAnnotation: time.Now().UTC().Format(time.RFC3339)},
		}}
		request := r.at(b.Client.Core.Patch(types.MergePatchType), r.remediations).Name(remediation.Node)
		return withRemedy(sendJSON(ctx, b.Client, request, patch).Error(), applyRemediateRBAC)
	})
}

// DeleteRemediation implements fencing.Backend.
func (b *Backend) DeleteRemediation(ctx context.Context, remediation records.Remediation) error {
	return b.withOurObject(ctx, remediation, func(r *remediator, object *remediationObject) error {
		return r.delete(ctx, object)
	})
}

func decode[T metav1.APIResourceList | remediationTemplate | remediationObject](result rest.Result, into *T) error {
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}
