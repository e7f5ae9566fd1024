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
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/impact"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/zones"
)

const noTrouble = "no trouble"

// Pod is one pod's prospects on a node.
type Pod struct {
	Namespace   string `json:"namespace"`
	Name        string `json:"name"`
	InService   bool   `json:"inService"`
	Terminating bool   `json:"terminating,omitempty"`
	// Deadline is when its tolerations run out; zero if they never do, or have not begun to.
	Deadline   time.Time      `json:"deadline,omitzero"`
	Toleration *v1.Toleration `json:"toleration,omitempty"`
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
	report.focus(cluster.TrimNode(full), pods.Items)
	return nil
}

func (r *Report) focus(node *cluster.Node, pods []v1.Pod) {
	described := records.Node{Name: node.Name, Zone: zones.DisplayName(node.Zone), Saw: noTrouble}
	if i := slices.IndexFunc(r.Nodes, func(n records.Node) bool { return n.Name == node.Name }); i >= 0 {
		described = r.Nodes[i]
	} else if !r.recorded || r.OmittedNodes > 0 || node.Unhealthy() {
		described.Saw = "nothing recorded"
	}
	described.Ready = string(cmp.Or(node.Ready, "None"))
	// The leader's clocks know when it first saw a taint, which the API does not.
	described.Clocks = eviction.Clocks(described.Clocks, node, r.Now)
	match := r.settingsOf(node)
	if described.Policy = match.Settings.Policy; described.Held == nil && match.Pause != nil {
		described.Held = match.Pause.Hold()
	}
	r.Nodes, r.OmittedNodes, r.Pods = []records.Node{described}, 0, []Pod{}
	r.Machines = slices.DeleteFunc(r.Machines, func(m records.Machine) bool { return m.Node != node.Name })
	if len(r.Policies) > 0 {
		r.NodeSettings = r.describeSettings(match.Settings)
	}
	for i := range pods {
		r.Pods = append(r.Pods, prospects(match.Settings.Eviction, described.Clocks, node, cluster.TrimPod(&pods[i]), r.Now))
	}
	slices.SortFunc(r.Pods, func(a, b Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

func prospects(policy eviction.Policy, clocks []eviction.Clock, node *cluster.Node, pod *cluster.Pod, now time.Time) Pod {
	p := Pod{Namespace: pod.Namespace, Name: pod.Name, InService: pod.InService, Terminating: pod.Terminating}
	arrived := cluster.NotBefore(pod.Arrived(), now)
	first := func(clocks []eviction.Clock) eviction.Deadline {
		return eviction.Earlier(policy.Deadlines(clocks, node.Ready, pod.Tolerations, arrived))
	}
	// The taint that an unhealthy node has, or is waiting for.
	lifecycle := []eviction.Clock{{Taint: v1.Taint{Key: taints.LifecycleKey(node.Ready), Effect: v1.TaintEffectNoExecute}, Since: now}}

	switch deadline := first(clocks); {
	case pod.Terminating && node.Ready == v1.ConditionUnknown:
		p.Why = "deleted; it stays until its kubelet returns, or the node is fenced, deleted or tainted out-of-service"
	case pod.Terminating:
		p.Why = "deleted; its kubelet is stopping it"
	case deadline.Set():
		p.Deadline, p.Toleration, p.Why = deadline.At.Round(time.Second), deadline.Toleration, deadline.Why()
	case node.Unhealthy() && first(lifecycle).Set():
		p.Toleration, p.Why = first(lifecycle).Toleration, first(lifecycle).Why()+", which the node does not have yet"
	case node.Unhealthy():
		p.Toleration = eviction.FirstToleration(pod.Tolerations, &lifecycle[0].Taint)
		p.Why = "tolerates " + lifecycle[0].Taint.ToString() + " for ever"
		if p.Toleration.TolerationSeconds != nil && policy.DefaultTimeout == eviction.Forever {
			p.Why += " (" + policy.Origin + ")"
		}
	case len(clocks) > 0:
		p.Why = "tolerates the node's NoExecute taints for ever"
	default:
		p.Why = "the node has no NoExecute taint"
	}
	return p
}

// AddImpact adds what the troubled nodes mean for workloads and Services. It drops the measurements, which tune shows.
func (r *Reader) AddImpact(ctx context.Context, report *Report) {
	troubled := sets.New[string]()
	for _, n := range report.Nodes {
		if n.Saw != noTrouble {
			troubled.Insert(n.Name)
		}
	}
	if report.Heartbeats = nil; len(troubled) > 0 {
		report.Impact = impact.Of(ctx, r.Client, troubled)
	}
}
