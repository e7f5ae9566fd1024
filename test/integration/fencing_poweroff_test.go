//go:build fencing

package integration

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// intentIsStored reports whether the API server holds the intent to switch a node off.
func (c *cluster) intentIsStored(node string) bool {
	record, err := c.fencingRecord()
	return err == nil && record.Nodes[node].PowerOff.Stage == records.Intended
}

// awaitPowerOffHeld waits until status says why a machine is not switched off.
func (c *cluster) awaitPowerOffHeld(node string, cause records.Cause) {
	c.t.Helper()
	c.awaitMachine(node, "is held by "+string(cause), func(machine records.Machine) bool {
		return machine.Held != nil && machine.Held.Cause == cause
	})
}

func TestFencingSwitchesAHungMachineOffAndOn(t *testing.T) {
	const after = 2 * time.Second
	m := newMetal(t, 3, fmt.Sprintf("fencing: {mode: PowerOff, after: %v, powerOn: true}", after))
	victim := m.kubelets[0]
	switchedOff := make(chan time.Time, 1)
	m.bmc.Set("a-0", func(system *bmc.System) {
		system.OnReset = func(on bool) {
			if !on {
				switchedOff <- time.Now()
				expectEqual(t, "whether the intent is stored before the request", true, m.intentIsStored("a-0"))
			}
			powerSwitchOf(victim)(on)
		}
	})
	m.start()

	last := victim.Silence()

	m.awaitGone("a-0")
	m.nodes.becomes("a-0", objects.Untainted)
	m.expectResets("a-0", "ForceOff", "On")
	onTime(t, "the power-off", <-switchedOff, last.Sent, grace+after)
	m.events.ever(anyName, eventAbout("a-0", "PoweredOff"))
	m.events.ever(anyName, eventAbout("a-0", "PoweredOn"))
	m.awaitHistory("powered_off a-0", "powered_on a-0")
}

func TestFencingTriesAgainWhenTheTaskOfAPowerOffFails(t *testing.T) {
	m := newMetal(t, 3, "fencing: {mode: PowerOff}")
	m.bmc.Set("a-0", func(system *bmc.System) { system.FailsTasks = true })
	manager := m.start()

	m.kubelets[0].Silence()

	eventually(t, "the power-off is tried again", func() bool { return len(m.bmc.Get("a-0").Resets) >= 2 })
	manager.awaitLog("the reset's task failed")
	m.events.never(anyName, eventAbout("a-0", "PoweredOff"))
	m.expectUnfenced(m.kubelets[0])

	m.bmc.Set("a-0", func(system *bmc.System) { system.FailsTasks = false })
	m.awaitGone("a-0")
	m.events.ever(anyName, eventAbout("a-0", "PoweredOff"))
}

func TestFencingSparesAMachineWhoseKubeletSendsATLSAlert(t *testing.T) {
	m := newMetal(t, 3, "kubeletAnswersHold: 1s, fencing: {mode: PowerOff}")
	withoutCertificate := &tls.Config{}
	port := m.serveKubeletWith("a-0", withoutCertificate, false)
	m.start()

	m.kubelets[0].Silence()

	m.awaitPowerOffHeld("a-0", records.KubeletAnswers)
	nothingHappensFor(quiet)
	m.expectResets("a-0")
	must(t, port.Close())
	m.awaitGone("a-0")
}

// Marking the node Unknown overwrites the kubelet's message, so only the record can tell the next leader of it.
func TestFencingSparesAMachineThatIsShuttingDownWhoeverLeads(t *testing.T) {
	const shuttingDown = `{"status": {"conditions": [
		{"type": "Ready", "status": "False", "reason": "KubeletNotReady", "message": "node is shutting down"}]}}`
	m := newMetal(t, 3, "fencing: {mode: PowerOff}")
	manager := m.start(noElection)

	m.kubelets[0].Silence()
	_, err := m.client.CoreV1().Nodes().PatchStatus(m.ctx, "a-0", []byte(shuttingDown))
	must(t, err)

	m.nodes.ever("a-0", objects.Unknown)
	m.awaitPowerOffHeld("a-0", records.Maintenance)
	manager.terminate()
	m.startManager(m.flag(), noElection)
	nothingHappensFor(2*grace + quiet)
	m.awaitPowerOffHeld("a-0", records.Maintenance)
	m.expectResets("a-0")
}

func TestFencingSparesTheNodeThatNodeNameGives(t *testing.T) {
	m := newMetal(t, 3, "fencing: {mode: PowerOff}")
	via := m.newProxy()
	flags := []string{"--kubeconfig=" + m.kubeconfig(via.Config), "--secure-port=0", m.flag()}
	command := binary.Command(m.ctx, slices.Concat(shortTimings, flags)...)
	command.Env = append(command.Env, "NODE_NAME=a-0")
	m.startProcess(command, via).awaitLog(harness.LogLeading)
	m.awaitIdentified(m.kubelets...)

	m.kubelets[0].Silence()

	m.awaitOverview("this manager runs on it")
}

func TestFencingSwitchesAMachineOnWhoseNodeIsDeletedWhileItIsOff(t *testing.T) {
	m := newMetal(t, 3, "fencing: {mode: PowerOff, powerOn: true}")
	// The node is never empty, so its release alone would leave it off.
	m.attach("data", "a-0")
	m.start()
	m.kubelets[0].Silence()
	m.awaitOverview("wait until the volume of default/data is detached")

	m.deleteNode("a-0")

	m.events.ever(anyName, eventAbout("a-0", "PoweredOn"))
	m.expectResets("a-0", "ForceOff", "On")
}

func TestFencingInADryRunSwitchesAndWritesNothing(t *testing.T) {
	m := newMetal(t, 10, "fencing: {mode: PowerOff}")
	manager := m.startManager(m.flag(), "--dry-run")
	m.awaitAsked("a-0")
	m.awaitAsked("a-1")

	m.kubelets[0].Silence()
	m.cut(m.kubelets[1])

	manager.awaitLog("would switch machine off").awaitLog("would delete pod by force")
	nothingHappensFor(quiet)
	for _, line := range []string{"would switch machine off", "would delete pod by force", outOfService + "="} {
		expectEqual(t, "the lines with "+line, 1, manager.countLines(line))
	}
	m.expectResets("a-0")
	manager.expectNoWrites()
}

func TestFencingSurvivesALeaderThatIsKilledOrFrozenInAPowerOff(t *testing.T) {
	t.Parallel()
	steps := map[string]func(*metal){
		"intended": func(m *metal) {
			eventually(m.t, "the intent is stored", func() bool { return m.intentIsStored("a-0") })
		},
		"switched": func(m *metal) {
			eventually(m.t, "it is off", func() bool { return m.bmc.Get("a-0").PowerState == bmc.Off })
		},
		"tainted": func(m *metal) { m.nodes.ever("a-0", fenced) },
	}
	for step, reach := range steps {
		t.Run("killed when "+step, func(t *testing.T) {
			m, leader := beginSlowPowerOff(t)
			reach(m)
			leader.Kill()
			m.expectOnePowerCycle("a-0")
		})
		t.Run("frozen when "+step, func(t *testing.T) {
			m, leader := beginSlowPowerOff(t)
			reach(m)
			thaw := m.freeze(leader.Process)
			m.expectOnePowerCycle("a-0")
			thaw()
			leader.expectLostLease()
			m.expectResets("a-0", "ForceOff", "On")
		})
	}
}

// beginSlowPowerOff has a-0 hang under a leader and a standby, with time to strike between one step and the next.
func beginSlowPowerOff(t *testing.T) (m *metal, leader *controller) {
	t.Helper()
	const delay = 300 * time.Millisecond
	m = newMetal(t, 3, "fencing: {mode: PowerOff, powerOn: true}")
	leader = m.start(quickElection...)
	m.startStandby(append(slices.Clone(quickElection), m.flag())...)
	leader.proxy.Delay(proxy.Resource("nodes", "nodes/status", "pods", "pods/status", "configmaps"), delay)
	m.bmc.Set("a-0", func(system *bmc.System) { system.OnAsk = func() { time.Sleep(delay) } })
	m.kubelets[0].Silence()
	return m, leader
}

// expectOnePowerCycle waits until a node has been released and is back in service.
func (m *metal) expectOnePowerCycle(node string) {
	m.t.Helper()
	m.awaitGone(node)
	m.nodes.becomes(node, objects.Untainted)
	m.expectResets(node, "ForceOff", "On")
}

// The leader is frozen between its decision and its request, and keeps its Lease.
func TestFencingSparesAMachineThatReturnsWhileTheLeaderIsFrozen(t *testing.T) {
	m := newMetal(t, 3, "fencing: {mode: PowerOff}")
	leader := m.start()
	// A power-off begins with a question to the BMC, and waits here for the answer.
	var waiting atomic.Bool
	answered, answer := context.WithCancel(t.Context())
	defer answer()
	m.bmc.Set("a-0", func(system *bmc.System) {
		system.OnAsk = func() {
			if m.intentIsStored("a-0") {
				waiting.Store(true)
				<-answered.Done()
			}
		}
	})
	m.kubelets[0].Silence()
	eventually(t, "the power-off is on its way", waiting.Load)

	thaw := m.freeze(leader.Process)
	answer()
	m.kubelets[0].Resume()
	m.awaitHeartbeats(m.kubelets[0], 4)
	thaw()

	eventually(t, "the intent is cleared", func() bool { return !m.intentIsStored("a-0") })
	nothingHappensFor(quiet)
	m.expectResets("a-0")
}
