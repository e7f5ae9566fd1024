package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// The values that each flag accepts have unit tests. Here is one of each way in which a flag can be bad.
func TestBadFlagExitsAtOnceWithOneLineThatNamesIt(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("a request was sent despite a bad flag: %s", r.URL)
	}))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "good")
	must(t, controlplane.WriteKubeconfig(kubeconfig, &rest.Config{Host: server.URL}))
	garbage := filepath.Join(t.TempDir(), "garbage")
	must(t, os.WriteFile(garbage, []byte("{not\nyaml"), 0o600))

	for _, arg := range []string{
		"--no-such-flag",
		"--node-monitor-grace-period=40",
		"--taint-eviction=maybe",
		"--unhealthy-zone-threshold=NaN",
		"--kube-api-qps=NaN",
		"--leader-elect-resource-name=kube-controller-manager",
		"--leader-elect-retry-period=0",
		"--secure-port=65536",
		"--bind-address=nowhere",
		"--logging-format=xml",
		"--kubeconfig=" + kubeconfig + ".missing",
		"--kubeconfig=" + garbage,
	} {
		result, err := binary.Run(patiently(t), "--kubeconfig="+kubeconfig, "--secure-port=0", arg)
		must(t, err)
		name, _, _ := strings.Cut(arg, "=")
		expectRefusal(t, result, name)
	}
}

func TestHelpShowsTheDefaults(t *testing.T) {
	t.Parallel()
	result, err := binary.Run(patiently(t), "--help")
	must(t, err)
	expectEqual(t, "the exit code", 0, result.ExitCode)
	help := strings.Join(strings.Fields(result.Stdout), " ")
	for name, want := range map[string]string{
		"node-monitor-period duration":           "5s",
		"node-monitor-grace-period duration":     "50s",
		"node-startup-grace-period duration":     "1m0s",
		"pod-eviction-timeout duration":          "5m0s",
		"node-eviction-rate float":               "0.1",
		"secondary-node-eviction-rate float":     "0.01",
		"large-cluster-size-threshold int":       "50",
		"unhealthy-zone-threshold float":         "0.55",
		"kube-api-qps float":                     "200",
		"kube-api-burst int":                     "300",
		"kube-api-content-type string":           `"application/vnd.kubernetes.protobuf"`,
		"secure-port int":                        "10277",
		"leader-elect-lease-duration duration":   "15s",
		"leader-elect-renew-deadline duration":   "10s",
		"leader-elect-retry-period duration":     "2s",
		"leader-elect-resource-name string":      `"node-lifecycle-manager"`,
		"leader-elect-resource-namespace string": `"kube-system"`,
	} {
		found := regexp.MustCompile(`--` + name + `.*?\(default ([^)]*)\)`).FindStringSubmatch(help)
		if found == nil {
			t.Errorf("--%s is not in the help", name)
			continue
		}
		expectEqual(t, "the default of --"+name, want, found[1])
	}
}

func TestUnreachableAPIServerIsWaitedFor(t *testing.T) {
	c := newCluster(t)
	node := c.addNode("node")
	via := c.newProxy()
	end := via.Outage()
	impatient := c.launchManager(via).awaitLog(harness.LogWaitingForAPI)
	patient := c.launchManager(via).awaitLog(harness.LogWaitingForAPI)

	impatient.terminate()
	nothingHappensFor(grace)
	end()

	patient.awaitLog(harness.LogLeading)
	c.awaitAdmitted(node)
	c.nodes.never("node", objects.Unknown)
}

func TestSIGTERMExitsCleanlyWhileTheAPIServerHangs(t *testing.T) {
	c := newCluster(t)
	manager := c.startManager()
	began := time.Now()
	manager.proxy.Hold(proxy.Everything)
	manager.awaitRequest(sentSince(began))

	manager.terminate()

	notAfter(t, "the exit", time.Now(), began, 10*time.Second+slack)
}

func TestKubeconfigFromTheEnvironmentMasterAndJSON(t *testing.T) {
	c := newCluster(t)
	node := c.addNode("node")
	overridden := c.newProxy()
	via := c.newProxy()
	cmd := binary.Command(c.ctx, "--secure-port=0", "--master="+via.Config.Host,
		"--logging-format=json", "-v=2", "--kube-api-content-type=application/json")
	cmd.Env = append(cmd.Env, "KUBECONFIG="+c.kubeconfig(overridden.Config))
	manager := c.startProcess(cmd, via)

	c.awaitAdmitted(node)
	manager.terminate()

	expectEqual(t, "requests to the kubeconfig's own server", 0, overridden.Count(proxy.Everything))
	for line := range strings.Lines(manager.Logs()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("this log line is not JSON: %s", line)
		}
	}
}

func TestAllRequestsShareOneRateLimit(t *testing.T) {
	const qps, burst, pods = 10, 5, 20
	c := newCluster(t)
	c.addNode("node")
	for i := range pods {
		c.addPod(fmt.Sprint("pod-", i), "node")
	}
	manager := c.startManager(fmt.Sprint("--kube-api-qps=", qps), fmt.Sprint("--kube-api-burst=", burst))

	began := c.addTaint("node", maintenanceTaint)
	for i := range pods {
		c.pods.ever(fmt.Sprint("pod-", i), objects.Terminating)
	}

	limited := proxy.All(sentSince(began), proxy.Not(election), proxy.Not(proxy.Verb("watch")))
	for i, request := range manager.proxy.Requests(limited) {
		earliest := time.Duration(i+1-burst) * time.Second / qps
		notBefore(t, fmt.Sprint("request ", i+1), request.At, began, earliest-transit)
	}
}

func TestCheckAndADryRunFindTheHomeKubeconfigAndTheManagerDoesNot(t *testing.T) {
	c := newCluster(t)
	home := t.TempDir()
	config, err := clientcmd.LoadFromFile(c.kubeconfig(c.cp.Config))
	must(t, err)
	config.Contexts["wanted"] = config.Contexts[config.CurrentContext]
	config.Contexts["broken"] = &clientcmdapi.Context{Cluster: "missing"}
	config.CurrentContext = "broken"
	must(t, clientcmd.WriteToFile(*config, filepath.Join(home, ".kube", "config")))
	atHome := func(line string) string {
		command := binary.Command(patiently(t), strings.Fields(line)...)
		command.Env = append(command.Env, "HOME="+home)
		output, _ := command.CombinedOutput() // Most of these runs fail, and their output says how.
		return string(output)
	}

	type finding struct{ Check, Result string }
	var checked struct{ Findings []finding }
	must(t, json.Unmarshal([]byte(atHome("check --dry-run --context=wanted -o=json")), &checked))
	expectEqual(t, "the first finding", finding{"api-server", "pass"}, checked.Findings[0])
	expectMentions(t, atHome("--dry-run --secure-port=0 --context=typo"), "invalid --context", "typo")
	expectMentions(t, atHome("check --dry-run --context=wanted --as=visitor"), "visitor")
	expectMentions(t, atHome("history --context=wanted --as=visitor --request-timeout=5"), `"visitor" cannot`)
	expectMentions(t, atHome("status"), "invalid --kubeconfig")
	expectMentions(t, atHome("--secure-port=0 --context=wanted"), "--context needs --dry-run")
	expectMentions(t, atHome("--secure-port=0"), `invalid --kubeconfig ""`)
}

func TestCompletionOffersTheOtherNodes(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 2)
	c.addNodes("b", 1)
	kubeconfig := "--kubeconfig=" + c.kubeconfig(c.cp.Config)
	for _, command := range []string{"status", "history", "simulate", "pause", "resume"} {
		result, err := binary.Run(patiently(t), "__complete", command, kubeconfig, "a-0", "a")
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
	help := strings.Join(strings.Fields(result.Stdout), " ")
	expectMentions(t, help, "Usage: kubectl node-lifecycle [flags]", "Examples:", "completion",
		"Zone flags: --large-cluster-size-threshold")
}
