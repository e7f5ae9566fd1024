package integration

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

func TestTheOperatorRoleIsEnoughForStatusPauseAndResume(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 2)
	c.addPod("web", "a-0", objects.TolerateDownNode(3600)...)
	c.startManager()
	nodes[0].SetReady(false)
	c.awaitNoExecute(nodes[0])
	operator := c.operatorIdentity()

	eventually(t, "status shows the pod to the operator", func() bool {
		return strings.Contains(c.commandAs(operator, "status", "a-0").Stdout, "web")
	})
	lines := []string{"pause --for=1m --reason=first", "pause --for=2m --reason=longer", "status", "resume"}
	for _, line := range lines {
		result := c.commandAs(operator, strings.Fields(line)...)
		if result.ExitCode != 0 {
			t.Errorf("%s exited with %d: %s", line, result.ExitCode, result.Stderr)
		}
		expectNoMention(t, result.Stdout+result.Stderr, "forbidden")
	}
}

func TestFlowSchemasCatchTheDedicatedUser(t *testing.T) {
	c := newCluster(t)
	c.spoiled = true
	manifest := readManifest(t, "flowschemas.yaml")
	if c.serverVersion().LessThan(version.MajorMinor(1, 29)) {
		manifest = bytes.ReplaceAll(manifest, []byte("/v1\n"), []byte("/v1beta2\n"))
	}
	must(t, harness.Apply(c.ctx, c.cp.Config, manifest))
	c.startManager(quickElection...)

	for schema, level := range map[string]string{
		"node-lifecycle-manager":                 "workload-high",
		"node-lifecycle-manager-leader-election": "leader-election",
	} {
		const format = "apiserver_flowcontrol_dispatched_requests_total{flow_schema=%q,priority_level=%q}"
		series := fmt.Sprintf(format, schema, level)
		eventually(t, "the API server has "+series, func() bool {
			metrics, err := c.client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(c.ctx)
			must(t, err)
			return bytes.Contains(metrics, []byte(series))
		})
	}
}

func TestTheStaticPodMountsItsKubeconfigAlone(t *testing.T) {
	var pod corev1.Pod
	must(t, yaml.UnmarshalStrict(readManifest(t, "static-pod.yaml"), &pod))
	for _, volume := range pod.Spec.Volumes {
		expectEqual(t, "the mounted path", "/etc/kubernetes/controller-manager.conf", volume.HostPath.Path)
	}
}
