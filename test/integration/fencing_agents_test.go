//go:build fencing

package integration

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// wireIPMI gives a machine a BMC that the real ipmi_sim plays, and an entry for the real fence_ipmilan.
func (m *metal) wireIPMI(k *kubelet.Kubelet) *bmc.IPMI {
	m.t.Helper()
	machine, err := bmc.StartIPMI(m.t.TempDir())
	must(m.t, err)
	m.t.Cleanup(machine.Stop)
	machine.OnSwitch(powerSwitchOf(k))
	m.entries[k.Name()] = []string{machine.Entry()}
	return machine
}

// awaitUnidentified waits until a node's devices have answered with a state, and do not count.
func (m *metal) awaitUnidentified(node string, state records.PowerState) {
	m.t.Helper()
	m.awaitMachine(node, fmt.Sprintf("is %s and not identified", state), func(machine records.Machine) bool {
		return machine.Power == state && machine.Flaw == records.Unidentified
	})
}

func (m *metal) cordon(node string, cordoned bool) {
	m.t.Helper()
	m.updateNode(node, func(node *corev1.Node) { node.Spec.Unschedulable = cordoned })
}

// orderDrill runs the command with an operator's rights. On a busy machine a heartbeat may be late at the very
// moment of the order, which the leader rightly refuses. Then it orders again, as an operator would.
func (m *metal) orderDrill(node string) harness.Result {
	m.t.Helper()
	// A drill runs a real agent some ten times, and each run needs most of a second of CPU.
	ctx, cancel := context.WithTimeout(m.ctx, 3*patience)
	defer cancel()
	kubeconfig := "--kubeconfig=" + m.kubeconfig(m.fencingOperator())
	for {
		result, err := binary.Run(ctx, "drill", node, kubeconfig)
		must(m.t, err)
		if !refusedForALateHeartbeat.MatchString(result.Stderr) {
			return result
		}
	}
}

var refusedForALateHeartbeat = regexp.MustCompile("cannot be drilled, because .*(it is not heard|unable to hear)")

// drill drains a node, drills it, and gives it a new pod of its own name.
func (m *metal) drill(node string) harness.Result {
	m.t.Helper()
	m.cordon(node, true)
	m.removePod(node)
	result := m.orderDrill(node)
	m.cordon(node, false)
	created := m.addPod(node, node, objects.TolerateDownNode(3600)...)
	m.pods.becomes(node, func(pod *corev1.Pod) bool { return pod.UID == created.UID })
	return result
}

func TestFencingDrillsWithTheRealIPMIAgent(t *testing.T) {
	m := newMetal(t, 3, "fencing: {}")
	machine := m.wireIPMI(m.kubelets[0])
	manager := m.startManager(m.flag(), noElection)
	m.awaitUnidentified("a-0", records.PowerOn)
	m.check(m.managerIdentity(), m.flag()).expect("fail", "fence-devices", "drill a-0")
	expectRefusal(t, m.command("drill", "a-0"), "not cordoned")
	m.cordon("a-0", true)
	expectFailure(t, m.orderDrill("a-0"), "it is not drained")

	result := m.drill("a-0")

	expectSuccess(t, result)
	expectMentions(t, result.Stdout, "The drill has passed")
	m.events.ever(anyName, eventAbout("a-0", "DrillPassed"))
	m.check(m.managerIdentity(), m.flag()).expect("pass", "fence-devices", "3 answer")
	m.expectUnfenced(m.kubelets...)

	// The next leader goes by that drill.
	manager.terminate()
	m.startManager(m.flag(), noElection)
	must(t, machine.CutPower())
	m.awaitGone("a-0")
}

func TestFencingFindsSwappedPlugsInADrill(t *testing.T) {
	m := newMetal(t, 4, "fencing: {}")
	m.wireIPMI(m.kubelets[0])
	other := m.wireIPMI(m.kubelets[1])
	m.entries["a-0"], m.entries["a-1"] = m.entries["a-1"], m.entries["a-0"]
	m.startManager(m.flag())
	m.awaitUnidentified("a-0", records.PowerOn)

	expectFailure(t, m.drill("a-0"), "the drill has failed", "they switch another machine")

	isOn, err := other.IsOn()
	must(t, err)
	expectEqual(t, "whether the other machine has its power back", true, isOn)
	m.events.ever(anyName, eventAbout("a-0", "DrillFailed"))
	m.awaitMachine("a-0", "is miswired", func(machine records.Machine) bool { return machine.Flaw == records.Miswired })
	m.expectUnfenced(m.kubelets...)
}

// This shows that the mock, on which all other tests rest, speaks Redfish as others understand it.
func TestFencingWithTheRealRedfishAgentOnOurMock(t *testing.T) {
	const entry = `{agent: {command: /usr/sbin/fence_redfish, parameters: {ip: 127.0.0.1, ipport: %d, ssl_insecure: 1,
		systems_uri: /redfish/v1/Systems/a-0, username: %s, password: %s}}}`
	m := newMetal(t, 3, "fencing: {mode: PowerOff, powerOn: true}")
	m.entries["a-0"] = []string{oneLine(entry, m.bmc.Port(), bmc.Username, bmc.Password)}
	m.startManager(m.flag())
	m.awaitUnidentified("a-0", records.PowerOn)
	expectSuccess(t, m.drill("a-0"))

	m.kubelets[0].Silence()

	m.awaitGone("a-0")
	m.nodes.becomes("a-0", objects.Untainted)
	m.expectResets("a-0", "ForceOff", "On", "ForceOff", "On")
}

// wireVCenter makes a machine a VM of a mock vCenter, with an entry for the real fence_vmware_rest.
func (m *metal) wireVCenter(k *kubelet.Kubelet) (suspend func()) {
	const entry = `{agent: {command: /usr/sbin/fence_vmware_rest,
		parameters: {ip: 127.0.0.1, ipport: %d, ssl_insecure: 1, plug: vm, username: fence, password: %s}}}`
	var state atomic.Value
	state.Store("POWERED_ON")
	routes := http.NewServeMux()
	routes.HandleFunc("/rest/com/vmware/cis/session", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"value": "session"}`)
	})
	routes.HandleFunc("/rest/vcenter/vm", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"value": [{"vm": "vm-1", "name": "vm", "power_state": %q}]}`, state.Load())
	})
	routes.HandleFunc("/rest/vcenter/vm/vm-1/power/stop", func(http.ResponseWriter, *http.Request) {
		k.Silence()
		state.Store("POWERED_OFF")
	})
	routes.HandleFunc("/rest/vcenter/vm/vm-1/power/start", func(http.ResponseWriter, *http.Request) {
		state.Store("POWERED_ON")
		k.Boot()
	})
	server := httptest.NewTLSServer(routes)
	m.t.Cleanup(server.Close)
	m.entries[k.Name()] = []string{oneLine(entry, server.Listener.Addr().(*net.TCPAddr).Port, bmc.Password)}
	return func() {
		k.Silence()
		state.Store("SUSPENDED")
	}
}

func TestFencingTakesNoSuspendedVMForOff(t *testing.T) {
	m := newMetal(t, 3, "fencing: {}")
	suspend := m.wireVCenter(m.kubelets[0])
	m.startManager(m.flag())
	m.awaitUnidentified("a-0", records.PowerOn)
	expectSuccess(t, m.drill("a-0"))

	suspend()

	m.awaitMachine("a-0", "is said to be Off", func(machine records.Machine) bool {
		return machine.Power == records.PowerOff
	})
	m.nodes.becomes("a-0", objects.Unknown)
	nothingHappensFor(askPeriod + quiet)
	m.expectUnfenced(m.kubelets[0])
}

func TestFencingTakesNoSwitchPortForAPowerSwitch(t *testing.T) {
	const entry = `{agent: {command: /usr/sbin/fence_ifmib, parameters: {ip: 127.0.0.1, plug: 7, snmpget_path: %s}}}`
	const up, down = "1", "2"
	m := newMetal(t, 3, "fencing: {}")
	// This stands in for snmpget and the switch behind it.
	snmpget := filepath.Join(t.TempDir(), "snmpget")
	must(t, os.WriteFile(snmpget, []byte("#!/bin/sh\necho ifAdminStatus.7 $(cat \"$0.state\")\n"), 0o700))
	must(t, os.WriteFile(snmpget+".state", []byte(up), 0o600))
	m.entries["a-0"] = []string{fmt.Sprintf(entry, snmpget)}
	m.startManager(m.flag())
	m.awaitMachine("a-0", "is On", func(machine records.Machine) bool { return machine.Power == records.PowerOn })

	m.kubelets[0].Silence()
	must(t, os.WriteFile(snmpget+".state", []byte(down), 0o600))

	m.awaitUnidentified("a-0", records.PowerOff)
	m.nodes.becomes("a-0", objects.Unknown)
	nothingHappensFor(askPeriod + quiet)
	m.expectUnfenced(m.kubelets[0])
}

// oneLine formats an entry that is written on several lines.
func oneLine(format string, args ...any) string {
	return strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")
}
