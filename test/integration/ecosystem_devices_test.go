//go:build ecosystem

package integration

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
)

func TestEcosystemTheChartGrantsJustWhatItsDevicesName(t *testing.T) {
	const values = `
replicas: 1
policies: {metal: {allNodes: true, fencing: {mode: PowerOff}}}
fencing:
  bareMetalHosts: {namespace: metal3}
  devices:
    a-1:
    - redfish:
        url: https://127.0.0.1:%d/redfish/v1/Systems/a-1
        insecureSkipVerify: true
        secretRef: {namespace: default, name: login}
`
	m := newMetal(t, 3, "fencing: {}")
	m.installMetal3()
	m.addHost("a-0", m.bmc.HostAddress("a-0"), bmc.Password)
	m.claimHost("a-0", "a-0")
	m.applyText(bmc.Secret(corev1.NamespaceDefault, "login", bmc.Password))
	term := m.newTerminal()
	term.run(`cd "$ROOT/manifests"; kubectl delete -f crd.yaml -f rbac-fencing.yaml`)
	term.write("values.yaml", fmt.Sprintf(values, m.bmc.Port()))
	term.run(helmInstall + "-f values.yaml")
	m.runPod(term, m.newPortClient())

	m.awaitIdentified(m.kubelets[:2]...)
	m.kubelets[0].Silence()
	m.awaitGone("a-0")
	expectEqual(t, "the number of holds", 1, len(m.host("a-0").GetAnnotations()))

	for _, request := range []string{
		"get secrets/other -n default", "get secrets -n kube-system", "list secrets -n metal3",
		"list baremetalhosts.metal3.io -n default",
	} {
		answer := term.run("kubectl auth can-i --as=system:serviceaccount:kube-system:node-lifecycle-manager " +
			request + " || true")
		expectEqual(t, "whether it may "+request, "no", strings.TrimSpace(answer))
	}
}

func TestEcosystemTheChartTakesAnAgentWithAnImageThatHasAgents(t *testing.T) {
	term := newCluster(t).newTerminal()
	term.write("values.yaml", "fencing: {devices: {a: [{agent: {command: c, trustOff: true}}]}}")
	for _, value := range []string{"image.repository=example/with-agents", "fencing.imageHasFenceAgents=true"} {
		manifests := term.run(`helm template "$ROOT/manifests" -f values.yaml --set ` + value)
		expectMentions(t, manifests, "--fence-devices")
		expectNoMention(t, manifests, "- secrets", "baremetalhosts")
	}
}
