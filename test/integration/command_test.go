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

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

func TestBadFlagExitsAtOnceWithOneLineThatNamesIt(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("a request was sent despite a bad flag: %s", r.URL)
	}))
	defer server.Close()
	kubeconfig, garbage := filepath.Join(t.TempDir(), "good"), filepath.Join(t.TempDir(), "garbage")
	must(t, controlplane.WriteKubeconfig(kubeconfig, &rest.Config{Host: server.URL}))
	must(t, os.WriteFile(garbage, []byte("{not\nyaml"), 0o600))

	for _, arg := range []string{
		"--node-monitor-period=0", "--node-monitor-period=-1s", "--node-monitor-period=soon",
		"--node-monitor-grace-period=0", "--node-monitor-grace-period=40", "--node-startup-grace-period=0",
		"--pod-eviction-timeout=-1s",
		"--node-eviction-rate=-1", "--node-eviction-rate=NaN", "--secondary-node-eviction-rate=Inf",
		"--large-cluster-size-threshold=-1",
		"--unhealthy-zone-threshold=0", "--unhealthy-zone-threshold=1.01", "--unhealthy-zone-threshold=NaN",
		"--taint-eviction=maybe",
		"--kube-api-qps=-1", "--kube-api-qps=NaN", "--kube-api-burst=-1", "--kube-api-content-type=text/plain",
		"--leader-elect-resource-name=kube-controller-manager", "--leader-elect-resource-name=kube-scheduler",
		"--leader-elect-lease-duration=1s", "--leader-elect-retry-period=0", "--leader-elect-resource-lock=endpoints",
		"--secure-port=65536", "--bind-address=nowhere", "--logging-format=xml",
		"--kubeconfig=" + kubeconfig + ".missing", "--kubeconfig=" + garbage,
		"--no-such-flag",
	} {
		result, err := binary.Run(patiently(t), "--kubeconfig="+kubeconfig, "--secure-port=0", arg)
		if err != nil {
			t.Errorf("%s: %v", arg, err)
			continue
		}
		flag, _, _ := strings.Cut(arg, "=")
		output := strings.TrimSpace(result.Stdout + result.Stderr)
		if result.ExitCode <= 0 || strings.Contains(output, "\n") || !strings.Contains(output, flag) {
			t.Errorf("%s: exit code %d and output %q, want a failure and one line that names the flag", arg, result.ExitCode, output)
		}
	}
}

func TestHelpShowsTheDefaults(t *testing.T) {
	t.Parallel()
	result, err := binary.Run(patiently(t), "--help")
	must(t, err)
	expectEqual(t, "the exit code", 0, result.ExitCode)
	help := strings.Join(strings.Fields(result.Stdout), " ")
	for flag, want := range map[string]string{
		"node-monitor-period duration": "5s", "node-monitor-grace-period duration": "50s",
		"node-startup-grace-period duration": "1m0s", "pod-eviction-timeout duration": "5m0s",
		"node-eviction-rate float": "0.1", "secondary-node-eviction-rate float": "0.01",
		"large-cluster-size-threshold int": "50", "unhealthy-zone-threshold float": "0.55",
		"kube-api-qps float": "200", "kube-api-burst int": "300", "secure-port int": "10277",
		"kube-api-content-type string":         `"application/vnd.kubernetes.protobuf"`,
		"leader-elect-lease-duration duration": "15s", "leader-elect-renew-deadline duration": "10s",
		"leader-elect-retry-period duration": "2s", "leader-elect-resource-name string": `"node-lifecycle-manager"`,
		"leader-elect-resource-namespace string": `"kube-system"`,
	} {
		found := regexp.MustCompile(`--` + flag + `.*?\(default ([^)]*)\)`).FindStringSubmatch(help)
		if found == nil {
			t.Errorf("--%s is not in the help", flag)
			continue
		}
		expectEqual(t, "the default of --"+flag, want, found[1])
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
	time.Sleep(grace)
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
	overridden, via := c.newProxy(), c.newProxy()
	cmd := binary.Command(c.ctx, "--secure-port=0", "--master="+via.Config.Host,
		"--logging-format=json", "-v=2", "--kube-api-content-type=application/json")
	cmd.Env = append(cmd.Env, "KUBECONFIG="+c.kubeconfig(overridden.Config))
	started, err := process.Start(cmd, t.TempDir())
	must(t, err)
	manager := c.adopt(started, via)

	c.awaitAdmitted(node)
	manager.terminate()

	expectEqual(t, "requests to the kubeconfig's own server", 0, overridden.Count(proxy.Everything))
	for line := range strings.Lines(manager.Logs()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("this log line is not JSON: %s", line)
		}
	}
}

func TestAllRequestsShareOneBudget(t *testing.T) {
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

	budgeted := manager.proxy.Requests(proxy.All(sentSince(began), proxy.Not(election), proxy.Not(proxy.Verb("watch"))))
	for i, request := range budgeted {
		notBefore(t, fmt.Sprint("request ", i+1), request.At, began, time.Duration(i+1-burst)*time.Second/qps-transit)
	}
}
