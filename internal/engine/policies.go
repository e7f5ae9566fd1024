package engine

import (
	"strconv"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Policies takes in a look at the policies.
func (e *Engine) Policies(now time.Time, look kube.Policies) {
	e.monitor.SetTime(now)
	first := !e.holds.Policies.Read()
	if e.holds.Policies.Take(look.Err); look.Err != nil {
		return
	}
	e.policyStatus.Set(look.Items)
	if e.cache.SetPolicies(look.Items, first, e.monitor.Now()) {
		e.emit(journal.Transition{Kind: journal.PoliciesChanged, Detail: strconv.Itoa(len(look.Items))})
		e.monitor.SetShortestGrace(e.policySet.ShortestGrace())
		e.publisher.changed = true
	}
	if first {
		// Until now nobody could tell which of our own taints a node should have.
		e.enqueueAll(e.nodes)
	}
}

func (e *Engine) tallyPolicies() {
	if e.leading() && e.policyStatus.Tally(e.cache.Nodes(), e.monitor.Now()) {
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
	policies, statuses := e.policySet.Policies(), e.policyStatus.Statuses()
	for i := range policies {
		policies[i].Nodes = int(statuses[policies[i].Name].Nodes)
	}
	return policies
}
