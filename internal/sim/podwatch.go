package sim

import (
	"maps"
	"slices"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

const (
	// allNodes stands in the place of a node's name in the watch of all pods.
	allNodes = ""
	// rememberedPodEvents is how many changes back a watch of pods can at least begin.
	rememberedPodEvents = 1000
)

// podWatch is one replica's watch of the pods of one node, or of all.
type podWatch struct {
	kube.PodWatch
	// open is false until the API server has accepted the watch.
	open bool
	// wedged and backlog are as in a watch of Nodes.
	wedged  bool
	backlog []kube.Update
}

// podEvent is a change that the API server remembers, so that a watch can begin in the past.
type podEvent struct {
	pod  *kube.Pod
	gone bool
}

// publishPod tells every watch that covers a pod that the pod was changed or deleted.
func (w *World) publishPod(pod *kube.Pod, gone bool) {
	event := podEvent{pod: pod, gone: gone}
	w.rememberPodEvent(event)
	for _, r := range w.replicas {
		r.sendPodEvent(r.podWatches[allNodes], event)
		if pod.Node != "" {
			r.sendPodEvent(r.podWatches[pod.Node], event)
		}
	}
}

func (w *World) rememberPodEvent(event podEvent) {
	if len(w.podEvents) == 2*rememberedPodEvents {
		w.podsCompacted = w.podEvents[rememberedPodEvents-1].pod.Version
		w.podEvents = slices.Delete(w.podEvents, 0, rememberedPodEvents)
	}
	w.podEvents = append(w.podEvents, event)
}

func (r *replica) sendPodEvent(watch *podWatch, event podEvent) {
	if watch == nil || !watch.open {
		return
	}
	watch.add(event)
	r.flushPodWatch(watch)
}

// add puts an event into the backlog, if the watch covers its pod.
func (p *podWatch) add(event podEvent) {
	if p.Node != allNodes && p.Node != event.pod.Node {
		return
	}
	p.backlog = append(p.backlog, kube.Update{
		Resource: kube.Pods,
		Watch:    p.ID,
		OnNode:   p.Node,
		Objects:  []kube.Object{event.pod},
		Gone:     event.gone,
	})
}

// flushPodWatch delivers the backlog, if the watch works.
func (r *replica) flushPodWatch(watch *podWatch) {
	if watch.wedged || !r.world.servesWatches(kube.Pods) {
		return
	}
	for _, update := range watch.backlog {
		r.observe(update)
	}
	watch.backlog = nil
}

// sortedPodWatches keeps the order of a map from deciding anything.
func (r *replica) sortedPodWatches() []*podWatch {
	byNode := func(a, b *podWatch) int { return strings.Compare(a.Node, b.Node) }
	return slices.SortedFunc(maps.Values(r.podWatches), byNode)
}

// watchPods starts a watch, in the place of any other of the same pods.
func (r *replica) watchPods(request action.Request) {
	watch := &podWatch{PodWatch: request.PodWatch()}
	r.podWatches[watch.Node] = watch
	r.world.After(leastLatency, func() { r.openPodWatch(watch, request) })
}

// openPodWatch tries until the API server accepts the watch, or the replica no longer wants it.
func (r *replica) openPodWatch(watch *podWatch, request action.Request) {
	w := r.world
	if r.exited || r.podWatches[watch.Node] != watch {
		return
	}
	beginsWithList := watch.Node == allNodes && watch.From == 0
	accepted := w.try(request)
	if accepted && beginsWithList {
		accepted = w.tryList(kube.Pods)
	}
	switch {
	case !accepted:
		w.After(listRetry, func() { r.openPodWatch(watch, request) })
	case beginsWithList:
		r.beginWithList(watch)
	case watch.From == 0:
		r.beginWithPresentPods(watch)
	case watch.From < w.podsCompacted || watch.From > w.version:
		r.expirePodWatch(watch)
	default:
		r.beginInThePast(watch)
	}
}

func (r *replica) beginWithList(watch *podWatch) {
	watch.open = true
	list := r.world.listForWatch(kube.Pods)
	list.Watch = watch.ID
	r.observe(list)
}

func (r *replica) beginWithPresentPods(watch *podWatch) {
	watch.open = true
	for _, pod := range r.world.byName[watch.Node].pods {
		watch.add(podEvent{pod: pod.Pod})
	}
	r.flushPodWatch(watch)
}

func (r *replica) beginInThePast(watch *podWatch) {
	watch.open = true
	for _, event := range r.world.podEvents {
		if event.pod.Version > watch.From {
			watch.add(event)
		}
	}
	r.flushPodWatch(watch)
}

func (r *replica) expirePodWatch(watch *podWatch) {
	delete(r.podWatches, watch.Node)
	r.observe(kube.Update{Resource: kube.Pods, Source: kube.Ended, Watch: watch.ID, OnNode: watch.Node})
}
