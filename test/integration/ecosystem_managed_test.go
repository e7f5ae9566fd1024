//go:build ecosystem

package integration

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/stateful"
)

const helmInstallManaged = helmInstall + `-f "$ROOT/manifests/values-managed.yaml" `

// installManaged leaves the manager no rights but those of the chart's ServiceAccount, and starts it beside a
// kube-controller-manager that runs all its controllers.
func (m *metal) installManaged(policySpec string) {
	m.t.Helper()
	m.spoiled = true
	term := m.newTerminal()
	term.run(`cd "$ROOT/manifests"; kubectl delete -f crd.yaml -f rbac.yaml -f rbac-fencing.yaml`)
	term.write("values.yaml", "policies: {metal: {"+policySpec+"}}\nfencing: {devices: "+m.copyDevices(term)+"}")
	term.run(helmInstallManaged + `-f values.yaml ` +
		`--set-file 'fencing.files.bmc-password=bmc-password,fencing.files.bmc-ca\.pem=bmc-ca.pem'`)
	m.startKCM("--controllers=*").awaitLog(kcmStarted)
	m.runPod(term, m.newPortClient())
	m.awaitAdmitted(m.kubelets...)
	m.awaitIdentified(m.kubelets...)
}

// awaitRunningOn waits until the StatefulSet's newest pod has started on a node. The pods cannot be counted: the
// built-in taint eviction deletes by name, and so may hit the replacement of a pod that was released.
func awaitRunningOn(t *testing.T, set *stateful.Set, node string) {
	t.Helper()
	eventually(t, "the StatefulSet runs on "+node, func() bool {
		newest := 0
		for set.Life(newest+1).UID != "" {
			newest++
		}
		return set.Life(newest).Node == node
	})
}

func TestEcosystemBesideAFullControllerManager(t *testing.T) {
	m := newMetal(t, 4, "fencing: {}")
	m.installManaged(`allNodes: true, fencing: {}, maxAffected: 2, conditions: [` +
		`{type: KernelDeadlock, status: "True", action: NoSchedule}, ` +
		`{type: GPUUnhealthy, status: "True", action: Repair}], ` +
		`repair: {healthyFor: 1s, steps: [{action: Reboot}]}`)
	m.awaitColumns("metal", "Workable=True")
	m.awaitOverview("on by --built-in-controller=on")

	// A condition rule.
	m.kubelets[2].SetCondition("KernelDeadlock", corev1.ConditionTrue)
	m.nodes.ever("a-2", hasUnhealthy)
	m.kubelets[2].SetCondition("KernelDeadlock", corev1.ConditionFalse)
	m.nodes.becomes("a-2", objects.Untainted)

	// A failover.
	set, err := stateful.Start(m.ctx, m.cp, "a-0", "a-1")
	must(t, err)
	awaitRunningOn(t, set, "a-0")
	m.cut(m.kubelets[0])
	awaitRunningOn(t, set, "a-1")
	m.awaitHistory("fenced a-0")
	m.boot(m.kubelets[0])
	m.nodes.becomes("a-0", objects.Untainted)
	m.expectUnfenced(m.kubelets[1:]...)

	// A repair, whose drain moves the StatefulSet back.
	m.kubelets[1].SetCondition("GPUUnhealthy", corev1.ConditionTrue)
	m.nodes.becomes("a-1", func(node *corev1.Node) bool { return node.Status.NodeInfo.BootID != "first-boot" })
	// A real kubelet would report by itself that the volume is no longer mounted.
	_, err = m.client.CoreV1().Nodes().PatchStatus(m.ctx, "a-1", []byte(`{"status":{"volumesInUse":null}}`))
	must(t, err)
	awaitRunningOn(t, set, "a-0")
	expectEqual(t, "tainted until it is healthy", true, hasUnhealthy(m.node("a-1")))
	m.kubelets[1].SetCondition("GPUUnhealthy", corev1.ConditionFalse)
	m.nodes.becomes("a-1", objects.Untainted)
	m.expectResets("a-1", "GracefulShutdown", "On")

	// A pause still holds fencing and repair, so it succeeds, and says what it cannot hold.
	paused := m.command("pause", "--for=1m", "--reason=test")
	expectEqual(t, "the exit code of pause", 0, paused.ExitCode)
	expectMentions(t, paused.Stdout, "no deletions by the manager")
	expectMentions(t, paused.Stderr, "already tainted", "taints new nodes")
}

func TestEcosystemTheManagedChartIsAnOrdinaryDeployment(t *testing.T) {
	c := newCluster(t)
	c.spoiled = true
	term := c.newTerminal()
	term.run(helmInstallManaged)
	template := term.deployment().Spec.Template
	container := template.Spec.Containers[0]

	// The strictest Pod Security level refuses a host's network, ports and probe addresses.
	term.run("kubectl label namespace default pod-security.kubernetes.io/enforce=restricted")
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "manager"}, Spec: template.Spec}
	pod.Spec.ServiceAccountName = ""
	pod.Spec.DeprecatedServiceAccount = ""
	c.createPod(pod)

	expectEqual(t, "the selector", map[string]string{corev1.LabelOSStable: "linux"}, template.Spec.NodeSelector)
	expectMentions(t, strings.Join(container.Args, " "), "--bind-address=0.0.0.0", "--built-in-controller=on")
	expectNoMention(t, strings.Join(container.Args, " "), "--kubeconfig")
	expectEqual(t, "the readiness probe's host", "", container.ReadinessProbe.HTTPGet.Host)
	startsOnTaintedNodes := func(toleration corev1.Toleration) bool { return toleration.Effect != noExecute }
	if slices.ContainsFunc(template.Spec.Tolerations, startsOnTaintedNodes) {
		t.Errorf("the pod would start on a cordoned node: %+v", template.Spec.Tolerations)
	}
}

func TestEcosystemTheChartTakesTheUsualValues(t *testing.T) {
	c := newCluster(t)
	c.spoiled = true
	term := c.newTerminal()
	term.write("values.yaml", `
replicas: 2
builtInController: off
priorityClassName: ours
podAnnotations: {example.com/note: annotated}
podLabels: {team: labelled, app.kubernetes.io/name: other}
serviceAccountAnnotations: {example.com/role: fence}
env: [{name: HTTPS_PROXY, value: proxied}]
extraVolumes: [{name: scratch, emptyDir: {}}]
extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
tolerations: [{key: dedicated, operator: Exists}]
topologySpreadConstraints: [{maxSkew: 1, topologyKey: rack, whenUnsatisfiable: ScheduleAnyway}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]
`)
	for _, install := range []string{helmInstall, helmInstallManaged} {
		term.run(install + "-f values.yaml")
		template := term.deployment().Spec.Template
		pod := template.Spec
		container := pod.Containers[0]
		expectMentions(t, strings.Join(container.Args, " "), "--built-in-controller=off")
		expectEqual(t, "the priority class", "ours", pod.PriorityClassName)
		expectEqual(t, "the annotation", "annotated", template.Annotations["example.com/note"])
		expectEqual(t, "the labels",
			map[string]string{"team": "labelled", "app.kubernetes.io/name": "node-lifecycle-manager"}, template.Labels)
		expectEqual(t, "the last variable", "proxied", container.Env[len(container.Env)-1].Value)
		expectEqual(t, "the last volume", "scratch", pod.Volumes[len(pod.Volumes)-1].Name)
		expectEqual(t, "the last mount", "/scratch", container.VolumeMounts[len(container.VolumeMounts)-1].MountPath)
		expectEqual(t, "the spread", "rack", pod.TopologySpreadConstraints[0].TopologyKey)
		expectMentions(t, pod.Affinity.String(), "pool")
		expectMentions(t, pod.String(), "dedicated")
		expectMentions(t, term.run("kubectl -n kube-system get serviceaccount node-lifecycle-manager -o yaml"),
			"example.com/role: fence")
	}
}
