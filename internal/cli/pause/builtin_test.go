package pause

import (
	"strings"
	"testing"
	"testing/synctest"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/kcm"
)

func TestAScopeIsJudgedByThePoliciesOfItsNodes(t *testing.T) {
	metal := &api.NodeSelector{MatchLabels: map[string]api.LabelValue{"pool": "metal"}}
	leader := records.Status{Policies: []records.Policy{
		{Name: "metal", Spec: api.Spec{NodeSelector: metal, Priority: 1}},
		{Name: "rest", Spec: api.Spec{AllNodes: true}},
	}}
	nodes := nodesByScope{
		{Node: "a"}: {{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"pool": "metal"}}}},
		{Node: "b"}: {{}},
	}
	for scope, want := range map[status.Scope]string{
		{Node: "a"}: "metal", {Node: "b"}: "rest", {Node: "unread"}: "metal rest", status.WholeCluster: "metal rest",
	} {
		var names []string
		for _, p := range policiesIn([]status.Scope{scope}, nodes, leader) {
			names = append(names, p.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s: got %q, want %q", scope, got, want)
		}
	}
}

func TestWithoutTheLeadersSettingsAPauseMayHoldSomething(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pauser, _ := newPauser()
		server := kcm.IndependentEvictionSince
		// With these flags, settings that are all zero would seem to act no sooner.
		flags := "--node-monitor-grace-period=0s --node-startup-grace-period=0s --large-cluster-size-threshold=0"
		pod := v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{{Args: strings.Fields(flags)}}}}
		got := pauser.judgeReach(t.Context(), kcm.FromPods([]v1.Pod{pod}, server), []status.Scope{{}}, nil)
		if got.nothing || !got.onlyOurs {
			t.Errorf("got %+v", got)
		}
	})
}
