//go:build fencing

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
)

func TestFencingLosesOnlyOneNodeToAMissingPasswordFile(t *testing.T) {
	m := newMetal(t, 4, "fencing: {}")
	passwordFile := filepath.Join(m.bmc.Dir(), "late-password")
	m.entries["a-0"] = []string{strings.Replace(m.bmc.Entry("a-0"), "bmc-password", "late-password", 1)}
	m.startManager(m.flag())
	m.awaitAsked("a-1")
	expectEqual(t, "requests without a password", 0, len(m.bmc.Get("a-0").Asked))

	must(t, os.WriteFile(passwordFile, []byte(bmc.Password), 0o600))
	m.awaitAsked("a-0")
}

func TestFencingStartsWithoutItsDeviceFile(t *testing.T) {
	m := newMetal(t, 2, "fencing: {}")
	m.startManager("--fence-devices=" + m.file)
	m.awaitOverview("no such file")

	must(t, bmc.WriteFile(m.file, m.entries))
	m.awaitAsked("a-0")
}

func TestFencingKeepsTheLastGoodDeviceFile(t *testing.T) {
	m := newMetal(t, 3, "fencing: {}")
	port := m.newPortClient()
	m.start(port.flag())

	must(t, os.WriteFile(m.file, []byte("nodes: ["), 0o600))

	m.awaitOverview("the last good one is used")
	m.expectMetric(port, "node_lifecycle_manager_fence_devices_unusable 1")
	m.cut(m.kubelets[0])
	m.awaitGone("a-0")
	must(t, bmc.WriteFile(m.file, m.entries))
	m.expectMetric(port, "node_lifecycle_manager_fence_devices_unusable 0")
}

func (m *metal) awaitAsked(system string) {
	m.t.Helper()
	eventually(m.t, "the device of "+system+" is asked", func() bool { return len(m.bmc.Get(system).Asked) > 0 })
}

// tracebackAgent quotes its password as a Python traceback does.
const tracebackAgent = `#!/usr/bin/python3
import sys
raise ValueError(sys.stdin.read().splitlines())
`

func TestFencingShowsNoPasswordInAnySpelling(t *testing.T) {
	const telltale = "Slash7"
	const password = telltale + `\pw`
	m := newMetal(t, 5, "fencing: {}")
	agent := filepath.Join(t.TempDir(), "fence_traceback")
	must(t, os.WriteFile(agent, []byte(tracebackAgent), 0o700))
	must(t, os.WriteFile(filepath.Join(m.bmc.Dir(), "bmc-password"), []byte(password), 0o600))
	// The node a-0 keeps its BMC, which repeats a wrong password.
	for node, fields := range map[string]string{
		"a-1": "command: %s, parameters: {plug: 1, password: '%s'}",
		"a-2": "command: %s, parameters: {plug: 2, proxy: 'http://user:%s@127.0.0.1'}",
		"a-3": "command: %s, parameters: {ip: 'https://user:%s@127.0.0.1'}",
		"a-4": "command: '%s -p %s'",
	} {
		m.entries[node] = []string{"{agent: {" + fmt.Sprintf(fields, agent, password) + "}}"}
	}
	manager := m.startManager(m.flag(), "-v=6")
	m.awaitOverview("refused", "password=***", "user:***@")

	for place, text := range map[string]string{
		"the log":    manager.Logs(),
		"status":     m.succeed("status", "-o=json"),
		"check":      m.check(m.managerIdentity(), m.flag()).text,
		"the events": fmt.Sprint(m.events.All()),
	} {
		if strings.Contains(text, telltale) {
			t.Errorf("the password is in %s:\n%s", place, text)
		}
	}
}
