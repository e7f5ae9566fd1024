//go:build ecosystem

package integration

import (
	"strings"
	"testing"
)

func TestEcosystemTheChartRunsTheAgentOnlyOnRequest(t *testing.T) {
	c := newClusterWithAPIServerFlags(t, "--allow-privileged=true")
	term := c.newTerminal()
	const install = `helm upgrade --install node-lifecycle-manager "$ROOT/manifests" -n edge --create-namespace ` +
		`--take-ownership --set replicas=1 `
	const agentObjects = `kubectl get -A -o name daemonsets,namespaces,flowschemas,validatingadmissionpolicybindings |
		grep -e node-lifecycle-agent -e node-lifecycle-watchdog || true`
	term.run(install)
	expectEqual(t, "the agent's objects by default", "", term.run(agentObjects))

	term.run(install + "--set watchdog.enabled=true")
	expectEqual(t, "the agent's objects", 4, strings.Count(term.run(agentObjects), "\n"))
	for _, account := range []string{"node-lifecycle-agent", "node-lifecycle-manager"} {
		term.run("kubectl auth can-i patch leases -n node-lifecycle-watchdog --as=system:serviceaccount:edge:" + account)
	}
	term.refuse("kubectl auth can-i patch leases -n kube-node-lease --as=system:serviceaccount:edge:node-lifecycle-agent")
	hook := term.run("helm get hooks -n edge node-lifecycle-manager | kubectl create --dry-run=server -o yaml -f -")
	expectMentions(t, hook, "pre-delete", "--disarm-all")
	const switchOff = install + "--set watchdog.enabled=false --dry-run=server"
	expectMentions(t, term.run(switchOff), "helm.sh/hook: pre-upgrade", "--disarm-all")
	// Agents that the chart has not installed are left alone.
	term.run("kubectl annotate -n edge daemonset node-lifecycle-agent meta.helm.sh/release-name-")
	expectNoMention(t, term.run(switchOff), "--disarm-all")
	old := term.run(`helm template "$ROOT/manifests" --kube-version=1.28.0 --set watchdog.enabled=true`)
	expectMentions(t, old, "flowcontrol.apiserver.k8s.io/v1beta2")
	expectNoMention(t, old, "ValidatingAdmissionPolicy")
}

func TestEcosystemTheAgentsPlainManifestsApply(t *testing.T) {
	c := newClusterWithAPIServerFlags(t, "--allow-privileged=true")
	applied := c.newTerminal().run(`kubectl apply -f "$ROOT/manifests/watchdog/"`)
	expectMentions(t, applied, "daemonset.apps/node-lifecycle-agent")
}
