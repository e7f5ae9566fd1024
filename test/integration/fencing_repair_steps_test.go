//go:build fencing

package integration

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

const timedOutAnnotation = "remediation.medik8s.io/nhc-timed-out"

// awaitWorkable waits until a policy's condition Workable has a status, and a message with all the parts.
func (c *cluster) awaitWorkable(name string, status metav1.ConditionStatus, parts ...string) {
	c.t.Helper()
	retryUntilNil(c.t, func() error {
		stored, err := c.policies().Get(c.ctx, name, metav1.GetOptions{})
		must(c.t, err)
		var policy api.NodeLifecyclePolicy
		must(c.t, runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &policy))
		workable := meta.FindStatusCondition(policy.Status.Conditions, "Workable")
		if workable == nil || workable.Status != status || len(missingFrom(workable.Message, parts)) > 0 {
			return fmt.Errorf("policy %s has %v, want Workable=%s with %q", name, workable, status, parts)
		}
		return nil
	})
}

func (c *cluster) grant(manifest string) {
	c.t.Helper()
	c.spoiled = true
	must(c.t, harness.ApplyManifest(c.ctx, c.cp.Config, manifest))
}

func TestFencingHandsANodeToRemediatorsInTurnWhoeverLeads(t *testing.T) {
	c := newClusterWithPolicies(t)
	victim := c.addNodes("a", 3)[0]
	c.installRemediator(selfNode)
	c.installRemediator(machineDeletion)
	c.addTemplate(selfNode, "remediationStrategy: OutOfServiceTaint")
	c.addTemplate(machineDeletion, "")
	c.grant("rbac-remediate.yaml")
	steps := []string{selfNode.step("8s"), machineDeletion.step("1h"), machineDeletion.step("1h")}
	c.setPolicy("gpu", "allNodes: true, "+repairing(steps...))
	first := c.startManager(noElection)

	victim.SetCondition(gpuUnhealthy, corev1.ConditionTrue)

	created := c.awaitRemediation(selfNode, "a-0")
	strategy, _, err := unstructured.NestedString(created.Object, "spec", "remediationStrategy")
	must(t, err)
	expectEqual(t, "the strategy", "OutOfServiceTaint", strategy)
	c.nodes.ever("a-0", underRepair("Remediating"))
	retryUntilNil(t, func() error {
		_, err := time.Parse(time.RFC3339, c.awaitRemediation(selfNode, "a-0").GetAnnotations()[timedOutAnnotation])
		return err
	})
	failing := c.awaitRemediation(machineDeletion, "a-0").GetUID()

	first.Kill()
	c.failRemediation(machineDeletion, "a-0", "the node has no Machine")
	second := c.startManager(noElection)

	eventually(t, "the last step has an object of its own", func() bool {
		return c.awaitRemediation(machineDeletion, "a-0").GetUID() != failing
	})
	failure := c.events.ever(anyName, func(event *corev1.Event) bool {
		return len(missingFrom(event.Message, []string{"attempt 2 of 3", "the node has no Machine"})) == 0
	})
	expectEqual(t, "the event's reason", "RepairStepFailed", failure.Object.Reason)

	victim.SetCondition(gpuUnhealthy, corev1.ConditionFalse)

	c.awaitNoRemediation(machineDeletion, "a-0")
	c.awaitNoRemediation(selfNode, "a-0")
	c.nodes.becomes("a-0", inService)
	creates := proxy.All(proxy.Verb("create"), proxy.Namespace("ops"))
	expectEqual(t, "the objects created", len(steps), first.proxy.Count(creates)+second.proxy.Count(creates))
}

func TestFencingLeavesAnothersRemediationAloneAndDeletesTheNode(t *testing.T) {
	c := newClusterWithPolicies(t)
	victim := c.addNodes("a", 3)[0]
	c.createPod(ownedBy("ReplicaSet", objects.Pod("job", "a-0")))
	c.installRemediator(machineDeletion)
	c.addTemplate(machineDeletion, "")
	const theirs = "{apiVersion: %s/v1alpha1, kind: %s, metadata: {namespace: ops, name: a-0}, spec: {}}"
	c.apply(fmt.Sprintf(theirs, machineDeletion.group, machineDeletion.kind))
	version := c.awaitRemediation(machineDeletion, "a-0").GetResourceVersion()
	c.grant("rbac-remediate.yaml")
	c.setPolicy("gpu", "allNodes: true, "+repairing(machineDeletion.step("5s"), "{action: DeleteNode}"))
	port := c.newPortClient()
	c.startManager(port.flag(), noElection)

	victim.SetCondition(gpuUnhealthy, corev1.ConditionTrue)

	failure := c.events.ever(anyName, eventAbout("a-0", "RepairStepFailed")).Object
	expectMentions(t, failure.Message, "somebody else has created a MachineDeletionRemediation")
	c.awaitGone("job")
	c.nodes.becomes("a-0", underRepair("DeletingNode"))
	c.awaitOverview("delete the Node", "forbidden")

	c.grant("rbac-delete-node.yaml")

	c.events.ever(anyName, eventAbout("a-0", "RepairSucceeded"))
	eventually(t, "the Node is gone", func() bool {
		latest, _ := c.nodes.Latest("a-0")
		return latest.Gone
	})
	c.expectMetric(port, `node_lifecycle_manager_repairs_total{result="replaced"} 1`)
	eventually(t, "nothing is left to tidy", func() bool {
		record, err := c.fencingRecord()
		return err == nil && len(record.Remediations) == 0
	})
	expectEqual(t, "the version of their object", version, c.awaitRemediation(machineDeletion, "a-0").GetResourceVersion())
}

func TestFencingNamesAStepThatCannotWorkBeforeItIsNeeded(t *testing.T) {
	c := newClusterWithPolicies(t)
	c.addNodes("a", 3)
	c.setPolicy("gpu", "allNodes: true, "+repairing(machineDeletion.step("1h"), "{action: DeleteNode}"))
	expectCheck := func(result, detail string) {
		t.Helper()
		c.check(c.managerIdentity()).expect(result, "repair", detail)
	}
	const noTemplate = "there is no MachineDeletionRemediationTemplate ops/default"
	const noRight = "there is no right to delete nodes; apply manifests/rbac-delete-node.yaml"

	expectCheck("fail", "is the remediator installed?")
	c.installRemediator(machineDeletion)
	expectCheck("fail", "apply manifests/rbac-remediate.yaml")

	c.grant("rbac-remediate.yaml")
	c.startManager(noElection)
	c.awaitWorkable("gpu", "False", "repair.steps[0] (Remediate)", noTemplate)
	expectCheck("fail", noTemplate)

	c.addTemplate(machineDeletion, "")
	c.awaitWorkable("gpu", "False", "repair.steps[1] (DeleteNode)", noRight)
	expectCheck("fail", noRight)

	c.grant("rbac-delete-node.yaml")
	c.awaitWorkable("gpu", "True")
	expectCheck("pass", "repair.steps[1] (DeleteNode) has what it needs")
}
