package sim

import (
	"maps"
	"slices"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// podWatch is one replica's watch of the pods of one node, or of all.
type podWatch struct {
	kube.PodWatch
	// open is false until the API server has taken it. wedged is as for any watch.
	open, wedged bool
	backlog      []kube.Update
}

// podEvent is a change that the API server remembers, so that a watch can begin in the past.
type podEvent struct {
	pod  *kube.Pod
	gone bool
}

// rememberedPodEvents is how far back that is.
const rememberedPodEvents = 1000

// publishPod is the one way by which news of a pod reaches the replicas unasked.
func (w *World) publishPod(pod *kube.Pod, gone bool) {
	if len(w.podEvents) == 2*rememberedPodEvents {
		w.forgottenPods = w.podEvents[rememberedPodEvents-1].pod.Version
		w.podEvents = slices.Delete(w.podEvents, 0, rememberedPodEvents)
	}
	w.podEvents = append(w.podEvents, podEvent{pod, gone})
	for _, r := range w.replicas {
		for _, node := range slices.Compact([]string{"", pod.Node}) {
			if watch := r.podWatches[node]; watch != nil && watch.open {
				watch.add(pod, gone)
				r.flush(watch)
			}
		}
	}
}

func (p *podWatch) add(pod *kube.Pod, gone bool) {
	if p.Node == "" || p.Node == pod.Node {
		p.backlog = append(p.backlog, kube.Update{Resource: kube.Pods, Watch: p.ID, OnNode: p.Node, Objects: []kube.Object{pod}, Gone: gone})
	}
}

func (r *replica) flush(watch *podWatch) {
	if !watch.wedged && r.world.stalls[kube.Pods] == 0 && r.world.outages == 0 {
		for _, update := range watch.backlog {
			r.observe(update)
		}
		watch.backlog = nil
	}
}

func (r *replica) sortedPodWatches() []*podWatch {
	return slices.SortedFunc(maps.Values(r.podWatches), func(a, b *podWatch) int { return strings.Compare(a.Node, b.Node) })
}

// watchPods opens a watch, and tries until the API server takes it.
func (r *replica) watchPods(request action.Request) {
	w, watch := r.world, &podWatch{PodWatch: request.Watch}
	r.podWatches[watch.Node] = watch
	lists := watch.Node == "" && watch.From == 0
	var try func()
	try = func() {
		switch {
		case r.exited || r.podWatches[watch.Node] != watch:
		case !w.answers(request) || lists && !w.answers(action.Request{Kind: action.List, Resource: kube.Pods}):
			w.After(listRetry, try)
		case lists:
			list := w.list(kube.Pods, w.machines)
			list.Source, list.Asked, list.Watch, watch.open = kube.Relisted, w.Now(), watch.ID, true
			r.observe(*list)
		case watch.From != 0 && (watch.From < w.forgottenPods || watch.From > w.version):
			r.expirePods(watch)
		default:
			r.beginPodWatch(watch)
		}
	}
	w.After(leastLatency, try)
}

func (r *replica) beginPodWatch(watch *podWatch) {
	if watch.open = true; watch.From == 0 {
		for _, pod := range r.world.byName[watch.Node].pods {
			watch.add(pod.Pod, false)
		}
	}
	for _, event := range r.world.podEvents {
		if watch.From != 0 && event.pod.Version > watch.From {
			watch.add(event.pod, event.gone)
		}
	}
	r.flush(watch)
}

func (r *replica) expirePods(watch *podWatch) {
	delete(r.podWatches, watch.Node)
	r.observe(kube.Update{Resource: kube.Pods, Source: kube.Ended, Watch: watch.ID, OnNode: watch.Node})
}
