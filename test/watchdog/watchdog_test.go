//go:build watchdog

// Package watchdog tests the real agent on a real kernel's watchdog driver, in QEMU guests with an emulated
// i6300esb. Run it with make test-watchdog.
package watchdog

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
)

const (
	// promised is L + 3T + 2 s at the defaults.
	promised = 21 * time.Second
	// longerThanAReset outlasts L + 3T.
	longerThanAReset = 25 * time.Second
)

func TestGuests(t *testing.T) {
	l := newLab(t)
	victim := l.guests[0]
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"an API outage", l.loseAPI},
		{"an upgrade", victim.upgradeAgent},
		{"a power cut", victim.dies(victim.cutPower)},
		{"a kernel panic", victim.dies(func() {
			victim.run("echo c >/proc/sysrq-trigger")
			victim.kubelet.Silence()
		})},
		{"a cut network", victim.dies(func() {
			l.shell("ip link set %s down", victim.tap)
			victim.kubelet.Silence()
		})},
		{"a frozen agent", victim.dies(func() { victim.run("kill -STOP $agent") })},
		{"a drill", victim.drill},
		{"a removal", l.removeAgents},
	} {
		passed := t.Run(step.name, func(t *testing.T) {
			l.t = t
			l.armAll()
			step.run()
			l.expectUp(l.guests[1:]...)
		})
		l.t = t
		if !passed {
			return
		}
	}
}

func (l *lab) expectUp(guests ...*guest) {
	l.t.Helper()
	for _, g := range guests {
		if g.isDown() {
			l.t.Errorf("%s was reset", g.name)
		}
	}
}

// dies has the guest fail in some way. It must be down, and have written its last line, before its release begins.
func (g *guest) dies(fail func()) func() {
	return func() {
		failed := time.Now()
		fail()
		g.eventually(g.name+" is released", 20*time.Millisecond, g.isReleased)
		released := time.Now()
		if !g.isDown() {
			g.t.Fatalf("%s was released while it ran", g.name)
		}
		g.eventually("its pod is gone", 20*time.Millisecond, g.podIsGone)
		took := time.Since(failed)
		g.t.Logf("seconds after the failure: last line %.1f, down %.1f, tainted %.1f, pod deleted %.1f",
			g.lastLine.Sub(failed).Seconds(), g.downAt.Sub(failed).Seconds(), released.Sub(failed).Seconds(), took.Seconds())
		if g.lastLine.IsZero() || !g.lastLine.Before(released) || took > promised {
			g.t.Errorf("want the last line before the taint, and the pod deleted within %v", promised)
		}
	}
}

func (l *lab) loseAPI() {
	l.cp.StopAPIServer()
	time.Sleep(longerThanAReset)
	l.must(l.cp.StartAPIServer(l.ctx))
	l.expectUp(l.guests...)
}

// stopAgent waits until the agent has exited, and the kernel says that the watchdog is stopped.
func (g *guest) stopAgent() {
	mark := fmt.Sprint("at ", time.Now().UnixNano(), ": ")
	g.run(`grep -e VmHWM -e VmLck /proc/$agent/status; kill $agent; wait $agent`)
	g.run(`echo "` + mark + `$? $(cat /sys/class/watchdog/watchdog0/state)"`)
	g.eventually("the agent exits, and stops the watchdog", 100*time.Millisecond, func() bool {
		return strings.Contains(g.printed(), mark+"0 inactive")
	})
}

func (g *guest) upgradeAgent() {
	g.stopAgent()
	g.run("start_agent")
	time.Sleep(longerThanAReset)
	g.expectUp(g)
	if strings.Contains(g.printed(), "A shortage of memory") {
		g.t.Error("the agent could not protect itself")
	}
	g.t.Logf("the console of %s:\n%s", g.name, g.printed())
}

func (l *lab) removeAgents() {
	for _, g := range l.guests {
		g.stopAgent()
	}
	time.Sleep(longerThanAReset)
	l.expectUp(l.guests...)
}

func (g *guest) drill() {
	cordon := func(on bool) {
		patch := fmt.Appendf(nil, `{"spec": {"unschedulable": %v}}`, on)
		_, err := g.cp.Client.CoreV1().Nodes().Patch(g.ctx, g.name, types.MergePatchType, patch, metav1.PatchOptions{})
		g.must(err)
	}
	cordon(true)
	g.must(g.cp.Client.CoreV1().Pods(metav1.NamespaceDefault).Delete(g.ctx, g.name, *metav1.NewDeleteOptions(0)))
	g.awaitStatus("2 armed")

	results := make(chan harness.Result, 1)
	go func() { results <- g.command("drill", g.name) }()
	g.eventually("its watchdog resets it", 100*time.Millisecond, func() bool { return g.isDown() || len(results) > 0 })
	if g.isDown() {
		g.boot()
	}
	result := <-results
	g.t.Log(result.Stdout, result.Stderr)
	if result.ExitCode != 0 {
		g.t.Errorf("the drill exited with %d", result.ExitCode)
	}
	cordon(false)
	g.armAll()
	g.t.Log(g.command("status").Stdout)
}
