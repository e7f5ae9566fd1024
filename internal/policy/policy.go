// Package policy says which settings apply: those of the whole manager, and those of each node.
package policy

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

// Manager is the settings of one process. They are fixed for its life.
type Manager struct {
	records.Settings
	Identity, Version string
	// RetryPeriod is how often a leader renews its Lease; 0 without an election.
	RetryPeriod time.Duration
	DryRun      bool
	// Freshness is how long a read may stand for the present.
	Freshness time.Duration
}

// DegradedAction is what is done with a degraded node. Each includes the ones before it.
type DegradedAction uint8

// The actions.
const (
	Off DegradedAction = iota
	Report
	Taint
	Evict
)

// Node is the settings that may differ from node to node.
type Node struct {
	GracePeriod, StartupGracePeriod time.Duration
	Eviction                        eviction.Policy
	BudgetWait                      time.Duration
	Degraded                        DegradedAction
}

// Lookup returns the settings for a node, which are shared and never change.
type Lookup func(*cluster.Node) *Node

// FromFlags gives every node the same settings.
func FromFlags(flags records.Settings) Lookup {
	all := &Node{
		GracePeriod: flags.GracePeriod.Duration, StartupGracePeriod: flags.StartupGracePeriod.Duration,
		Eviction:   eviction.Policy{DefaultTimeout: flags.PodEvictionTimeout.Duration},
		BudgetWait: flags.DisruptionBudgetWait.Duration,
		Degraded:   map[string]DegradedAction{"report": Report, "taint": Taint, "evict": Evict}[flags.DegradedNodeAction],
	}
	return func(*cluster.Node) *Node { return all }
}
