package integration

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

func (c *cluster) serverVersion() *version.Version {
	c.t.Helper()
	server, err := c.client.Discovery().ServerVersion()
	must(c.t, err)
	return version.MustParseGeneric(server.GitVersion)
}

// operatorIdentity holds the shipped operator role and nothing more.
func (c *cluster) operatorIdentity() *rest.Config {
	c.t.Helper()
	const user = "on-call"
	must(c.t, harness.Apply(c.ctx, c.cp.Config, fmt.Appendf(nil, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "node-lifecycle-manager:operator"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: %[1]s}]`, user)))
	operator, err := c.cp.ConfigFor(user)
	must(c.t, err)
	return operator
}

func TestTheOperatorRoleIsEnoughForStatusPauseAndResume(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 2)
	c.addPod("web", "a-0", objects.TolerateDownNode(3600)...)
	c.startManager()
	silence(nodes[0])
	c.nodes.ever("a-0", objects.HasNoExecute)

	kubeconfig := "--kubeconfig=" + c.kubeconfig(c.operatorIdentity())
	run := func(line string) harness.Result {
		result, err := binary.Run(patiently(t), append(strings.Fields(line), kubeconfig)...)
		must(t, err)
		return result
	}

	eventually(t, "status shows the pod", func() bool { return strings.Contains(run("status a-0").Stdout, "web") })
	for _, line := range []string{"pause --for=1m --reason=first", "pause --for=2m --reason=longer", "status", "resume"} {
		if result := run(line); result.ExitCode != 0 || strings.Contains(result.Stdout+result.Stderr, "forbidden") {
			t.Errorf("%s: %+v", line, result)
		}
	}
}

func TestFlowSchemasCatchTheDedicatedUser(t *testing.T) {
	c := newCluster(t)
	c.spoiled = true
	manifest, err := harness.ReadManifest("flowschemas.yaml")
	must(t, err)
	if c.serverVersion().LessThan(version.MajorMinor(1, 29)) {
		manifest = bytes.ReplaceAll(manifest, []byte("/v1\n"), []byte("/v1beta2\n"))
	}
	must(t, harness.Apply(c.ctx, c.cp.Config, manifest))
	c.startManager(quickElection...)

	for schema, level := range map[string]string{"node-lifecycle-manager": "workload-high", "node-lifecycle-manager-leader-election": "leader-election"} {
		series := fmt.Sprintf("apiserver_flowcontrol_dispatched_requests_total{flow_schema=%q,priority_level=%q}", schema, level)
		eventually(t, "the API server has "+series, func() bool {
			metrics, err := c.client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(c.ctx)
			must(t, err)
			return bytes.Contains(metrics, []byte(series))
		})
	}
}
