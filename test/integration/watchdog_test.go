package integration

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/agent"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

const (
	resetAfter = 5 * time.Second
	// watchdogTimeout is that of the stand-in devices.
	watchdogTimeout = 3 * time.Second
)

// edge is a cluster of three nodes with agents and no BMCs. The first has a StatefulSet's pod of its own name.
type edge struct {
	*cluster
	machines []*agent.Machine
}

func newEdge(t *testing.T) *edge {
	t.Helper()
	e := &edge{cluster: newClusterWithPolicies(t)}
	e.spoiled = true
	must(t, harness.InstallFencing(e.ctx, e.cp))
	must(t, agent.Install(e.ctx, e.cp))

	kubelets := e.addNodes("a", 3)
	fields := fmt.Sprintf("gracePeriod: 1h, fencing: {watchdog: {resetAfter: %v, accept: Any}}", resetAfter)
	e.setPolicy("edge", fields, kubelets...)
	e.createPod(ownedBy("StatefulSet", objects.Pod("a-0", "a-0")))
	for _, k := range kubelets {
		m, err := agent.NewMachine(agentBinary, e.cp, k)
		must(t, err)
		t.Cleanup(func() {
			m.Close()
			if t.Failed() {
				t.Logf("the agent of %s:\n%s", k.Name(), m.Agent().Tail(20))
			}
		})
		must(t, m.Boot())
		e.machines = append(e.machines, m)
	}
	return e
}

// awaitArmed waits until the first node is armed.
func (e *edge) awaitArmed() {
	e.t.Helper()
	e.awaitMachine("a-0", "is armed", func(m records.Machine) bool { return m.Watchdog.State == records.WatchdogArmed })
}

func (e *edge) expectNoResets() {
	e.t.Helper()
	for _, m := range e.machines {
		expectEqual(e.t, "the resets of "+m.Kubelet.Name(), 0, len(m.Resets()))
	}
}

// recordVersions changes with any write of any record.
func (e *edge) recordVersions() (versions string) {
	e.t.Helper()
	list, err := e.client.CoordinationV1().Leases(agent.Namespace).List(e.ctx, metav1.ListOptions{})
	must(e.t, err)
	for _, lease := range list.Items {
		versions += lease.ResourceVersion + " "
	}
	return versions
}

func TestWatchdogResetsAFrozenNodeBeforeItIsReleased(t *testing.T) {
	e := newEdge(t)
	victim := e.machines[0]
	port := e.newPortClient()
	e.startManager(port.flag())
	e.awaitArmed()
	e.awaitOverview("1 armed (a-0), 2 not armed", "a-1,a-2", "it runs no pod of a StatefulSet")
	e.expectMetric(port, `node_lifecycle_manager_watchdogs{state="armed"} 1`)
	expectMentions(t, e.command("check").Stdout, "usable on all 3 nodes, and running on 1")
	expectMentions(t, e.succeed("simulate", "a-0"), "by force")
	before := e.recordVersions()
	nothingHappensFor(quiet)
	expectEqual(t, "the records of a healthy cluster", before, e.recordVersions())

	frozen := time.Now()
	must(t, victim.Agent().Freeze())
	gone := e.awaitGone("a-0")

	expectEqual(t, "the resets", 1, len(victim.Resets()))
	// Its last permit began up to a second before it froze.
	onTime(t, "the forced deletion", gone, frozen, resetAfter+3*watchdogTimeout-time.Second/2)
	e.events.ever(anyName, eventAbout("a-0", "WatchdogRevoked"))
	expectEqual(t, "another watchdog runs", false, e.machines[1].Counting() || e.machines[2].Counting())

	must(t, victim.Boot())
	e.nodes.becomes("a-0", objects.Untainted)
	e.createPod(ownedBy("StatefulSet", objects.Pod("again", "a-0")))
	e.awaitArmed()
}

func TestWatchdogResetsNothingInAnOutageAnUpgradeOrARemoval(t *testing.T) {
	e := newEdge(t)
	armed := e.machines[0]
	e.startManager("--leader-elect=false")
	e.awaitArmed()

	// An agent that is told to stop goes on until the API server knows that it has disarmed.
	thaw := e.freeze(e.cp.APIServer())
	must(t, armed.Agent().Signal(syscall.SIGTERM))
	nothingHappensFor(resetAfter + watchdogTimeout + quiet)
	expectEqual(t, "the agent runs and feeds", true, !armed.Agent().Exited() && armed.Counting())
	thaw()
	code, err := armed.Agent().Wait(patiently(t))
	must(t, err)
	expectEqual(t, "the exit code", 0, code)
	expectEqual(t, "the watchdog runs after the exit", false, armed.Counting())

	must(t, armed.StartAgent())
	eventually(t, "the next agent arms", armed.Counting)
	e.awaitArmed()

	asManager := "--kubeconfig=" + e.kubeconfig(e.managerIdentity())
	disarm := exec.CommandContext(patiently(t), agentBinary, "--disarm-all", asManager)
	output, err := disarm.CombinedOutput()
	expectMentions(t, string(output), "No agent is armed")
	must(t, err)
	eventually(t, "the watchdog stops", func() bool { return !armed.Counting() })
	e.expectNoResets()
}

func TestWatchdogPassesADrill(t *testing.T) {
	e := newEdge(t)
	drilled := e.machines[1]
	e.startManager()
	e.awaitArmed()
	e.updateNode("a-1", func(node *corev1.Node) { node.Spec.Unschedulable = true })

	results := make(chan harness.Result, 1)
	kubeconfig := e.kubeconfig(e.cp.Config)
	go func() {
		result, _ := binary.Run(e.ctx, "drill", "a-1", "--kubeconfig="+kubeconfig) // The result tells of any failure.
		results <- result
	}()
	eventually(t, "its watchdog resets it", func() bool { return len(drilled.Resets()) == 1 })
	must(t, drilled.Boot())

	result := <-results
	expectSuccess(t, result)
	expectMentions(t, result.Stdout, "its watchdog resets it in time")
	expectEqual(t, "the resets of a-0", 0, len(e.machines[0].Resets()))
}

func TestWatchdogFlawsAreToldAndResetNothing(t *testing.T) {
	e := newEdge(t)
	e.machines[0].SetBusy()
	bindings := e.client.RbacV1().RoleBindings(agent.Namespace)
	must(t, bindings.Delete(e.ctx, "node-lifecycle-manager", metav1.DeleteOptions{}))
	port := e.newPortClient()
	e.startManager(port.flag())
	e.awaitOverview("records cannot be used", "manifests/watchdog/rbac.yaml")

	must(t, agent.Install(e.ctx, e.cp))
	e.awaitOverview("1 node without a working watchdog (a-0)", "the device is busy")
	e.expectMetric(port, `node_lifecycle_manager_watchdog_flaw{flaw="unfit_device",node="a-0"} 1`)
	expectMentions(t, e.command("check").Stdout, "a-0: its watchdog cannot be used", "the device is busy")
	e.expectNoResets()
}

// The admission policy needs Kubernetes 1.30, so make test-compat leaves this test out.
func TestAgentMayWriteOnlyItsOwnRecord(t *testing.T) {
	c := newCluster(t)
	c.spoiled = true
	must(t, agent.Install(c.ctx, c.cp))
	must(t, harness.ApplyManifest(c.ctx, c.cp.Config, "watchdog/flowschema.yaml"))
	must(t, harness.ApplyManifest(c.ctx, c.cp.Config, "watchdog/admission.yaml"))
	c.addNodes("a", 2)
	underSystemd, err := agent.Identity(c.cp, "a-0")
	must(t, err)

	for node, identity := range map[string]*rest.Config{"a-0": underSystemd, "a-1": c.agentPodIdentity("a-1")} {
		leases := kubernetes.NewForConfigOrDie(identity).CoordinationV1().Leases(agent.Namespace)
		create := func(name string, options metav1.CreateOptions) error {
			_, err := leases.Create(c.ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}}, options)
			return err
		}
		annotate := func(key string) error {
			patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"node-lifecycle-manager.io/%s": "{}"}}}`, key)
			_, err := leases.Patch(c.ctx, node, types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		}
		eventually(t, "another node's record is refused", func() bool {
			err := create("other", metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			return strings.Contains(fmt.Sprint(err), "only the record of its own node")
		})
		must(t, create(node, metav1.CreateOptions{}))
		must(t, annotate("agent"))
		expectMentions(t, fmt.Sprint(annotate("revocation")), "may not change the manager's part")
	}
}

// agentPodIdentity returns the credentials that a pod of the DaemonSet has on a node.
func (c *cluster) agentPodIdentity(node string) *rest.Config {
	c.t.Helper()
	const account = "node-lifecycle-agent"
	pod := objects.Pod(account, node)
	pod.Namespace = metav1.NamespaceSystem
	pod.Spec.ServiceAccountName = account
	pod, err := c.client.CoreV1().Pods(pod.Namespace).Create(c.ctx, pod, metav1.CreateOptions{})
	must(c.t, err)
	request := &authenticationv1.TokenRequest{}
	request.Spec.BoundObjectRef = &authenticationv1.BoundObjectReference{Kind: "Pod", APIVersion: "v1", Name: pod.Name}
	accounts := c.client.CoreV1().ServiceAccounts(pod.Namespace)
	request, err = accounts.CreateToken(c.ctx, account, request, metav1.CreateOptions{})
	must(c.t, err)
	identity := rest.AnonymousClientConfig(c.cp.Config)
	identity.BearerToken = request.Status.Token
	return identity
}
