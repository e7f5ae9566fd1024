// Package policystatus counts the nodes of each policy, judges whether it can work, and keeps its status.
package policystatus

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

const (
	tallyPeriod = 2 * time.Second
	// restPerNode sets a longer period in a large cluster, since a tally visits every node.
	restPerNode = 1500 * time.Microsecond
	// rewriteAfter is how long a status that we sent may take to be read back, or stay refused.
	rewriteAfter = 10 * time.Second
	// fewestRenewals is how many a grace period must have room for.
	fewestRenewals = 3
)

// Tracker is the policies as last read, each with the status that it should have.
type Tracker struct {
	settings  *policy.ManagerSettings
	policySet *policy.Set
	entries   []*entry
	nextTally time.Time
	// pending says that a status may be out of date.
	writing, pending bool
}

type entry struct {
	policy       *api.NodeLifecyclePolicy
	wanted, sent api.Status
	sentAt       time.Time
	// slowest is the longest renewal interval among its nodes.
	slowest time.Duration
}

// NewTracker returns a Roster without policies.
func NewTracker(settings *policy.ManagerSettings, book *policy.Set) *Tracker {
	return &Tracker{settings: settings, policySet: book}
}

// Set replaces the policies.
func (r *Tracker) Set(policies []api.NodeLifecyclePolicy) {
	before := r.entries
	r.entries, r.nextTally, r.pending = nil, time.Time{}, false
	for i := range policies {
		e := &entry{}
		if j := slices.IndexFunc(before, func(e *entry) bool { return e.policy.UID == policies[i].UID }); j >= 0 {
			e = before[j]
		}
		e.policy, r.entries = &policies[i], append(r.entries, e)
	}
}

// Tally works out each status if that is due, and reports whether any has changed.
func (r *Tracker) Tally(nodes iter.Seq[*cache.NodeInfo], now time.Time) (changed bool) {
	if len(r.entries) == 0 || now.Before(r.nextTally) {
		return false
	}
	var rest time.Duration
	counts := make(map[string]*entry, len(r.entries))
	for _, e := range r.entries {
		counts[e.policy.Name] = &entry{}
	}
	for n := range nodes {
		rest += restPerNode
		if count := counts[n.Settings.Policy]; count != nil {
			if count.wanted.Nodes++; n.Lease != nil {
				count.slowest = max(count.slowest, n.Lease.Interval)
			}
		}
		for _, name := range n.Outranked {
			counts[name].wanted.LostNodes++
		}
	}
	r.nextTally, r.pending = now.Add(max(tallyPeriod, rest)), true
	for _, e := range r.entries {
		count := counts[e.policy.Name]
		wanted := count.wanted
		wanted.ObservedGeneration, wanted.Conditions = e.policy.Generation, slices.Clone(e.wanted.Conditions)
		if wanted.Conditions == nil {
			wanted.Conditions = slices.Clone(e.policy.Status.Conditions)
		}
		condition := r.workable(e.policy, count.slowest)
		condition.LastTransitionTime = metav1.NewTime(now.Truncate(time.Second))
		meta.SetStatusCondition(&wanted.Conditions, condition)
		changed, e.wanted = changed || !same(wanted, e.wanted), wanted
	}
	return changed
}

func (r *Tracker) workable(p *api.NodeLifecyclePolicy, slowest time.Duration) metav1.Condition {
	c, spec := metav1.Condition{Type: api.Workable, Status: metav1.ConditionFalse, ObservedGeneration: p.Generation}, &p.Spec
	drains := spec.DegradedAction == "Evict" || slices.ContainsFunc(spec.Conditions, func(rule api.ConditionRule) bool { return rule.Action == api.Drain })
	switch settings, invalid := r.policySet.Of(p.Name); {
	case invalid != nil:
		c.Reason, c.Message = api.ReasonInvalid, fmt.Sprintf("%.500v; its last usable version stands, if the leader has seen one", invalid)
	case settings.GracePeriod < fewestRenewals*slowest:
		c.Reason, c.Message = api.ReasonGracePeriodTooShort, fmt.Sprintf("the grace period of %v is below three renewals of a node that renews every %v", settings.GracePeriod, slowest)
	case !r.settings.TaintEviction && (drains || spec.PodEvictionTimeout != "" || spec.DisruptionBudgetWait != ""):
		c.Reason, c.Message = api.ReasonTaintEvictionOff, "the manager runs with --taint-eviction=false, so it neither times evictions nor drains"
	case spec.Fencing != nil && !r.settings.HasDevices:
		c.Reason, c.Message = api.ReasonNoFenceDevices, "the manager runs without --fence-devices, so it fences nothing, and the action Fence only taints"
	default:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, api.ReasonInForce, "the policy is in force"
	}
	return c
}

// same leaves the times out, which another leader may have set.
func same(a, b api.Status) bool {
	return a.Nodes == b.Nodes && a.LostNodes == b.LostNodes && a.ObservedGeneration == b.ObservedGeneration &&
		slices.EqualFunc(a.Conditions, b.Conditions, func(a, b metav1.Condition) bool {
			a.LastTransitionTime = b.LastTransitionTime
			return a == b
		})
}

// Next returns the write of a status that is out of date, or nil.
func (r *Tracker) Next(now time.Time) *action.Request {
	if r.writing || !r.pending {
		return nil
	}
	for _, e := range r.entries {
		// What we read may be older than what we sent.
		stored := e.policy.Status
		if now.Sub(e.sentAt) < rewriteAfter {
			stored = e.sent
		}
		if !same(e.wanted, stored) {
			e.sent, e.sentAt, r.writing = e.wanted, now, true
			return &action.Request{Kind: action.WritePolicyStatus, Policy: &api.NodeLifecyclePolicy{ObjectMeta: e.policy.ObjectMeta, Status: e.wanted}}
		}
	}
	r.pending = false
	return nil
}

// Done notes that a write has ended. If it failed, the status that we read back will say so.
func (r *Tracker) Done() { r.writing = false }

// Statuses returns the status that each policy should have, by its name.
func (r *Tracker) Statuses() map[string]api.Status {
	statuses := make(map[string]api.Status, len(r.entries))
	for _, e := range r.entries {
		statuses[e.policy.Name] = e.wanted
	}
	return statuses
}
