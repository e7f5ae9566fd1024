package integration

import (
	"context"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// noElection suits a test that restarts the manager, or cuts it off for longer than a leader may be.
const noElection = "--leader-elect=false"

// shortTimings are flags of both the manager and kube-controller-manager.
var shortTimings = []string{
	"--node-monitor-period=" + monitorPeriod.String(),
	"--node-monitor-grace-period=" + grace.String(),
	"--node-eviction-rate=10",
}

// quickElection lets a standby take over from a dead leader in seconds.
var quickElection = []string{
	"--leader-elect-lease-duration=5s", "--leader-elect-renew-deadline=4s", "--leader-elect-retry-period=500ms",
}

// controller is a running manager or kube-controller-manager, behind a fault proxy of its own.
type controller struct {
	*process.Process
	proxy *proxy.Proxy
	c     *cluster
}

// startManager starts the manager and waits until it leads.
func (c *cluster) startManager(flags ...string) *controller {
	c.t.Helper()
	return c.launchManager(c.newProxy(), flags...).awaitLog(harness.LogSynced).awaitLog(harness.LogLeading)
}

// startStandby starts the manager and waits until its caches are warm.
func (c *cluster) startStandby(flags ...string) *controller {
	c.t.Helper()
	return c.launchManager(c.newProxy(), flags...).awaitLog(harness.LogSynced)
}

// launchManager starts the manager with the shipped arguments, short timings and then flags, and does not wait.
func (c *cluster) launchManager(via *proxy.Proxy, flags ...string) *controller {
	c.t.Helper()
	shipped, err := harness.ShippedArgs(c.kubeconfig(via.Config))
	must(c.t, err)
	started, err := binary.Start(c.t.TempDir(), slices.Concat(shipped, shortTimings, flags)...)
	must(c.t, err)
	return c.adopt(started, via)
}

// startKCM starts the real kube-controller-manager with short timings and no election, and does not wait.
func (c *cluster) startKCM(flags ...string) *controller {
	c.t.Helper()
	via := c.newProxyAs(c.cp.Config)
	started, err := c.cp.StartControllerManager(via.Config, slices.Concat(shortTimings, []string{noElection}, flags)...)
	must(c.t, err)
	return c.adopt(started, via)
}

// startSubject starts what a parity test is about: the manager, or with -stock the controllers it replaces.
func (c *cluster) startSubject(flags ...string) *controller {
	c.t.Helper()
	if *stock {
		return c.startKCM(append(flags, "--controllers=nodelifecycle,taint-eviction-controller")...).awaitLog("Starting node controller")
	}
	return c.startManager(flags...)
}

// adopt kills a process when the test ends, fails the test if it panicked, and shows its log on any failure.
func (c *cluster) adopt(started *process.Process, via *proxy.Proxy) *controller {
	c.t.Cleanup(func() {
		state := "running"
		if started.Exited() {
			state = "exited"
		}
		started.Kill()
		if logs := started.Logs(); strings.Contains(logs, "panic") || strings.Contains(logs, "fatal error:") {
			c.t.Errorf("%s crashed", started.Name())
		}
		if c.t.Failed() {
			c.t.Logf("log of %s (pid %d, %s):\n%s", started.Name(), started.PID(), state, started.Tail(60))
		}
	})
	return &controller{Process: started, proxy: via, c: c}
}

// managerIdentity holds the shipped RBAC and nothing more.
func (c *cluster) managerIdentity() *rest.Config {
	c.t.Helper()
	identity, err := c.cp.ConfigFor(harness.User)
	must(c.t, err)
	return identity
}

// newProxy starts a fault proxy for a manager.
func (c *cluster) newProxy() *proxy.Proxy {
	c.t.Helper()
	return c.newProxyAs(c.managerIdentity())
}

func (c *cluster) newProxyAs(identity *rest.Config) *proxy.Proxy {
	c.t.Helper()
	p, err := proxy.Start(c.cp.CA, identity)
	must(c.t, err)
	c.t.Cleanup(p.Stop)
	return p
}

// kubeconfig writes a client configuration to a file.
func (c *cluster) kubeconfig(config *rest.Config) string {
	c.t.Helper()
	path, err := c.cp.Kubeconfig(config)
	must(c.t, err)
	return path
}

// command runs a subcommand to completion as an administrator.
func (c *cluster) command(args ...string) harness.Result {
	c.t.Helper()
	result, err := binary.Run(patiently(c.t), append(args, "--kubeconfig="+c.kubeconfig(c.cp.Config))...)
	must(c.t, err)
	return result
}

func (m *controller) awaitLog(text string) *controller {
	m.c.t.Helper()
	must(m.c.t, m.WaitForLog(patiently(m.c.t), text))
	return m
}

// awaitRequest waits until the controller has sent a matching request.
func (m *controller) awaitRequest(match proxy.Match) proxy.Request {
	m.c.t.Helper()
	must(m.c.t, m.WaitUntil(patiently(m.c.t), "send the request", func() bool { return m.proxy.Count(match) > 0 }))
	return m.proxy.Requests(match)[0]
}

// terminate sends SIGTERM, and expects a clean exit.
func (m *controller) terminate() {
	m.c.t.Helper()
	m.expectExit(0, m.Terminate)
}

func (m *controller) expectExit(want int, wait func(context.Context) (int, error)) {
	m.c.t.Helper()
	code, err := wait(patiently(m.c.t))
	must(m.c.t, err)
	if code != want {
		m.c.t.Fatalf("%s exited with %d, want %d", m.Name(), code, want)
	}
}
