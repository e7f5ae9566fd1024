package integration

import (
	"path/filepath"
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
)

func TestFencingCheckFromALaptopGoesByTheLeader(t *testing.T) {
	m := newMetal(t, 4, "fencing: {}")
	operator := m.operatorIdentity()
	m.check(operator).expectNo("fail").expect("unknown", "fence-devices", "no running manager")

	m.start("--pod-eviction-timeout=2m")
	m.check(operator).
		expectNo("fail").
		expect("pass", "flags", "--pod-eviction-timeout=2m").
		expect("pass", "fence-devices", "that they work on 4 nodes")

	// These copies of the file name a program, and a password's file, that this machine lacks.
	for check, extra := range map[string]string{"fence-devices": "", "fence-file": ", passwordFile: /nonexistent"} {
		entries := map[string][]string{}
		for name := range m.entries {
			entries[name] = []string{"{agent: {command: /nonexistent, parameters: {plug: " + name + "}" + extra + "}}"}
		}
		file := filepath.Join(t.TempDir(), "devices.yaml")
		must(t, bmc.WriteFile(file, entries))
		m.check(operator, "--fence-devices="+file).
			expectNo("fail").
			expect("warn", check, "4 nodes (a-0, a-1, a-2 and 1 more")
	}

	delete(m.entries, "a-3")
	m.flag()
	m.awaitMachine("a-3", "has no device", func(machine records.Machine) bool {
		return machine.Flaw == records.NoDevice
	})
	m.check(operator).expect("fail", "fence-file", "no device: a-3")
}

func TestFencingSimulateInMidIncident(t *testing.T) {
	m := newMetal(t, 8, "fencing: {}")
	hung, elsewhere, healthy := m.kubelets[0], m.kubelets[1], m.kubelets[2]
	m.label("rack", "7", hung, healthy)
	for app, node := range map[string]string{"db": "a-0", "cache": "a-1", "web": "a-2"} {
		m.addService(app)
		m.addReplica(app, node)
	}
	m.start()
	hung.Silence()
	elsewhere.Silence()
	m.awaitHistory("pods_marked a-0", "pods_marked a-1")

	operator := m.operatorIdentity()
	text := m.commandAs(operator, "simulate", "-l", "rack=7").Stdout
	expectMentions(t, text, "default/test-db", "it has none already", "1 other node", "default/test-cache")
	expectNoMention(t, text, "a-1")
	expectNoMention(t, text, "no answer")

	forecast := printed[simulated](m.cluster, "simulate", "-l", "rack=7", "--for=30m")
	expectEqual(t, "the fates", map[string]string{
		"a-0": "waiting", "db-a-0": "stuck_terminating", "a-2": "gone", "web-a-2": "gone",
	}, forecast.fates())
}
