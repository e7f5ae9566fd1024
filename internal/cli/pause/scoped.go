package pause

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

const applyRole = "apply manifests/rbac-policies.yaml"

// PauseSome makes one pause for each scope.
func (p *Pauser) PauseSome(ctx context.Context, scopes []records.ScopedPause, length time.Duration, reason string) error {
	covered, err := p.cover(ctx, scopes)
	if err != nil {
		return err
	}
	if err := p.AwaitScopedPausesRead(ctx); err != nil {
		return fmt.Errorf("nothing is paused: %w; %s, and upgrade any manager that is older than this command", err, applyRole)
	}
	wanted, warnings := p.newPause(ctx, length, reason)
	for i := range scopes {
		scopes[i].Pause = wanted
	}
	replaced, _, err := p.edit(ctx, scopes, true)
	if err != nil {
		return err
	}
	for i, pause := range scopes {
		p.Say(fmt.Sprintf("Paused %s%s until %s: no NoExecute taints and no deletions there.", pause.Scope(), covered[i], stamp(pause.Until)))
	}
	for _, old := range replaced {
		p.sayReplaced(old.Scope(), old.Pause, wanted)
	}
	for _, warning := range warnings {
		p.Warn(warning)
	}
	p.confirm(p.AwaitScopedPauses(ctx, scopes))
	return nil
}

// ResumeSome ends the pause of each scope. Another may still cover the same nodes.
func (p *Pauser) ResumeSome(ctx context.Context, scopes []records.ScopedPause) error {
	ended, standing, err := p.edit(ctx, scopes, false)
	if err != nil {
		return err
	}
	for _, scope := range scopes {
		if slices.ContainsFunc(ended, scope.SameScope) {
			p.Say("Resumed " + scope.Scope() + ". " + resumed)
		} else {
			p.Say("There is no pause of " + scope.Scope() + ".")
		}
	}
	if whole := p.plainPause(ctx); whole.Active(p.Clock.Now()) {
		p.Say("Still paused: " + describe("the whole cluster", whole) + ".")
	}
	p.sayStanding(standing)
	p.confirm(p.AwaitScopedPauses(ctx, scopes))
	return nil
}

// cover says how many nodes each selector picks now, and refuses a misspelt node.
func (p *Pauser) cover(ctx context.Context, scopes []records.ScopedPause) (counts []string, err error) {
	counts = make([]string, len(scopes))
	for i, scope := range scopes {
		if scope.Node != "" {
			if _, err := p.Client.CoreV1().Nodes().Get(ctx, scope.Node, metav1.GetOptions{}); apierrors.IsNotFound(err) {
				return nil, fmt.Errorf("nothing is paused: there is no node %s", scope.Node)
			}
			continue
		}
		switch nodes, err := p.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: scope.Selector, ResourceVersion: "0"}); {
		case err != nil:
		case len(nodes.Items) == 0:
			p.Warn("no node matches " + scope.Selector + " at present")
		default:
			counts[i] = fmt.Sprintf(" (matching nodes: %d)", len(nodes.Items))
		}
	}
	return counts, nil
}

// edit takes the pauses of some scopes out of the record, and with put writes those given in their place.
func (p *Pauser) edit(ctx context.Context, scopes []records.ScopedPause, put bool) (taken, standing []records.ScopedPause, err error) {
	// Many operators, or one script, may pause at once.
	patience := wait.Backoff{Steps: 30, Duration: 20 * time.Millisecond, Factor: 1.1, Jitter: 2}
	err = retry.RetryOnConflict(patience, func() error {
		record, err := p.records().Get(ctx, p.Home.ScopedPausesName(), metav1.GetOptions{})
		if apierrors.IsNotFound(err) && !put {
			return nil
		} else if apierrors.IsNotFound(err) {
			// Unlike a create, an apply can be granted for one name.
			record, err = p.records().Apply(ctx, applyv1.ConfigMap(p.Home.ScopedPausesName(), p.Home.Namespace), metav1.ApplyOptions{FieldManager: records.FieldManager})
		}
		if err != nil {
			return err
		}
		if taken, err = records.TakeScopedPauses(record, scopes, p.Clock.Now()); err == nil && put {
			err = records.PutScopedPauses(record, scopes)
		}
		if err != nil {
			return err
		}
		standing, _ = records.ReadScopedPauses(record, p.Clock.Now())
		_, err = p.records().Update(ctx, record, metav1.UpdateOptions{FieldManager: records.FieldManager})
		return err
	})
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w; %s, and bind its role node-lifecycle-manager:policies-operator", err, applyRole)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("writing the record of scoped pauses: %w", err)
	}
	return taken, standing, nil
}
