package integration

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

func TestScopedPauseHoldsItsNodesAloneAndSurvivesARestart(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 8)
	port := c.newPortClient()
	rack, other := nodes[:5], nodes[5]
	c.label("rack", "7", rack...)
	c.addPodEach(0, rack[0], rack[1], other)
	flags := []string{"--mass-silence-threshold=0.6", port.flag()}
	manager := c.startManager(flags...)
	expectMentions(t, c.succeed("pause", "--selector=rack=7", "--for=1h", "--reason=new switch"),
		"Paused selector rack=7 (matching nodes: 5)")
	c.succeed("pause", "a-1", "--for=2h", "--reason=new disk")

	// Counted, the rack would brake its zone and make a mass silence.
	silence(rack...)
	c.expectEviction("a-5", other.Silence().Sent, grace)
	c.expectHeld("a-0", "pause")
	c.pods.ever("a-0", objects.PodNotReady)
	c.awaitOverview("paused (selector rack=7): new switch", "paused (node a-1): new disk")
	c.expectMetric(port, "node_lifecycle_manager_paused_nodes 5")
	c.expectMetric(port, "node_lifecycle_manager_scoped_pauses 2")

	manager.terminate()
	c.startManager(flags...)
	expectMentions(t, c.succeed("resume"),
		"There is no pause of the whole cluster", "Still paused: selector rack=7", "Still paused: node a-1")
	time.Sleep(quiet + 2*renewInterval)
	c.expectNoNoExecute(rack...)

	each(rack[2:], (*kubelet.Kubelet).Resume)
	expectMentions(t, c.succeed("resume", "-l", " rack == 7"), "Resumed selector rack=7", "Still paused: node a-1")
	c.pods.ever("a-0", objects.Terminating)
	time.Sleep(quiet)
	c.expectNoNoExecute(rack[1])
}

func TestScopedPauseEndsByItselfAndSaysWhatItReplaced(t *testing.T) {
	const length = 8 * time.Second
	c := newCluster(t)
	must(t, harness.ApplyManifest(c.ctx, c.cp.Config, "rbac-policies.yaml"))
	must(t, harness.Apply(c.ctx, c.cp.Config, []byte(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "node-lifecycle-manager:policies-operator"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "node-lifecycle-manager:policies-operator"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: on-call}]`)))
	kubeconfig := "--kubeconfig=" + c.kubeconfig(c.operatorIdentity())
	operate := func(args ...string) string {
		result, err := binary.Run(patiently(t), append(args, kubeconfig)...)
		must(t, err)
		expectEqual(t, "the exit code after "+result.Stderr, 0, result.ExitCode)
		return result.Stdout
	}
	by := ", by on-call"
	if c.serverVersion().Minor() < 28 {
		by = ""
	}
	c.addNodes("a", 2)
	c.addPod("pod", "a-0")
	c.startManager()

	operate("pause", "--for=1h", "--reason=first")
	expectMentions(t, operate("pause", "--for=1m", "--reason=second"),
		"Replaced the pause of the whole cluster", "(first)"+by, "sooner")
	operate("pause", "a-0", "--for=1h", "--reason=third")
	expectMentions(t, operate("resume"), "Resumed.", "Still paused: node a-0", "(third)"+by)
	c.addTaint("a-0", maintenanceTaint)
	began := time.Now()
	expectMentions(t, operate("pause", "a-0", "--for="+length.String(), "--reason=fourth"),
		"Replaced the pause of node a-0", "(third)"+by)
	c.expectEviction("pod", began, length)
}

func TestScopedPausesMadeAtOnceAreAllKept(t *testing.T) {
	const count = 6
	c := newCluster(t)
	c.startManager()
	var commands sync.WaitGroup
	for i := range count {
		commands.Go(func() { c.command("pause", fmt.Sprint("--selector=rack=", i), "--for=1h", "--reason=repair") })
	}
	commands.Wait()
	expectEqual(t, "pauses", count, strings.Count(c.succeed("status", "-o=wide"), "paused (selector rack="))
}

func TestScopedPauseIsRefusedUnlessItCanWork(t *testing.T) {
	c := newCluster(t)
	c.addNode("node")
	c.startManager()
	for scope, cause := range map[string]string{
		"--selector=":    "invalid --selector",
		"--selector=a b": "invalid --selector",
		"rack=7":         "use --selector",
		"nod":            "there is no node nod",
	} {
		result := c.command("pause", scope, "--for=1h", "--reason=repair")
		expectEqual(t, "the exit code for "+scope, 1, result.ExitCode)
		expectMentions(t, result.Stderr, cause)
	}
	if overview := c.succeed("status"); strings.Contains(overview, "paused") {
		t.Errorf("something is paused:\n%s", overview)
	}
	expectMentions(t, c.command("pause", "-l", "rack=7", "--for=1h", "--reason=repair").Stderr,
		"no node matches rack=7")
	c.awaitOverview("paused (selector rack=7)")
}
