package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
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
	case pod.Terminating && node.Ready == v1.ConditionUnknown:
		p.Reason = StuckTerminating
		p.Why = "deleted; it stays until its kubelet returns, or the node is fenced, deleted or tainted out-of-service"
	case pod.Terminating:
		p.Reason = Terminating
		p.Why = "deleted; its kubelet is stopping it"
	case deadline.Set():
		p.Reason = HasDeadline
		p.Deadline = deadline.At.Round(time.Second)
		p.Toleration = deadline.Toleration
		p.Why = deadline.Why()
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
		p.Why = "the node has no NoExecute taint"
	}
	return p
}
