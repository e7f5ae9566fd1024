// Package policy says which settings apply: those of the whole manager, and those of each node.
//
// A node's settings are the flags with at most one NodeLifecyclePolicy laid over them. Validate alone decides
// whether a policy is valid, and a Set finds the policy of each node.
package policy

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
)

// ManagerSettings are the settings of one process. They are fixed for its life.
type ManagerSettings struct {
	records.Settings
	Identity, Version string
	// Host is the name of the node or machine that the process runs on.
	Host string
	// HasDevices says that the process has a device file.
	HasDevices bool
	// RetryPeriod is how often a leader renews its Lease; 0 without an election.
	RetryPeriod time.Duration
	DryRun      bool
	// Freshness is how long a read may stand for the present.
	Freshness time.Duration
}

// RunsOn reports whether the process runs on a node. It errs towards yes, because either name may have a domain
// that the other lacks.
func (m *ManagerSettings) RunsOn(node string) bool {
	if m.Host == "" || node == "" {
		return false
	}
	hostName := strings.ToLower(m.Host) + "."
	nodeName := strings.ToLower(node) + "."
	return strings.HasPrefix(hostName, nodeName) || strings.HasPrefix(nodeName, hostName)
}

// NodeSettings are the settings that may differ from node to node. The nodes of a policy share one value, which
// never changes: other settings have another address.
type NodeSettings struct {
	// Policy is the name of the policy that the settings come from; empty if all come from the flags.
	Policy string
	// Invalid says what is wrong with that policy, if anything. The other fields then come from the flags, and
	// the node is held.
	Invalid string

	GracePeriod, StartupGracePeriod time.Duration
	Eviction                        eviction.Policy
	// BudgetWait is how long a PodDisruptionBudget may refuse an eviction that is due.
	BudgetWait time.Duration
	Degraded   DegradedAction
	// EvictionRate is that of the policy's own queue in each zone. It is nil if its nodes use the zone's queue.
	EvictionRate  *float64
	KeepPodsReady bool
	// ExcludeDisruption leaves the node out of the zones' brakes and of mass silence.
	ExcludeDisruption  bool
	KubeletAnswersHold time.Duration
	Rules              []Rule
	MaxAffected        intstr.IntOrString
	// Fencing and Repair are nil unless the policy has them.
	Fencing *Fencing
	Repair  *Repair
}

// UsesDevices reports whether the node's fence devices are asked.
func (n *NodeSettings) UsesDevices() bool { return n.Fencing != nil || n.Repair.Reboots() }

// PowerLimits returns Fencing, or else its defaults, which bind a repair too.
func (n *NodeSettings) PowerLimits() *Fencing { return cmp.Or(n.Fencing, defaultFencing) }

// PowersOff reports whether the node's machine may be switched off.
func (n *NodeSettings) PowersOff() bool { return n.Fencing != nil && n.Fencing.PowerOff }

// MostAffected returns MaxAffected as a count, for a policy with so many nodes.
func (n *NodeSettings) MostAffected(nodes int) int {
	most, _ := intstr.GetScaledValueFromIntOrPercent(&n.MaxAffected, nodes, false) // Validate has checked the form.
	return max(most, 1)
}

// DegradedAction is what is done with a degraded node. Each action includes the ones before it.
type DegradedAction uint8

// The actions.
const (
	None DegradedAction = iota
	Report
	Taint
	Evict
)

// String returns the action as a policy spells it.
func (a DegradedAction) String() string { return [...]string{"None", "Report", "Taint", "Evict"}[a] }

// Fencing is what may be done with a node's devices. The fields are those of api.Fencing.
type Fencing struct {
	PowerOff, PowerOn bool
	After             time.Duration
	MaxAtOnce         int
	MaintenanceGrace  time.Duration
	MaxSilentTogether int
	// Watchdog is nil unless the policy asks for one.
	Watchdog     *Watchdog
	ControlPlane bool
}

// longestRecovery bounds how long a healed node stays tainted, however slow its rule is to act.
const longestRecovery = 5 * time.Minute

// Rule acts on a node condition that has lasted for some time. Every rule taints the node.
type Rule struct {
	kube.Condition
	For                  time.Duration
	Drain, Fence, Repair bool
}

// Recovery returns how long the rule's condition must be healthy before the taint goes.
func (r *Rule) Recovery() time.Duration { return min(r.For, longestRecovery) }
