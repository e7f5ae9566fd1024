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
		node := history.current()
		if !node.exists() {
			continue
		}
		s := o.settledSettings(node)
		isDead := slices.Contains(dead, name)
		for _, problem := range nodeProblems(node, s, isDead) {
			left = append(left, "node "+name+" "+problem)
		}
		for _, pod := range o.podsOn(name) {
			for _, problem := range podProblems(pod, node, s, isDead) {
				left = append(left, describe(pod)+" "+problem)
			}
		}
	}
	slices.Sort(left)
	return left
}

func nodeProblems(node nodeState, s settings, dead bool) []string {
	problems := lifecycleTaintProblems(node, dead)
	wantReady := corev1.ConditionTrue
	if dead {
		wantReady = corev1.ConditionUnknown
	}
	if ready := node.condition(corev1.NodeReady).Status; ready != wantReady {
		problems = append(problems, "has Ready="+string(ready))
	}
	underRepair := s.repairs() && node.underRepair()
	if node.hasUnhealthyTaint() && !s.ruleMatches(node) && !underRepair {
		problems = append(problems, "keeps "+unhealthyKey)
	}
	if dead {
		return problems
	}
	if node.degraded() || node.hasDegradedTaint() {
		problems = append(problems, "is still degraded")
	}
	awaitsOperator := underRepair && node.givenUp()
	if node.underRepair() && !awaitsOperator {
		problems = append(problems, "is still under repair")
	}
	if node.released() {
		problems = append(problems, "is still out of service")
	}
	return problems
}

// lifecycleTaintProblems wants both unreachable taints on a dead node, and no other lifecycle taint anywhere.
func lifecycleTaintProblems(node nodeState, dead bool) []string {
	var problems []string
	for _, key := range []string{corev1.TaintNodeUnreachable, corev1.TaintNodeNotReady} {
		wanted := dead && key == corev1.TaintNodeUnreachable
		for _, effect := range []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute} {
			has := node.hasTaint(key, effect)
			if has && !wanted {
				problems = append(problems, fmt.Sprintf("keeps %s:%s", key, effect))
			}
			if wanted && !has {
				problems = append(problems, fmt.Sprintf("lacks %s:%s", key, effect))
			}
		}
	}
	return problems
}

func podProblems(pod *corev1.Pod, node nodeState, s settings, nodeIsDead bool) []string {
	if terminating(pod) {
		return nil
	}
	var problems []string
	if first := s.firstEviction(pod, node); first.scheduled() {
		problems = append(problems, fmt.Sprintf("is due under %s at %s", first.taint, clock(first.due)))
	}
	// keepPodsReady undoes no mark that came before it, so under it a dead node's pod may be either way.
	eitherWay := nodeIsDead && s.keepPodsReady
	wantReady := !nodeIsDead
	if !eitherWay && podReady(pod) != wantReady {
		problems = append(problems, fmt.Sprintf("has Ready=%t", podReady(pod)))
	}
	return problems
}
