//go:build fencing

package integration

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
)

// This file has the resources of two of medik8s' remediators. No operator serves them: the tests play its part.

// remediator is one remediator's kind, with the properties of its spec and of its status beside the conditions.
type remediator struct{ group, kind, spec, status string }

var (
	machineDeletion = remediator{group: "machine-deletion-remediation.medik8s.io", kind: "MachineDeletionRemediation"}
	selfNode        = remediator{
		group: "self-node-remediation.medik8s.io",
		kind:  "SelfNodeRemediation",
		spec: "remediationStrategy: " +
			"{type: string, default: Automatic, enum: [Automatic, ResourceDeletion, OutOfServiceTaint]}",
		status: "phase: {type: string}, lastError: {type: string}, timeAssumedRebooted: {type: string, format: date-time}",
	}
)

// remediatorCRD takes a group, a kind, its plural, and the schemas of its spec and its status.
const remediatorCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]s.%[1]s}
spec:
  group: %[1]s
  names: {kind: %[2]s, plural: %[3]s}
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, properties: {spec: %[4]s, status: %[5]s}}
`

const conditionsSchema = `conditions: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [type],
	items: {type: object, required: [type, status, reason, message, lastTransitionTime], properties: {
		type: {type: string}, status: {type: string, enum: ["True", "False", Unknown]}, reason: {type: string},
		message: {type: string}, lastTransitionTime: {type: string, format: date-time},
		observedGeneration: {type: integer}}}}`

func pluralOf(kind string) string { return strings.ToLower(kind) + "s" }

// step returns the step of a policy that uses the template ops/default.
func (r remediator) step(timeout string) string {
	const step = `{action: Remediate, timeout: %s,
		template: {apiVersion: %s/v1alpha1, kind: %sTemplate, namespace: ops, name: default}}`
	return oneLine(step, timeout, r.group, r.kind)
}

// installRemediator applies a remediator's two CRDs, and waits until they are served.
func (c *cluster) installRemediator(r remediator) {
	c.t.Helper()
	c.spoiled = true
	objectWith := func(name, property string) string {
		return fmt.Sprintf("{type: object, required: [%[1]s], properties: {%[1]s: %[2]s}}", name, property)
	}
	spec := "{type: object, properties: {" + r.spec + "}}"
	status := oneLine("{type: object, properties: {%s, %s}}", conditionsSchema, r.status)
	templateSpec := objectWith("template", objectWith("spec", spec))
	template := r.kind + "Template"
	c.apply("{apiVersion: v1, kind: Namespace, metadata: {name: ops}}")
	c.apply(fmt.Sprintf(remediatorCRD, r.group, r.kind, pluralOf(r.kind), spec, status))
	c.apply(fmt.Sprintf(remediatorCRD, r.group, template, pluralOf(template), templateSpec, "{type: object}"))
	eventually(c.t, r.kind+" is served", func() bool {
		const resourcesWithTheirStatus = 4
		served, err := c.client.Discovery().ServerResourcesForGroupVersion(r.group + "/v1alpha1")
		return err == nil && len(served.APIResources) == resourcesWithTheirStatus
	})
}

func (c *cluster) apply(manifest string) {
	c.t.Helper()
	must(c.t, harness.Apply(c.ctx, c.cp.Config, []byte(manifest)))
}

// addTemplate creates the template ops/default, with some fields in its spec.template.spec.
func (c *cluster) addTemplate(r remediator, fields string) {
	c.t.Helper()
	const template = `{apiVersion: %s/v1alpha1, kind: %sTemplate, metadata: {namespace: ops, name: default},
		spec: {template: {spec: {%s}}}}`
	c.apply(oneLine(template, r.group, r.kind, fields))
}

func (c *cluster) remediations(r remediator) dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: r.group, Version: "v1alpha1", Resource: pluralOf(r.kind)}
	return dynamic.NewForConfigOrDie(c.cp.Config).Resource(resource).Namespace("ops")
}

// awaitRemediation waits until a node has a remediation, and returns it.
func (c *cluster) awaitRemediation(r remediator, node string) *unstructured.Unstructured {
	c.t.Helper()
	var object *unstructured.Unstructured
	retryUntilNil(c.t, func() (err error) {
		object, err = c.remediations(r).Get(c.ctx, node, metav1.GetOptions{})
		return err
	})
	return object
}

func (c *cluster) awaitNoRemediation(r remediator, node string) {
	c.t.Helper()
	eventually(c.t, "the "+r.kind+" of "+node+" is gone", func() bool {
		_, err := c.remediations(r).Get(c.ctx, node, metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
}

// failRemediation says, as the remediator would, that it cannot cure a node.
func (c *cluster) failRemediation(r remediator, node, message string) {
	c.t.Helper()
	const status = `{"status": {"conditions": [{"type": "Succeeded", "status": "False", "reason": "RemediationFailed",
		"message": %q, "lastTransitionTime": "2026-01-01T00:00:00Z"}]}}`
	patch := fmt.Appendf(nil, status, message)
	_, err := c.remediations(r).Patch(c.ctx, node, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	must(c.t, err)
}
