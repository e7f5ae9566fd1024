package bmc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
)

// IPMIPassword goes with Username. IPMI takes no password as long as Password.
const IPMIPassword = "s3cret-Of-IPMI"

const ipmiConfig = `name "simulated"
set_working_mc 0x20
  startlan 1
    addr 127.0.0.1 %d
    priv_limit admin
    allowed_auths_admin md5
    guid a123456789abcdefa123456789abcdef
  endlan
  chassis_control "%s"
  user 2 true %q %q admin 10 md5
`

const ipmiCommands = `mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02
sel_enable 0x20 1000 0x0a
mc_enable 0x20
`

// chassisControl reads the power from a file beside itself, and leaves each request in another.
const chassisControl = `#!/bin/sh
case "$1 $2" in
"get power") echo "power:$(cat "$0.state")" ;;
"set power") echo "$3" >"$0.next" && mv "$0.next" "$0.request" ;;
esac
`

// IPMI is one machine's BMC, played by OpenIPMI's ipmi_sim on the loopback interface.
type IPMI struct {
	simulator *process.Process
	dir       string
	port      int
	stop      context.CancelFunc
	running   sync.WaitGroup
	onSwitch  atomic.Pointer[func(on bool)]
}

// StartIPMI serves a machine that is on, until Stop. It keeps its files in dir.
func StartIPMI(dir string) (*IPMI, error) {
	port, err := process.FreePort()
	if err != nil {
		return nil, err
	}
	m := &IPMI{dir: dir, port: port}
	for name, text := range map[string]string{
		"lan.conf":      fmt.Sprintf(ipmiConfig, port, m.path("chassis"), Username, IPMIPassword),
		"commands":      ipmiCommands,
		"chassis":       chassisControl,
		"chassis.state": "1\n",
		"password":      IPMIPassword + "\n",
	} {
		if err := os.WriteFile(m.path(name), []byte(text), 0o700); err != nil {
			return nil, err
		}
	}
	command := exec.Command("ipmi_sim", "-n", "-c", m.path("lan.conf"), "-f", m.path("commands"), "-s", dir)
	m.simulator, err = process.Start(command, dir)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	m.running.Go(func() { wait.Until(m.carryOutRequest, 20*time.Millisecond, ctx.Done()) })
	return m, nil
}

// OnSwitch has a function called before each change of the power shows.
func (m *IPMI) OnSwitch(call func(on bool)) { m.onSwitch.Store(&call) }

// carryOutRequest switches the power, if the simulator has been asked to. A failure shows as a deaf BMC.
func (m *IPMI) carryOutRequest() {
	if err := os.Rename(m.path("chassis.request"), m.path("chassis.taken")); err != nil {
		return
	}
	request, err := os.ReadFile(m.path("chassis.taken"))
	if err != nil {
		return
	}
	if call := m.onSwitch.Load(); call != nil {
		(*call)(meansOn(request))
	}
	_ = os.Rename(m.path("chassis.taken"), m.path("chassis.state"))
}

func meansOn(state []byte) bool { return strings.TrimSpace(string(state)) == "1" }

func (m *IPMI) path(name string) string { return filepath.Join(m.dir, name) }

// Stop ends the simulator.
func (m *IPMI) Stop() {
	m.simulator.Kill()
	m.stop()
	m.running.Wait()
}

// Port is the UDP port that the simulator listens on.
func (m *IPMI) Port() int { return m.port }

// Entry returns the machine's entry for the real fence_ipmilan, as a line of YAML.
func (m *IPMI) Entry() string {
	return fmt.Sprintf("{agent: {command: /usr/sbin/fence_ipmilan, trustOff: true, passwordFile: %q, "+
		"parameters: {ip: 127.0.0.1, ipport: %d, username: %s, lanplus: true, cipher: 3}}}",
		m.path("password"), m.port, Username)
}

// IsOn reports whether the machine has power.
func (m *IPMI) IsOn() (bool, error) {
	state, err := os.ReadFile(m.path("chassis.state"))
	return meansOn(state), err
}

// CutPower switches the machine off, as a fault would.
func (m *IPMI) CutPower() error {
	return exec.Command(m.path("chassis"), "set", "power", "0").Run()
}
