package integration

import (
	"regexp"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// checkReport is the output of `check`.
type checkReport struct {
	t    *testing.T
	text string
}

// optionalFinding is there only with the CRD, or with fencing.
var optionalFinding = regexp.MustCompile(`(?m)^(pass|fail|unknown) +(policies|fence-\w+) `)

// check runs the subcommand, and holds it to the rules that apply to every report.
func (c *cluster) check(identity *rest.Config, flags ...string) checkReport {
	c.t.Helper()
	result, err := binary.Run(patiently(c.t), append([]string{"check", "--kubeconfig=" + c.kubeconfig(identity)}, flags...)...)
	must(c.t, err)
	count := func(start string) int { return strings.Count("\n"+result.Stdout, "\n"+start+" ") }
	if count("pass")+count("fail")+count("unknown")-len(optionalFinding.FindAllString(result.Stdout, -1)) != 7 ||
		strings.Count(result.Stdout, "Remedy: ") != count("fail")+count("unknown")+count("warn") ||
		(result.ExitCode != 0) != (count("fail") > 0) {
		c.t.Errorf("want 7 findings besides warnings, a remedy for all but a pass, and failure only on a fail; got %+v", result)
	}
	return checkReport{c.t, result.Stdout}
}

func (r checkReport) expect(result, check, detail string) checkReport {
	r.t.Helper()
	if !regexp.MustCompile(`(?m)^` + result + ` +` + check + ` .*` + regexp.QuoteMeta(detail)).MatchString(r.text) {
		r.t.Errorf("want %s %s with %q in:\n%s", result, check, detail, r.text)
	}
	return r
}

func (r checkReport) expectRemedy(check, text string) checkReport {
	r.t.Helper()
	if !regexp.MustCompile(`(?m)^\w+ +` + check + ` .*\n +Remedy: .*` + regexp.QuoteMeta(text)).MatchString(r.text) {
		r.t.Errorf("want a remedy for %s with %q in:\n%s", check, text, r.text)
	}
	return r
}

func (r checkReport) expectNo(result string) checkReport {
	r.t.Helper()
	if strings.Contains("\n"+r.text, "\n"+result+" ") {
		r.t.Errorf("want no %s in:\n%s", result, r.text)
	}
	return r
}

// mirrorKCM stands in for the kubelet of a control-plane node. The image's tag sets the version.
func (c *cluster) mirrorKCM(node, tag, controllers string, flags ...string) {
	c.t.Helper()
	pods := c.client.CoreV1().Pods(metav1.NamespaceSystem)
	created, err := pods.Create(c.ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "kcm-" + node, Labels: map[string]string{"component": "kube-controller-manager"}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "kube-controller-manager", Image: "kcm:" + tag,
			Command: append([]string{"kube-controller-manager", "--controllers=" + controllers}, flags...),
		}}},
	}, metav1.CreateOptions{})
	must(c.t, err)
	// `check` reads the API server's cache.
	_, err = pods.Get(c.ctx, created.Name, metav1.GetOptions{ResourceVersion: created.ResourceVersion})
	must(c.t, err)
}

func (c *cluster) managerIdentityLasting(lifetime time.Duration) *rest.Config {
	c.t.Helper()
	pair, err := c.cp.CA.ClientCertificate("node-lifecycle-manager", nil, lifetime)
	must(c.t, err)
	identity := c.managerIdentity()
	identity.CertData, identity.KeyData = pair.Cert, pair.Key
	return identity
}

func TestCheckPassesAndChangesNothing(t *testing.T) {
	c := newCluster(t)
	c.addNode("a")
	c.mirrorKCM("1", "v1.37.2", "*,bootstrapsigner,tokencleaner,-nodelifecycle,-taint-eviction-controller")
	via := c.newProxy()
	report := c.check(via.Config, "--pod-eviction-timeout=1h", "--degraded-node-action=evict").
		expect("pass", "api-server", c.serverVersion().String())
	if strings.Contains(report.text, "Remedy") {
		t.Errorf("not all passed:\n%s", report.text)
	}
	expectEqual(t, "writes", 0, via.Count(proxy.All(proxy.Writes, proxy.Not(proxy.Resource("selfsubjectaccessreviews")))))
}

func TestCheckOfAccess(t *testing.T) {
	c := newCluster(t)
	away := c.newProxy()
	away.Outage()
	c.check(away.Config).expect("fail", "api-server", "no answer").expect("unknown", "permissions", "")

	stranger, err := c.cp.ConfigFor("stranger")
	must(t, err)
	c.check(stranger).expect("fail", "permissions", "patch nodes/status").expect("fail", "permissions", "create tokenreviews").
		expect("unknown", "built-in-controller", "forbidden").expect("unknown", "kubelet-heartbeats", "forbidden")
	c.check(c.managerIdentity(), "--leader-elect-resource-name=other").expect("fail", "permissions", "update leases other in kube-system")

	for lifetime, want := range map[time.Duration]string{5 * time.Minute: "expires soon", -time.Minute: "expired"} {
		report := c.check(c.managerIdentityLasting(lifetime)).expect("fail", "certificate", want)
		if lifetime < 0 {
			report.expect("fail", "api-server", "credentials")
		}
	}
}

func TestCheckOfTheControllerManagers(t *testing.T) {
	c := newCluster(t)
	us := c.managerIdentity()
	c.check(us, "--pod-eviction-timeout=1h").
		expect("unknown", "built-in-controller", "").expect("unknown", "other-controllers", "").expect("unknown", "taint-eviction", "")

	c.mirrorKCM("old", "v1.28.9", "*,-nodelifecycle")
	c.check(us, "--taint-eviction=false").expect("pass", "built-in-controller", "").expect("fail", "taint-eviction", "nobody evicts")

	c.mirrorKCM("evicting", "v1.37.2", "*,-nodelifecycle")
	c.check(us).expect("pass", "taint-eviction", "`pause` cannot stop it")
	for _, flag := range []string{"--pod-eviction-timeout=6m", "--mass-silence-threshold=0.6", "--disruption-budget-wait=1m"} {
		name, _, _ := strings.Cut(flag, "=")
		c.check(us, flag).expect("fail", "taint-eviction", "kcm-evicting, which defeats "+name)
	}

	c.mirrorKCM("forgotten", "v1.37.2", "*,bootstrapsigner,tokencleaner")
	c.check(us).expect("fail", "built-in-controller", "still on in kcm-forgotten").expect("pass", "other-controllers", "")
	c.check(us, "--dry-run").expect("pass", "built-in-controller", "kcm-forgotten")

	c.mirrorKCM("starless", "v1.37.2", "-nodelifecycle")
	c.check(us).expect("fail", "other-controllers", "kcm-starless")

	c.startManager("--pod-eviction-timeout=1h").
		awaitLog("over 5m needs").awaitLog("still on in kcm-forgotten").awaitLog("no * in kcm-starless").awaitLog("defeats --pod-eviction-timeout")
}

func TestCheckAndPauseDoubtAnUnreadableControllerManager(t *testing.T) {
	c := newCluster(t)
	c.mirrorKCM("plain", "v1.37.2", "*,-nodelifecycle,-taint-eviction-controller")
	c.mirrorKCM("templated", "v1.37.2", "$(CONTROLLERS)")
	c.check(c.managerIdentity()).expect("unknown", "built-in-controller", "kcm-templated").expect("unknown", "other-controllers", "kcm-templated")

	c.startManager()
	result, err := binary.Run(patiently(t), "pause", "--for=1m", "--reason=test", "--kubeconfig="+c.kubeconfig(c.cp.Config))
	must(t, err)
	if !strings.Contains(result.Stderr, "kcm-templated") {
		t.Errorf("no warning in %+v", result)
	}
}

func TestCheckLetsSystemdRestartOnlyOntoUsableCredentials(t *testing.T) {
	c := newCluster(t)
	unit, err := harness.ReadManifest("systemd/node-lifecycle-manager-restart.service")
	must(t, err)
	grep := regexp.MustCompile(`grep -E "(.*?)"`).FindSubmatch(unit)
	if grep == nil {
		t.Fatalf("no grep in:\n%s", unit)
	}
	usable := regexp.MustCompile("(?m)" + string(grep[1]))
	serverAway := func(identity *rest.Config) *rest.Config {
		away := c.newProxy()
		away.Outage()
		identity.Host = away.Config.Host
		return identity
	}
	token := rest.AnonymousClientConfig(c.cp.Config)
	token.BearerToken = c.cp.TokenFor("node-lifecycle-manager")
	for name, test := range map[string]struct {
		identity *rest.Config
		want     bool
	}{
		"a certificate while the API server is away": {serverAway(c.managerIdentityLasting(24 * time.Hour)), true},
		"one that expires soon":                      {serverAway(c.managerIdentityLasting(5 * time.Minute)), true},
		"an expired one":                             {c.managerIdentityLasting(-time.Minute), false},
		"a token":                                    {token, true},
	} {
		if report := c.check(test.identity); usable.MatchString(report.text) != test.want {
			t.Errorf("%s: want a restart to be %v on:\n%s", name, test.want, report.text)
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
