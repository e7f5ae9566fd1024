package impact

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// PodLabels is an index that finds which of some pods a Service selects. It holds each distinct set of
// labels once, under every label in the set. Replicas have the same labels, so the sets are few.
type PodLabels map[label]map[kube.Labels]labels.Set

type label struct{ namespace, key, value string }

// Add adds the labels of one pod.
func (p PodLabels) Add(namespace string, podLabels kube.Labels) {
	set := podLabels.Set()
	for key, value := range set {
		l := label{namespace: namespace, key: key, value: value}
		if p[l] == nil {
			p[l] = map[kube.Labels]labels.Set{}
		}
		p[l][podLabels] = set
	}
}

// Selected returns the sets of labels that a Service selects.
func (p PodLabels) Selected(service *v1.Service) []kube.Labels {
	if service.Spec.Type == v1.ServiceTypeExternalName {
		return nil
	}
	// A match has every label of the selector, so it is enough to try those that have the rarest.
	var candidates map[kube.Labels]labels.Set
	for key, value := range service.Spec.Selector {
		withLabel := p[label{namespace: service.Namespace, key: key, value: value}]
		if len(withLabel) == 0 {
			return nil
		}
		if candidates == nil || len(withLabel) < len(candidates) {
			candidates = withLabel
		}
	}
	selector := labels.SelectorFromValidatedSet(service.Spec.Selector)
	var selected []kube.Labels
	for podLabels, set := range candidates {
		if selector.Matches(set) {
			selected = append(selected, podLabels)
		}
	}
	return selected
}
