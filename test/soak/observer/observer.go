// Package observer judges a node lifecycle controller by the writes that a
// cluster accepted. It imports nothing from the product, so that one mistake
// cannot hide in both.
//
// The order of writes is exact, but their times are known only within bounds.
// Every check takes the bound that favours the controller: a slow machine can
// hide a violation, but does not invent one.
//
// Observe is given each write. The test also says what it does itself, such as a
// pause, a change of policy or a loss of power, and passes on what reaches a BMC.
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

	// ownDeletes and removedTaints are what the test itself has announced.
	ownDeletes    sets.Set[types.UID]
	removedTaints sets.Set[taintID]
	// seenTaints has every foreign taint so far. None may appear twice.
	seenTaints sets.Set[taintID]
	holds      []hold
	// outageSince is zero unless the API server was stopped and has taken no write since.
	outageSince, outageEnded time.Time

	// policies has every set so far, oldest first.
	policies     []policySet
	scopedPauses []*scopedPause
	hindrances   []*hindrance
	// lastStart is when a manager last started.
	lastStart time.Time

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
	inOutage := !o.outageSince.IsZero()
	if inOutage && sent.After(o.outageSince) {
		o.outageSince = time.Time{}
		o.outageEnded = sent
	}
	if lease.Namespace != corev1.NamespaceNodeLease {
		return
	}
	node := o.node(lease.Name)
	if !sent.Equal(node.renewTime) {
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
	violation := Violation{Check: check, At: o.now.latest, Detail: fmt.Sprintf(format, args...)}
	o.violations = append(o.violations, violation)
}

// decidedSince is the earliest time at which the write being judged may have been decided.
func (o *Observer) decidedSince() time.Time { return o.now.earliest.Add(-o.rules.InFlight) }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
