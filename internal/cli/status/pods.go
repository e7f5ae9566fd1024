package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

// Reason is a stable code for a Pod's Why.
type Reason string

// The reasons.
const (
	stuck           Reason = "stuck_terminating"
	stopping        Reason = "terminating"
	hasDeadline     Reason = "deadline"
	awaitsTaint     Reason = "awaits_taint"
	toleratesTaints Reason = "tolerates"
	untainted       Reason = "untainted"
)

// Pod is one pod's prospects on a node.
type Pod struct {
	Namespace   string `json:"namespace"`
	Name        string `json:"name"`
	InService   bool   `json:"inService"`
	Terminating bool   `json:"terminating,omitempty"`
	// Deadline is when its tolerations run out; zero if they never do, or have not begun to.
	Deadline   time.Time      `json:"deadline,omitzero"`
	Toleration *v1.Toleration `json:"toleration,omitempty"`
	Reason     Reason         `json:"reason"`
	Why        string         `json:"why"`
}

// Focus narrows a report to one node, and adds that node's pods.
func (r *Reader) Focus(ctx context.Context, report *Report, name string) error {
	full, err := r.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading the node: %w", err)
	}
	pods, err := r.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", name).String(),
	})
	if err != nil {
		return fmt.Errorf("listing the node's pods: %w", err)
	}
	report.focus(kube.TrimNode(full), pods.Items)
	return nil
}

func (r *Report) focus(node *kube.Node, pods []v1.Pod) {
	described, match := r.describe(node), r.settingsOf(node)
	// The leader's clocks know when it first saw a taint, which the API does not.
	described.Clocks = eviction.Clocks(described.Clocks, node, r.Now)
	r.Nodes, r.OmittedNodes, r.Pods = []records.TroubledNode{described}, 0, []Pod{}
	r.Machines = slices.DeleteFunc(r.Machines, func(m records.Machine) bool { return m.Node != node.Name })
	if len(r.Policies) > 0 {
		r.NodeSettings = r.describeSettings(match.Settings)
	}
	for i := range pods {
		r.Pods = append(r.Pods, prospects(match.Settings.Eviction, described.Clocks, node, kube.TrimPod(&pods[i]), r.Now))
	}
	slices.SortFunc(r.Pods, func(a, b Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

func prospects(policy eviction.Policy, clocks []eviction.Clock, node *kube.Node, pod *kube.Pod, now time.Time) Pod {
	p := Pod{Namespace: pod.Namespace, Name: pod.Name, InService: pod.Ready, Terminating: pod.Terminating}
	arrived := kube.NotBefore(pod.Arrived(), now)
	first := func(clocks []eviction.Clock) eviction.Deadline {
		return eviction.Earlier(policy.Deadlines(clocks, node.Ready, pod.Tolerations, arrived))
	}
	// The taint that an unhealthy node has, or is waiting for.
	lifecycle := []eviction.Clock{{Taint: v1.Taint{Key: taints.LifecycleKey(node.Ready), Effect: v1.TaintEffectNoExecute}, Since: now}}

	switch deadline := first(clocks); {
	case pod.Terminating && node.Ready == v1.ConditionUnknown:
		p.Reason, p.Why = stuck, "deleted; it stays until its kubelet returns, or the node is fenced, deleted or tainted out-of-service"
	case pod.Terminating:
		p.Reason, p.Why = stopping, "deleted; its kubelet is stopping it"
	case deadline.Set():
		p.Reason, p.Deadline, p.Toleration, p.Why = hasDeadline, deadline.At.Round(time.Second), deadline.Toleration, deadline.Why()
	case node.Unhealthy() && first(lifecycle).Set():
		p.Reason, p.Toleration, p.Why = awaitsTaint, first(lifecycle).Toleration, first(lifecycle).Why()+", which the node does not have yet"
	case node.Unhealthy():
		p.Toleration = eviction.FirstToleration(pod.Tolerations, &lifecycle[0].Taint)
		p.Reason, p.Why = toleratesTaints, "tolerates "+lifecycle[0].Taint.ToString()+" for ever"
		if p.Toleration.TolerationSeconds != nil && policy.DefaultTimeout == eviction.Forever {
			p.Why += " (" + policy.Origin + ")"
		}
	case len(clocks) > 0:
		p.Reason, p.Why = toleratesTaints, "tolerates the node's NoExecute taints for ever"
	default:
		p.Reason, p.Why = untainted, "the node has no NoExecute taint"
	}
	return p
}
