package agent

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
)

// Machine is a kubelet, an agent and a stand-in watchdog. A reset ends the agent and silences the kubelet.
type Machine struct {
	Kubelet *kubelet.Kubelet
	binary  string
	dir     string
	args    []string
	socket  net.Listener

	mu    sync.Mutex
	agent *process.Process
	on    bool
	// countdown is nil while the watchdog does not run.
	countdown *time.Timer
	timeout   time.Duration
	busy      bool
	resets    []time.Time
}

// NewMachine returns a machine that has not booted. Call Close when it is no longer needed.
func NewMachine(binary string, cp *controlplane.ControlPlane, k *kubelet.Kubelet) (*Machine, error) {
	identity, err := Identity(cp, k.Name())
	if err != nil {
		return nil, err
	}
	kubeconfig, err := cp.Kubeconfig(identity)
	if err != nil {
		return nil, err
	}
	m := &Machine{Kubelet: k, binary: binary, dir: filepath.Dir(kubeconfig)}
	m.socket, err = net.Listen("unix", filepath.Join(m.dir, "watchdog"))
	if err != nil {
		return nil, err
	}
	m.args = []string{
		"--kubeconfig=" + kubeconfig,
		"--node-name=" + k.Name(),
		"--address=127.0.0.1",
		"--port=0",
		"--watchdog=stand-in:" + m.socket.Addr().String(),
		"--boot-id-file=" + filepath.Join(m.dir, "boot_id"),
	}
	go m.serveDevice()
	return m, nil
}

// Boot starts the kubelet and the agent, under a new boot ID.
func (m *Machine) Boot() error {
	bootID := string(uuid.NewUUID())
	if err := os.WriteFile(filepath.Join(m.dir, "boot_id"), []byte(bootID+"\n"), 0o600); err != nil {
		return err
	}
	m.Kubelet.BootAs(bootID)
	return m.StartAgent()
}

// StartAgent starts an agent in the present boot.
func (m *Machine) StartAgent() (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.on = true
	m.agent, err = process.Start(exec.Command(m.binary, m.args...), m.dir)
	return err
}

// Agent returns the latest agent's process.
func (m *Machine) Agent() *process.Process {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.agent
}

// PowerOff ends the agent, the watchdog and the kubelet at once.
func (m *Machine) PowerOff() {
	m.mu.Lock()
	m.on = false
	m.stopCountdown()
	agent := m.agent
	m.mu.Unlock()
	if agent != nil {
		agent.Kill()
	}
	m.Kubelet.Silence()
}

// Close ends the machine for good.
func (m *Machine) Close() {
	m.PowerOff()
	m.socket.Close()
}

// Counting reports whether the watchdog runs.
func (m *Machine) Counting() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.countdown != nil
}

// Resets returns when the watchdog has reset the machine.
func (m *Machine) Resets() []time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.resets
}

// SetBusy has the watchdog refuse to be opened.
func (m *Machine) SetBusy() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.busy = true
}

func (m *Machine) serveDevice() {
	for {
		conn, err := m.socket.Accept()
		if err != nil {
			return
		}
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			fmt.Fprintln(conn, m.operate(lines.Text()))
		}
		conn.Close()
		// The kernel feeds a device that runs once more, when its process dies.
		if m.Counting() {
			m.operate("feed")
		}
	}
}

func (m *Machine) operate(line string) (answer string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.busy || !m.on {
		return "the device is busy"
	}
	m.stopCountdown()
	operation, argument, _ := strings.Cut(line, " ")
	switch operation {
	case "close":
		return "ok"
	case "open":
		m.timeout = max(m.timeout, 3*time.Second)
	case "timeout":
		m.timeout, _ = time.ParseDuration(argument) // A bad one resets the machine, which no test misses.
	}
	m.countdown = time.AfterFunc(m.timeout, m.reset)
	return "ok"
}

func (m *Machine) stopCountdown() {
	if m.countdown != nil {
		m.countdown.Stop()
		m.countdown = nil
	}
}

func (m *Machine) reset() {
	m.PowerOff()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.resets = append(m.resets, time.Now())
}
