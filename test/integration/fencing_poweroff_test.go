//go:build fencing

package integration

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

var intended = noted("node-lifecycle-manager.io/power-off", "intended")

func TestFencingSwitchesAHungMachineOffAndOnButNotTwice(t *testing.T) {
	const after = 2 * time.Second
	m := newMetal(t, 3, fmt.Sprintf("fencing: {mode: PowerOff, after: %v, powerOn: true}", after))
	victim, noted := m.kubelets[0], make(chan bool, 8)
	m.bmc.Set("a-0", func(s *bmc.System) {
		switchKubelet := s.OnReset
		s.OnReset = func(on bool) {
			node, err := m.client.CoreV1().Nodes().Get(m.ctx, "a-0", metav1.GetOptions{})
			noted <- err == nil && intended(node)
			switchKubelet(on)
		}
	})
	m.start()
	last := victim.Silence()
	onTime(t, "the intent", m.nodes.ever("a-0", intended).At, last.Sent, grace+after)
	m.awaitGone("a-0")
	expectEqual(t, "the intent came before the request", true, <-noted)
	m.events.ever(anyName, eventAbout("a-0", "PoweredOff"))
	m.events.ever(anyName, eventAbout("a-0", "PoweredOn"))
	m.nodes.becomes("a-0", objects.Untainted)
	victim.Silence()
	m.awaitOverview("less than an hour ago")
	time.Sleep(grace + after)
	m.expectResets("a-0", "ForceOff", "On")
}

func TestFencingTellsOfAPowerOffThatIsProvedWithoutAnAnswer(t *testing.T) {
	for name, withhold := range map[string]func(t *testing.T, seenOff <-chan struct{}){
		"the answer never comes": func(t *testing.T, _ <-chan struct{}) { <-t.Context().Done() },
		"the connection breaks": func(_ *testing.T, seenOff <-chan struct{}) {
			// Once the manager has seen one Off, it does not try again.
			<-seenOff
			panic(http.ErrAbortHandler)
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMetal(t, 3, "fencing: {mode: PowerOff}")
			m.bmc.Set("a-0", func(s *bmc.System) {
				s.OnReset = func(bool) {
					seenOff := make(chan struct{})
					m.bmc.Set("a-0", func(s *bmc.System) { s.PowerState, s.OnAsk = bmc.Off, sync.OnceFunc(func() { close(seenOff) }) })
					withhold(t, seenOff)
				}
			})
			m.start()
			m.kubelets[0].Silence()
			m.awaitGone("a-0")
			m.events.ever(anyName, eventAbout("a-0", "PoweredOff"))
			m.expectResets("a-0", "ForceOff")
		})
	}
}

func TestFencingReleasesNothingOnASuccessfulRequest(t *testing.T) {
	m := newMetal(t, 10, "maxAffected: 100%, fencing: {mode: PowerOff}")
	m.bmc.Set("a-0", func(s *bmc.System) { s.Deaf = true })
	m.start()
	m.kubelets[0].Silence()
	m.nodes.ever("a-0", intended)
	m.kubelets[1].Silence()
	m.awaitOverview("release it once its devices say Off", "maxAtOnce")
	m.expectResets("a-1")
	m.kubelets[0].Resume()
	m.nodes.becomes("a-0", objects.Not(intended))
	m.awaitGone("a-1")
	m.expectUnfenced(m.kubelets[0])
	m.expectResets("a-0", "ForceOff")
}

func TestFencingNeverSwitchesSomeMachinesOff(t *testing.T) {
	m := newMetal(t, 3, "maxAffected: 100%, kubeletAnswersHold: 1s, fencing: {mode: PowerOff}")
	m.addNodes("b", 4)
	host, err := os.Hostname()
	must(t, err)
	m.label("node-role.kubernetes.io/control-plane", "", m.kubelets[0])
	m.label(corev1.LabelHostname, strings.ToLower(host), m.kubelets[1])
	m.label(corev1.LabelTopologyZone, "c", m.kubelets[2])
	port := m.serveKubelet("a-2", false)
	m.start()
	silence(m.kubelets...)
	m.awaitOverview("it is a control-plane node", "this manager runs on it", "its kubelet answers")
	time.Sleep(grace)
	for _, k := range m.kubelets {
		m.expectResets(k.Name())
	}
	must(t, port.Close())
	m.awaitGone("a-2")
}

func TestFencingWaitsOutAWideSilenceAndAPause(t *testing.T) {
	m := newMetal(t, 8, "fencing: {mode: PowerOff}")
	m.excludeFromDisruption(m.kubelets[1:3]...)
	m.start()
	silence(m.kubelets[:3]...)
	m.awaitOverview("too much of zone")
	m.succeed("pause", "--for=1h", "--reason=repair")
	each(m.kubelets[1:3], (*kubelet.Kubelet).Resume)
	time.Sleep(grace + quiet)
	m.nodes.never(anyName, intended)
	resumed := time.Now()
	m.succeed("resume")
	notBefore(t, "the intent", m.nodes.ever("a-0", intended).At, resumed, grace)
	m.awaitGone("a-0")
}

func TestFencingFindsSwappedPlugs(t *testing.T) {
	m := newMetal(t, 6, "fencing: {mode: PowerOff}")
	for _, k := range m.kubelets {
		m.bmc.Set(k.Name(), func(s *bmc.System) { s.UUID = "" })
	}
	m.entries["a-0"], m.entries["a-1"] = m.entries["a-1"], m.entries["a-0"]
	m.start()
	m.kubelets[0].Silence()
	m.events.ever(anyName, func(e *corev1.Event) bool {
		return eventAbout("a-0", "FenceDeviceMiswired")(e) && strings.Contains(e.Message, "a-1 fell silent")
	})
	time.Sleep(quiet + askPeriod)
	m.expectUnfenced(m.kubelets[0])
}

func TestFencingByRuleSwitchesALivingMachineOff(t *testing.T) {
	m := newMetal(t, 3, `kubeletAnswersHold: 1h, fencing: {mode: PowerOff}, conditions: [{type: KernelDeadlock, status: "True", action: Fence}]`)
	m.serveKubelet("a-0", false)
	m.start()
	m.kubelets[0].SetCondition("KernelDeadlock", corev1.ConditionTrue)
	m.kubelets[1].SetCondition("KernelDeadlock", corev1.ConditionTrue)
	m.pods.ever(anyName, failed)
	m.awaitOverview("maxAffected")
	expectEqual(t, "resets", 1, len(m.bmc.Get("a-0").Resets)+len(m.bmc.Get("a-1").Resets))
}

func TestFencingInADryRunSwitchesAndWritesNothing(t *testing.T) {
	m := newMetal(t, 4, "fencing: {mode: PowerOff}")
	manager := m.startManager(m.flag(), "--dry-run")
	eventually(t, "it trusts all devices", func() bool { return manager.countLines("A fence device is trusted") == len(m.kubelets) })
	m.kubelets[0].Silence()
	m.cut(m.kubelets[1])
	manager.awaitLog("would switch machine off").awaitLog("would delete pod by force")
	time.Sleep(quiet)
	for _, line := range []string{"would switch machine off", "would delete pod by force", outOfService + "="} {
		expectEqual(t, line, 1, manager.countLines(line))
	}
	m.expectResets("a-0")
	manager.expectNoWrites()
}

func TestFencingSurvivesALeaderThatIsKilledOrFrozenAtEachStep(t *testing.T) {
	t.Parallel()
	steps := map[string]func(*metal){
		"asked": func(m *metal) {
			eventually(m.t, "it is asked", func() bool {
				return time.Since(slices.MaxFunc(m.bmc.Get("a-0").Asked, time.Time.Compare)) < 50*time.Millisecond
			})
		},
		"unknown":  func(m *metal) { m.nodes.ever("a-0", objects.Unknown) },
		"intended": func(m *metal) { m.nodes.ever("a-0", intended) },
		"switched": func(m *metal) {
			eventually(m.t, "it is off", func() bool { return m.bmc.Get("a-0").PowerState == bmc.Off })
		},
		"tainted": func(m *metal) { m.nodes.ever("a-0", fenced) },
		"failed":  func(m *metal) { m.pods.ever("a-0", failed) },
		"deleted": func(m *metal) { m.awaitGone("a-0") },
	}
	for step, reach := range steps {
		for _, frozen := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/frozen=%t", step, frozen), func(t *testing.T) {
				m := newMetal(t, 3, "fencing: {mode: PowerOff, powerOn: true}")
				leader := m.start(quickElection...)
				m.startStandby(append(slices.Clone(quickElection), m.flag())...)
				// This leaves time to strike between one step and the next.
				leader.proxy.Delay(proxy.Resource("nodes", "nodes/status", "pods", "pods/status", "volumeattachments"), 300*time.Millisecond)
				m.bmc.Set("a-0", func(s *bmc.System) { s.OnAsk = func() { time.Sleep(300 * time.Millisecond) } })
				m.kubelets[0].Silence()
				if reach(m); frozen {
					must(t, leader.Freeze())
				} else {
					leader.Kill()
				}
				m.awaitGone("a-0")
				m.nodes.becomes("a-0", objects.Untainted)
				if frozen {
					must(t, leader.Thaw())
					leader.expectLostLease()
				}
				m.expectResets("a-0", "ForceOff", "On")
			})
		}
	}
}

// The leader is frozen between its decision and its request, and keeps its Lease.
func TestFencingSparesAMachineThatReturnsWhileTheLeaderIsFrozen(t *testing.T) {
	m := newMetal(t, 3, "fencing: {mode: PowerOff}")
	leader := m.start()
	m.bmc.Set("a-0", func(s *bmc.System) { s.OnAsk = func() { time.Sleep(time.Second) } })
	m.kubelets[0].Silence()
	m.nodes.ever("a-0", intended)
	time.Sleep(300 * time.Millisecond)
	must(t, leader.Freeze())
	m.kubelets[0].Resume()
	time.Sleep(3 * time.Second)
	must(t, leader.Thaw())
	m.nodes.becomes("a-0", objects.Not(intended))
	time.Sleep(quiet)
	m.expectResets("a-0")
}

// Nothing orders the watches, so a pod can tell of a kubelet's return before its Node or Lease does.
func TestFencingSparesAMachineWhosePodIsTheFirstSignOfLife(t *testing.T) {
	m := newMetal(t, 3, "fencing: {mode: PowerOff}")
	leader := m.start()
	var asked atomic.Bool
	answered, answer := context.WithCancel(t.Context())
	defer answer()
	m.bmc.Set("a-0", func(s *bmc.System) {
		// A power-off begins with a question, and waits here for the answer.
		s.OnAsk = func() {
			if node, err := m.client.CoreV1().Nodes().Get(m.ctx, "a-0", metav1.GetOptions{}); err == nil && intended(node) {
				asked.Store(true)
				<-answered.Done()
			}
		}
	})
	m.kubelets[0].Silence()
	m.nodes.ever("a-0", intended)
	eventually(t, "the power-off is on its way", asked.Load)
	m.pods.becomes("a-0", objects.PodNotReady)
	time.Sleep(300 * time.Millisecond)
	endStall, endHold := leader.proxy.Stall(proxy.Resource("nodes", "leases")), leader.proxy.Hold(proxy.Resource("nodes", "leases"))
	m.kubelets[0].Resume()
	m.pods.becomes("a-0", objects.PodReady)
	time.Sleep(time.Second)
	answer()
	time.Sleep(time.Second)
	endStall()
	endHold()
	m.expectResets("a-0")
	m.nodes.becomes("a-0", objects.Not(intended))
	m.expectResets("a-0")
}

func TestFencingSparesTheNodeThatNodeNameGives(t *testing.T) {
	m := newMetal(t, 3, "fencing: {mode: PowerOff}")
	via := m.newProxy()
	command := binary.Command(m.ctx, slices.Concat(shortTimings, []string{"--kubeconfig=" + m.kubeconfig(via.Config), "--secure-port=0", m.flag()})...)
	command.Env = append(command.Env, "NODE_NAME=a-0")
	started, err := process.Start(command, t.TempDir())
	must(t, err)
	m.adopt(started, via)
	m.awaitTrust(m.kubelets...)
	m.kubelets[0].Silence()
	m.awaitOverview("this manager runs on it")
}
