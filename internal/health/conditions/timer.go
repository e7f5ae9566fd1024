package conditions

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// state is how a node's condition stands to a rule.
type state uint8

const (
	// neverFailed is a healthy condition that we have never seen otherwise, so it has nothing to recover from.
	neverFailed state = iota
	// failing is a condition with the rule's status.
	failing
	// unknown is a condition whose detector cannot tell, which is no sign of health.
	unknown
	// healthy is a condition with the opposite status, or one that was removed.
	healthy
)

// timer is the state of one condition, and since when it has lasted on our own clock.
type timer struct {
	state state
	since reachability.Stamp
}

// observe returns failing, unknown or healthy.
func observe(node *kube.Node, trouble kube.Condition) state {
	switch {
	case node.Has(trouble):
		return failing
	case node.Has(kube.Condition{Type: trouble.Type, Status: v1.ConditionUnknown}):
		return unknown
	}
	return healthy
}

// advance returns the timer after an observation. Every change of state starts the count again.
func (t timer) advance(observed state, now reachability.Stamp) timer {
	stillHealthy := t.state == neverFailed && observed == healthy
	if observed == t.state || stillHealthy {
		return t
	}
	return timer{state: observed, since: now}
}

// phase returns what one rule makes of a state that has lasted so long.
func (t timer) phase(rule *policy.Rule, lasted time.Duration, tainted bool) Phase {
	switch {
	case t.state == failing && lasted >= rule.For:
		return Holding
	case !tainted:
		return Clear
	case t.state == failing || t.state == unknown:
		return Unresolved
	case t.state == healthy && lasted < rule.Recovery():
		return Recovering
	}
	return Clear
}
