package impact

import (
	"cmp"
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// PodLabels is the labels of some pods, filed under each single label. Replicas have the same, so they are few.
type PodLabels map[label]map[kube.Labels]labels.Set

type label struct{ namespace, key, value string }

// Add adds one pod's.
func (p PodLabels) Add(namespace string, shared kube.Labels) {
	set := shared.Set()
	for key, value := range set {
		l := label{namespace, key, value}
		if p[l] == nil {
			p[l] = map[kube.Labels]labels.Set{}
		}
		p[l][shared] = set
	}
}

// Selected returns those that a Service selects.
func (p PodLabels) Selected(service *v1.Service) (selected []kube.Labels) {
	if service.Spec.Type == v1.ServiceTypeExternalName {
		return nil
	}
	var fewest map[kube.Labels]labels.Set
	for key, value := range service.Spec.Selector {
		if filed := p[label{service.Namespace, key, value}]; filed == nil {
			return nil
		} else if fewest == nil || len(filed) < len(fewest) {
			fewest = filed
		}
	}
	selector := labels.SelectorFromValidatedSet(service.Spec.Selector)
	for shared, set := range fewest {
		if selector.Matches(set) {
			selected = append(selected, shared)
		}
	}
	return selected
}

// endpoints is what a Service's EndpointSlices say.
type endpoints struct{ ready, hit bool }

// darkServices leaves out those that no troubled node concerns, such as one that is scaled to zero.
// EndpointSlices are what proxies go by. Where a Service has none, or they cannot be read, its pods decide.
func (s *Survey) darkServices(ctx context.Context, nodes sets.Set[string], suspects PodLabels) []Service {
	sliced := map[Service]endpoints{}
	Each(ctx, s, "endpointslices", s.Client.DiscoveryV1().EndpointSlices(metav1.NamespaceAll).List, metav1.ListOptions{}, func(slice *discoveryv1.EndpointSlice) {
		key := Service{slice.Namespace, slice.Labels[discoveryv1.LabelServiceName]}
		e := sliced[key]
		for _, endpoint := range slice.Endpoints {
			e.ready, e.hit = e.ready || ptr.Deref(endpoint.Conditions.Ready, true), e.hit || nodes.Has(ptr.Deref(endpoint.NodeName, ""))
		}
		sliced[key] = e
	})
	dark := sets.New[Service]()
	for key, e := range sliced {
		if e.hit && !e.ready && key.Name != "" {
			dark.Insert(key)
		}
	}
	var unsliced []*v1.Service
	Each(ctx, s, "services", s.Client.CoreV1().Services(metav1.NamespaceAll).List, metav1.ListOptions{}, func(service *v1.Service) {
		key := Service{service.Namespace, service.Name}
		switch e, known := sliced[key]; {
		case e.ready || len(suspects.Selected(service)) == 0:
		case known:
			dark.Insert(key)
		case !service.Spec.PublishNotReadyAddresses:
			unsliced = append(unsliced, service)
		}
	})
	ready, listed := PodLabels{}, map[string]bool{}
	for _, service := range unsliced {
		namespace := service.Namespace
		if _, tried := listed[namespace]; !tried {
			listed[namespace] = Each(ctx, s, "pods", s.Client.CoreV1().Pods(namespace).List, metav1.ListOptions{}, func(pod *v1.Pod) {
				if IsReady(pod) {
					ready.Add(namespace, kube.ShareLabels(pod.Labels))
				}
			})
		}
		if listed[namespace] && len(ready.Selected(service)) == 0 {
			dark.Insert(Service{namespace, service.Name})
		}
	}
	return append([]Service{}, slices.SortedFunc(maps.Keys(dark), Service.Compare)...)
}

// Compare orders by namespace, then by name.
func (s Service) Compare(other Service) int {
	return cmp.Or(cmp.Compare(s.Namespace, other.Namespace), cmp.Compare(s.Name, other.Name))
}
