// Package policystatus counts the nodes of each policy, judges whether it can work, and keeps its status.
package policystatus

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/builtin"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

const (
	// A tally visits every node, so the rest between two grows with the cluster.
	shortestRest = 2 * time.Second
	restPerNode  = 1500 * time.Microsecond
	// rewriteAfter is how long a status that we sent may take to be read back, or stay refused.
	rewriteAfter = 10 * time.Second
	// fewestRenewals is how many Lease renewals a grace period must have room for.
	fewestRenewals = 3
)

// Tracker has the policies as last read, each with the status that it should have.
type Tracker struct {
	settings  *policy.ManagerSettings
	policySet *policy.Set
	builtIn   records.BuiltIn
	entries   []*entry
	nextTally time.Time
	// mayBeStale says that a stored status may be out of date, and writing that a write is in flight.
	mayBeStale, writing bool
}

type entry struct {
	policy       *api.NodeLifecyclePolicy
	wanted, sent api.Status
	sentAt       time.Time
}

// Problem is a reason for which a policy cannot work. The zero value is none.
type Problem struct{ Reason, Message string }

// census is what a tally finds for one policy.
type census struct {
	nodes, lostNodes int32
	// slowestRenewal is the longest renewal interval among its nodes.
	slowestRenewal time.Duration
	// problem is what another controller has found.
	problem Problem
}

// NewTracker returns a Tracker without policies.
func NewTracker(settings *policy.ManagerSettings, policySet *policy.Set) *Tracker {
	return &Tracker{settings: settings, policySet: policySet}
}

// Set replaces the policies. Nothing is written until the next Tally, which is due at once.
func (t *Tracker) Set(policies []api.NodeLifecyclePolicy) {
	var entries []*entry
	for i := range policies {
		e := t.entryFor(policies[i].UID)
		e.policy = &policies[i]
		entries = append(entries, e)
	}
	t.entries = entries
	t.nextTally = time.Time{}
	t.mayBeStale = false
}

// SetBuiltIn takes in what is known of the built-in controllers. The next Tally is due at once.
func (t *Tracker) SetBuiltIn(verdict records.BuiltIn) {
	t.builtIn = verdict
	t.nextTally = time.Time{}
}

// entryFor returns a new entry unless the policy is known.
func (t *Tracker) entryFor(uid types.UID) *entry {
	for _, e := range t.entries {
		if e.policy.UID == uid {
			return e
		}
	}
	return &entry{}
}

// Tally works out each status if that is due, and reports whether any has changed.
// findProblems returns what another controller has against each policy.
func (t *Tracker) Tally(nodes iter.Seq[*cache.NodeInfo], findProblems func() map[string]Problem, now time.Time) bool {
	if len(t.entries) == 0 || now.Before(t.nextTally) {
		return false
	}
	censuses, total := t.count(nodes)
	t.nextTally = now.Add(max(shortestRest, time.Duration(total)*restPerNode))
	t.mayBeStale = true

	problems := findProblems()
	changed := false
	for _, e := range t.entries {
		censuses[e.policy.Name].problem = problems[e.policy.Name]
		wanted := t.statusOf(e, censuses[e.policy.Name], now)
		changed = changed || !same(wanted, e.wanted)
		e.wanted = wanted
	}
	return changed
}

// count returns the census of each policy by its name, and the number of all nodes.
func (t *Tracker) count(nodes iter.Seq[*cache.NodeInfo]) (map[string]*census, int) {
	censuses := make(map[string]*census, len(t.entries))
	for _, e := range t.entries {
		censuses[e.policy.Name] = &census{}
	}
	total := 0
	for n := range nodes {
		total++
		c, hasPolicy := censuses[n.Settings.Policy]
		if !hasPolicy {
			continue
		}
		c.nodes++
		if n.Lease != nil {
			c.slowestRenewal = max(c.slowestRenewal, n.Lease.Interval)
		}
		for _, name := range n.Outranked {
			censuses[name].lostNodes++
		}
	}
	return censuses, total
}

func (t *Tracker) statusOf(e *entry, c *census, now time.Time) api.Status {
	// The earlier condition keeps its time of transition unless its status changes.
	earlier := e.wanted.Conditions
	if earlier == nil {
		earlier = e.policy.Status.Conditions
	}
	status := api.Status{
		ObservedGeneration: e.policy.Generation,
		Nodes:              c.nodes,
		LostNodes:          c.lostNodes,
		Conditions:         slices.Clone(earlier),
	}
	workable := metav1.Condition{
		Type:               api.Workable,
		Status:             metav1.ConditionFalse,
		ObservedGeneration: e.policy.Generation,
		LastTransitionTime: metav1.NewTime(now.Truncate(time.Second)),
	}
	workable.Reason, workable.Message = t.judge(e.policy, c)
	if workable.Reason == api.ReasonInForce {
		workable.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&status.Conditions, workable)
	return status
}

// judge says whether a policy can work as written.
func (t *Tracker) judge(p *api.NodeLifecyclePolicy, c *census) (reason, message string) {
	settings, invalid := t.policySet.Of(p.Name)
	defeated, inDoubt := builtin.PolicyDefeats(&p.Spec, t.builtIn.Timing).Under(t.builtIn)
	switch {
	case invalid != nil:
		return api.ReasonInvalid, fmt.Sprintf("no pod is evicted from the nodes that it may select: %v", invalid)
	case settings.GracePeriod < fewestRenewals*c.slowestRenewal:
		return api.ReasonGracePeriodTooShort, fmt.Sprintf(
			"the grace period of %v is below three renewals of a node that renews every %v",
			settings.GracePeriod, c.slowestRenewal)
	case needsTaintEviction(&p.Spec) && !t.settings.TaintEviction:
		return api.ReasonTaintEvictionOff,
			"the manager runs with --taint-eviction=false, so it neither evicts nor drains"
	case p.Spec.Fencing != nil && p.Spec.Fencing.Watchdog == nil && !t.settings.HasDevices:
		return api.ReasonNoFenceDevices,
			"the manager runs without --fence-devices, so it fences nothing, and the action Fence only taints"
	case c.problem.Reason != "":
		return c.problem.Reason, c.problem.Message
	case len(defeated) > 0:
		return api.ReasonBuiltInController, fmt.Sprintf("kube-controller-manager overrides %s; the rest is in force (%s)",
			strings.Join(defeated, ", "), builtin.Describe(t.builtIn))
	case len(inDoubt) > 0:
		return api.ReasonInForce, fmt.Sprintf("the policy is in force, but it is unknown whether the built-in "+
			"controller runs, which would override %s; set --built-in-controller", strings.Join(inDoubt, ", "))
	}
	return api.ReasonInForce, "the policy is in force"
}

func needsTaintEviction(spec *api.Spec) bool {
	timesEvictions := spec.PodEvictionTimeout != "" || spec.DisruptionBudgetWait != ""
	drains := func(rule api.ConditionRule) bool { return rule.Action == api.Drain }
	evicts := timesEvictions || spec.DegradedAction == api.DegradedEvict
	return evicts || spec.Repair != nil || slices.ContainsFunc(spec.Conditions, drains)
}

// same compares two statuses but for their times, which another leader may have set.
func same(a, b api.Status) bool {
	sameCondition := func(a, b metav1.Condition) bool {
		a.LastTransitionTime = b.LastTransitionTime
		return a == b
	}
	return a.Nodes == b.Nodes &&
		a.LostNodes == b.LostNodes &&
		a.ObservedGeneration == b.ObservedGeneration &&
		slices.EqualFunc(a.Conditions, b.Conditions, sameCondition)
}

// Next returns the write of a status that is out of date, or nil.
func (t *Tracker) Next(now time.Time) *action.Request {
	if t.writing || !t.mayBeStale {
		return nil
	}
	for _, e := range t.entries {
		if same(e.wanted, e.stored(now)) {
			continue
		}
		e.sent = e.wanted
		e.sentAt = now
		t.writing = true
		written := &api.NodeLifecyclePolicy{ObjectMeta: e.policy.ObjectMeta, Status: e.wanted}
		return &action.Request{Kind: action.WritePolicyStatus, Body: action.PolicyStatusWrite{Policy: written}}
	}
	t.mayBeStale = false
	return nil
}

// stored returns the status that the API server has. For a while after a write, what we read may be older.
func (e *entry) stored(now time.Time) api.Status {
	if now.Sub(e.sentAt) < rewriteAfter {
		return e.sent
	}
	return e.policy.Status
}

// Done notes that a write has ended. If it failed, the status that we read back will say so.
func (t *Tracker) Done() { t.writing = false }

// Statuses returns the status that each policy should have, by its name.
func (t *Tracker) Statuses() map[string]api.Status {
	statuses := make(map[string]api.Status, len(t.entries))
	for _, e := range t.entries {
		statuses[e.policy.Name] = e.wanted
	}
	return statuses
}
