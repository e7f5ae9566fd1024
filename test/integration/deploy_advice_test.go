package integration

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
)

const bothOff = "*,-nodelifecycle,-taint-eviction-controller"

func (c *cluster) pauseWarnings() string {
	c.t.Helper()
	result := c.command("pause", "--for=1m", "--reason=test")
	expectEqual(c.t, "exit code of pause", 0, result.ExitCode)
	return result.Stderr
}

func TestCheckAndPauseOfEvictionThatCannotBeCancelled(t *testing.T) {
	c := newCluster(t)
	c.mirrorKCM("1", "v1.32.3", "*,-nodelifecycle")
	for _, flag := range []string{"--taint-eviction=true", "--taint-eviction=false", "--dry-run"} {
		c.check(c.managerIdentity(), flag).expect("fail", "taint-eviction", "nodes that have recovered").
			expectRemedy("taint-eviction", "-nodelifecycle,-taint-eviction-controller")
	}
	c.startManager()
	expectMentions(t, c.pauseWarnings(), "nodes that have recovered", "-taint-eviction-controller")
}

func TestPauseSaysThatTheBuiltInControllerTaintsNewNodes(t *testing.T) {
	c := newCluster(t)
	c.startManager()
	c.mirrorKCM("off", "v1.37.2", bothOff)
	expectEqual(t, "warnings", "", c.pauseWarnings())
	c.mirrorKCM("on", "v1.37.2", "*")
	expectMentions(t, c.pauseWarnings(), "already tainted", "taints new nodes")
}

func TestCheckPrintsTheFlagsToCarryOver(t *testing.T) {
	c := newCluster(t)
	c.mirrorKCM("1", "v1.37.2", bothOff, "--node-monitor-grace-period=5m", "--node-eviction-rate", "0", "--node_startup_grace_period=60s")
	const carry = "--node-monitor-grace-period=5m --node-eviction-rate=0"
	c.check(c.managerIdentity()).expect("warn", "tuned-flags", "kcm-1").expectRemedy("tuned-flags", ": "+carry+"\n").expectNo("fail")
	c.check(c.managerIdentity(), strings.Fields(carry)...).expectNo("warn")
	c.startManager().awaitLog(carry)
}

func TestCheckWarnsOfAGracePeriodBelowADeadConnection(t *testing.T) {
	c := newCluster(t)
	c.check(c.managerIdentity(), "--node-monitor-grace-period=40s").expect("warn", "grace-period", "45s").expectNo("fail")
	c.check(c.managerIdentity()).expectNo("warn")
	expectMentions(t, c.succeed("--help"), "above 45s")
}

func TestCheckWarnsOfAStaleLeaseDuration(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 2)[0].SetRenewInterval(6 * renewInterval)
	var report checkReport
	eventually(t, "a run of check falls while the Lease is overdue", func() bool {
		time.Sleep(renewInterval / 2)
		report = c.check(c.managerIdentity())
		return strings.Contains(report.text, "a-0 (")
	})
	report.expect("warn", "lease-durations", "not 1s").expectRemedy("lease-durations", "-n "+corev1.NamespaceNodeLease+" delete lease").expectNo("fail")
}

func TestCheckSaysWhosePermissionsItTested(t *testing.T) {
	c := newCluster(t)
	c.addNode("a")
	c.mirrorKCM("1", "v1.37.2", bothOff)
	c.check(c.managerIdentity()).expect("pass", "permissions", `user "node-lifecycle-manager"`)
	c.check(c.cp.Config).expect("pass", "permissions", "says nothing of the manager")

	operator := c.operatorIdentity()
	report := c.check(operator).expectNo("fail").expect("unknown", "permissions", `"on-call"`).expect("pass", "built-in-controller", "")
	for _, check := range []string{"permissions", "certificate"} {
		report.expectRemedy(check, "the manager's own kubeconfig")
	}

	token := rest.AnonymousClientConfig(operator)
	token.BearerToken = c.cp.TokenFor("on-call")
	if report := c.check(token).expectNo("fail"); c.serverVersion().AtLeast(version.MajorMinor(1, 28)) {
		report.expect("unknown", "permissions", `"on-call"`)
	}

	alerts, err := harness.ReadManifest("alerts.yaml")
	must(t, err)
	expectMentions(t, string(alerts), "check` with the manager's own kubeconfig")
}
