// Package observer judges a node lifecycle controller by the writes that a
// cluster accepted. It imports nothing from the product, so that one mistake
// cannot hide in both.
//
// The order of writes is exact, but their times are known only within bounds.
// Every check takes the bound that favours the controller: a slow machine can
// hide a violation, but does not invent one.
package observer

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Rules are the settings that the controller is held to where no Policy has others.
// Zones are taken to be small, so that a partly disrupted one has a rate of zero.
type Rules struct {
	Grace              time.Duration
	RenewInterval      time.Duration
	PodEvictionTimeout time.Duration
	BudgetWait         time.Duration
	DegradedWindow     time.Duration
	EvictionRate       float64
	UnhealthyShare     float64
	MassSilenceShare   float64
	// ChangeLag is how long a change of policies or labels may take to apply, unless it is Hindered.
	ChangeLag time.Duration
	// InFlight is how long a write may take from the look that justified it to its commit.
	InFlight time.Duration
	// Jitter is how much closer together two taints may land than they were sent.
	Jitter time.Duration
}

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
)

// Actions lists every Action.
var Actions = []Action{
	NodeMarked, NodeTainted, TaintSwapped, PodMarked, PodEvicted, BudgetWaitedOut, NodeDegraded, DegradedTaintSet, PodDrained,
	MarkedSooner, TaintedInOwnQueue, EvictedSooner, PodKeptReady, PodKeptByNever, UnhealthyTaintSet, PodDrainedByRule, MarkedInScopedPause,
	NodeReleased, PodReleased, SwitchedOff, SwitchedOn,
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

// moment bounds the time at which a write was committed.
type moment struct{ earliest, latest time.Time }

// Observer follows a cluster's history. It is safe for concurrent use.
type Observer struct {
	rules Rules

	mu sync.Mutex
	// now is the time of the write being judged.
	now   moment
	nodes map[string]*nodeHistory
	pods  map[types.UID]*corev1.Pod
	zones map[string]*zoneHistory

	ownDeletes    sets.Set[types.UID]
	removedTaints sets.Set[taintID]
	seenTaints    sets.Set[taintID]
	holds         []hold
	// outageSince is zero unless the API server was stopped and has taken no write since.
	outageSince, outageEnded time.Time

	// policies has every set so far, oldest first.
	policies     []policySet
	scopedPauses []*scopedPause
	hindrances   []*hindrance
	lastStart    time.Time

	violations []Violation
	actions    map[Action]int
}

// New returns an Observer of a cluster that has no nodes, pods or policies yet.
func New(rules Rules) *Observer {
	return &Observer{
		rules:         rules,
		nodes:         map[string]*nodeHistory{},
		pods:          map[types.UID]*corev1.Pod{},
		zones:         map[string]*zoneHistory{},
		policies:      []policySet{{}},
		ownDeletes:    sets.New[types.UID](),
		removedTaints: sets.New[taintID](),
		seenTaints:    sets.New[taintID](),
		actions:       map[Action]int{},
	}
}

// Observe judges the next write to a Node, Pod or Lease, which was committed no later than seen.
func (o *Observer) Observe(object runtime.Object, deleted bool, seen time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.now.latest = seen
	switch object := object.(type) {
	case *coordinationv1.Lease:
		if !deleted && object.Spec.RenewTime != nil {
			o.observeRenewal(object)
		}
	case *corev1.Node:
		o.observeNode(object, deleted)
	case *corev1.Pod:
		o.observePod(object, deleted)
	}
}

func (o *Observer) observeRenewal(lease *coordinationv1.Lease) {
	// All writers share this machine's clock and stamp a renewal before they
	// send it, so no later write can have been committed before that stamp.
	sent := lease.Spec.RenewTime.Time
	o.now.earliest = later(o.now.earliest, sent)
	if !o.outageSince.IsZero() && sent.After(o.outageSince) {
		o.outageSince, o.outageEnded = time.Time{}, sent
	}
	if lease.Namespace != corev1.NamespaceNodeLease {
		return
	}
	if node := o.node(lease.Name); !sent.Equal(node.renewTime) {
		node.renewTime = sent
		node.heartbeats = append(node.heartbeats, o.now)
	}
}

// APIServerAway says that the API server has been gone for two renewal
// intervals or more, and is about to be started again.
func (o *Observer) APIServerAway(now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.outageSince = now
}

// WillDeletePod says that the test itself is about to delete a pod.
func (o *Observer) WillDeletePod(uid types.UID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ownDeletes.Insert(uid)
}

// WillRemoveTaint says that a foreign taint's owner is about to remove it.
// Owners must give each taint that they add a value of its own.
func (o *Observer) WillRemoveTaint(taint corev1.Taint) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.removedTaints.Insert(idOf(taint))
}

// Violations returns every violation so far, oldest first.
func (o *Observer) Violations() []Violation {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.violations)
}

// Counts returns how often each Action was seen.
func (o *Observer) Counts() map[Action]int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.actions)
}

func (o *Observer) violate(check Check, format string, args ...any) {
	o.violations = append(o.violations, Violation{check, o.now.latest, fmt.Sprintf(format, args...)})
}

// decidedSince is the earliest time at which the write being judged may have been decided.
func (o *Observer) decidedSince() time.Time { return o.now.earliest.Add(-o.rules.InFlight) }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
