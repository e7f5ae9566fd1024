package simulate

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/impact"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// replicas names the pods that have the same labels, and so belong to the same Services.
type replicas struct {
	namespace string
	labels    kube.Labels
}

// endpointIndex has the unfinished pods of a cluster by what they mean to a Service.
type endpointIndex struct {
	// surviving pods are ready to the end, on a node that lives. Lost ones are ready now, but do not survive.
	surviving, lost impact.PodLabels
	lostPods        map[replicas][]types.UID
	// inQuestion has the pods of the nodes that were asked about.
	inQuestion impact.PodLabels
	// stranded pods are on a node in trouble, or on none: such a pod may be all that is left of an evicted one.
	stranded impact.PodLabels
}

func (w *witness) indexEndpoints() endpointIndex {
	x := endpointIndex{
		surviving: impact.PodLabels{}, lost: impact.PodLabels{}, lostPods: map[replicas][]types.UID{},
		inQuestion: impact.PodLabels{}, stranded: impact.PodLabels{},
	}
	troubled := sets.New[string]()
	for _, node := range w.Nodes {
		if w.isTroubled(node) {
			troubled.Insert(node.Name)
		}
	}
	for node, pods := range w.Pods {
		dead := w.Victims.Has(node) || w.down.Has(node)
		stranded := troubled.Has(node) || node == "" && len(troubled) > 0
		for _, pod := range pods {
			if pod.Finished {
				continue
			}
			if stranded {
				x.stranded.Add(pod.Namespace, pod.Labels)
			}
			if w.Victims.Has(node) {
				x.inQuestion.Add(pod.Namespace, pod.Labels)
			}
			if w.Ready.Has(pod.UID) {
				x.addReady(pod, dead || !w.unreadyAt[pod.UID].IsZero())
			}
		}
	}
	return x
}

func (x endpointIndex) addReady(pod *kube.Pod, lost bool) {
	if !lost {
		x.surviving.Add(pod.Namespace, pod.Labels)
		return
	}
	x.lost.Add(pod.Namespace, pod.Labels)
	key := replicas{namespace: pod.Namespace, labels: pod.Labels}
	x.lostPods[key] = append(x.lostPods[key], pod.UID)
}

// darkServices returns the Services that are left with no ready pod on a node that lives: those that have a pod
// on a node in question, and the others.
func (w *witness) darkServices() (inQuestion, others []DarkService) {
	x := w.indexEndpoints()
	inQuestion, others = []DarkService{}, []DarkService{}
	for _, service := range w.Services {
		var endpoints []types.UID
		for _, selected := range x.lost.Selected(service) {
			endpoints = append(endpoints, x.lostPods[replicas{namespace: service.Namespace, labels: selected}]...)
		}
		affected := len(endpoints) > 0 || len(x.stranded.Selected(service)) > 0
		if !affected || len(x.surviving.Selected(service)) > 0 {
			continue
		}
		d := DarkService{Service: impact.Service{Namespace: service.Namespace, Name: service.Name}}
		if !service.Spec.PublishNotReadyAddresses {
			d.Already = len(endpoints) == 0
			d.At = w.allUnreadyAt(endpoints)
		}
		if d.Already {
			d.At = w.Now
		}
		if !w.asked || len(x.inQuestion.Selected(service)) > 0 {
			inQuestion = append(inQuestion, d)
		} else {
			others = append(others, d)
		}
	}
	byName := func(a, b DarkService) int { return a.Compare(b.Service) }
	slices.SortFunc(inQuestion, byName)
	slices.SortFunc(others, byName)
	return inQuestion, others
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
