package observer

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Never is the PodEvictionTimeout that does not end.
const Never time.Duration = math.MaxInt64

// Label selects the nodes that carry it.
type Label struct{ Key, Value string }

func (l Label) String() string { return l.Key + "=" + l.Value }

func (l Label) selects(node nodeState) bool {
	value, has := node.Labels[l.Key]
	return has && value == l.Value
}

// Policy is a NodeLifecyclePolicy. A timing or rate left at its zero value comes from the Rules.
type Policy struct {
	Name     string
	Priority int32
	Selector Label

	Grace                            time.Duration
	PodEvictionTimeout, BudgetWait   *time.Duration
	EvictionRate                     float64
	KeepPodsReady, ExcludeDisruption bool
	Rule                             *ConditionRule
	Fencing                          FencingMode
	// Reboots is how many a repair may take. If there are any, the Rule starts one.
	Reboots int
}

// FencingMode is empty for a policy without fencing.
type FencingMode string

// The modes.
const (
	Observe  FencingMode = "Observe"
	PowerOff FencingMode = "PowerOff"
)

// ConditionRule taints a node whose condition has been True for some time.
type ConditionRule struct {
	Type        corev1.NodeConditionType
	For         time.Duration
	Drain       bool
	MaxAffected int
}

// policySet is all the policies of one time.
type policySet struct {
	policies []Policy
	// replaced is zero until the next set is known to be stored.
	replaced time.Time
}

// of returns the policy that a node follows, or an empty one.
func (s policySet) of(node nodeState) Policy {
	var best Policy
	for _, p := range s.policies {
		if !p.Selector.selects(node) {
			continue
		}
		if best.Name == "" || p.outranks(best) {
			best = p
		}
	}
	return best
}

// outranks goes by the higher priority, and then by the first name.
func (p Policy) outranks(other Policy) bool {
	if p.Priority != other.Priority {
		return p.Priority > other.Priority
	}
	return p.Name < other.Name
}

// WillApplyPolicy says that a policy is about to be created or edited. Call stored
// once that has succeeded, and before the next change.
func (o *Observer) WillApplyPolicy(p Policy) (stored func(time.Time)) {
	return o.willReplacePolicy(p.Name, p)
}

// WillDeletePolicy is WillApplyPolicy for a deletion.
func (o *Observer) WillDeletePolicy(name string) (stored func(time.Time)) {
	return o.willReplacePolicy(name)
}

func (o *Observer) willReplacePolicy(name string, with ...Policy) func(time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	last := len(o.policies) - 1
	others := slices.DeleteFunc(slices.Clone(o.policies[last].policies), func(p Policy) bool { return p.Name == name })
	o.policies = append(o.policies, policySet{policies: append(others, with...)})
	return func(now time.Time) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.policies[last].replaced = now
	}
}

// policiesSince returns the sets that may have been stored at t or later.
func (o *Observer) policiesSince(t time.Time) []policySet {
	// The newest set has not been replaced, so there always is a first.
	first := slices.IndexFunc(o.policies, func(s policySet) bool { return outlasts(s.replaced, t) })
	return o.policies[first:]
}
