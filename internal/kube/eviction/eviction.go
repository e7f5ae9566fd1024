// Package eviction computes when a pod must leave a node with NoExecute taints.
// Deadlines follow from state, so that any process arrives at the same ones.
package eviction

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

const (
	// AdmissionTimeout is what admission gives a pod that says nothing itself.
	AdmissionTimeout = admissionSeconds * time.Second
	admissionSeconds = 300
	// Forever is an allowance that does not end.
	Forever = 200 * 365 * 24 * time.Hour
)

// Clock is a NoExecute taint and the time from which it counts.
type Clock struct {
	Taint v1.Taint  `json:"taint"`
	Since time.Time `json:"since"`
	// Swapped is when a lifecycle taint last replaced the other one.
	Swapped time.Time `json:"swapped,omitzero"`

	note string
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

func clockOf(before []Clock, taint v1.Taint, swapNote string, now time.Time) Clock {
	clock := Clock{Taint: taint, Since: now}
	lifecycle := taints.IsLifecycle(taint)
	if lifecycle && taint.TimeAdded != nil {
		clock.Since = kube.NotBefore(taint.TimeAdded.Time, now)
	}
	if lifecycle && swapNote != "" {
		// An unreadable note gives the zero time, and so counts from first sight.
		noted, _ := time.Parse(time.RFC3339, swapNote)
		clock.Swapped = kube.NotBefore(noted, now)
	}
	for _, old := range before {
		switch {
		case !lifecycle && old.Taint.Key == taint.Key:
			// Its owner may rewrite the value or the time as often as it likes.
			clock.Since = old.Since
		case !old.Taint.TimeAdded.Equal(taint.TimeAdded):
		case old.Taint.Key == taint.Key && old.Taint.Value == taint.Value:
			// There and back again while the watch was down shows only in the note.
			if old.note != swapNote && swapNote != "" {
				old.Swapped = clock.Swapped
			}
			old.note = swapNote
			return old
		case lifecycle && taints.IsLifecycle(old.Taint):
			clock.Since = old.Since
			if old.note == swapNote {
				clock.Swapped = now
			}
		}
	}
	clock.note = swapNote
	return clock
}

// Deadline is when one taint evicts one pod. The zero value means never.
type Deadline struct {
	At    time.Time
	Taint *v1.Taint
	// Toleration is the one that sets the time; nil if none matches.
	Toleration *v1.Toleration
	Allowed    time.Duration
	origin     string
}

// Set reports whether there is a deadline.
func (d Deadline) Set() bool { return d.Taint != nil }

// Due reports whether the deadline has come.
func (d Deadline) Due(now time.Time) bool { return d.Set() && !d.At.After(now) }

// Earlier returns the deadline that comes first.
func Earlier(a, b Deadline) Deadline {
	if !a.Set() || b.Set() && b.At.Before(a.At) {
		return b
	}
	return a
}

// Policy turns tolerations into deadlines.
type Policy struct {
	// DefaultTimeout stands in for the tolerations that admission adds.
	DefaultTimeout time.Duration
	// Origin says where that comes from; empty for the flag.
	Origin string
}

// Deadlines returns a pod's first deadline under the two lifecycle taints, and
// its first under all others. ready is the node's Ready status.
func (p Policy) Deadlines(clocks []Clock, ready v1.ConditionStatus, tolerations []v1.Toleration, arrived time.Time) (lifecycle, other Deadline) {
	for i := range clocks {
		clock := &clocks[i]
		toleration, allowed := p.allowance(tolerations, &clock.Taint)
		start, first := kube.Later(clock.Since, arrived), &other
		if taints.IsLifecycle(clock.Taint) {
			first = &lifecycle
			opposite := v1.Taint{Key: taints.Opposite(clock.Taint.Key), Effect: v1.TaintEffectNoExecute}
			_, otherwise := p.allowance(tolerations, &opposite)
			switch {
			case ready == v1.ConditionTrue:
				continue
			case otherwise == allowed:
			case taints.LifecycleKey(ready) == opposite.Key:
				// The swap that is about to happen will start this pod's count again.
				continue
			default:
				start = kube.Later(start, clock.Swapped)
			}
		}
		if allowed < Forever {
			*first = Earlier(*first, Deadline{At: start.Add(allowed), Taint: &clock.Taint, Toleration: toleration, Allowed: allowed, origin: p.Origin})
		}
	}
	return lifecycle, other
}

func (p Policy) allowance(tolerations []v1.Toleration, taint *v1.Taint) (*v1.Toleration, time.Duration) {
	t := FirstToleration(tolerations, taint)
	switch {
	case t == nil:
		return nil, 0
	case t.TolerationSeconds == nil || *t.TolerationSeconds >= int64(Forever/time.Second):
		return t, Forever
	case *t.TolerationSeconds == admissionSeconds && t.Operator == v1.TolerationOpExists &&
		taints.IsLifecycle(v1.Taint{Key: t.Key, Effect: t.Effect}):
		return t, p.DefaultTimeout
	}
	return t, time.Duration(max(*t.TolerationSeconds, 0)) * time.Second
}

// FirstToleration returns the toleration that applies to a taint, or nil.
func FirstToleration(tolerations []v1.Toleration, taint *v1.Taint) *v1.Toleration {
	// The zero logger discards: a value that Lt or Gt cannot compare is no match, not news.
	i := slices.IndexFunc(tolerations, func(t v1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, taint, true) })
	if i < 0 {
		return nil
	}
	return &tolerations[i]
}

// Why names the taint and the toleration behind a deadline.
func (d Deadline) Why() string {
	if d.Toleration == nil {
		return "does not tolerate " + d.Taint.ToString()
	}
	why := fmt.Sprintf("tolerates %s for %v", d.Taint.ToString(), d.Allowed)
	if *d.Toleration.TolerationSeconds == admissionSeconds && d.Allowed != AdmissionTimeout {
		why += " (" + cmp.Or(d.origin, "--pod-eviction-timeout") + ")"
	}
	return why
}
