package sim

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// listRetry is the wait after the list that begins a watch has failed.
const listRetry = 500 * time.Millisecond

// watch is one replica's watch of Nodes or Leases.
type watch struct {
	// open is false until its list is in, and again once it cannot be resumed.
	open    bool
	listing bool
	// wedged says that its connection delivers nothing, although a new one would.
	wedged  bool
	backlog []kube.Update
}

// Stall makes every watch of a resource deliver nothing, even if it is reopened. It returns what ends that.
func (w *World) Stall(resource kube.Resource) (end func()) {
	w.stalls[resource]++
	return func() {
		w.stalls[resource]--
		w.catchUp()
	}
}

// Wedge makes the present watches of a resource deliver nothing until they are reopened.
func (w *World) Wedge(resource kube.Resource) {
	for _, r := range w.replicas {
		if resource < kube.Informed {
			r.watches[resource].wedged = true
			continue
		}
		for _, watch := range r.podWatches {
			watch.wedged = true
		}
	}
}

// Expire ends the watches of a resource as a compaction does: what they have not
// delivered is lost, and they begin again with a list.
func (w *World) Expire(resource kube.Resource) {
	for _, r := range w.replicas {
		if resource < kube.Informed {
			r.relist(resource)
			continue
		}
		for _, watch := range r.sortedPodWatches() {
			r.expirePods(watch)
		}
	}
}

func (w *World) publish(resource kube.Resource, object kube.Object, gone bool) {
	update := kube.Update{Resource: resource, Objects: []kube.Object{object}, Gone: gone}
	for _, r := range w.replicas {
		switch watch := &r.watches[resource]; {
		case r.delivers(resource):
			r.observe(update)
		case watch.open:
			watch.backlog = append(watch.backlog, update)
		}
	}
}

func (r *replica) delivers(resource kube.Resource) bool {
	watch := &r.watches[resource]
	return watch.open && !watch.wedged && r.world.stalls[resource] == 0 && r.world.outages == 0
}

// catchUp delivers the backlog of each watch that works again.
func (w *World) catchUp() {
	for _, r := range w.replicas {
		for _, watch := range r.sortedPodWatches() {
			r.flush(watch)
		}
		for resource := range kube.Informed {
			if watch := &r.watches[resource]; r.delivers(resource) {
				for _, update := range watch.backlog {
					r.observe(update)
				}
				watch.backlog = nil
			}
		}
	}
}

func (r *replica) reopen(resource kube.Resource) {
	r.world.After(leastLatency, func() {
		r.watches[resource].wedged = false
		r.world.catchUp()
	})
}

// relist begins a watch anew, and tries until its list succeeds.
func (r *replica) relist(resource kube.Resource) {
	w := r.world
	if r.watches[resource].listing {
		return
	}
	r.watches[resource] = watch{listing: true}
	var try func()
	try = func() {
		switch {
		case r.exited:
		case !w.answers(action.Request{Kind: action.List, Resource: resource}):
			w.After(listRetry, try)
		default:
			list := w.list(resource, w.machines)
			list.Source, list.Asked = kube.Relisted, w.Now()
			r.watches[resource], r.listed[resource] = watch{open: true}, true
			r.observe(*list)
			w.offerLead()
		}
	}
	w.After(w.chance.between(leastLatency, w.config.WorstLatency, "relist", resource.String(), w.elapsed), try)
}
