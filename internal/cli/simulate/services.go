package simulate

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/impact"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// replicas names the pods that have the same labels, and so belong to the same Services.
type replicas struct {
	namespace string
	labels    kube.Labels
}

// darkServices returns the Services whose ready pods are all on the nodes that die.
func (w *witness) darkServices() []DarkService {
	lost := impact.PodLabels{}
	surviving := impact.PodLabels{}
	lostPods := map[replicas][]types.UID{}
	for node, pods := range w.Pods {
		for _, pod := range pods {
			if !w.Ready.Has(pod.UID) {
				continue
			}
			if w.Victims.Has(node) {
				lost.Add(pod.Namespace, pod.Labels)
				key := replicas{namespace: pod.Namespace, labels: pod.Labels}
				lostPods[key] = append(lostPods[key], pod.UID)
			} else if w.unreadyAt[pod.UID].IsZero() {
				surviving.Add(pod.Namespace, pod.Labels)
			}
		}
	}

	dark := []DarkService{}
	for _, service := range w.Services {
		var endpoints []types.UID
		for _, selected := range lost.Selected(service) {
			endpoints = append(endpoints, lostPods[replicas{namespace: service.Namespace, labels: selected}]...)
		}
		if len(endpoints) == 0 || len(surviving.Selected(service)) > 0 {
			continue
		}
		d := DarkService{Service: impact.Service{Namespace: service.Namespace, Name: service.Name}}
		if !service.Spec.PublishNotReadyAddresses {
			d.At = w.allUnreadyAt(endpoints)
		}
		dark = append(dark, d)
	}
	slices.SortFunc(dark, func(a, b DarkService) int { return a.Compare(b.Service) })
	return dark
}

// allUnreadyAt returns when the last of some pods left its Services, or the zero time if one never did.
func (w *witness) allUnreadyAt(pods []types.UID) time.Time {
	var last time.Time
	for _, uid := range pods {
		at := w.unreadyAt[uid]
		if at.IsZero() {
			return time.Time{}
		}
		last = kube.Later(last, at)
	}
	return last
}
