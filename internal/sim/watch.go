package sim

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// listRetry is the wait after the list that begins a watch has failed.
const listRetry = 500 * time.Millisecond

// watch is one replica's watch of Nodes or Leases.
type watch struct {
	// listing says that the list with which the watch begins is on its way.
	listing bool
	// open is false until that list is in, and again once the watch cannot be resumed.
	open bool
	// wedged says that the connection delivers nothing, although a new one would.
	wedged bool
	// backlog is what the watch has yet to deliver.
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
		if resource != kube.Pods {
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
		if resource != kube.Pods {
			r.relist(resource)
			continue
		}
		for _, watch := range r.sortedPodWatches() {
			r.expirePodWatch(watch)
		}
	}
}

// publish tells every watch of Nodes or of Leases that an object was changed or deleted.
func (w *World) publish(resource kube.Resource, object kube.Object, gone bool) {
	update := kube.Update{Resource: resource, Objects: []kube.Object{object}, Gone: gone}
	for _, r := range w.replicas {
		watch := &r.watches[resource]
		if r.delivers(resource) {
			r.observe(update)
		} else if watch.open {
			watch.backlog = append(watch.backlog, update)
		}
	}
}

// servesWatches reports whether the API server sends the events of a resource.
func (w *World) servesWatches(resource kube.Resource) bool {
	return w.Reachable() && w.stalls[resource] == 0
}

func (r *replica) delivers(resource kube.Resource) bool {
	watch := &r.watches[resource]
	return watch.open && !watch.wedged && r.world.servesWatches(resource)
}

// catchUp delivers the backlog of each watch that works again.
func (w *World) catchUp() {
	for _, r := range w.replicas {
		for _, watch := range r.sortedPodWatches() {
			r.flushPodWatch(watch)
		}
		for resource := range kube.FeedCount {
			r.flushWatch(resource)
		}
	}
}

func (r *replica) flushWatch(resource kube.Resource) {
	if !r.delivers(resource) {
		return
	}
	watch := &r.watches[resource]
	for _, update := range watch.backlog {
		r.observe(update)
	}
	watch.backlog = nil
}

// reopen gives a watch a new connection, on which it goes on where it was.
func (r *replica) reopen(resource kube.Resource) {
	r.world.After(leastLatency, func() {
		r.watches[resource].wedged = false
		r.world.catchUp()
	})
}

// relist begins a watch anew, with a list.
func (r *replica) relist(resource kube.Resource) {
	if r.watches[resource].listing {
		return
	}
	r.watches[resource] = watch{listing: true}
	latency := r.world.latency("relist", resource.String())
	r.world.After(latency, func() { r.listAndWatch(resource) })
}

// listAndWatch tries until the list succeeds, and then opens the watch.
func (r *replica) listAndWatch(resource kube.Resource) {
	w := r.world
	if r.exited {
		return
	}
	if !w.tryList(resource) {
		w.After(listRetry, func() { r.listAndWatch(resource) })
		return
	}
	r.watches[resource] = watch{open: true}
	r.listed[resource] = true
	r.observe(w.listForWatch(resource))
	w.offerLead()
}

// listForWatch returns the list with which a watch begins.
func (w *World) listForWatch(resource kube.Resource) kube.Update {
	list := w.list(resource, w.machines)
	list.Source = kube.Relisted
	list.Asked = w.Now()
	return *list
}
