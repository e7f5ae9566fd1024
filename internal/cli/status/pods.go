package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
)

// Reason is a stable code for why a pod is still on its node.
type Reason string

const (
	// StuckTerminating means that the pod is deleted, but no kubelet is there to stop it.
	StuckTerminating Reason = "stuck_terminating"
	// Terminating means that the pod is deleted, and its kubelet is stopping it.
	Terminating Reason = "terminating"
	// HasDeadline means that the pod's toleration of a NoExecute taint is running out.
	HasDeadline Reason = "deadline"
	// AwaitsTaint means that the pod will have a deadline once its unhealthy node is tainted.
	AwaitsTaint Reason = "awaits_taint"
	// Tolerates means that the pod tolerates its node's taints for ever.
	Tolerates Reason = "tolerates"
	// Draining means that a drain of the node will evict the pod.
	Draining Reason = "draining"
	// LeftByDrain means that the node is drained, but not of this pod.
	LeftByDrain Reason = "left_by_drain"
	// Mirror means that the pod stands for a static pod, which only its kubelet can stop.
	Mirror Reason = "mirror"
	// Untainted means that the node is healthy, and has no NoExecute taint.
	Untainted Reason = "untainted"
)

// Pod says why one pod is still on its node, and until when.
type Pod struct {
	Namespace   string `json:"namespace"`
	Name        string `json:"name"`
	InService   bool   `json:"inService"`
	Terminating bool   `json:"terminating,omitempty"`
	// Deadline is when the pod's tolerations run out. It is zero if they never do, or have not begun to.
	Deadline   time.Time      `json:"deadline,omitzero"`
	Toleration *v1.Toleration `json:"toleration,omitempty"`
	Reason     Reason         `json:"reason"`
	Why        string         `json:"why"`
	// Held is what will keep the pod past its deadline.
	Held *records.Hold `json:"held,omitempty"`

	// byLifecycleTaint says that the deadline is that of the not-ready or the unreachable taint.
	byLifecycleTaint bool
}

// Focus narrows a report to one node, and adds that node's pods.
func (r *Reader) Focus(ctx context.Context, report *Report, name string) error {
	node, err := r.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading the node: %w", err)
	}
	onNode := metav1.ListOptions{FieldSelector: kube.OnNode(name)}
	pods, err := r.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, onNode)
	if err != nil {
		return fmt.Errorf("listing the node's pods: %w", err)
	}
	report.focus(kube.TrimNode(node), pods.Items)
	return nil
}

func (r *Report) focus(node *kube.Node, pods []v1.Pod) {
	r.narrowTo(map[string]*kube.Node{node.Name: node})
	// The leader's clocks know when it first saw a taint, which the Node does not say.
	r.Nodes[0].Clocks = eviction.Clocks(r.Nodes[0].Clocks, node, r.Now)

	settings := r.settingsOf(node).Settings
	if len(r.Policies) > 0 {
		r.NodeSettings = r.describeSettings(settings)
	}
	r.Pods = []Pod{}
	for i := range pods {
		r.Pods = append(r.Pods, r.explainBesideBuiltIn(kube.TrimPod(&pods[i]), node, settings.Eviction))
	}
	slices.SortFunc(r.Pods, func(a, b Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// explainOurs is ExplainPod with what only the leader knows: its drains and its holds.
func (r *Report) explainOurs(pod *kube.Pod, node *kube.Node, rules eviction.Policy) Pod {
	troubled := r.Nodes[0]
	p := ExplainPod(pod, node, troubled.Clocks, rules, r.Now)
	if p.Reason == HasDeadline {
		p.Held = r.holdOnPod(p, node)
	}

	drainTaint := troubled.DrainTaint
	if r.Machine(node.Name).Repair.Stage.OutOfService() {
		drainTaint = taints.UnhealthyKey
	}
	nothingElseEvicts := p.Reason == Untainted || p.Reason == Tolerates && !node.Unhealthy()
	if drainTaint != "" && nothingElseEvicts {
		p.Reason, p.Why = explainDrain(pod, drainTaint)
	}
	waits := p.Reason == HasDeadline || p.Reason == AwaitsTaint
	if waits && troubled.DrainTaint != "" && plan.DrainMoves(pod, troubled.DrainTaint) {
		p.Why += "; the drain may evict it sooner"
	}
	return p
}

// holdOnPod returns the hold that will still be there at a pod's deadline, or nil.
func (r *Report) holdOnPod(p Pod, node *kube.Node) *records.Hold {
	var holds []*records.Hold
	for _, pause := range r.Holds {
		if isPause(pause) {
			holds = append(holds, &pause)
		}
	}
	if pause := r.settingsOf(node).Pause; pause != nil {
		holds = append(holds, pause.Hold())
	}
	// A pause stops every eviction. The other holds stop those of our own taints, but a budget that of one pod.
	if held := r.Nodes[0].Held; held != nil && p.byLifecycleTaint && held.Cause != records.Budget {
		holds = append(holds, held)
	}
	for _, held := range holds {
		if outlasts(held, p.Deadline) {
			return held
		}
	}
	return nil
}

func explainDrain(pod *kube.Pod, taintKey string) (Reason, string) {
	switch {
	case plan.DrainMoves(pod, taintKey):
		return Draining, "the drain evicts it in its turn, if its PodDisruptionBudget allows"
	case pod.Finished:
		return LeftByDrain, "the drain leaves it: it has finished"
	case pod.Daemon:
		return LeftByDrain, "the drain leaves it: it belongs to a DaemonSet"
	case !pod.Movable:
		return LeftByDrain, "the drain leaves it: it has no owner that would start it elsewhere"
	}
	return LeftByDrain, "the drain leaves it: it tolerates " + taintKey
}

// ExplainPod says why a pod is still on its node, for both the status and the simulate command.
// The clocks are those of the node's NoExecute taints.
func ExplainPod(pod *kube.Pod, node *kube.Node, clocks []eviction.Clock, rules eviction.Policy, now time.Time) Pod {
	deadlineUnder := func(clocks ...eviction.Clock) eviction.Deadline {
		arrived := kube.NotBefore(pod.Arrived(), now)
		return eviction.Earlier(rules.Deadlines(clocks, node.Ready, pod.Tolerations, arrived))
	}
	// healthTaint is the taint that an unhealthy node has, or is waiting for.
	healthTaint := v1.Taint{Key: taints.LifecycleKey(node.Ready), Effect: v1.TaintEffectNoExecute}
	deadline := deadlineUnder(clocks...)
	deadlineOnceTainted := deadlineUnder(eviction.Clock{Taint: healthTaint, Since: now})

	p := Pod{Namespace: pod.Namespace, Name: pod.Name, InService: pod.Ready, Terminating: pod.Terminating}
	switch {
	case pod.Mirror && !pod.Terminating:
		p.Reason = Mirror
		p.Why = "a static pod, which is never evicted"
	case pod.Terminating && node.Ready == v1.ConditionUnknown:
		p.Reason = StuckTerminating
		p.Why = "deleted, but it stays until its kubelet returns or the power is known to be off"
	case pod.Terminating:
		p.Reason = Terminating
		p.Why = "deleted; its kubelet is stopping it"
	case deadline.Set():
		p.Reason = HasDeadline
		p.Deadline = deadline.At.Round(time.Second)
		p.Toleration = deadline.Toleration
		p.Why = deadline.Why()
		p.byLifecycleTaint = taints.IsLifecycle(*deadline.Taint)
	case node.Unhealthy() && deadlineOnceTainted.Set():
		p.Reason = AwaitsTaint
		p.Toleration = deadlineOnceTainted.Toleration
		p.Why = deadlineOnceTainted.Why() + ", which the node does not have yet"
	case node.Unhealthy():
		p.Reason = Tolerates
		p.Toleration = eviction.FirstToleration(pod.Tolerations, &healthTaint)
		p.Why = "tolerates " + healthTaint.ToString() + " for ever"
		hasLimit := p.Toleration != nil && p.Toleration.TolerationSeconds != nil
		if hasLimit && rules.DefaultTimeout == eviction.Forever {
			// The pod did not ask for that, so name the setting that did.
			p.Why += " (" + rules.Origin + ")"
		}
	case len(clocks) > 0:
		p.Reason = Tolerates
		p.Why = "tolerates the node's NoExecute taints for ever"
	default:
		p.Reason = Untainted
		p.Why = "nothing evicts it at present"
	}
	return p
}
