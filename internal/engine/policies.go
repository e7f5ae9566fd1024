package engine

import (
	"strconv"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Policies takes in one read of the policies.
func (e *Engine) Policies(now time.Time, read kube.Policies) {
	e.monitor.SetTime(now)
	first := !e.holds.Policies.Read()
	e.holds.Policies.Take(read.Err)
	if read.Err != nil {
		return
	}
	e.policyStatus.Set(read.Items)
	changed := e.cache.SetPolicies(read.Items, first, e.monitor.Now())
	if changed {
		e.emit(journal.Transition{Kind: journal.PoliciesChanged, Detail: strconv.Itoa(len(read.Items))})
		e.monitor.SetShortestGrace(e.policySet.ShortestGrace())
		e.publisher.changed = true
	}
	if first {
		// Until now nobody could tell which of our own taints a node should have.
		e.enqueueAll(e.nodes)
	}
}

func (e *Engine) tallyPolicies() {
	if !e.leading() {
		return
	}
	changed := e.policyStatus.Tally(e.cache.Nodes(), e.fencer.PolicyProblems, e.monitor.Now())
	if changed {
		e.publisher.changed = true
	}
}

func (e *Engine) nextPolicyStatus() *action.Request {
	if e.settings.DryRun {
		return nil
	}
	return e.policyStatus.Next(e.monitor.Now())
}

func (e *Engine) describePolicies() []records.Policy {
	policies := e.policySet.Policies()
	statuses := e.policyStatus.Statuses()
	for i := range policies {
		policies[i].Nodes = int(statuses[policies[i].Name].Nodes)
	}
	return policies
}
