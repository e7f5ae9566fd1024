package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

const unhealthyKey = "node-lifecycle-manager.io/unhealthy"

var (
	policyLists  = proxy.All(proxy.Verb("list"), proxy.Resource(harness.Policies.Resource))
	hasUnhealthy = objects.HasTaint(unhealthyKey, noSchedule)
)

// policyDelay is the longest that a change of policy may take to apply.
const policyDelay = 10 * time.Second

// newClusterWithPolicies has the CRD.
func newClusterWithPolicies(t *testing.T) *cluster {
	t.Helper()
	c := newCluster(t)
	must(t, harness.InstallPolicies(patiently(t), c.cp))
	return c
}

func (c *cluster) policies() dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(c.cp.Config).Resource(harness.Policies)
}

// policyObject returns a policy whose spec is some fields in YAML.
func (c *cluster) policyObject(name, fields string) *unstructured.Unstructured {
	c.t.Helper()
	text := fmt.Appendf(nil, "{apiVersion: %s, kind: NodeLifecyclePolicy, metadata: {name: %s}, spec: {%s}}",
		harness.Policies.GroupVersion(), name, fields)
	var policy unstructured.Unstructured
	must(c.t, yaml.Unmarshal(text, &policy))
	return &policy
}

// orPool adds the selector pool=NAME to some fields that do not say which nodes they are for.
func orPool(name, fields string) string {
	if strings.Contains(fields, "nodeSelector") || strings.Contains(fields, "allNodes") {
		return fields
	}
	return fmt.Sprintf("nodeSelector: {matchLabels: {pool: %s}}, %s", name, fields)
}

// tryPolicy applies a policy. Without a selector, it selects pool=NAME.
func (c *cluster) tryPolicy(name, fields string) error {
	policy := c.policyObject(name, orPool(name, fields))
	_, err := c.policies().Apply(c.ctx, name, policy, metav1.ApplyOptions{FieldManager: "test"})
	return err
}

// wouldAccept asks the API server about a spec as client-side apply would, so that unknown fields are pruned.
func (c *cluster) wouldAccept(fields string) error {
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	_, err := c.policies().Create(c.ctx, c.policyObject("trial", fields), dryRun)
	return err
}

// setPolicy also labels some nodes pool=NAME.
func (c *cluster) setPolicy(name, fields string, kubelets ...*kubelet.Kubelet) {
	c.t.Helper()
	c.label("pool", name, kubelets...)
	must(c.t, c.tryPolicy(name, fields))
}

func (c *cluster) deletePolicy(name string) {
	c.t.Helper()
	must(c.t, c.policies().Delete(c.ctx, name, metav1.DeleteOptions{}))
}

func (c *cluster) label(key, value string, kubelets ...*kubelet.Kubelet) {
	c.t.Helper()
	for _, k := range kubelets {
		c.updateNode(k.Name(), func(node *corev1.Node) { node.Labels[key] = value })
	}
}

// awaitColumns waits until what kubectl get shows of a policy, its age aside, is want.
func (c *cluster) awaitColumns(name, want string) {
	c.t.Helper()
	eventually(c.t, "kubectl get shows "+want, func() bool {
		body, err := c.client.CoreV1().RESTClient().Get().
			SetHeader("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1").
			AbsPath("/apis", harness.Policies.GroupVersion().String(), harness.Policies.Resource, name).DoRaw(c.ctx)
		must(c.t, err)
		var table metav1.Table
		must(c.t, json.Unmarshal(body, &table))
		var cells []string
		for i, column := range table.ColumnDefinitions {
			cells = append(cells, fmt.Sprintf("%s=%v", column.Name, table.Rows[0].Cells[i]))
		}
		time.Sleep(100 * time.Millisecond)
		return strings.Contains(strings.Join(cells, " "), want)
	})
}

// awaitPolicyOf waits until the leader gives a node a policy, or with "" none.
func (c *cluster) awaitPolicyOf(node, policy string) {
	c.t.Helper()
	c.awaitStatus(node, "follows policy "+policy, func(n reportedNode) bool { return n.Policy == policy })
}
