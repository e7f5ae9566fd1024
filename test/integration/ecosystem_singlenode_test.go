//go:build ecosystem

package integration

import "testing"

func TestEcosystemTheKustomizationForOneNodeIsTheChartsLoneReplica(t *testing.T) {
	c := newCluster(t)
	c.spoiled = true
	term := c.newTerminal()
	term.write("kustomization.yaml", term.documented("deployment.md", "On one control-plane node"))
	term.run(`cp -R "$ROOT/manifests" .; kubectl apply -k .`)
	kustomized := term.deployment().Spec
	term.run("helm template manifests -n kube-system --set replicas=1 -s templates/deployment.yaml | kubectl apply -f -")
	expectEqual(t, "the Deployment", term.deployment().Spec, kustomized)
}
