package observer

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Unsettled lists what still differs from the state that the cluster must
// reach once faults have stopped, if only the named nodes are dead.
func (o *Observer) Unsettled(dead []string) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	var left []string
	for name, history := range o.nodes {
		if node := history.current(); node.exists() {
			for _, problem := range unsettledNode(node, o.settledSettings(node), slices.Contains(dead, name)) {
				left = append(left, fmt.Sprintf("node %s %s", name, problem))
			}
		}
	}
	for _, pod := range o.pods {
		node := o.node(pod.Spec.NodeName).current()
		if !node.exists() || pod.DeletionTimestamp != nil {
			continue
		}
		s := o.settledSettings(node)
		if first, doomed := s.firstEviction(pod, node); doomed {
			left = append(left, fmt.Sprintf("%s is due under %s at %s", describe(pod), first.taint, clock(first.due)))
		}
		// keepPodsReady undoes no mark that came before it.
		if isDead := slices.Contains(dead, node.Name); podReady(pod) == isDead && (!isDead || !s.keepPodsReady) {
			left = append(left, fmt.Sprintf("%s has Ready=%t", describe(pod), isDead))
		}
	}
	slices.Sort(left)
	return left
}

func unsettledNode(node nodeState, s settings, dead bool) []string {
	var problems []string
	if dead && !node.unknown() || !dead && !node.ready() {
		problems = append(problems, "has Ready="+string(node.condition(corev1.NodeReady).Status))
	}
	for _, key := range []string{corev1.TaintNodeUnreachable, corev1.TaintNodeNotReady} {
		for _, effect := range []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute} {
			switch has, wanted := node.hasTaint(key, effect), dead && key == corev1.TaintNodeUnreachable; {
			case has && !wanted:
				problems = append(problems, fmt.Sprintf("keeps %s:%s", key, effect))
			case wanted && !has:
				problems = append(problems, fmt.Sprintf("lacks %s:%s", key, effect))
			}
		}
	}
	if !dead && (node.degraded() || node.hasDegradedTaint()) {
		problems = append(problems, "is still degraded")
	}
	if !dead && node.released() {
		problems = append(problems, "is still out of service")
	}
	if node.hasUnhealthyTaint() && !s.ruleMatches(node) {
		problems = append(problems, "keeps "+unhealthyKey)
	}
	return problems
}
