// Package impact says what troubled nodes mean for workloads and Services. It reads with the rights
// of whoever asks, since the manager's status has neither.
package impact

import (
	"cmp"
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
)

// maxNodesListedSingly is the most nodes for which a list for each is cheaper than one list of all pods.
const maxNodesListedSingly = 50

// Impact is the workloads and Services that troubled nodes affect.
type Impact struct {
	Workloads []Workload `json:"workloads"`
	// DarkServices are the Services that have no ready endpoint.
	DarkServices []Service `json:"darkServices"`
	Unread       []Unread  `json:"unread,omitempty"`
	// StatefulPods counts, for each node, the pods of StatefulSets that would move if the node were fenced.
	StatefulPods map[string]int `json:"-"`
}

// Workload is an owner of pods on troubled nodes. A pod without an owner is a workload of the kind Pod.
type Workload struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	// Pods counts the pods on troubled nodes. Ready and Terminating count some of those.
	Pods        int `json:"pods"`
	Ready       int `json:"ready"`
	Terminating int `json:"terminating"`
}

// Of returns the impact of some troubled nodes.
func Of(ctx context.Context, client kubernetes.Interface, nodes sets.Set[string]) *Impact {
	survey := &Survey{Client: client}
	workloads := workloadCounts{}
	affected := PodLabels{}
	stateful := map[string]int{}
	survey.eachAffectedPod(ctx, nodes, func(pod *v1.Pod) {
		affected.Add(pod.Namespace, kube.ShareLabels(pod.Labels))
		if pod.Spec.NodeName != "" {
			workloads.add(pod)
		}
		if movesOnceFenced(kube.TrimPod(pod)) {
			stateful[pod.Spec.NodeName]++
		}
	})
	darkServices := survey.darkServices(ctx, nodes, affected)
	return &Impact{Workloads: workloads.sorted(), DarkServices: darkServices, Unread: survey.Unread, StatefulPods: stateful}
}

func movesOnceFenced(pod *kube.Pod) bool {
	takes, _ := plan.ReleaseTakes(pod)
	return pod.Stateful && takes
}

// eachAffectedPod visits the unfinished pods on the nodes, and those on no node. A pod that is not
// scheduled may be all that is left of one that was evicted.
func (s *Survey) eachAffectedPod(ctx context.Context, nodes sets.Set[string], visit func(*v1.Pod)) {
	visitIfAffected := func(pod *v1.Pod) {
		finished := pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed
		onHealthyNode := pod.Spec.NodeName != "" && !nodes.Has(pod.Spec.NodeName)
		if !finished && !onHealthyNode {
			visit(pod)
		}
	}
	for _, query := range podQueries(nodes) {
		complete := Each(ctx, s, "pods", s.Client.CoreV1().Pods(metav1.NamespaceAll).List, query, visitIfAffected)
		if !complete {
			return
		}
	}
}

// podQueries returns lists that between them have the pods on the nodes, and those on no node.
func podQueries(nodes sets.Set[string]) []metav1.ListOptions {
	if len(nodes) > maxNodesListedSingly {
		return []metav1.ListOptions{{}}
	}
	const unscheduled = ""
	var queries []metav1.ListOptions
	for _, node := range append(sets.List(nodes), unscheduled) {
		// Version "0" reads from the API server's cache, which unlike etcd is indexed by node.
		queries = append(queries, metav1.ListOptions{FieldSelector: kube.OnNode(node), ResourceVersion: "0"})
	}
	return queries
}

// owner names the workload of a pod.
type owner struct{ namespace, kind, name string }

func ownerOf(pod *v1.Pod) owner {
	controller := metav1.GetControllerOfNoCopy(pod)
	// The controller of a mirror pod is its Node, which is no workload.
	if controller == nil || controller.Kind == "Node" {
		return owner{namespace: pod.Namespace, kind: "Pod", name: pod.Name}
	}
	if controller.Kind == "ReplicaSet" {
		// A Deployment names each ReplicaSet after itself and a hash, so we need no right to read them.
		hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
		if deployment, ok := strings.CutSuffix(controller.Name, "-"+hash); ok {
			return owner{namespace: pod.Namespace, kind: "Deployment", name: deployment}
		}
	}
	return owner{namespace: pod.Namespace, kind: controller.Kind, name: controller.Name}
}

// workloadCounts counts pods by their workload.
type workloadCounts map[owner]*Workload

func (c workloadCounts) add(pod *v1.Pod) {
	key := ownerOf(pod)
	if c[key] == nil {
		c[key] = &Workload{Namespace: key.namespace, Kind: key.kind, Name: key.name}
	}
	workload := c[key]
	workload.Pods++
	if pod.DeletionTimestamp != nil {
		workload.Terminating++
	}
	if IsReady(pod) {
		workload.Ready++
	}
}

// sorted returns the workloads with the most pods first.
func (c workloadCounts) sorted() []Workload {
	workloads := []Workload{}
	for _, workload := range c {
		workloads = append(workloads, *workload)
	}
	slices.SortFunc(workloads, func(a, b Workload) int {
		return cmp.Or(
			cmp.Compare(b.Pods, a.Pods),
			cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Kind, b.Kind),
		)
	})
	return workloads
}

// IsReady reports whether a pod is a ready endpoint of the Services that select it.
func IsReady(pod *v1.Pod) bool {
	if pod.DeletionTimestamp != nil {
		return false
	}
	return slices.ContainsFunc(pod.Status.Conditions, func(c v1.PodCondition) bool {
		return c.Type == v1.PodReady && c.Status == v1.ConditionTrue
	})
}
