package engine

import (
	"strconv"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/journal"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

// Policies takes in a look at the policies.
func (e *Engine) Policies(now time.Time, look cluster.Policies) {
	e.sight.SetTime(now)
	first := !e.holds.Policies.Read()
	if e.holds.Policies.Take(look.Err); look.Err != nil {
		return
	}
	e.roster.Set(look.Items)
	if e.inventory.SetPolicies(look.Items, first, e.sight.Now()) {
		e.emit(journal.Transition{Kind: journal.PoliciesChanged, Detail: strconv.Itoa(len(look.Items))})
		e.sight.SetShortestGrace(e.book.ShortestGrace())
		e.publisher.changed = true
	}
	if first {
		// Until now nobody could tell which of our own taints a node should have.
		e.touchAll(e.nodes)
	}
}

func (e *Engine) tallyPolicies() {
	if e.leading() && e.roster.Tally(e.inventory.Nodes(), e.sight.Now()) {
		e.publisher.changed = true
	}
}

func (e *Engine) nextPolicyStatus() *action.Request {
	if e.settings.DryRun {
		return nil
	}
	return e.roster.Next(e.sight.Now())
}

func (e *Engine) describePolicies() []records.Policy {
	policies, statuses := e.book.Policies(), e.roster.Statuses()
	for i := range policies {
		policies[i].Nodes = int(statuses[policies[i].Name].Nodes)
	}
	return policies
}
