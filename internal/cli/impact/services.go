package impact

import (
	"cmp"
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// Service names a Service.
type Service struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Compare orders Services by namespace, then by name.
func (s Service) Compare(other Service) int {
	return cmp.Or(cmp.Compare(s.Namespace, other.Namespace), cmp.Compare(s.Name, other.Name))
}

// endpoints sums up the EndpointSlices of one Service.
type endpoints struct {
	anyReady          bool
	anyOnTroubledNode bool
}

// darkServices returns the Services that have no ready endpoint. It leaves out those that no troubled
// node concerns, such as one that is scaled to zero.
//
// Proxies go by EndpointSlices, and so does this function. Where a Service has none, or they cannot be
// read, its pods decide.
func (s *Survey) darkServices(ctx context.Context, nodes sets.Set[string], affected PodLabels) []Service {
	dark := sets.New[Service]()
	endpointsOf := s.readEndpoints(ctx, nodes)
	for name, e := range endpointsOf {
		if e.anyOnTroubledNode && !e.anyReady {
			dark.Insert(name)
		}
	}

	// An evicted pod is in no EndpointSlice, so a Service is also concerned if it selects an affected pod.
	var withoutSlices []*v1.Service
	listServices := s.Client.CoreV1().Services(metav1.NamespaceAll).List
	Each(ctx, s, "services", listServices, metav1.ListOptions{}, func(service *v1.Service) {
		name := Service{Namespace: service.Namespace, Name: service.Name}
		e, hasSlices := endpointsOf[name]
		if e.anyReady || len(affected.Selected(service)) == 0 {
			return
		}
		if hasSlices {
			dark.Insert(name)
		} else if !service.Spec.PublishNotReadyAddresses {
			withoutSlices = append(withoutSlices, service)
		}
	})
	dark.Insert(s.withoutReadyPods(ctx, withoutSlices)...)

	sorted := dark.UnsortedList()
	slices.SortFunc(sorted, Service.Compare)
	return sorted
}

// readEndpoints has an entry for each Service that has an EndpointSlice.
func (s *Survey) readEndpoints(ctx context.Context, nodes sets.Set[string]) map[Service]endpoints {
	endpointsOf := map[Service]endpoints{}
	listSlices := s.Client.DiscoveryV1().EndpointSlices(metav1.NamespaceAll).List
	Each(ctx, s, "endpointslices", listSlices, metav1.ListOptions{}, func(slice *discoveryv1.EndpointSlice) {
		service := Service{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
		if service.Name == "" {
			return
		}
		e := endpointsOf[service]
		for _, endpoint := range slice.Endpoints {
			// The API asks readers to take an unset condition as ready.
			if ptr.Deref(endpoint.Conditions.Ready, true) {
				e.anyReady = true
			}
			if nodes.Has(ptr.Deref(endpoint.NodeName, "")) {
				e.anyOnTroubledNode = true
			}
		}
		endpointsOf[service] = e
	})
	return endpointsOf
}

// withoutReadyPods returns the Services that are known to select no ready pod.
func (s *Survey) withoutReadyPods(ctx context.Context, services []*v1.Service) []Service {
	byNamespace := map[string][]*v1.Service{}
	for _, service := range services {
		byNamespace[service.Namespace] = append(byNamespace[service.Namespace], service)
	}
	var dark []Service
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		ready := PodLabels{}
		listPods := s.Client.CoreV1().Pods(namespace).List
		complete := Each(ctx, s, "pods", listPods, metav1.ListOptions{}, func(pod *v1.Pod) {
			if IsReady(pod) {
				ready.Add(namespace, kube.ShareLabels(pod.Labels))
			}
		})
		if !complete {
			continue
		}
		for _, service := range byNamespace[namespace] {
			if len(ready.Selected(service)) == 0 {
				dark = append(dark, Service{Namespace: namespace, Name: service.Name})
			}
		}
	}
	return dark
}
