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
		return "kube-controller-manager's own: " + builtin.Describe(r.BuiltIn) + ". It ignores our pauses and timeouts."
	}
	return "whether kube-controller-manager evicts too is " + builtin.Describe(r.BuiltIn) +
		". Tell the manager with --built-in-controller."
}

// explainBesideBuiltIn is ExplainPod for a cluster in which the built-in taint eviction may get to the pod first.
func (r *Report) explainBesideBuiltIn(pod *kube.Pod, node *kube.Node, rules eviction.Policy) Pod {
	troubled := r.Nodes[0]
	ours := r.explainOurs(pod, node, rules)
	theirs := ExplainPod(pod, node, troubled.Clocks, builtin.Eviction, r.Now)

	theyEvict := theirs.Reason == HasDeadline || theirs.Reason == AwaitsTaint
	weWaitLonger := rules.DefaultTimeout > builtin.Eviction.DefaultTimeout && ours.Why != theirs.Why
	held := (troubled.Held != nil || ours.Held != nil) && theirs.Reason == HasDeadline
	theyAreFirst := theyEvict && (weWaitLonger || held)
	if !theyAreFirst {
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
