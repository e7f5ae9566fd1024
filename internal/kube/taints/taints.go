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
	// Unschedulable gives a node the taint of a cordon, without the cordon.
	Unschedulable bool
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

// ShowsIn reports whether some taints have all that the change adds, and none that it removes.
func (c Change) ShowsIn(taints []v1.Taint) bool {
	present := func(t v1.Taint) bool { return indexOf(taints, t.Key, t.Effect) >= 0 }
	absent := func(t v1.Taint) bool { return !present(t) }
	return !slices.ContainsFunc(c.Added, absent) && !slices.ContainsFunc(c.Removed, present)
}

// IsLifecycle reports whether t is not-ready or unreachable with effect NoExecute.
func IsLifecycle(t v1.Taint) bool {
	return t.Effect == v1.TaintEffectNoExecute && (t.Key == v1.TaintNodeNotReady || t.Key == v1.TaintNodeUnreachable)
}

// IsDegraded reports whether t is the taint of a degraded node.
func IsDegraded(t v1.Taint) bool { return t.Effect == v1.TaintEffectNoSchedule && t.Key == DegradedKey }

// IsUnhealthy reports whether t is the taint of a condition rule or a repair. It has nothing to do with Ready.
func IsUnhealthy(t v1.Taint) bool {
	return t.Effect == v1.TaintEffectNoSchedule && t.Key == UnhealthyKey
}

// IsUnschedulable reports whether t is the taint of a cordon.
func IsUnschedulable(t v1.Taint) bool {
	return t.Effect == v1.TaintEffectNoSchedule && t.Key == v1.TaintNodeUnschedulable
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
	if t.Effect != v1.TaintEffectNoSchedule {
		return IsLifecycle(t)
	}
	hasKey := func(r rule) bool { return r.key == t.Key }
	return slices.ContainsFunc(noScheduleRules(&kube.Node{}, Own{}), hasKey)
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

// rule says whether a node should carry the NoSchedule taint of one key.
type rule struct {
	key    string
	wanted bool
}

func noScheduleRules(n *kube.Node, own Own) []rule {
	return []rule{
		{v1.TaintNodeNotReady, n.Ready == v1.ConditionFalse},
		{v1.TaintNodeUnreachable, n.Ready == v1.ConditionUnknown},
		{v1.TaintNodeMemoryPressure, n.MemoryPressure == v1.ConditionTrue},
		{v1.TaintNodeDiskPressure, n.DiskPressure == v1.ConditionTrue},
		{v1.TaintNodePIDPressure, n.PIDPressure == v1.ConditionTrue},
		{v1.TaintNodeNetworkUnavailable, n.NetworkUnavailable == v1.ConditionTrue},
		{v1.TaintNodeUnschedulable, n.Unschedulable || own.Unschedulable},
		{DegradedKey, own.Degraded},
		{UnhealthyKey, own.Unhealthy},
	}
}

// Plan returns the change that brings n's taints in line with its state. Taints
// that stay keep their order, value and time.
func Plan(n *kube.Node, noExecute NoExecute, own Own, now time.Time) Change {
	change := Change{Taints: slices.Clone(n.Taints)}
	change.planNoSchedule(n, own, now)
	change.planOutOfService(own)
	change.planNoExecute(n, noExecute, now)
	return change
}

func (c *Change) planNoSchedule(n *kube.Node, own Own, now time.Time) {
	for _, r := range noScheduleRules(n, own) {
		if r.wanted {
			c.add(v1.Taint{Key: r.key, Effect: v1.TaintEffectNoSchedule, TimeAdded: &metav1.Time{Time: now}})
		} else {
			c.remove(r.key, v1.TaintEffectNoSchedule)
		}
	}
}

func (c *Change) planOutOfService(own Own) {
	if own.RemoveOutOfService {
		c.remove(OutOfService.Key, OutOfService.Effect)
		return
	}
	if !own.AddOutOfService.IsZero() {
		taint := OutOfService
		taint.TimeAdded = &metav1.Time{Time: own.AddOutOfService}
		c.add(taint)
	}
}

func (c *Change) planNoExecute(n *kube.Node, noExecute NoExecute, now time.Time) {
	const effect = v1.TaintEffectNoExecute
	if noExecute == Lift || n.Ready == v1.ConditionTrue {
		c.remove(v1.TaintNodeNotReady, effect)
		c.remove(v1.TaintNodeUnreachable, effect)
		return
	}
	key := LifecycleKey(n.Ready)
	if key == "" {
		return
	}
	if i := indexOf(c.Taints, Opposite(key), effect); i >= 0 {
		// The new taint keeps the old one's time, so that tolerations do not start again.
		timeAdded := c.Taints[i].TimeAdded
		c.Swapped = indexOf(c.Taints, key, effect) < 0
		c.remove(Opposite(key), effect)
		c.add(v1.Taint{Key: key, Effect: effect, TimeAdded: timeAdded})
		return
	}
	if noExecute == Add {
		c.add(v1.Taint{Key: key, Effect: effect, TimeAdded: &metav1.Time{Time: now}})
	}
}

// Opposite returns the other of the two lifecycle keys.
func Opposite(key string) string {
	if key == v1.TaintNodeNotReady {
		return v1.TaintNodeUnreachable
	}
	return v1.TaintNodeNotReady
}

func indexOf(taints []v1.Taint, key string, effect v1.TaintEffect) int {
	return slices.IndexFunc(taints, func(t v1.Taint) bool { return t.Key == key && t.Effect == effect })
}

// add adds a taint, unless one with its key and effect is there.
func (c *Change) add(taint v1.Taint) {
	if indexOf(c.Taints, taint.Key, taint.Effect) >= 0 {
		return
	}
	c.Taints = append(c.Taints, taint)
	c.Added = append(c.Added, taint)
}

// remove removes a taint, if it is there.
func (c *Change) remove(key string, effect v1.TaintEffect) {
	i := indexOf(c.Taints, key, effect)
	if i < 0 {
		return
	}
	c.Removed = append(c.Removed, c.Taints[i])
	c.Taints = slices.Delete(c.Taints, i, i+1)
}
