//go:build watchdog

package watchdog

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/agent"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
)

// guest is a virtual machine. Its kubelet is simulated on the host, and is silent while the guest is down.
type guest struct {
	*lab
	name, address, tap, initrd string
	kubelet                    *kubelet.Kubelet

	qemu    *exec.Cmd
	console io.Writer
	// down is closed once QEMU has exited, which a reset makes it do.
	down chan struct{}

	mu sync.Mutex
	// output has the console's lines other than the numbered ones, and lastLine is when the latest of those came.
	output   []string
	lastLine time.Time
	downAt   time.Time
}

// newGuest makes a guest's network port and its initial file system.
func (l *lab) newGuest(index int, k *kubelet.Kubelet) *guest {
	g := &guest{lab: l, name: k.Name(), kubelet: k, address: fmt.Sprint(subnet, 10+index), tap: fmt.Sprint("tap", index)}
	l.shell("ip tuntap add %[1]s mode tap && ip link set %[1]s master bridge0", g.tap)

	root := l.t.TempDir()
	identity, err := agent.Identity(l.cp, g.name)
	l.must(err)
	identity.Host = "https://" + l.apiAddress
	path, err := l.cp.Kubeconfig(identity)
	l.must(err)
	kubeconfig, err := clientcmd.LoadFromFile(path)
	l.must(err)
	for _, cluster := range kubeconfig.Clusters {
		cluster.TLSServerName = "127.0.0.1"
	}
	l.must(clientcmd.WriteToFile(*kubeconfig, filepath.Join(root, "kubeconfig")))

	g.initrd = filepath.Join(l.t.TempDir(), "initrd")
	l.shell(`install -m 755 init.sh '%[1]s/init' && cd '%[1]s' && mkdir bin dev proc sys && cp /bin/busybox bin &&
		cp '%[2]s' '%[3]s'/*.ko . && find . | busybox cpio -o -H newc >'%[4]s'`, root, l.agentBinary, *guestFiles, g.initrd)
	l.t.Cleanup(func() {
		g.cutPower()
		if l.t.Failed() {
			l.t.Logf("the console of %s:\n%s", g.name, g.printed())
		}
	})
	return g
}

// boot starts the guest, and does not wait for it.
func (g *guest) boot() {
	g.shell("ip link set %s up", g.tap)
	mac := "52:54:00:00:00:" + strings.TrimPrefix(g.address, subnet)
	g.qemu = exec.Command("qemu-system-x86_64", "-nodefaults", "-display", "none", "-m", "256", "-serial", "stdio",
		"-no-reboot", "-device", "i6300esb",
		"-netdev", "tap,id=net,script=no,downscript=no,ifname="+g.tap, "-device", "e1000,romfile=,netdev=net,mac="+mac,
		"-kernel", filepath.Join(*guestFiles, "vmlinuz"), "-initrd", g.initrd,
		"-append", fmt.Sprintf("console=ttyS0 quiet panic=0 no_timer_check NODE=%s ADDRESS=%s", g.name, g.address))
	g.qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	g.qemu.Stderr = os.Stderr
	output, err := g.qemu.StdoutPipe()
	g.must(err)
	g.console, err = g.qemu.StdinPipe()
	g.must(err)
	g.must(g.qemu.Start())
	g.down = make(chan struct{})
	go g.follow(output)
}

func (g *guest) follow(console io.Reader) {
	for lines := bufio.NewScanner(console); lines.Scan(); {
		line := strings.TrimSpace(lines.Text())
		if _, bootID, is := strings.Cut(line, "booted "); is {
			g.kubelet.BootAs(bootID)
		}
		g.mu.Lock()
		if strings.HasPrefix(line, "line ") {
			g.lastLine = time.Now()
		} else {
			g.output = append(g.output, line)
		}
		g.mu.Unlock()
	}
	_ = g.qemu.Wait() // A reset and a power cut both end it.
	g.downAt = time.Now()
	g.kubelet.Silence()
	close(g.down)
}

// run has the guest's shell run a command.
func (g *guest) run(command string) {
	_, err := fmt.Fprintln(g.console, command)
	g.must(err)
}

func (g *guest) cutPower() {
	if g.qemu != nil {
		_ = g.qemu.Process.Kill() // It may be down already.
		<-g.down
	}
}

func (g *guest) isDown() bool {
	select {
	case <-g.down:
		return true
	default:
		return false
	}
}

func (g *guest) printed() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return strings.Join(g.output, "\n")
}
