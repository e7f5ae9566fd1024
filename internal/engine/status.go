package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
)

// longestFailure bounds the characters of an error in the status.
const longestFailure = 400

// Status describes the present, without the time of writing.
func (e *Engine) Status() *records.Status {
	status := &records.Status{
		Leader:            e.settings.Identity,
		Version:           e.settings.Version,
		Settings:          e.settings.Settings,
		Zones:             e.zones.Describe(),
		Holds:             e.holds.Active(),
		Warnings:          e.warnings(),
		BuiltIn:           e.builtIn.Verdict(),
		Policies:          e.describePolicies(),
		HistoryProblem:    e.history.Problem(),
		ScopedPauses:      e.holds.Pauses.Scoped(),
		ReadsScopedPauses: e.holds.Pauses.ScopedReadable(),
	}
	e.fencer.Describe(status)
	status.Nodes, status.OmittedNodes = e.describeNodes()
	return status
}

// warnings returns what an operator should know of our own troubles.
func (e *Engine) warnings() []string {
	warnings := slices.Concat(e.holds.Pauses.Problems(), e.policySet.Problems())
	for _, problem := range []string{e.holds.Policies.Problem(), e.podWatch.Problem(), e.history.Problem()} {
		if problem != "" {
			warnings = append(warnings, problem)
		}
	}
	for resource := range kube.ResourceCount {
		if e.watchIsBehind(resource) {
			warnings = append(warnings, "the watch of "+resource.String()+" is behind, so the manager lists them instead")
		}
	}
	return warnings
}

func (e *Engine) watchIsBehind(resource kube.Resource) bool {
	if resource == kube.Pods {
		return e.podWatch.Stale()
	}
	return e.monitor.Stale(resource)
}

// describeNodes returns the nodes with which something is wrong, and how many more did not fit.
func (e *Engine) describeNodes() (nodes []records.TroubledNode, omitted int) {
	nodes = []records.TroubledNode{}
	taintTimes := e.zones.EstimateTaintTimes()
	for _, n := range byName(e.troubled) {
		view := e.viewOf(n)
		evidence := plan.Diagnose(&view, n.plan)
		if len(evidence.Signs) == 0 {
			continue
		}
		if len(nodes) == records.MostNodes {
			omitted++
			continue
		}
		nodes = append(nodes, e.describeNode(n, evidence, taintTimes[n.Name]))
	}
	return nodes, omitted
}

// describeNode takes the time at which the node is expected to get its NoExecute taint, if it waits for one.
func (e *Engine) describeNode(n *node, evidence plan.Evidence, taintTime time.Time) records.TroubledNode {
	next := e.besideBuiltIn(n, n.plan.NextStep())
	if next.Step == plan.AwaitTaintTurn {
		next.At = taintTime
	}
	described := records.TroubledNode{
		Name:       n.Name,
		Zone:       zones.DisplayName(n.Object.Zone),
		Ready:      string(cmp.Or(n.Object.Ready, "None")),
		Policy:     n.Settings.Policy,
		Saw:        evidence.String(),
		Signs:      evidence.Signs,
		Degraded:   e.degraded.Assessment(&n.badTime).Degraded,
		DrainTaint: n.plan.DrainTaint,
		Step:       string(next.Step),
		Next:       next.Words(),
		NextAt:     next.At.Round(time.Second),
		Held:       next.Held,
		Failure:    fmt.Sprintf("%.*s", longestFailure, n.plan.Failure),
		Clocks:     n.Clocks,
	}
	if n.Quiet() {
		heard, wasHeartbeat := n.Heard()
		described.SilentSince = heard.Round(time.Second)
		described.NeverHeard = !wasHeartbeat
	}
	return described
}
