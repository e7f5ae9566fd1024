package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

func TestStatusSelectsNodesWatchesAndTellsByItsExitCode(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.label("rack", "7", nodes[:2]...)
	c.addPod("web", "a-0")
	exitCode := func(args ...string) int { return c.command(append([]string{"status"}, args...)...).ExitCode }
	expectEqual(t, "without a leader", []int{0, 3}, []int{exitCode(), exitCode("--exit-code")})
	c.startManager()
	c.awaitAdmitted(nodes...)
	eventually(t, "no node is in trouble", func() bool { return exitCode("--exit-code") == 0 })

	watching, err := binary.Start(t.TempDir(), "status", "-l", "rack=7", "--watch", "--kubeconfig="+c.kubeconfig(c.cp.Config))
	must(t, err)
	watcher := c.adopt(watching, c.newProxy()).awaitLog("no trouble")
	silence(nodes[0])
	watcher.awaitLog("evict the first of 1 pod").terminate()
	c.nodes.ever("a-0", objects.HasNoExecute)
	expectEqual(t, "with trouble", []int{0, 2, 0}, []int{exitCode(), exitCode("--exit-code"), exitCode("--exit-code", "a-1", "a-2")})

	type node struct {
		Name  string
		Signs []string
	}
	expectEqual(t, "the rack", []node{{"a-0", []string{"silent"}}, {"a-1", []string{"no_trouble"}}}, printed[struct{ Nodes []node }](c, "status", "-l", "rack=7").Nodes)
	expectMentions(t, c.succeed("status", "a-0", "-o=yaml"), "reason: deadline")
	expectMentions(t, c.command("status", "a-0", "typo").Stderr, "there is no node typo")
}

func TestAWideStatusNamesEachNodeThatTheTableSumsUp(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 26)
	c.label("rack", "7", nodes...)
	c.startManager()
	c.awaitAdmitted(nodes...)
	eventually(t, "the table sums the rack up", func() bool {
		return strings.Contains(c.succeed("status", "-l", "rack=7"), "-o wide has each")
	})

	wide := c.succeed("status", "-l", "rack=7", "-o=wide")
	for _, node := range nodes {
		expectMentions(t, wide, "\n"+node.Name()+" ")
	}
}

func TestAWatchFollowsNodesThatComeAndGo(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.label("rack", "7", nodes[1])
	watching, err := binary.Start(t.TempDir(), "status", "a-0", "-l", "rack=7", "--watch", "--kubeconfig="+c.kubeconfig(c.cp.Config))
	must(t, err)
	watcher := c.adopt(watching, nil).awaitLog("a-1")
	silence(nodes[0])
	must(t, c.client.CoreV1().Nodes().Delete(c.ctx, "a-0", metav1.DeleteOptions{}))
	watcher.awaitLog("there is no node a-0")
	c.label("rack", "7", nodes[2])
	watcher.awaitLog("a-2").terminate()
}

func TestCheckAndADryRunFindTheHomeKubeconfigAndTheManagerDoesNot(t *testing.T) {
	c := newCluster(t)
	home := t.TempDir()
	config, err := clientcmd.LoadFromFile(c.kubeconfig(c.cp.Config))
	must(t, err)
	config.Contexts["wanted"], config.Contexts["broken"] = config.Contexts[config.CurrentContext], &clientcmdapi.Context{Cluster: "missing"}
	config.CurrentContext = "broken"
	must(t, clientcmd.WriteToFile(*config, filepath.Join(home, ".kube", "config")))
	run := func(args ...string) string {
		command := binary.Command(patiently(t), args...)
		command.Env = append(command.Env, "HOME="+home)
		printed, _ := command.CombinedOutput()
		return string(printed)
	}
	var report struct {
		Findings []struct{ Check, Result string }
	}
	must(t, json.Unmarshal([]byte(run("check", "--dry-run", "--context=wanted", "-o=json")), &report))
	expectEqual(t, "the first finding", struct{ Check, Result string }{"api-server", "pass"}, report.Findings[0])
	expectMentions(t, run("--dry-run", "--secure-port=0", "--context=typo"), "invalid --context", "typo")
	expectMentions(t, run("check", "--dry-run", "--context=wanted", "--as=visitor"), "visitor")
	expectMentions(t, run("history", "--context=wanted", "--as=visitor", "--request-timeout=5"), `"visitor" cannot`)
	expectMentions(t, run("status"), "invalid --kubeconfig")
	expectMentions(t, run("--secure-port=0", "--context=wanted"), "--context needs --dry-run")
	expectMentions(t, run("--secure-port=0"), `invalid --kubeconfig ""`)
}

func TestCompletionOffersTheOtherNodes(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 2)
	c.addNodes("b", 1)
	for _, command := range []string{"status", "history", "simulate", "pause", "resume"} {
		result, err := binary.Run(patiently(t), "__complete", command, "--kubeconfig="+c.kubeconfig(c.cp.Config), "a-0", "a")
		must(t, err)
		expectEqual(t, "what "+command+" offers", "a-1\n:4\n", result.Stdout)
	}
}

func TestAsAPluginItShowsGroupedHelpAndNeverActs(t *testing.T) {
	t.Parallel()
	plugin := filepath.Join(t.TempDir(), "kubectl-node_lifecycle")
	must(t, os.Symlink(string(binary), plugin))
	result, err := harness.Binary(plugin).Run(patiently(t))
	must(t, err)
	expectEqual(t, "the exit code", 0, result.ExitCode)
	expectMentions(t, strings.Join(strings.Fields(result.Stdout), " "), "Usage: kubectl node-lifecycle [flags]", "Examples:", "completion", "Zone flags: --large-cluster-size-threshold")
}
