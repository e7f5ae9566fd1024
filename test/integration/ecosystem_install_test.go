//go:build ecosystem

package integration

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

const (
	helmInstall = `helm upgrade --install node-lifecycle-manager "$ROOT/manifests" -n kube-system --take-ownership `
	// operatorCRDs installs the Prometheus operator's own schemas, against which the API server validates ours.
	operatorCRDs = `
dir=$(go mod download -json github.com/prometheus-operator/prometheus-operator@v0.93.0 |
	sed -n 's/.*"Dir": "\(.*\)".*/\1/p')
for kind in podmonitors prometheusrules; do
	kubectl create -f "$dir/example/prometheus-operator-crd/monitoring.coreos.com_$kind.yaml"
done
kubectl wait --for=condition=Established crd --all`
)

// newBareMetal has machines with devices, and nothing of ours but what a trial leaves: rbac.yaml.
func newBareMetal(t *testing.T) (*metal, terminal) {
	t.Helper()
	m := newMetal(t, 3, "fencing: {}")
	m.spoiled = true
	term := m.newTerminal()
	term.run(`cd "$ROOT/manifests"; kubectl delete -f crd.yaml -f rbac-fencing.yaml`)
	term.run(operatorCRDs)
	return m, term
}

func (term terminal) deployment() appsv1.Deployment {
	term.t.Helper()
	text := term.run("kubectl -n kube-system get deployment node-lifecycle-manager -o json")
	return decoded[appsv1.Deployment](term.t, text)
}

func (term terminal) secret(name string) corev1.Secret {
	term.t.Helper()
	return decoded[corev1.Secret](term.t, term.run("kubectl -n kube-system get -o json secret "+name))
}

// runPod plays the kubelet for the installed Deployment, with its mounts under the terminal's folder.
func (c *cluster) runPod(term terminal, port portClient) {
	c.t.Helper()
	const account = "/var/run/secrets/kubernetes.io/serviceaccount"
	template := term.deployment().Spec.Template
	pod := template.Spec
	token := term.run("kubectl -n kube-system create token " + pod.ServiceAccountName)
	term.write(account+"/token", token)
	term.write(account+"/ca.crt", string(c.cp.CA.PEM()))
	local := strings.NewReplacer(
		account, term.path(account),
		"=/etc/", "="+term.path("etc")+"/",
		"https://127.0.0.1:6443", c.cp.URL,
	)
	for _, mount := range pod.Containers[0].VolumeMounts {
		i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		volume := pod.Volumes[i]
		switch {
		case volume.DownwardAPI != nil:
			item := volume.DownwardAPI.Items[0]
			annotation := strings.Split(item.FieldRef.FieldPath, "'")[1]
			term.write(filepath.Join(mount.MountPath, item.Path), local.Replace(template.Annotations[annotation]))
		case volume.Secret != nil:
			for name, content := range term.secret(volume.Secret.SecretName).Data {
				term.write(filepath.Join(mount.MountPath, name), string(content))
			}
		}
	}
	var args []string
	for _, arg := range pod.Containers[0].Args {
		args = append(args, local.Replace(arg))
	}
	if template.Annotations["kubeconfig"] == "" {
		// A real pod would find the same token and server by itself.
		inCluster := rest.AnonymousClientConfig(c.cp.Config)
		inCluster.BearerToken = strings.TrimSpace(token)
		args = append(args, "--kubeconfig="+c.kubeconfig(inCluster))
	}
	args = slices.Concat(args, shortTimings, []string{"--bind-address=127.0.0.1", port.flag()})
	started, err := binary.Start(c.t.TempDir(), args...)
	must(c.t, err)
	c.adopt(started, nil).awaitLog(harness.LogLeading)
}

// copyDevices puts the files of the devices in the terminal's folder, and returns `nodes` that name them
// without a path.
func (m *metal) copyDevices(term terminal) string {
	var nodes []string
	for node, entries := range m.entries {
		nodes = append(nodes, node+": "+fmt.Sprint(entries))
	}
	term.run(fmt.Sprintf("cp %q/bmc-* .", m.bmc.Dir()))
	return "{" + strings.ReplaceAll(strings.Join(nodes, ", "), m.bmc.Dir()+"/", "") + "}"
}

// expectAllToWork needs an install with fencing and monitoring.
func (m *metal) expectAllToWork(term terminal) {
	m.t.Helper()
	port := m.newPortClient()
	m.runPod(term, port)
	m.awaitAdmitted(m.kubelets...)
	m.awaitIdentified(m.kubelets...)
	m.cut(m.kubelets[0])
	m.awaitGone("a-0")
	m.expectUnfenced(m.kubelets[1:]...)

	secret := term.run("kubectl -n kube-system get podmonitor node-lifecycle-manager " +
		"-o jsonpath='{..credentials.name}'")
	account := term.secret(secret).Annotations[corev1.ServiceAccountNameKey]
	port.withToken(term.run("kubectl -n kube-system create token "+account)).await("/metrics", http.StatusOK)
	args := strings.Join(term.deployment().Spec.Template.Spec.Containers[0].Args, " ")
	expectMentions(m.t, args, "--bind-address=0.0.0.0")
	expectEqual(m.t, "the alerts", term.run(`sed -n 's/.*- alert: //p' "$ROOT/manifests/alerts.yaml"`),
		term.run(`kubectl -n kube-system get prometheusrule node-lifecycle-manager `+
			`-o jsonpath='{range ..rules[*]}{.alert}{"\n"}{end}'`))
}

func TestEcosystemTheChartInstallsEveryFeature(t *testing.T) {
	m, term := newBareMetal(t)
	term.write("values.yaml", `
replicas: 1
policies: {metal: {allNodes: true, fencing: {}}}
podMonitor: {enabled: true, labels: {release: ours}}
prometheusRule: {enabled: true}
dashboard: {enabled: true}
fencing: {devices: `+m.copyDevices(term)+"}")
	term.run(helmInstall + `-f values.yaml ` +
		`--set-file 'fencing.files.bmc-password=bmc-password,fencing.files.bmc-ca\.pem=bmc-ca.pem'`)
	// Error messages advise this, so it must not take the account's rights away.
	term.run(`kubectl apply -f "$ROOT/manifests/rbac.yaml"`)
	m.expectAllToWork(term)
	expectMentions(t, term.run("kubectl get podmonitors -A -l release=ours -o name"), "node-lifecycle-manager")
	expectEqual(t, "the dashboard", term.run(`cat "$ROOT/manifests/dashboard.json"`),
		term.run("kubectl get configmaps -A -l grafana_dashboard=1 -o jsonpath='{.items[0].data.*}'"))
}

func TestEcosystemTheKustomizationInstallsEveryFeature(t *testing.T) {
	m, term := newBareMetal(t)
	term.write("devices.yaml",
		"{apiVersion: node-lifecycle-manager.io/v1alpha1, kind: FenceDevices, nodes: "+m.copyDevices(term)+"}")
	kustomization := term.documented("deployment.md", "With kustomize")
	term.write("kustomization.yaml", strings.Replace(kustomization, "password]", "bmc-password, bmc-ca.pem]", 1))
	term.run(`cp -R "$ROOT/manifests" .; kubectl apply -k .; kubectl wait --for=condition=Established crd --all`)
	must(t, harness.AwaitPolicies(patiently(t), m.cp))
	m.setPolicy("metal", "allNodes: true, fencing: {}")
	m.expectAllToWork(term)
}

func TestEcosystemTheChartFitsItsReplicasToTheNodes(t *testing.T) {
	c := newCluster(t)
	c.spoiled = true
	term := c.newTerminal()
	kubelets := c.addNodes("a", 6)
	expectMentions(t, term.refuse(helmInstall), "no node has the labels")
	for _, step := range []struct {
		labelled int
		flags    string
		want     int32
	}{
		{1, "", 1},
		{2, "", 2},
		{3, "", 2},
		{6, "", 5},
		{6, "--set replicas=6", 6},
		{6, `--set 'nodeSelector.kubernetes\.io/hostname=a-4'`, 1},
	} {
		c.label("node-role.kubernetes.io/control-plane", "", kubelets[:step.labelled]...)
		c.label(corev1.LabelHostname, "a-4", kubelets[4])
		term.run(helmInstall + step.flags)
		expectEqual(t, fmt.Sprint("the replicas for ", step), step.want, *term.deployment().Spec.Replicas)
	}
	selector := term.deployment().Spec.Template.Spec.NodeSelector
	expectEqual(t, "the selector", map[string]string{corev1.LabelHostname: "a-4"}, selector)

	silence(kubelets[:2]...)
	c.startManager()
	c.nodes.ever("a-0", objects.Unknown)
	c.nodes.ever("a-1", objects.Unknown)
	term.run(helmInstall + "--reset-values")
	expectEqual(t, "the replicas for four nodes that are alive", 3, *term.deployment().Spec.Replicas)
}

// The Lease has another name here, so that the manager also shows that the chart's roles follow it.
func TestEcosystemTheChartsPodLeavesOnlyADeadNode(t *testing.T) {
	c := newCluster(t)
	c.spoiled = true
	term := c.newTerminal()
	kubelets := c.addNodes("a", 6)
	term.run(`kubectl delete -f "$ROOT/manifests/rbac.yaml"`)
	term.run(helmInstall + "--set replicas=2 --set 'args={--leader-elect-resource-name=other}'")
	tolerations := term.deployment().Spec.Template.Spec.Tolerations
	for _, key := range []string{notReady, unreachable, "example.com/uninitialized"} {
		taint := &corev1.Taint{Key: key, Effect: noSchedule}
		if !schedulinghelpers.TolerationsTolerateTaint(logr.Discard(), tolerations, taint, false) {
			t.Errorf("the pod cannot start on a node with %v", taint)
		}
	}
	c.addPod("on-a-dead-node", "a-0", tolerations...)
	c.addPod("without-network", "a-1", tolerations...)
	port := c.newPortClient()
	c.runPod(term, port)
	c.awaitAdmitted(kubelets...)

	kubelets[1].SetReady(false)
	kubelets[0].Silence()
	tainted := c.nodes.ever("a-0", objects.HasNoExecute).At
	sleepUntil(tainted, time.Minute-slack)
	onTime(t, "the eviction", c.pods.ever("on-a-dead-node", objects.Terminating).At, tainted, time.Minute-rounding)
	c.pods.never("without-network", objects.Terminating)
	port.expect("/readyz", http.StatusOK)
}

func TestEcosystemTheChartsLoneReplicaIsNeverEvicted(t *testing.T) {
	c := newCluster(t)
	c.spoiled = true
	term := c.newTerminal()
	kubelets := c.addNodes("a", 3)
	term.run(helmInstall + "--skip-crds --set replicas=1")
	c.addPod("manager", "a-0", term.deployment().Spec.Template.Spec.Tolerations...)
	c.addPod("other", "a-0")
	c.runPod(term, c.newPortClient())
	c.awaitAdmitted(kubelets...)
	c.addTaint("a-0", corev1.Taint{Key: maintenance, Effect: noExecute})
	sleepUntil(c.pods.ever("other", objects.Terminating).At, quiet)
	c.pods.never("manager", objects.Terminating)
}

func TestEcosystemTheChartRefusesBadValuesByName(t *testing.T) {
	term := newCluster(t).newTerminal()
	for values, want := range map[string]string{
		"args: [--secure-port=1]":     "set port",
		"fencing: {files: {a: b}}":    "needs fencing.devices",
		"fencing: null":               "fencing",
		"replica: 3":                  "replica",
		"image: {tag: 1.10}":          "tag",
		"apiServer: localhost":        "apiServer",
		"hostNetwork: false":          "set apiServer",
		"builtInController: maybe":    "builtInController",
		"env: [{value: a}]":           "name",
		"podAnnotations: {a: 1}":      "podAnnotations",
		"affinity: {nodeAfinity: {}}": "nodeAfinity",

		"policies: {spot: {nodeSelector: {pool: spot}}}":                "nodeSelector.pool is an unknown field",
		"policies: {edge: {allNodes: true, podEvictionTimeOut: Never}}": "podEvictionTimeOut is an unknown field",

		"fencing: {devices: {a: [{agent: {command: c, parameters: {plug: 010}}}]}}": "plug",
		"fencing: {devices: {a: [{redfish: {url: u}}]}, existingSecret: mine}":      "one or the other",
		"fencing: {devices: {a: [{agent: {command: c}}]}}":                          "has no fence agents",
		"fencing: {devices: {a: [{ipmi: {address: b, secretRef: {name: s}}}]}}":     "namespace",
		"fencing: {bareMetalHosts: {selector: a=b}}":                                "namespace",
	} {
		term.write("values.yaml", values)
		expectMentions(t, term.refuse(`helm template "$ROOT/manifests" -f values.yaml`), want)
	}
}
