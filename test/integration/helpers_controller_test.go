package integration

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// noElection suits a test that restarts the manager, or cuts it off for longer than a leader may be.
const noElection = "--leader-elect=false"

// A rate slow enough to tell from no limit on a busy machine.
const (
	slowRate     = "--node-eviction-rate=0.5"
	slowInterval = 2 * time.Second
)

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

const (
	leaderLease = "node-lifecycle-manager"
	// renewDeadline is that of quickElection.
	renewDeadline = 4 * time.Second
	// transit is what a request may take from the manager's last check to the proxy.
	transit = 500 * time.Millisecond
)

const (
	// onlyWhatWeReplace is a flag of kube-controller-manager.
	onlyWhatWeReplace = "--controllers=nodelifecycle,taint-eviction-controller"
	// kcmStarted is what its node lifecycle controller logs.
	kcmStarted = "Starting node controller"
)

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
	if !*stock {
		return c.startManager(flags...)
	}
	kcm := c.startKCM(append(flags, onlyWhatWeReplace)...)
	return kcm.awaitLog(kcmStarted)
}

// startProcess runs a prepared command of the manager, which talks through via, and does not wait.
func (c *cluster) startProcess(cmd *exec.Cmd, via *proxy.Proxy) *controller {
	c.t.Helper()
	started, err := process.Start(cmd, c.t.TempDir())
	must(c.t, err)
	return c.adopt(started, via)
}

// adopt kills a process when the test ends, fails the test if it panicked, and shows its log on any failure.
func (c *cluster) adopt(started *process.Process, via *proxy.Proxy) *controller {
	c.t.Cleanup(func() {
		state := "running"
		if started.Exited() {
			state = "exited"
		}
		started.Kill()
		logs := started.Logs()
		crashed := strings.Contains(logs, "panic") || strings.Contains(logs, "fatal error:")
		if crashed {
			c.t.Errorf("%s crashed: its log has a panic or a fatal error", started.Name())
		}
		if c.t.Failed() {
			c.t.Logf("log of %s (pid %d, %s):\n%s", started.Name(), started.PID(), state, started.Tail(60))
		}
	})
	return &controller{Process: started, proxy: via, c: c}
}

// awaitLog waits until the controller has logged a text.
func (m *controller) awaitLog(text string) *controller {
	m.c.t.Helper()
	must(m.c.t, m.WaitForLog(patiently(m.c.t), text))
	return m
}

// countLines counts the log lines that have all the parts.
func (m *controller) countLines(parts ...string) int {
	count := 0
	for line := range strings.Lines(m.Logs()) {
		if len(missingFrom(line, parts)) == 0 {
			count++
		}
	}
	return count
}

// awaitLines waits until so many log lines, and no more, have all the parts.
func (m *controller) awaitLines(want int, parts ...string) {
	m.c.t.Helper()
	retryUntilNil(m.c.t, func() error {
		if got := m.countLines(parts...); got != want {
			return fmt.Errorf("%d log lines have %q, want %d", got, parts, want)
		}
		return nil
	})
}

// terminate sends SIGTERM, and expects a clean exit.
func (m *controller) terminate() {
	m.c.t.Helper()
	m.expectExit(0, m.Terminate)
}

// expectExit ends the test unless wait returns an exit code.
func (m *controller) expectExit(want int, wait func(context.Context) (int, error)) {
	m.c.t.Helper()
	code, err := wait(patiently(m.c.t))
	must(m.c.t, err)
	if code != want {
		m.c.t.Fatalf("%s exited with %d, want %d", m.Name(), code, want)
	}
}

// expectLostLease waits for a leader to exit because its term has ended.
func (m *controller) expectLostLease() {
	m.c.t.Helper()
	m.expectExit(1, m.Wait)
	m.awaitLog(harness.LogLostLease)
}

// electionLease reads the Lease for which managers compete.
func (c *cluster) electionLease() *coordinationv1.Lease {
	c.t.Helper()
	lease, err := c.client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(c.ctx, leaderLease, metav1.GetOptions{})
	must(c.t, err)
	return lease
}

// leaseHolder returns who holds the election's Lease, which is nobody once a leader has given it up.
func (c *cluster) leaseHolder() string {
	c.t.Helper()
	return ptr.Deref(c.electionLease().Spec.HolderIdentity, "")
}
