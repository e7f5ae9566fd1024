package fencing

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
)

// remediationTidier annotates and deletes the objects of steps that have ended, one at a time.
type remediationTidier struct {
	inFlight bool
	retries  map[string]*backoff
}

// saveRemediation has a remediation's state written.
func (c *Controller) saveRemediation(remediation records.Remediation) {
	if c.store.record.Remediations[remediation.ID] != remediation {
		c.store.record.Remediations[remediation.ID] = remediation
		c.store.changed = true
	}
}

// discardRemediationsOf has all objects deleted that we have created for a node.
func (c *Controller) discardRemediationsOf(node string) {
	for _, remediation := range c.store.record.Remediations {
		if remediation.Node == node {
			remediation.State = records.RemediationUnwanted
			c.saveRemediation(remediation)
		}
	}
}

// tidyRemediations starts the next request that is due.
func (c *Controller) tidyRemediations() {
	all := c.store.record.Remediations
	if len(all) == 0 || c.tidier.inFlight {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(all)) {
		state := all[id].State
		hasWork := state == records.RemediationTimedOut || state == records.RemediationUnwanted
		// Until the step's end is stored, a later leader would go on with the step, and need its object.
		stored := c.store.saved.Remediations[id].State == state
		retry := c.tidier.retries[id]
		if hasWork && stored && (retry == nil || !retry.waiting(c.now())) {
			c.tidy(all[id])
			return
		}
	}
}

func (c *Controller) tidy(remediation records.Remediation) {
	c.tidier.inFlight = true
	c.start(&engine.Job{
		Name: JobTidyRemediation,
		Node: remediation.Node,
		Do: func(ctx context.Context) error {
			if remediation.State == records.RemediationTimedOut {
				return c.backend.StopRemediation(ctx, remediation)
			}
			return c.backend.DeleteRemediation(ctx, remediation)
		},
		Done: func(err error) {
			c.tidier.inFlight = false
			c.tidied(remediation, err)
		},
	})
}

func (c *Controller) tidied(remediation records.Remediation, err error) {
	id := remediation.ID
	if err != nil {
		retry := cmp.Or(c.tidier.retries[id], &backoff{})
		retry.record(err, c.now())
		c.tidier.retries[id] = retry
		c.StatusChanged()
		return
	}
	delete(c.tidier.retries, id)
	if c.store.record.Remediations[id] != remediation {
		return
	}
	if remediation.State == records.RemediationTimedOut {
		remediation.State = records.RemediationStopped
		c.saveRemediation(remediation)
		return
	}
	delete(c.store.record.Remediations, id)
	c.store.changed = true
}

// remediationProblems names the objects that we cannot annotate or delete.
func (c *Controller) remediationProblems() []string {
	var problems []string
	for _, id := range slices.Sorted(maps.Keys(c.tidier.retries)) {
		if retry := c.tidier.retries[id]; retry.failures >= failuresWorthTelling {
			node := c.store.record.Remediations[id].Node
			problems = append(problems, fmt.Sprintf("the remediation of %s cannot be ended: %v", node, retry.err))
		}
	}
	return problems
}
