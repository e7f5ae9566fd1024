//go:build fencing

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
)

const ipmiConfig = `name "simulated"
set_working_mc 0x20
  startlan 1
    addr 127.0.0.1 %d
    priv_limit admin
    allowed_auths_admin md5
    guid a123456789abcdefa123456789abcdef
  endlan
  chassis_control "%s"
  user 2 true "fence" "secret" admin 10 md5
`

const ipmiCommands = `mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02
sel_enable 0x20 1000 0x0a
mc_enable 0x20
`

// chassisControl keeps the power in a file beside itself.
const chassisControl = `#!/bin/sh
case "$1 $2" in
"get power") echo "power:$(cat "$0.state")" ;;
"set power") echo "$3" >"$0.state" ;;
esac
`

// startIPMI runs the real ipmi_sim, and returns an entry for the real fence_ipmilan and the file that holds the power.
func startIPMI(t *testing.T) (entry, state string) {
	dir := t.TempDir()
	path := func(name string) string { return filepath.Join(dir, name) }
	port, err := process.FreePort()
	must(t, err)
	for name, text := range map[string]string{
		"lan.conf": fmt.Sprintf(ipmiConfig, port, path("chassis")), "commands": ipmiCommands, "chassis": chassisControl, "chassis.state": "1\n", "password": "secret\n",
	} {
		must(t, os.WriteFile(path(name), []byte(text), 0o700))
	}
	simulator, err := process.Start(exec.Command("ipmi_sim", "-n", "-c", path("lan.conf"), "-f", path("commands"), "-s", dir), dir)
	must(t, err)
	t.Cleanup(simulator.Kill)
	return fmt.Sprintf("{agent: {command: /usr/sbin/fence_ipmilan, passwordFile: %s, parameters: {ip: 127.0.0.1, ipport: %d, username: fence, lanplus: true, cipher: 3}}}",
		path("password"), port), path("chassis.state")
}

func TestFencingWithTheRealIPMIAgent(t *testing.T) {
	m := newMetal(t, 4, "fencing: {mode: PowerOff}")
	cutEntry, cutState := startIPMI(t)
	hungEntry, hungState := startIPMI(t)
	m.entries["a-0"], m.entries["a-1"] = []string{cutEntry}, []string{hungEntry}
	m.start()
	m.check(m.managerIdentity(), m.flag()).expect("pass", "fence-devices", "4 answer")

	m.kubelets[0].Silence()
	must(t, os.WriteFile(cutState, []byte("0\n"), 0o600))
	m.awaitGone("a-0")
	m.nodes.never("a-0", intended)

	m.kubelets[1].Silence()
	m.awaitGone("a-1")
	state, err := os.ReadFile(hungState)
	must(t, err)
	expectEqual(t, "the hung machine's power", "0\n", string(state))
}

// This shows that the mock, on which all other tests rest, speaks Redfish as others understand it.
func TestFencingWithTheRealRedfishAgentOnOurMock(t *testing.T) {
	m := newMetal(t, 3, "fencing: {mode: PowerOff, powerOn: true}")
	m.entries["a-0"] = []string{fmt.Sprintf(
		"{agent: {command: /usr/sbin/fence_redfish, parameters: {ip: 127.0.0.1, ipport: %d, ssl_insecure: 1, systems_uri: /redfish/v1/Systems/a-0, username: %s, password: %s}}}",
		m.bmc.Port(), bmc.Username, bmc.Password)}
	m.start()
	m.kubelets[0].Silence()
	m.awaitGone("a-0")
	m.nodes.becomes("a-0", objects.Untainted)
	m.expectResets("a-0", "ForceOff", "On")
}
