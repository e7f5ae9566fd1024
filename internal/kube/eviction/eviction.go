// Package eviction computes when a pod must leave a node that has NoExecute taints.
//
// Each such taint has a Clock, which says from when it counts. A pod's Deadline is that time, or the pod's arrival if
// that is later, plus its tolerationSeconds. The two lifecycle taints, not-ready and unreachable, count from their
// timeAdded, so every process arrives at the same deadlines and a restart moves none. Other taints count from when we
// first saw them.
//
// One lifecycle taint is swapped for the other when Ready goes between False and Unknown. That starts the count again
// only for a pod that tolerates the two for different times.
package eviction

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

const (
	// AdmissionTimeout is the toleration that the DefaultTolerationSeconds plugin gives a pod that has none.
	AdmissionTimeout = admissionSeconds * time.Second
	admissionSeconds = 300
	// Forever is the length of a toleration that does not end.
	Forever = 200 * 365 * 24 * time.Hour
)

// Clock is a NoExecute taint and the time from which it counts.
type Clock struct {
	Taint v1.Taint  `json:"taint"`
	Since time.Time `json:"since"`
	// Swapped is when a lifecycle taint last replaced the other one.
	Swapped time.Time `json:"swapped,omitzero"`

	// swappedAt is the text of the node's annotation about the swap, as last seen.
	swappedAt string
}

// Clocks returns the clocks of a node's NoExecute taints as seen now. Those that
// ran before keep their start.
func Clocks(before []Clock, n *kube.Node, now time.Time) []Clock {
	var clocks []Clock
	for _, taint := range n.Taints {
		if taint.Effect == v1.TaintEffectNoExecute {
			clocks = append(clocks, clockOf(before, taint, n.Annotations[kube.SwappedAtAnnotation], now))
		}
	}
	return clocks
}

func clockOf(before []Clock, taint v1.Taint, swappedAt string, now time.Time) Clock {
	if taints.IsLifecycle(taint) {
		return lifecycleClock(before, taint, swappedAt, now)
	}
	clock := Clock{Taint: taint, Since: now}
	for _, old := range before {
		// The taint's owner may rewrite its value or its timeAdded as often as it likes.
		if old.Taint.Key == taint.Key {
			clock.Since = old.Since
		}
	}
	return clock
}

func lifecycleClock(before []Clock, taint v1.Taint, swappedAt string, now time.Time) Clock {
	clock := Clock{Taint: taint, Since: now, swappedAt: swappedAt}
	if taint.TimeAdded != nil {
		clock.Since = kube.NotBefore(taint.TimeAdded.Time, now)
	}
	if swappedAt != "" {
		// An unreadable annotation gives the zero time, and so counts from now.
		annotated, _ := time.Parse(time.RFC3339, swappedAt)
		clock.Swapped = kube.NotBefore(annotated, now)
	}
	for _, old := range before {
		// A swap keeps timeAdded, so another timeAdded means that the taint came off and on again.
		sameOutage := taints.IsLifecycle(old.Taint) && old.Taint.TimeAdded.Equal(taint.TimeAdded)
		if !sameOutage {
			continue
		}
		clock.Since = old.Since
		annotationChanged := old.swappedAt != swappedAt
		sameTaint := old.Taint.Key == taint.Key && old.Taint.Value == taint.Value
		if sameTaint {
			// A swap there and back while the watch was down shows only in the annotation.
			if annotationChanged && swappedAt != "" {
				old.Swapped = clock.Swapped
			}
			old.swappedAt = swappedAt
			return old
		}
		if !annotationChanged {
			// Somebody swapped the taints without annotating the node.
			clock.Swapped = now
		}
	}
	return clock
}

// Deadline is when one taint evicts one pod. The zero value means never.
type Deadline struct {
	At    time.Time
	Taint *v1.Taint
	// Toleration is the one that sets the time, or nil if none matches.
	Toleration *v1.Toleration
	// Allowed is for how long the pod tolerates the taint.
	Allowed time.Duration
	// origin is the Origin of the Policy.
	origin string
}

// Set reports whether there is a deadline.
func (d Deadline) Set() bool { return d.Taint != nil }

// Due reports whether the deadline has come.
func (d Deadline) Due(now time.Time) bool { return d.Set() && !d.At.After(now) }

// Why names the taint and the toleration behind a deadline.
func (d Deadline) Why() string {
	if d.Toleration == nil {
		return "does not tolerate " + d.Taint.ToString()
	}
	why := fmt.Sprintf("tolerates %s for %v", d.Taint.ToString(), d.Allowed)
	overridden := *d.Toleration.TolerationSeconds == admissionSeconds && d.Allowed != AdmissionTimeout
	if !overridden {
		return why
	}
	if d.origin == "" {
		return why + " (--pod-eviction-timeout)"
	}
	return why + " (" + d.origin + ")"
}

// Earlier returns the deadline that comes first.
func Earlier(a, b Deadline) Deadline {
	if !a.Set() {
		return b
	}
	if b.Set() && b.At.Before(a.At) {
		return b
	}
	return a
}

// Policy turns tolerations into deadlines.
type Policy struct {
	// DefaultTimeout stands in for the tolerations that admission adds.
	DefaultTimeout time.Duration
	// Origin says where DefaultTimeout comes from. It is empty for the flag.
	Origin string
}

// Deadlines returns a pod's first deadline under the two lifecycle taints, and its first under all others.
// ready is the node's Ready status, and arrived is when the pod came to the node.
func (p Policy) Deadlines(
	clocks []Clock,
	ready v1.ConditionStatus,
	tolerations []v1.Toleration,
	arrived time.Time,
) (lifecycle, other Deadline) {
	for i := range clocks {
		clock := &clocks[i]
		start := kube.Later(clock.Since, arrived)
		if taints.IsLifecycle(clock.Taint) {
			lifecycle = Earlier(lifecycle, p.lifecycleDeadline(clock, ready, tolerations, start))
		} else {
			other = Earlier(other, p.deadline(&clock.Taint, tolerations, start))
		}
	}
	return lifecycle, other
}

func (p Policy) lifecycleDeadline(
	clock *Clock,
	ready v1.ConditionStatus,
	tolerations []v1.Toleration,
	start time.Time,
) Deadline {
	if ready == v1.ConditionTrue {
		// The taint is about to come off.
		return Deadline{}
	}
	opposite := v1.Taint{Key: taints.Opposite(clock.Taint.Key), Effect: v1.TaintEffectNoExecute}
	allowed := p.allowedBy(FirstToleration(tolerations, &clock.Taint))
	allowedOpposite := p.allowedBy(FirstToleration(tolerations, &opposite))
	if allowed == allowedOpposite {
		return p.deadline(&clock.Taint, tolerations, start)
	}
	if taints.LifecycleKey(ready) == opposite.Key {
		// The swap that is about to happen will start this pod's count again.
		return Deadline{}
	}
	return p.deadline(&clock.Taint, tolerations, kube.Later(start, clock.Swapped))
}

func (p Policy) deadline(taint *v1.Taint, tolerations []v1.Toleration, start time.Time) Deadline {
	toleration := FirstToleration(tolerations, taint)
	allowed := p.allowedBy(toleration)
	if allowed >= Forever {
		return Deadline{}
	}
	return Deadline{At: start.Add(allowed), Taint: taint, Toleration: toleration, Allowed: allowed, origin: p.Origin}
}

// allowedBy returns for how long a toleration lets its pod stay. Nil stands for no toleration.
func (p Policy) allowedBy(toleration *v1.Toleration) time.Duration {
	if toleration == nil {
		return 0
	}
	seconds := toleration.TolerationSeconds
	if seconds == nil || *seconds >= int64(Forever/time.Second) {
		return Forever
	}
	if addedByAdmission(toleration) {
		return p.DefaultTimeout
	}
	return time.Duration(max(*seconds, 0)) * time.Second
}

// addedByAdmission reports whether a toleration with a time limit looks like one from DefaultTolerationSeconds.
func addedByAdmission(toleration *v1.Toleration) bool {
	forLifecycleTaint := taints.IsLifecycle(v1.Taint{Key: toleration.Key, Effect: toleration.Effect})
	anyValue := toleration.Operator == v1.TolerationOpExists
	return forLifecycleTaint && anyValue && *toleration.TolerationSeconds == admissionSeconds
}

// FirstToleration returns the toleration that applies to a taint, or nil.
func FirstToleration(tolerations []v1.Toleration, taint *v1.Taint) *v1.Toleration {
	// A value that Lt or Gt cannot compare is simply no match, so what is logged about it is discarded.
	var discard klog.Logger
	const compareNumbers = true
	for i := range tolerations {
		if tolerations[i].ToleratesTaint(discard, taint, compareNumbers) {
			return &tolerations[i]
		}
	}
	return nil
}
