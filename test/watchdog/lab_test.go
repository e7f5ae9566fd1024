//go:build watchdog

package watchdog

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/agent"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

var guestFiles = flag.String("guest-files", "", "the folder with the guests' kernel and modules")

const (
	subnet = "192.0.2."
	// patience covers a boot without KVM, on busy cores.
	patience = 3 * time.Minute

	policy = `
apiVersion: node-lifecycle-manager.io/v1alpha1
kind: NodeLifecyclePolicy
metadata: {name: edge}
spec: {allNodes: true, fencing: {watchdog: {accept: Any}}}`
)

// lab is a control plane, a manager and three guests on one bridge.
type lab struct {
	// t is the test that runs now.
	t           *testing.T
	ctx         context.Context
	cp          *controlplane.ControlPlane
	manager     harness.Binary
	agentBinary string
	// kubeconfig is an administrator's, and apiAddress is where guests reach the API server.
	kubeconfig, apiAddress string
	guests                 []*guest
}

func newLab(t *testing.T) *lab {
	l := &lab{t: t, ctx: t.Context()}
	interfaces, err := net.Interfaces()
	l.must(err)
	for _, found := range interfaces {
		if found.Flags&net.FlagUp != 0 || *guestFiles == "" {
			t.Fatal("these tests need a network namespace of their own: run make test-watchdog")
		}
	}
	l.shell("ip link set lo up && ip link add bridge0 type bridge")
	l.shell("ip address add %s1/24 dev bridge0 && ip link set bridge0 up", subnet)
	l.manager, err = harness.Build(l.ctx, t.TempDir())
	l.must(err)
	l.agentBinary, err = agent.Build(l.ctx, t.TempDir())
	l.must(err)
	l.cp, err = controlplane.Start(l.ctx, controlplane.Options{})
	l.must(err)
	t.Cleanup(func() { l.must(l.cp.Stop()) })
	l.kubeconfig, err = l.cp.Kubeconfig(l.cp.Config)
	l.must(err)
	l.forwardAPI()
	l.startManager()

	fleet, err := kubelet.NewFleet(l.ctx, l.cp.Config, kubelet.Options{})
	l.must(err)
	t.Cleanup(fleet.Stop)
	for i := range 3 {
		k, err := fleet.Register(l.ctx, objects.Node(fmt.Sprint("edge-", i), "a"))
		l.must(err)
		l.guests = append(l.guests, l.newGuest(i, k))
		l.guests[i].boot()
	}
	return l
}

func (l *lab) startManager() {
	identity, err := harness.InstallRBAC(l.ctx, l.cp)
	l.must(err)
	l.must(harness.InstallFencing(l.ctx, l.cp))
	l.must(agent.Install(l.ctx, l.cp))
	l.must(harness.ApplyManifest(l.ctx, l.cp.Config, "watchdog/admission.yaml"))
	l.must(harness.Apply(l.ctx, l.cp.Config, []byte(policy)))
	kubeconfig, err := l.cp.Kubeconfig(identity)
	l.must(err)
	// Without an election it outlasts the API server's outage.
	manager, err := l.manager.Start(l.cp.Dir, "--kubeconfig="+kubeconfig, "--secure-port=0", "--leader-elect=false")
	l.must(err)
	l.t.Cleanup(func() {
		if l.t.Failed() {
			l.t.Log(manager.Tail(60))
		}
		manager.Kill()
	})
}

// forwardAPI carries the guests' connections to the API server, which listens on loopback.
func (l *lab) forwardAPI() {
	listener, err := net.Listen("tcp", subnet+"1:0")
	l.must(err)
	l.t.Cleanup(func() { listener.Close() })
	l.apiAddress = listener.Addr().String()
	carry := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // Either end may go away.
		to.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", strings.TrimPrefix(l.cp.URL, "https://"))
			if err != nil {
				client.Close()
				continue
			}
			go carry(client, server)
			go carry(server, client)
		}
	}()
}

func (l *lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *lab) shell(format string, args ...any) {
	l.t.Helper()
	script := fmt.Sprintf(format, args...)
	if output, err := exec.Command("sh", "-c", script).CombinedOutput(); err != nil {
		l.t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func (l *lab) eventually(statement string, period time.Duration, holds func() bool) {
	l.t.Helper()
	condition := func(context.Context) (bool, error) { return holds(), nil }
	err := wait.PollUntilContextTimeout(l.ctx, period, patience, true, condition)
	if err != nil {
		l.t.Fatalf("it never came about that %s\n%s", statement, l.command("status").Stdout)
	}
}

// command runs a subcommand as an administrator. Its result tells of any failure.
func (l *lab) command(args ...string) harness.Result {
	result, _ := l.manager.Run(l.ctx, append(args, "--kubeconfig="+l.kubeconfig)...)
	return result
}

// armAll boots the guests that are down, gives each a StatefulSet's pod, and waits until all are armed.
func (l *lab) armAll() {
	l.t.Helper()
	for _, g := range l.guests {
		if g.isDown() {
			g.boot()
		}
		l.eventually(g.name+" has no taint", time.Second, func() bool {
			node, err := l.cp.Client.CoreV1().Nodes().Get(l.ctx, g.name, metav1.GetOptions{})
			return err == nil && objects.Untainted(node)
		})
		pod := objects.Pod(g.name, g.name)
		pod.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "db", UID: "db", Controller: new(true)},
		}
		if _, err := objects.CreatePod(l.ctx, l.cp.Client, pod); !apierrors.IsAlreadyExists(err) {
			l.must(err)
		}
	}
	l.awaitStatus("3 armed")
}

func (l *lab) awaitStatus(text string) {
	l.t.Helper()
	l.eventually("the status says "+text, time.Second, func() bool {
		return strings.Contains(l.command("status").Stdout, text)
	})
}

// isReleased reports whether a guest's node has the out-of-service taint, which is the first step of a release.
func (g *guest) isReleased() bool {
	node, err := g.cp.Client.CoreV1().Nodes().Get(g.ctx, g.name, metav1.GetOptions{})
	return err == nil && objects.HasTaint(corev1.TaintNodeOutOfService, corev1.TaintEffectNoExecute)(node)
}

func (g *guest) podIsGone() bool {
	_, err := g.cp.Client.CoreV1().Pods(metav1.NamespaceDefault).Get(g.ctx, g.name, metav1.GetOptions{})
	return apierrors.IsNotFound(err)
}
