//go:build fencing

package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/stateful"
)

// agent returns the entry of a fence agent that does as the shell script in its file says, and what rewrites that file.
func (m *metal) agent(plug string) (entry string, behave func(script string)) {
	path := filepath.Join(m.t.TempDir(), "fence_test")
	behave = func(script string) {
		must(m.t, os.WriteFile(path+".new", []byte("#!/bin/sh\n"+script+"\n"), 0o700))
		must(m.t, os.Rename(path+".new", path))
	}
	behave("echo Status: ON")
	return fmt.Sprintf("{agent: {command: %s, parameters: {plug: %s}}}", path, plug), behave
}

func TestFencingTakesNothingElseForProof(t *testing.T) {
	m := newMetal(t, 10, "fencing: {}")
	m.addNodes("a2", 1)
	m.entries["a-2"] = append(m.entries["a-2"], m.bmc.Entry("second-feed"))
	hanging, hang := m.agent("3")
	broken, exitTwo := m.agent("4")
	missing, remove := m.agent("5")
	m.entries["a-3"], m.entries["a-4"], m.entries["a-5"] = []string{hanging}, []string{broken}, []string{missing}
	m.addPod("impatient", "a-0", objects.TolerateDownNode(0)...)
	m.start("--unhealthy-zone-threshold=1")

	m.bmc.Set("a-0", func(s *bmc.System) { s.Dark = true })
	m.bmc.SetPower("a-1", bmc.PoweringOff)
	m.bmc.SetPower("a-2", bmc.Off)
	hang("exec sleep 50")
	exitTwo("echo \"python3: can't open file\" >&2; exit 2")
	remove("rm $0; exit 1")
	m.addTaint("a-6", corev1.Taint{Key: "node.cloudprovider.kubernetes.io/shutdown", Effect: noSchedule})
	doubtful := m.kubelets[:7]
	last := doubtful[0].Silence()
	silence(doubtful...)
	m.expectEviction("impatient", last.Sent, grace)

	// The devices that hang delay nothing else.
	cut := m.cut(m.kubelets[7])
	onTime(t, "the release", m.awaitGone("a-7"), cut, missedAfter)
	m.awaitOverview("can't open file", "no such file", "Changing", "the device file has no entry")
	m.expectUnfenced(doubtful...)
	m.bmc.SetPower("second-feed", bmc.Off)
	m.awaitGone("a-2")
	exitTwo("echo Status: OFF; exit 2")
	m.awaitGone("a-4")
}

func TestFencingAsksOftenOnlyWhileItMatters(t *testing.T) {
	m := newMetal(t, 3, "fencing: {}")
	m.bmc.SetPower("a-1", bmc.PoweringOff)
	m.startManager(m.flag(), "--node-monitor-grace-period=1h")
	m.awaitTrust(m.kubelets[0], m.kubelets[2])
	asked := func(node string) int { return len(m.bmc.Get(node).Asked) }
	time.Sleep(renewInterval)
	trusted, untrusted, silent := asked("a-0"), asked("a-1"), asked("a-2")
	sleepUntil(m.kubelets[2].Silence().Sent, missedAfter+4*askPeriod+askPeriod/2)
	if trusted, untrusted, silent := asked("a-0")-trusted, asked("a-1")-untrusted, asked("a-2")-silent; trusted > 1 || untrusted < 6 || silent < 4 || silent > 6 {
		t.Errorf("in ten seconds it asked a trusted device %d times, an untrusted one %d and a silent node's %d", trusted, untrusted, silent)
	}
}

func TestFencingNeverBelievesAWrongPlug(t *testing.T) {
	m := newMetal(t, 5, "maxAffected: 100%, fencing: {mode: PowerOff}")
	port := m.newPortClient()
	m.bmc.Set("a-0", func(s *bmc.System) { s.UUID = "" })
	m.bmc.Set("a-1", func(s *bmc.System) { s.UUID = m.node("a-4").Status.NodeInfo.SystemUUID })
	// The same UUID as the node's, in the byte order of other firmware.
	m.bmc.Set("a-2", func(s *bmc.System) { s.UUID = "02030201-0605-0807-090a-0b0c0d0e0f10" })
	delete(m.entries, "a-3")
	manager := m.startManager(m.flag(), noElection)
	m.awaitTrust(m.kubelets[0], m.kubelets[2])

	// The machine on a-0's plug goes off, which the next process finds.
	m.bmc.SetPower("a-0", bmc.Off)
	manager.terminate()
	manager = m.startManager(m.flag(), noElection, port.flag())
	m.events.ever(anyName, eventAbout("a-0", "FenceDeviceMiswired"))
	for _, node := range []string{"a-0", "a-1"} {
		m.expectMetric(port, `node_lifecycle_manager_fence_device_flaw{flaw="miswired",node="`+node+`"} 1`)
	}
	m.awaitOverview("is miswired", "another UUID")
	m.check(m.managerIdentity(), m.flag()).
		expect("fail", "fence-file", "no device: a-3").expect("pass", "fence-role", "").expect("pass", "fence-devices", "2 answer").
		expect("fail", "fence-devices", "was found miswired").expect("fail", "fence-devices", "its UUID is")

	manager.terminate()
	m.startManager(m.flag(), noElection)
	silence(m.kubelets[:2]...)
	m.nodes.ever("a-1", objects.Unknown)
	time.Sleep(grace + quiet)
	m.expectUnfenced(m.kubelets[:2]...)
	m.expectResets("a-1")
}

func TestFencingKeepsTrustAcrossARestartButNotAnEdit(t *testing.T) {
	m := newMetal(t, 4, "fencing: {}")
	port := m.newPortClient()
	m.start(noElection).terminate()
	m.cut(m.kubelets[0])
	m.cut(m.kubelets[1])
	m.bmc.SetPower("moved", bmc.Off)
	m.entries["a-1"] = []string{m.bmc.Entry("moved")}
	manager := m.startManager(m.flag(), noElection, port.flag())
	m.awaitGone("a-0")
	m.awaitOverview("untrusted")

	must(t, os.WriteFile(m.file, []byte("apiVersion: node-lifecycle-manager.io/v1alpha1\nkind: FenceDevices\nnodes: {a-2: [{redfish: {uri: x}}]}"), 0o600))
	m.awaitOverview("the last good one stands", "nodes.a-2", "field uri")
	m.expectMetric(port, "node_lifecycle_manager_fence_devices_unusable 1")
	refused := m.command("--secure-port=0", "--fence-devices="+m.file)
	expectEqual(t, "the exit code on a bad file", 1, refused.ExitCode)
	expectMentions(t, refused.Stderr, "--fence-devices", "nodes.a-2", "field uri")
	m.cut(m.kubelets[2])
	m.awaitGone("a-2")

	before := m.node("a-3").Annotations[trustNote]
	m.entries["a-3"] = []string{m.bmc.Entry("new-board")}
	m.flag()
	m.nodes.becomes("a-3", func(n *corev1.Node) bool { return noted(trustNote, "")(n) && n.Annotations[trustNote] != before })
	m.expectMetric(port, "node_lifecycle_manager_fence_devices_unusable 0")
	m.expectUnfenced(m.kubelets[1])
	manager.terminate()
}

func TestFencingStopsForcingWhenAMachineRebootsByItself(t *testing.T) {
	m := newMetal(t, 3, "fencing: {}")
	manager := m.start()
	end := manager.proxy.Refuse(proxy.All(proxy.Writes, proxy.Resource("pods", "pods/status")), http.StatusServiceUnavailable)
	m.cut(m.kubelets[0])
	m.nodes.ever("a-0", fenced)
	// The record from before the cut says "3 on" too.
	m.awaitOverview("2 on, 1 off")
	m.bmc.SetPower("a-0", bmc.On)
	m.awaitOverview("3 on")
	end()
	expectEqual(t, "the grace period", 30, *m.pods.ever("a-0", objects.Terminating).Object.DeletionGracePeriodSeconds)
	m.kubelets[0].Resume()
	m.nodes.becomes("a-0", objects.Untainted)
	m.pods.never("a-0", failed)
}

func TestFencingIsHeldByAPauseAndLeavesAnOperatorsTaint(t *testing.T) {
	m := newMetal(t, 4, "fencing: {}")
	m.start("--mass-silence-threshold=0.6")
	m.succeed("pause", "--for=1h", "--reason=repair")
	m.addTaint("a-1", corev1.Taint{Key: outOfService, Value: "nodeshutdown", Effect: noExecute})
	m.cut(m.kubelets[0])
	m.cut(m.kubelets[1])
	m.kubelets[2].Silence()
	m.awaitOverview("release its pods and volumes", "mass silence")
	m.expectUnfenced(m.kubelets[0])
	m.succeed("resume")
	m.awaitGone("a-0")
	m.awaitGone("a-1")
	m.boot(m.kubelets[1])
	m.boot(m.kubelets[0])
	m.nodes.becomes("a-0", objects.Untainted)
	time.Sleep(quiet)
	expectEqual(t, "the operator's taint", true, fenced(m.node("a-1")))
}

func TestFencingOnlyTaintsWithoutTaintEviction(t *testing.T) {
	m := newMetal(t, 3, "fencing: {}")
	m.start("--taint-eviction=false")
	m.cut(m.kubelets[0])
	m.nodes.ever("a-0", fenced)
	time.Sleep(quiet)
	m.pods.never("a-0", failed)
	m.pods.never("a-0", objects.Terminating)
}

func TestFencingTellsNoPassword(t *testing.T) {
	const secret = "Wr0ng-pa55word"
	m := newMetal(t, 2, "fencing: {}")
	passwordFile, arguments := filepath.Join(t.TempDir(), "password"), filepath.Join(t.TempDir(), "arguments")
	must(t, os.WriteFile(passwordFile, []byte(secret+"\r\n"), 0o600))
	entry, behave := m.agent("1")
	behave(`echo "[$*]" >` + arguments + `; tr '\n' ' ' >&2; exit 1`)
	m.entries["a-0"] = []string{regexp.MustCompile(`passwordFile: "[^"]*"`).ReplaceAllString(m.entries["a-0"][0], "passwordFile: "+passwordFile)}
	m.entries["a-1"] = []string{strings.Replace(entry, "parameters: {", "passwordFile: "+passwordFile+", parameters: {community: "+secret+"-2, ", 1)}
	manager := m.startManager(m.flag(), "-v=6")
	m.awaitOverview("wrong password ***", "action=status community=*** plug=1 password=***")
	given, err := os.ReadFile(arguments)
	must(t, err)
	expectEqual(t, "the agent's arguments", "[]\n", string(given))
	for _, text := range []string{manager.Logs(), m.succeed("status", "-o=json"), m.check(m.managerIdentity(), m.flag()).text, fmt.Sprint(m.events.All())} {
		if strings.Contains(text, secret) {
			t.Errorf("the password is in:\n%s", text)
		}
	}
}

func TestFencingFailsAStatefulSetOver(t *testing.T) {
	m := newMetal(t, 2, "fencing: {}")
	m.spoiled = true
	m.start()
	m.startKCM(stateful.Controllers)
	set, err := stateful.Start(m.ctx, m.cp, "a-0", "a-1")
	must(t, err)
	_, err = set.Await(patiently(t), 0)
	must(t, err)
	m.cut(m.kubelets[0])
	second, err := set.Await(patiently(t), 1)
	must(t, err)
	expectEqual(t, "the replacement's node", "a-1", second.Node)
	m.boot(m.kubelets[0])
	m.nodes.becomes("a-0", objects.Untainted)
}
