package pause

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/check"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/builtin"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/kcm"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

var errHoldsNothing = errors.New("the pause stops nothing: kube-controller-manager taints and evicts here, and " +
	"the manager does no more than that. To keep a pod, give it a toleration. The pause is stored all the same")

// reach is how much a pause can hold beside the built-in controllers.
type reach struct {
	// warnings say what it cannot hold, or may not.
	warnings []string
	// onlyOurs says that a built-in controller is known to go on.
	onlyOurs bool
	// nothing says that they go on with all that the pause would hold.
	nothing bool
}

// judgeReach adds what the leader knows to a fresh reading of kube-controller-manager's pods.
func (p *Pauser) judgeReach(ctx context.Context, pods kcm.Instances, scopes []status.Scope, nodes nodesByScope) reach {
	var leader records.Status
	// The pause is stored by now, so a failure to read the status leaves only less evidence.
	report, err := p.Read(ctx)
	knowsLeader := err == nil && report.HasLeadersStatus()
	if knowsLeader {
		leader = report.Status
	}
	evidence := builtin.Evidence{Flag: leader.Settings.BuiltInController, Pods: pods.Summary()}
	evidence.Seen = builtin.StillSeen(leader.BuiltIn, evidence.Pods)
	verdict := evidence.Update()
	bothOn := verdict.NodeLifecycle.On() && verdict.TaintEviction.On()
	actsBeyond := builtin.ActsBeyond(leader.Settings, policiesIn(scopes, nodes, leader), verdict.Timing)
	return reach{
		warnings: check.BeyondPause(pods, verdict),
		onlyOurs: verdict.AnyOn(),
		nothing:  bothOn && knowsLeader && !actsBeyond,
	}
}

// policiesIn returns the policies that the nodes of some scopes follow. Any may apply where no node is known.
func policiesIn(scopes []status.Scope, nodes nodesByScope, leader records.Status) []records.Policy {
	set := policy.NewSet(leader.Settings)
	set.SetPolicies(leader.Policies)
	followed := sets.New[string]()
	for _, scope := range scopes {
		if len(nodes[scope]) == 0 {
			return leader.Policies
		}
		for _, node := range nodes[scope] {
			match := set.For(&kube.Node{Labels: kube.ShareLabels(node.Labels)})
			followed.Insert(match.Settings.Policy)
		}
	}
	return slices.DeleteFunc(slices.Clone(leader.Policies), func(p records.Policy) bool { return !followed.Has(p.Name) })
}

// promise says what a pause stops.
func (r reach) promise() string {
	if r.onlyOurs {
		return "no NoExecute taints and no deletions by the manager"
	}
	return "no NoExecute taints and no deletions"
}
