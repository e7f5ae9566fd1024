package hold

import (
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
)

// Set is all holds.
type Set struct {
	// These holds also take in what is read from the cluster.
	Pauses   *Pauses
	Policies *Policies
	Handover *Handover

	monitor *reachability.Monitor
	all     []Hold
}

// NewSet returns the holds.
func NewSet(env Env) *Set {
	pauses := &Pauses{Env: env}
	policies := &Policies{Env: env}
	mass := &massSilence{Env: env}
	handover := &Handover{Env: env, pauses: pauses, mass: mass}

	// Where several holds apply, the first is the one that is named.
	all := []Hold{
		&clusterPaused{Env: env, record: &pauses.cluster},
		nodePaused{Env: env, record: &pauses.scoped},
		policies,
		invalidPolicy{},
		mass,
		handover,
		blindness{Env: env},
		newGrace{Env: env},
		kubeletReturning{Env: env},
		kubeletAnswers{Env: env},
		settingsChanged{Env: env},
		longerGrace{Env: env},
		podsUnknown{Env: env},
		&fullDisruption{Env: env},
	}
	return &Set{Pauses: pauses, Policies: policies, Handover: handover, monitor: env.Monitor, all: all}
}

// Update brings every hold up to date, and reports whether troubled nodes must be planned again.
func (s *Set) Update() bool {
	anyChanged := false
	for _, hold := range s.all {
		changed := hold.Update()
		anyChanged = anyChanged || changed
	}
	return anyChanged
}

// On returns what the holds mean for a node or, given nil, for the whole cluster.
func (s *Set) On(n *liveness.TrackedNode) Summary {
	var summary Summary
	for _, hold := range s.all {
		if !hold.Covers(n) {
			continue
		}
		if hold.Covers(nil) {
			summary.addClusterHold(hold.Stops(), hold.State(n))
		} else {
			summary.addNodeHold(hold.Stops(), hold.State(n), s.monitor.Now())
		}
	}
	return summary
}

// Active returns the holds that are on for the whole cluster, in the order of their causes.
func (s *Set) Active() []records.Hold {
	active := []records.Hold{}
	for _, hold := range s.all {
		if !hold.Covers(nil) {
			continue
		}
		if reason := hold.State(nil).Reason; reason != nil {
			active = append(active, *reason)
		}
	}
	slices.SortStableFunc(active, func(a, b records.Hold) int {
		return slices.Index(records.Causes, a.Cause) - slices.Index(records.Causes, b.Cause)
	})
	return active
}
