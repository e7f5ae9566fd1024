// Package taints works out which taints a node should carry.
package taints

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// The NoSchedule taints of a degraded node, and of one on which a condition rule holds.
const (
	DegradedKey  = "node-lifecycle-manager.io/degraded"
	UnhealthyKey = "node-lifecycle-manager.io/unhealthy"
)

// OutOfService tells Kubernetes that a node's pods have stopped, and that its volumes are free.
var OutOfService = v1.Taint{Key: v1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: v1.TaintEffectNoExecute}

// Own says what to do about the taints that the built-in controller does not have.
type Own struct {
	// Degraded and Unhealthy say whether a node should carry each of those taints.
	Degraded, Unhealthy bool
	// AddOutOfService is the timeAdded of an OutOfService taint to add. It is zero if none is to be added.
	AddOutOfService    time.Time
	RemoveOutOfService bool
}

// NoExecute says what to do about the two lifecycle NoExecute taints of an unhealthy node.
type NoExecute uint8

const (
	// Keep keeps or swaps a taint that is there, and adds none.
	Keep NoExecute = iota
	// Add also adds one.
	Add
	// Lift takes both off.
	Lift
)

// Change is the difference between a node's taints and the wanted ones.
type Change struct {
	// Taints is the whole wanted list.
	Taints         []v1.Taint
	Added, Removed []v1.Taint
	// Swapped says that one lifecycle NoExecute taint became the other.
	Swapped bool
}

// Any reports whether there is something to write.
func (c Change) Any() bool { return len(c.Added)+len(c.Removed) > 0 }

// StartsEviction reports whether the node gets a lifecycle NoExecute taint and had none.
func (c Change) StartsEviction() bool { return !c.Swapped && slices.ContainsFunc(c.Added, IsLifecycle) }

// IsLifecycle reports whether t is not-ready or unreachable with effect NoExecute.
func IsLifecycle(t v1.Taint) bool {
	return t.Effect == v1.TaintEffectNoExecute && (t.Key == v1.TaintNodeNotReady || t.Key == v1.TaintNodeUnreachable)
}

// IsDegraded reports whether t is the taint of a degraded node.
func IsDegraded(t v1.Taint) bool { return t.Effect == v1.TaintEffectNoSchedule && t.Key == DegradedKey }

// IsUnhealthy reports whether t is the taint of a condition rule.
func IsUnhealthy(t v1.Taint) bool {
	return t.Effect == v1.TaintEffectNoSchedule && t.Key == UnhealthyKey
}

// IsAdmissions reports whether t is the taint with which admission holds a new node back. Ours has a time.
func IsAdmissions(t v1.Taint) bool {
	return t.Key == v1.TaintNodeNotReady && t.Effect == v1.TaintEffectNoSchedule && t.TimeAdded == nil
}

// Name returns key:effect.
func Name(t v1.Taint) string { return t.Key + ":" + string(t.Effect) }

// IsOutOfService reports whether t is that taint, whoever added it.
func IsOutOfService(t v1.Taint) bool { return t.MatchTaint(&OutOfService) }

// IsManaged reports whether t is ours to add and remove.
func IsManaged(t v1.Taint) bool {
	return IsLifecycle(t) || t.Effect == v1.TaintEffectNoSchedule &&
		slices.ContainsFunc(noSchedule(&kube.Node{}, Own{}), func(r rule) bool { return r.key == t.Key })
}

// LifecycleKey returns the key that a Ready status calls for; "" if none.
func LifecycleKey(ready v1.ConditionStatus) string {
	switch ready {
	case v1.ConditionFalse:
		return v1.TaintNodeNotReady
	case v1.ConditionUnknown:
		return v1.TaintNodeUnreachable
	}
	return ""
}

type rule struct {
	key    string
	wanted bool
}

func noSchedule(n *kube.Node, own Own) []rule {
	return []rule{
		{v1.TaintNodeNotReady, n.Ready == v1.ConditionFalse},
		{v1.TaintNodeUnreachable, n.Ready == v1.ConditionUnknown},
		{v1.TaintNodeMemoryPressure, n.MemoryPressure == v1.ConditionTrue},
		{v1.TaintNodeDiskPressure, n.DiskPressure == v1.ConditionTrue},
		{v1.TaintNodePIDPressure, n.PIDPressure == v1.ConditionTrue},
		{v1.TaintNodeNetworkUnavailable, n.NetworkUnavailable == v1.ConditionTrue},
		{v1.TaintNodeUnschedulable, n.Unschedulable},
		{DegradedKey, own.Degraded},
		{UnhealthyKey, own.Unhealthy},
	}
}

// Plan returns the change that brings n's taints in line with its state. Taints
// that stay keep their order, value and time.
func Plan(n *kube.Node, noExecute NoExecute, own Own, now time.Time) Change {
	c := Change{Taints: slices.Clone(n.Taints)}
	for _, r := range noSchedule(n, own) {
		if r.wanted {
			c.add(r.key, v1.TaintEffectNoSchedule, &metav1.Time{Time: now})
		} else {
			c.remove(r.key, v1.TaintEffectNoSchedule)
		}
	}

	if own.RemoveOutOfService {
		c.remove(OutOfService.Key, OutOfService.Effect)
	} else if t := OutOfService; !own.AddOutOfService.IsZero() && c.index(t.Key, t.Effect) < 0 {
		t.TimeAdded = &metav1.Time{Time: own.AddOutOfService}
		c.Taints, c.Added = append(c.Taints, t), append(c.Added, t)
	}
	switch key := LifecycleKey(n.Ready); {
	case noExecute == Lift || n.Ready == v1.ConditionTrue:
		c.remove(v1.TaintNodeNotReady, v1.TaintEffectNoExecute)
		c.remove(v1.TaintNodeUnreachable, v1.TaintEffectNoExecute)
	case key != "":
		if old, had := c.remove(Opposite(key), v1.TaintEffectNoExecute); had {
			c.Swapped = c.add(key, v1.TaintEffectNoExecute, old.TimeAdded)
		} else if noExecute == Add {
			c.add(key, v1.TaintEffectNoExecute, &metav1.Time{Time: now})
		}
	}
	return c
}

// Opposite returns the other of the two lifecycle keys.
func Opposite(key string) string {
	if key == v1.TaintNodeNotReady {
		return v1.TaintNodeUnreachable
	}
	return v1.TaintNodeNotReady
}

func (c *Change) index(key string, effect v1.TaintEffect) int {
	return slices.IndexFunc(c.Taints, func(t v1.Taint) bool { return t.Key == key && t.Effect == effect })
}

func (c *Change) add(key string, effect v1.TaintEffect, at *metav1.Time) bool {
	if c.index(key, effect) >= 0 {
		return false
	}
	t := v1.Taint{Key: key, Effect: effect, TimeAdded: at}
	c.Taints, c.Added = append(c.Taints, t), append(c.Added, t)
	return true
}

func (c *Change) remove(key string, effect v1.TaintEffect) (v1.Taint, bool) {
	i := c.index(key, effect)
	if i < 0 {
		return v1.Taint{}, false
	}
	t := c.Taints[i]
	c.Taints, c.Removed = slices.Delete(c.Taints, i, i+1), append(c.Removed, t)
	return t, true
}
