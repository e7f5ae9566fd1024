// Package impact says what troubled nodes mean for workloads and Services. It reads with
// the rights of whoever asks, since the manager knows neither.
package impact

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

const (
	// mostOneByOne is the number of nodes whose pods are listed node by node.
	mostOneByOne = 50
	// mostRows is for a table that is not wide.
	mostRows = 15
)

// Impact is what was hit.
type Impact struct {
	Workloads    []Workload `json:"workloads"`
	DarkServices []Service  `json:"darkServices"`
	Unread       []Unread   `json:"unread,omitempty"`
}

// Workload has pods on troubled nodes. A pod without an owner is one of the kind Pod.
type Workload struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	// Pods counts those on troubled nodes, of which some are still Ready and some Terminating.
	Pods        int `json:"pods"`
	Ready       int `json:"ready"`
	Terminating int `json:"terminating"`
}

// Service has no ready endpoint.
type Service struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Unread is a resource that could not be listed, so that the rest may be incomplete.
type Unread struct {
	Resource string `json:"resource"`
	Error    string `json:"error"`
}

// Survey is one look at a cluster.
type Survey struct {
	Client kubernetes.Interface
	Unread []Unread
}

// Each visits the items of a list, page by page, and reports whether it saw them all.
func Each[T runtime.Object, L runtime.Object](ctx context.Context, s *Survey, resource string, list func(context.Context, metav1.ListOptions) (L, error), options metav1.ListOptions, visit func(T)) bool {
	err := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) { return list(ctx, page) }).
		EachListItemWithAlloc(ctx, options, func(item runtime.Object) error {
			visit(item.(T))
			return nil
		})
	if err != nil && !slices.ContainsFunc(s.Unread, func(u Unread) bool { return u.Resource == resource }) {
		s.Unread = append(s.Unread, Unread{resource, err.Error()})
	}
	return err == nil
}

// Of returns the impact of some troubled nodes.
func Of(ctx context.Context, client kubernetes.Interface, nodes sets.Set[string]) *Impact {
	s, workloads, suspects := &Survey{Client: client}, map[Workload]*Workload{}, PodLabels{}
	visit := func(pod *v1.Pod) {
		// A pod that no node has taken may be all that is left of one that was removed.
		if finished := pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed; finished || pod.Spec.NodeName != "" && !nodes.Has(pod.Spec.NodeName) {
			return
		}
		if suspects.Add(pod.Namespace, kube.ShareLabels(pod.Labels)); pod.Spec.NodeName != "" {
			count(workloads, pod)
		}
	}
	scopes := []string{""}
	if len(nodes) <= mostOneByOne {
		scopes = nil
		for _, node := range append(sets.List(nodes), "") {
			scopes = append(scopes, kube.OnNode(node))
		}
	}
	for _, scope := range scopes {
		// Only the API server's cache is indexed by node.
		options := metav1.ListOptions{FieldSelector: scope}
		if scope != "" {
			options.ResourceVersion = "0"
		}
		if !Each(ctx, s, "pods", client.CoreV1().Pods(metav1.NamespaceAll).List, options, visit) {
			break
		}
	}
	impact := &Impact{Workloads: []Workload{}, DarkServices: s.darkServices(ctx, nodes, suspects)}
	for _, w := range workloads {
		impact.Workloads = append(impact.Workloads, *w)
	}
	slices.SortFunc(impact.Workloads, func(a, b Workload) int {
		return cmp.Or(cmp.Compare(b.Pods, a.Pods), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	impact.Unread = s.Unread
	return impact
}

func count(workloads map[Workload]*Workload, pod *v1.Pod) {
	key := Workload{Namespace: pod.Namespace, Kind: "Pod", Name: pod.Name}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind != "Node" {
		key.Kind, key.Name = owner.Kind, owner.Name
		// A Deployment names its ReplicaSets so, which spares us the right to read them.
		if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok && owner.Kind == "ReplicaSet" {
			key.Kind, key.Name = "Deployment", name
		}
	}
	if workloads[key] == nil {
		workloads[key] = new(key)
	}
	w := workloads[key]
	if w.Pods++; pod.DeletionTimestamp != nil {
		w.Terminating++
	} else if IsReady(pod) {
		w.Ready++
	}
}

// IsReady reports whether a pod is a ready endpoint of the Services that select it.
func IsReady(pod *v1.Pod) bool {
	return pod.DeletionTimestamp == nil &&
		slices.ContainsFunc(pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Type == v1.PodReady && c.Status == v1.ConditionTrue })
}

// Tables tells it, in full if wide.
func (i *Impact) Tables(wide bool) []table.Table {
	var workloads, services, unread table.Table
	if len(i.Workloads) > 0 {
		workloads.Add("WORKLOAD", "KIND", "PODS HIT", "OF THOSE, READY", "TERMINATING")
	}
	for _, w := range i.Workloads {
		workloads.Add(w.Namespace+"/"+w.Name, w.Kind, strconv.Itoa(w.Pods), strconv.Itoa(w.Ready), strconv.Itoa(w.Terminating))
	}
	if len(i.DarkServices) > 0 {
		services.Add("SERVICE WITH NO READY ENDPOINT")
	}
	for _, s := range i.DarkServices {
		services.Add(s.Namespace + "/" + s.Name)
	}
	for _, u := range i.Unread {
		unread.Add(u.Warning())
	}
	return []table.Table{Brief(workloads, wide), Brief(services, wide), unread}
}

// Warning tells it to people.
func (u Unread) Warning() string {
	return fmt.Sprintf("Warning: could not read %s, so this may be incomplete: %s", u.Resource, u.Error)
}

// Brief cuts a long table short, unless wide.
func Brief(t table.Table, wide bool) table.Table {
	if wide {
		return t
	}
	return t.Limit(mostRows, "-o wide has all")
}
