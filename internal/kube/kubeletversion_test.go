package kube

import (
	"testing"

	v1 "k8s.io/api/core/v1"
)

func TestOnlyOldKubeletsKeepTheirLeaseDuration(t *testing.T) {
	for version, want := range map[string]bool{
		"v1.33.4": true, "v1.29.3+k3s1": true, "v1.34.0": false, "v2.1.0": false, "": false,
	} {
		node := &v1.Node{Status: v1.NodeStatus{NodeInfo: v1.NodeSystemInfo{KubeletVersion: version}}}
		if got := TrimNode(node).KeepsLeaseDuration; got != want {
			t.Errorf("%q: got %v, want %v", version, got, want)
		}
	}
}
