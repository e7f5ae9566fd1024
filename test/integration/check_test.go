package integration

import (
	"regexp"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// bothOff is the --controllers of a kube-controller-manager that leaves everything to us.
const bothOff = "*,-nodelifecycle,-taint-eviction-controller"

func TestCheckPassesAndChangesNothing(t *testing.T) {
	c := newCluster(t)
	c.addNode("a")
	c.mirrorKCM("1", "v1.37.2", "*,bootstrapsigner,tokencleaner,-nodelifecycle,-taint-eviction-controller")
	via := c.newProxy()

	c.check(via.Config, "--pod-eviction-timeout=1h", "--degraded-node-action=evict").
		expect("pass", "api-server", c.serverVersion().String()).
		expectNo("fail").
		expectNo("unknown").
		expectNo("warn")

	writes := proxy.All(proxy.Writes, proxy.Not(proxy.Resource("selfsubjectaccessreviews")))
	expectEqual(t, "the writes of check", 0, via.Count(writes))
}

func TestCheckOfAccess(t *testing.T) {
	c := newCluster(t)
	away := c.newProxy()
	away.Outage()
	c.check(away.Config).
		expect("fail", "api-server", "no answer").
		expect("unknown", "permissions", "")
	c.check(c.identityOf("stranger")).
		expect("fail", "permissions", "patch nodes/status").
		expect("fail", "permissions", "create tokenreviews").
		expect("unknown", "built-in-controller", "forbidden").
		expect("unknown", "kubelet-heartbeats", "forbidden")
	c.check(c.managerIdentity(), "--leader-elect-resource-name=other").
		expect("fail", "permissions", "update leases other in kube-system")
	c.check(c.managerIdentityLasting(5*time.Minute)).
		expect("fail", "certificate", "expires soon")
	c.check(c.managerIdentityLasting(-time.Minute)).
		expect("fail", "certificate", "expired").
		expect("fail", "api-server", "credentials")
}

func TestCheckOfTheControllerManagers(t *testing.T) {
	c := newCluster(t)
	us := c.managerIdentity()
	c.check(us, "--pod-eviction-timeout=1h").
		expect("unknown", "built-in-controller", "").
		expect("unknown", "other-controllers", "").
		expect("unknown", "taint-eviction", "")

	c.mirrorKCM("old", "v1.28.9", "*,-nodelifecycle")
	c.check(us, "--taint-eviction=false").
		expect("pass", "built-in-controller", "").
		expect("fail", "taint-eviction", "nobody evicts")

	c.mirrorKCM("evicting", "v1.37.2", "*,-nodelifecycle")
	c.check(us).expect("pass", "taint-eviction", "`pause` cannot stop it")
	defeated := []string{"--pod-eviction-timeout=6m", "--mass-silence-threshold=0.6", "--disruption-budget-wait=1m"}
	for _, flag := range defeated {
		name, _, _ := strings.Cut(flag, "=")
		c.check(us, flag).expect("fail", "taint-eviction", "kcm-evicting, and overrides "+name)
	}

	c.mirrorKCM("forgotten", "v1.37.2", "*,bootstrapsigner,tokencleaner")
	c.check(us).
		expect("fail", "built-in-controller", "still on in kcm-forgotten").
		expect("pass", "other-controllers", "")
	c.check(us, "--dry-run").expect("pass", "built-in-controller", "kcm-forgotten")

	c.mirrorKCM("starless", "v1.37.2", "-nodelifecycle")
	c.check(us).expect("fail", "other-controllers", "kcm-starless")

	c.startManager("--pod-eviction-timeout=1h").
		awaitLog("over 5m needs").
		awaitLog("still on in kcm-forgotten").
		awaitLog("no * in kcm-starless").
		awaitLog("overrides --pod-eviction-timeout")
}

func TestCheckAndPauseDoubtAnUnreadableControllerManager(t *testing.T) {
	c := newCluster(t)
	c.mirrorKCM("plain", "v1.37.2", bothOff)
	c.mirrorKCM("templated", "v1.37.2", "$(CONTROLLERS)")
	c.check(c.managerIdentity()).
		expect("unknown", "built-in-controller", "kcm-templated").
		expect("unknown", "other-controllers", "kcm-templated")

	c.startManager()
	expectMentions(t, c.pauseWarnings(), "kcm-templated")
}

func TestCheckLetsSystemdRestartOnlyOntoUsableCredentials(t *testing.T) {
	c := newCluster(t)
	unit := readManifest(t, "systemd/node-lifecycle-manager-restart.service")
	grep := regexp.MustCompile(`grep -E "(.*?)"`).FindSubmatch(unit)
	if grep == nil {
		t.Fatalf("the unit has no grep:\n%s", unit)
	}
	usable := regexp.MustCompile("(?m)" + string(grep[1]))
	serverAway := func(identity *rest.Config) *rest.Config {
		away := c.newProxy()
		away.Outage()
		identity.Host = away.Config.Host
		return identity
	}
	token := rest.AnonymousClientConfig(c.cp.Config)
	token.BearerToken = c.cp.TokenFor(harness.User)
	for name, test := range map[string]struct {
		identity *rest.Config
		restarts bool
	}{
		"a certificate while the API server is away": {serverAway(c.managerIdentityLasting(24 * time.Hour)), true},
		"a certificate that expires soon":            {serverAway(c.managerIdentityLasting(5 * time.Minute)), true},
		"an expired certificate":                     {c.managerIdentityLasting(-time.Minute), false},
		"a token":                                    {token, true},
	} {
		text := c.check(test.identity).text
		restarts := usable.MatchString(text)
		if restarts != test.restarts {
			t.Errorf("with %s the unit restarts: %t, want %t; check said:\n%s", name, restarts, test.restarts, text)
		}
	}
}

func TestCheckOfSlowKubelets(t *testing.T) {
	c := newCluster(t)
	us := c.managerIdentity()
	c.check(us).expect("unknown", "kubelet-heartbeats", "")
	c.writeLeaseSpec("odd", coordinationv1.LeaseSpec{})
	c.writeLeaseSpec("usual", coordinationv1.LeaseSpec{LeaseDurationSeconds: new(int32(40))})
	c.writeLeaseSpec("slow", coordinationv1.LeaseSpec{LeaseDurationSeconds: new(int32(120))})
	c.check(us).expect("fail", "kubelet-heartbeats", "50s on slow; the slowest renews every 30s")
	c.check(us, "--node-monitor-grace-period=2m").expect("pass", "kubelet-heartbeats", "30s")
}

// pauseWarnings sets a pause, and returns what the subcommand warned of.
func (c *cluster) pauseWarnings() string {
	c.t.Helper()
	result := c.command("pause", "--for=1m", "--reason=test")
	expectEqual(c.t, "the exit code of pause", 0, result.ExitCode)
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
	c.startManager("--node-monitor-grace-period=50s", "--node-eviction-rate=0.1")
	c.mirrorKCM("off", "v1.37.2", bothOff)
	expectEqual(t, "warnings", "", c.pauseWarnings())
	c.mirrorKCM("tainting", "v1.37.2", "*,-taint-eviction-controller")
	expectMentions(t, c.pauseWarnings(), "taints new nodes")

	c.mirrorKCM("on", "v1.37.2", "*")
	result := c.command("pause", "--for=1m", "--reason=test")
	expectEqual(t, "the exit code of pause", 1, result.ExitCode)
	expectMentions(t, result.Stderr, "already tainted", "taints new nodes", "stops nothing")
	expectNoMention(t, result.Stdout, "Paused")
}

func TestCheckPrintsTheFlagsToCarryOver(t *testing.T) {
	const carry = "--node-monitor-grace-period=5m --node-eviction-rate=0"
	c := newCluster(t)
	c.mirrorKCM("1", "v1.37.2", bothOff,
		"--node-monitor-grace-period=5m", "--node-eviction-rate", "0", "--node_startup_grace_period=60s")
	c.check(c.managerIdentity()).
		expect("warn", "tuned-flags", "kcm-1").
		expectRemedy("tuned-flags", ": "+carry+"\n").
		expectNo("fail")
	c.check(c.managerIdentity(), strings.Fields(carry)...).expectNo("warn")
	c.startManager().awaitLog(carry)
}

func TestCheckWarnsOfAGracePeriodBelowADeadConnection(t *testing.T) {
	c := newCluster(t)
	c.check(c.managerIdentity(), "--node-monitor-grace-period=40s").
		expect("warn", "grace-period", "45s").
		expectNo("fail")
	c.check(c.managerIdentity()).expectNo("warn")
	expectMentions(t, c.succeed("--help"), "above 45s")
}

func TestCheckWarnsOfAStaleLeaseDuration(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 2)[0].SetRenewInterval(6 * renewInterval)
	var report checkReport
	eventually(t, "a run of check falls while the Lease is overdue", func() bool {
		report = c.check(c.managerIdentity())
		return strings.Contains(report.text, "a-0 (")
	})
	report.expect("warn", "lease-durations", "not 1s").
		expectRemedy("lease-durations", "-n "+corev1.NamespaceNodeLease+" delete lease").
		expectNo("fail")
}

func TestCheckSaysWhosePermissionsItTested(t *testing.T) {
	c := newCluster(t)
	c.addNode("a")
	c.mirrorKCM("1", "v1.37.2", bothOff)
	c.check(c.managerIdentity()).expect("pass", "permissions", `user "node-lifecycle-manager"`)
	c.check(c.cp.Config).expect("pass", "permissions", "says nothing of the manager")

	operator := c.operatorIdentity()
	c.check(operator).
		expectNo("fail").
		expect("unknown", "permissions", `"on-call"`).
		expect("pass", "built-in-controller", "").
		expectRemedy("permissions", "the manager's own kubeconfig").
		expectRemedy("certificate", "the manager's own kubeconfig")

	token := rest.AnonymousClientConfig(operator)
	token.BearerToken = c.cp.TokenFor("on-call")
	byToken := c.check(token).expectNo("fail")
	// An older API server does not tell whose a token is.
	if c.serverVersion().AtLeast(version.MajorMinor(1, 28)) {
		byToken.expect("unknown", "permissions", `"on-call"`)
	}

	expectMentions(t, string(readManifest(t, "alerts.yaml")), "check` with the manager's own kubeconfig")
}
