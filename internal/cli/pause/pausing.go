// Package pause is the operator's side of a pause: it writes the records, says what
// changed, and waits for the leader to confirm.
package pause

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/check"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
)

const resumed = "Overdue evictions wait two renewal intervals, then go node by node."

// Pauser acts with the rights of whoever runs the command.
type Pauser struct {
	*status.Reader
	// Say and Warn each take one line, which is not escaped.
	Say, Warn func(line string)
}

func (p *Pauser) records() coreclient.ConfigMapInterface {
	return p.Client.CoreV1().ConfigMaps(p.Home.Namespace)
}

// newPause also returns what kube-controller-manager may do regardless.
func (p *Pauser) newPause(ctx context.Context, length time.Duration, reason string) (pause records.Pause, warnings []string) {
	// Any answer sets the clock, so that the end is right on the cluster's.
	warnings = check.BeyondPause(ctx, p.Client)
	return records.Pause{Until: p.Clock.Now().Add(length + time.Second - 1).Truncate(time.Second).UTC(), Reason: reason, By: p.Caller(ctx)}, warnings
}

// PauseAll pauses the whole cluster.
func (p *Pauser) PauseAll(ctx context.Context, length time.Duration, reason string) error {
	wanted, warnings := p.newPause(ctx, length, reason)
	old := p.plainPause(ctx)
	if _, err := p.records().Apply(ctx, wanted.Record(p.Home), metav1.ApplyOptions{FieldManager: records.FieldManager, Force: true}); err != nil {
		return fmt.Errorf("writing the pause record: %w", err)
	}
	p.Say(fmt.Sprintf("Paused until %s: no NoExecute taints and no deletions.", stamp(wanted.Until)))
	if old.Active(p.Clock.Now()) {
		p.sayReplaced("the whole cluster", old, wanted)
	}
	for _, warning := range warnings {
		p.Warn(warning)
	}
	p.confirm(p.AwaitPause(ctx, wanted))
	return nil
}

// ResumeAll ends the pause of the whole cluster, and no other.
func (p *Pauser) ResumeAll(ctx context.Context) error {
	switch err := p.records().Delete(ctx, p.Home.PauseName(), metav1.DeleteOptions{}); {
	case apierrors.IsNotFound(err):
		p.Say("There is no pause of the whole cluster.")
	case err != nil:
		return fmt.Errorf("removing the pause record: %w", err)
	default:
		p.Say("Resumed. " + resumed)
	}
	p.confirm(p.AwaitPause(ctx, records.Pause{}))
	if report, err := p.Read(ctx); err == nil {
		p.sayStanding(report.ScopedPauses)
	}
	return nil
}

// plainPause returns the zero Pause if it cannot be read: that must not keep an operator from pausing.
func (p *Pauser) plainPause(ctx context.Context) (pause records.Pause) {
	if record, err := p.records().Get(ctx, p.Home.PauseName(), metav1.GetOptions{}); err == nil {
		pause, _ = records.ReadPause(record, p.Clock.Now())
	}
	return pause
}

func (p *Pauser) sayReplaced(scope string, old, wanted records.Pause) {
	line := "Replaced the pause of " + describe(scope, old) + "."
	if earlier := old.Until.Sub(wanted.Until); earlier > 0 {
		line += fmt.Sprintf(" The new one ends %v sooner.", earlier)
	}
	p.Say(line)
}

func (p *Pauser) sayStanding(pauses []records.ScopedPause) {
	for _, pause := range pauses {
		p.Say("Still paused: " + describe(pause.Scope(), pause.Pause) + ".")
	}
}

// confirm only warns: the record is in place whatever the leader says.
func (p *Pauser) confirm(err error) {
	if err != nil {
		p.Warn("not confirmed: " + err.Error())
	}
}

func describe(scope string, pause records.Pause) string {
	text := fmt.Sprintf("%s until %s (%s)", scope, stamp(pause.Until), pause.Reason)
	if pause.By != "" {
		text += ", by " + pause.By
	}
	return text
}

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }
