package pause

import (
	"context"
	"errors"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/check"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/builtin"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/kcm"
)

var errHoldsNothing = errors.New("the pause holds nothing: kube-controller-manager taints and evicts here, and " +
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
func (p *Pauser) judgeReach(ctx context.Context, pods kcm.Instances) reach {
	var leader records.Status
	// The pause is stored by now, so a failure to read the status leaves only less evidence.
	if report, err := p.Read(ctx); err == nil {
		leader = report.Status
	}
	evidence := builtin.Evidence{
		Flag: leader.Settings.BuiltInController,
		Pods: pods.Summary(),
		Seen: leader.BuiltIn.Seen,
	}
	verdict := evidence.Update()
	bothOn := verdict.NodeLifecycle.On() && verdict.TaintEviction.On()
	return reach{
		warnings: check.BeyondPause(pods, verdict),
		onlyOurs: verdict.AnyOn(),
		nothing:  bothOn && !builtin.ActsBeyond(leader.Settings, leader.Policies),
	}
}

// promise says what a pause stops.
func (r reach) promise() string {
	if r.onlyOurs {
		return "no NoExecute taints and no deletions by the manager"
	}
	return "no NoExecute taints and no deletions"
}
