package observer

import (
	"fmt"
	"time"
)

// Check names a promise that the observer verifies.
type Check string

// The checks.
const (
	LiveNodeMarked    Check = "live node marked"
	MarkedAfterBlind  Check = "node marked straight after an outage"
	LivePodMarked     Check = "pod marked on a live node"
	ReadyNodeTainted  Check = "ready node tainted"
	PodEarly          Check = "pod evicted early"
	PodWithoutCause   Check = "pod evicted without cause"
	PodForced         Check = "pod deleted by force"
	BudgetIgnored     Check = "disruption budget ignored"
	ForeignTaint      Check = "foreign taint changed"
	ZoneRate          Check = "zone over its rate"
	ZoneBrake         Check = "zone brake ignored"
	HoldIgnored       Check = "hold ignored"
	WronglyDegraded   Check = "healthy node degraded"
	DegradedCap       Check = "too many degraded taints"
	WronglyDrained    Check = "protected pod drained"
	KeptPodMarked     Check = "pod marked despite keepPodsReady"
	WronglyUnhealthy  Check = "unhealthy taint without cause"
	RecoveredEarly    Check = "unhealthy taint removed early"
	TooManyAffected   Check = "maxAffected exceeded"
	ReleasedWithPower Check = "node with power released"
	ReturnedEarly     Check = "out-of-service taint removed early"
	WronglySwitched   Check = "machine switched against the rules"

	RebootedUndrained  Check = "live node rebooted before it was drained"
	TooManyReboots     Check = "repair exceeded its attempts"
	MaintenanceIgnored Check = "node under maintenance repaired"
)

// Action names something that the controller did. Counts of them show what a run exercised.
type Action string

// The actions.
const (
	NodeMarked       Action = "nodes marked Unknown"
	NodeTainted      Action = "NoExecute taints added"
	TaintSwapped     Action = "NoExecute taints swapped"
	PodMarked        Action = "pods marked not ready"
	PodEvicted       Action = "pods evicted for a taint"
	BudgetWaitedOut  Action = "budgets waited out"
	NodeDegraded     Action = "nodes reported degraded"
	DegradedTaintSet Action = "degraded taints added"
	PodDrained       Action = "pods drained from degraded nodes"

	MarkedSooner        Action = "nodes marked sooner under a policy"
	TaintedInOwnQueue   Action = "NoExecute taints from a policy's queue"
	EvictedSooner       Action = "pods evicted sooner under a policy"
	PodKeptReady        Action = "pods kept ready by a policy"
	PodKeptByNever      Action = "pods kept by a timeout of Never"
	UnhealthyTaintSet   Action = "unhealthy taints added"
	PodDrainedByRule    Action = "pods drained by a condition rule"
	MarkedInScopedPause Action = "nodes marked under a scoped pause"

	NodeReleased Action = "nodes released on proof"
	PodReleased  Action = "pods deleted by force"
	SwitchedOff  Action = "machines switched off"
	SwitchedOn   Action = "machines switched on"
	NodeRebooted Action = "machines rebooted by a repair"
)

// Actions lists every Action.
var Actions = []Action{
	NodeMarked, NodeTainted, TaintSwapped, PodMarked, PodEvicted, BudgetWaitedOut,
	NodeDegraded, DegradedTaintSet, PodDrained,
	MarkedSooner, TaintedInOwnQueue, EvictedSooner, PodKeptReady, PodKeptByNever,
	UnhealthyTaintSet, PodDrainedByRule, MarkedInScopedPause,
	NodeReleased, PodReleased, SwitchedOff, SwitchedOn, NodeRebooted,
}

// Violation is one broken promise.
type Violation struct {
	Check  Check
	At     time.Time
	Detail string
}

func (v Violation) String() string {
	return fmt.Sprintf("%s %s: %s", clock(v.At), v.Check, v.Detail)
}

func clock(t time.Time) string { return t.Format("15:04:05.000") }
