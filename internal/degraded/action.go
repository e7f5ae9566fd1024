package degraded

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/taints"
)

// Action is what is done with a degraded node. Each includes the ones before it.
type Action uint8

// The actions.
const (
	Off Action = iota
	Report
	Taint
	Evict
)

var actionNames = []string{"off", "report", "taint", "evict"}

// ParseAction returns Off for an unknown name.
func ParseAction(name string) Action { return Action(max(slices.Index(actionNames, name), 0)) }

func (a Action) String() string { return actionNames[a] }

// MostTainted returns how many nodes of a zone may carry the degraded taint.
func MostTainted(zoneSize int) int { return max(1, zoneSize/20) }

// Drainable reports whether a pod may be moved off a degraded node.
func Drainable(p *cluster.Pod) bool {
	taint := v1.Taint{Key: taints.DegradedKey, Effect: v1.TaintEffectNoSchedule}
	return p.Movable && !p.Terminating && eviction.FirstToleration(p.Tolerations, &taint) == nil
}

// DrainOrder puts the least important pods first, and among equals those without
// limits, which are the likely cause.
func DrainOrder(a, b *cluster.Pod) int {
	return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.QoS, b.QoS),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
