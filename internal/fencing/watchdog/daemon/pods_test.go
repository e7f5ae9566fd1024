package daemon

import (
	"testing"

	"sigs.k8s.io/yaml"
)

func TestWhichPodsNeedARelease(t *testing.T) {
	const stateful = "metadata: {ownerReferences: [{kind: StatefulSet}]}\n"
	for text, want := range map[string]bool{
		stateful: true,
		"spec: {volumes: [{persistentVolumeClaim: {claimName: data}}]}":                        true,
		"spec: {volumes: [{ephemeral: {}}]}":                                                   true,
		"metadata: {ownerReferences: [{kind: ReplicaSet}]}\nspec: {volumes: [{emptyDir: {}}]}": false,
		stateful + "status: {phase: Failed}":                                                   false,
		stateful + "spec: {tolerations: [{operator: Exists}]}":                                 false,
		stateful + "spec: {tolerations: [{operator: Exists, effect: NoSchedule}]}":             true,
		stateful + "spec: {tolerations: [{operator: Exists, tolerationSeconds: 60}]}":          true,
		stateful + "spec: {tolerations: [{operator: Exists, key: other}]}":                     true,
	} {
		var p pod
		if err := yaml.Unmarshal([]byte(text), &p); err != nil {
			t.Fatal(err)
		}
		if got := p.needsRelease(); got != want {
			t.Errorf("got %v for\n%s", got, text)
		}
	}
}
