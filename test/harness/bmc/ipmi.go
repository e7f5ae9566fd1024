package bmc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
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
    guid %s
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
[ "$1" = set ] && echo "$2 $3" >>"$0.orders"
case "$1 $2" in
"get power") echo "power:$(cat "$0.state")" ;;
"set power") echo "$3" >"$0.next" && mv "$0.next" "$0.request" ;;
"set shutdown") echo 0 >"$0.next" && mv "$0.next" "$0.request" ;;
esac
`

var activeSessions = regexp.MustCompile(`active sessions\s*: (\d+)`)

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
	return StartIPMIWithGUID(dir, "a1234567-89ab-cdef-a123-456789abcdef")
}

// StartIPMIWithGUID is StartIPMI for a BMC that sends the bytes of a GUID, in the order in which they are written.
func StartIPMIWithGUID(dir, guid string) (*IPMI, error) {
	port, err := process.FreePort()
	if err != nil {
		return nil, err
	}
	m := &IPMI{dir: dir, port: port}
	guid = strings.ReplaceAll(guid, "-", "")
	for name, text := range map[string]string{
		"lan.conf":      fmt.Sprintf(ipmiConfig, port, guid, m.path("chassis"), Username, IPMIPassword),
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
	if err := m.awaitListening(); err != nil {
		m.Stop()
		return nil, err
	}
	return m, nil
}

func (m *IPMI) awaitListening() error {
	var err error
	for range 100 {
		_, err = m.OpenSessions()
		if err == nil {
			return nil
		}
		time.Sleep(100 * time.Millisecond)
	}
	return err
}

// OpenSessions counts the sessions that others hold, with the real ipmitool. That includes unfinished logins.
func (m *IPMI) OpenSessions() (int, error) {
	output, err := exec.Command("ipmitool", "-I", "lanplus", "-C", "3", "-H", "127.0.0.1", "-p", strconv.Itoa(m.port),
		"-U", Username, "-f", m.path("password"), "session", "info", "active").CombinedOutput()
	match := activeSessions.FindSubmatch(output)
	if match == nil {
		return 0, errors.Join(fmt.Errorf("ipmitool said: %s", output), err)
	}
	withOurs, err := strconv.Atoi(string(match[1]))
	return withOurs - 1, err
}

// Orders returns what the BMC has told the chassis to do, such as "power 0".
func (m *IPMI) Orders() ([]string, error) {
	text, err := os.ReadFile(m.path("chassis.orders"))
	return strings.Split(strings.TrimSpace(string(text)), "\n"), err
}

// Address is the simulator's host and port.
func (m *IPMI) Address() string { return fmt.Sprint("127.0.0.1:", m.port) }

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
