// Package pause is the operator's side of a pause: it writes the pause, says what changed, and waits
// for the leader to confirm.
//
// A pause has a scope, which is a node, a label selector or the whole cluster. Only store.go knows
// that two different ConfigMaps hold them.
package pause

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/kcm"
)

// afterResume is what an operator should expect once a pause has ended.
const afterResume = "Any failover goes on at once. Overdue evictions start in about 20 s, node by node."

// nodesByScope has no nodes for the whole cluster, or for a scope whose nodes could not be read.
type nodesByScope map[status.Scope][]v1.Node

// Pauser starts and ends pauses, with the rights of whoever runs the command.
type Pauser struct {
	*status.Reader
	// Say and Warn each print one line. They must escape it, since it may hold text from the cluster.
	Say, Warn func(line string)
}

// Pause starts one pause for each scope, in the place of any that the scope has.
// The whole cluster, if it is given, must be the only scope. It fails if the pause can hold nothing.
func (p *Pauser) Pause(ctx context.Context, scopes []status.Scope, length time.Duration, reason string) error {
	matches, err := p.findNodes(ctx, scopes)
	if err != nil {
		return err
	}
	// This request comes first because any answer sets our clock to the cluster's, on which the pause ends.
	builtInPods := kcm.Read(ctx, p.Client)
	terms := records.Pause{Until: roundUpToSecond(p.Clock.Now().Add(length)), Reason: reason, By: p.Caller(ctx)}

	replaced, err := p.storeOf(scopes).put(ctx, scopes, terms)
	if err != nil {
		return err
	}
	reach := p.judgeReach(ctx, builtInPods, scopes, matches)
	if !reach.nothing {
		for _, scope := range scopes {
			p.Say(describeStart(scope, len(matches[scope]), terms.Until, reach.promise()))
		}
	}
	for _, old := range replaced {
		p.Say(describeReplacement(old, terms.Until))
	}
	for _, warning := range reach.warnings {
		p.Warn(warning)
	}
	if reach.nothing {
		return errHoldsNothing
	}
	p.confirm(ctx, scopes, terms.Until)
	return nil
}

// Resume ends the pause of each scope, and names the pauses that remain, since one of those may cover
// the same nodes. The whole cluster, if it is given, must be the only scope.
func (p *Pauser) Resume(ctx context.Context, scopes []status.Scope) error {
	ended, err := p.storeOf(scopes).remove(ctx, scopes)
	if err != nil {
		return err
	}
	for _, scope := range scopes {
		if slices.Contains(ended, scope) {
			p.Say(describeEnd(scope))
		} else {
			p.Say(fmt.Sprintf("There is no pause of %s.", scope))
		}
	}
	p.confirm(ctx, scopes, time.Time{})

	// The pauses have ended, so a failure to list the others is no failure of the command.
	if report, err := p.Read(ctx); err == nil {
		for _, remaining := range report.Pauses() {
			p.Say("Still paused: " + describe(remaining) + ".")
		}
	}
	return nil
}

// findNodes returns the nodes that each scope but the whole cluster has now, and refuses a misspelt node.
// A request that fails is ignored: it must not keep an operator from pausing.
func (p *Pauser) findNodes(ctx context.Context, scopes []status.Scope) (nodesByScope, error) {
	nodes := p.Client.CoreV1().Nodes()
	matches := nodesByScope{}
	for _, scope := range scopes {
		switch {
		case scope.Node != "":
			node, err := nodes.Get(ctx, scope.Node, metav1.GetOptions{})
			if apierrors.IsNotFound(err) {
				return nil, fmt.Errorf("nothing is paused: there is no node %s", scope.Node)
			}
			if err == nil {
				matches[scope] = []v1.Node{*node}
			}
		case scope.Selector != "":
			list, err := nodes.List(ctx, metav1.ListOptions{LabelSelector: scope.Selector, ResourceVersion: "0"})
			if err != nil {
				continue
			}
			if len(list.Items) == 0 {
				p.Warn("no node matches " + scope.Selector + " at present")
			}
			matches[scope] = list.Items
		}
	}
	return matches, nil
}

// confirm waits for the leader to show the change. It only warns, since the record is written whatever
// the leader says.
func (p *Pauser) confirm(ctx context.Context, scopes []status.Scope, until time.Time) {
	if err := p.AwaitPauses(ctx, scopes, until); err != nil {
		p.Warn("not confirmed: " + err.Error())
	}
}

// roundUpToSecond keeps a pause from being shorter than was asked: its record has whole seconds.
func roundUpToSecond(t time.Time) time.Time {
	return t.Add(time.Second - 1).Truncate(time.Second).UTC()
}

func describeStart(scope status.Scope, matchingNodes int, until time.Time, promise string) string {
	if scope == status.WholeCluster {
		return fmt.Sprintf("Paused until %s: %s.", formatTime(until), promise)
	}
	what := scope.String()
	if scope.Selector != "" && matchingNodes > 0 {
		what += fmt.Sprintf(" (matching nodes: %d)", matchingNodes)
	}
	return fmt.Sprintf("Paused %s until %s: %s there.", what, formatTime(until), promise)
}

func describeEnd(scope status.Scope) string {
	if scope == status.WholeCluster {
		return "Resumed. " + afterResume
	}
	return fmt.Sprintf("Resumed %s. %s", scope, afterResume)
}

func describeReplacement(old status.Pause, newEnd time.Time) string {
	text := "Replaced the pause of " + describe(old) + "."
	if newEnd.Before(old.Until) {
		text += fmt.Sprintf(" The new one ends %v sooner.", old.Until.Sub(newEnd))
	}
	return text
}

func describe(pause status.Pause) string {
	text := fmt.Sprintf("%s until %s (%s)", pause.Scope, formatTime(pause.Until), pause.Reason)
	if pause.By != "" {
		text += ", by " + pause.By
	}
	return text
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
