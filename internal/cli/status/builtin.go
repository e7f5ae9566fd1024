package status

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/builtin"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
)

// builtInSummary returns the summary's line on the built-in controllers. It is empty where both are off.
func (r *Report) builtInSummary() string {
	if r.BuiltIn.BothOff() || r.BuiltIn.NodeLifecycle.State == "" {
		return ""
	}
	if r.BuiltIn.AnyOn() {
		return builtin.Describe(r.BuiltIn) + ". No pause, hold or longer timeout binds it."
	}
	return builtin.Describe(r.BuiltIn) + ". If it runs, no pause, hold or longer timeout binds it."
}

// explainBesideBuiltIn is ExplainPod for a cluster in which the built-in taint eviction may get to the pod first.
func (r *Report) explainBesideBuiltIn(pod *kube.Pod, node *kube.Node, rules eviction.Policy) Pod {
	troubled := r.Nodes[0]
	ours := ExplainPod(pod, node, troubled.Clocks, rules, r.Now)
	theirs := ExplainPod(pod, node, troubled.Clocks, builtin.Eviction, r.Now)

	theyEvict := theirs.Reason == HasDeadline || theirs.Reason == AwaitsTaint
	weWaitLonger := rules.DefaultTimeout > builtin.Eviction.DefaultTimeout && ours.Why != theirs.Why
	held := troubled.Held != nil && theirs.Reason == HasDeadline
	if !theyEvict || !weWaitLonger && !held {
		return ours
	}

	controller := r.BuiltIn.TaintEviction
	if controller.On() {
		theirs.Why += "; kube-controller-manager then evicts it, whatever our settings and holds"
		return theirs
	}
	if !controller.Off() {
		ours.Why += "; but if kube-controller-manager's taint eviction runs, the pod goes " + whenEvicted(theirs)
	}
	return ours
}

func whenEvicted(pod Pod) string {
	if pod.Deadline.IsZero() {
		return "as its toleration is written"
	}
	return "at " + pod.Deadline.UTC().Format(time.RFC3339)
}
