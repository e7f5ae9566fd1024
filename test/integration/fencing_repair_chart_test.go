//go:build ecosystem

package integration

import (
	"strings"
	"testing"
)

func TestEcosystemTheChartHasTheRolesOfRepairOnlyWhenNeeded(t *testing.T) {
	term := newCluster(t).newTerminal()
	policy := func(steps string) string {
		return "policies: {gpu: {allNodes: true, repair: {steps: [" + steps + "]}}}"
	}
	const remediate = "{action: Remediate, template: {apiVersion: a.example/v1, kind: ATemplate, namespace: a, name: a}}"
	for values, want := range map[string][]string{
		"{}":                           nil,
		policy("{action: Reboot}"):     nil,
		policy(remediate):              {"remediate"},
		policy("{action: DeleteNode}"): {"delete-node"},

		"repair: {roles: [Remediate, DeleteNode]}": {"remediate", "delete-node"},
	} {
		term.write("values.yaml", values)
		rendered := term.run(`helm template "$ROOT/manifests" -f values.yaml`)
		var bound []string
		for _, role := range []string{"remediate", "delete-node"} {
			if strings.Contains(rendered, "name: node-lifecycle-manager:"+role+":service-account\n") {
				bound = append(bound, role)
			}
		}
		expectEqual(t, "the roles for "+values, want, bound)
	}
}
