package sim

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// Effect is what a Fault does to a request.
type Effect uint8

const (
	// Fail answers 500.
	Fail Effect = iota
	// Refuse answers 403.
	Refuse
	// Shed answers 429, with the Fault's Delay as Retry-After.
	Shed
	// Hang never answers, and a write does not land.
	Hang
	// Slow carries the request out after the Fault's Delay, unless it times out first.
	Slow
	// LoseAnswer carries the request out, and then breaks the connection.
	LoseAnswer
)

// prolong returns how long something takes under the Effect, if it would otherwise take latency.
func (e Effect) prolong(latency, delay, timeout time.Duration) time.Duration {
	switch e {
	case Slow:
		return latency + delay
	case Hang:
		return timeout
	default:
		return latency
	}
}

// Fault is trouble for some requests of the manager. Kubelets and the election are spared.
type Fault struct {
	Effect  Effect
	Delay   time.Duration
	Matches func(action.Request) bool
	// Share, if set, limits the fault to that share of the requests that match, and Times to so many.
	Share float64
	Times int

	struck int
}

// Inject adds a fault, and returns what ends it. Of several that match, the oldest applies.
func (w *World) Inject(fault Fault) (end func()) {
	w.faults = append(w.faults, &fault)
	return func() {
		w.faults = slices.DeleteFunc(w.faults, func(f *Fault) bool { return f == &fault })
	}
}

// faultFor returns the fault that strikes a request, or nil, and counts the strike.
func (w *World) faultFor(request action.Request) *Fault {
	for _, fault := range w.faults {
		if w.strikes(fault, request) {
			fault.struck++
			return fault
		}
	}
	return nil
}

func (w *World) strikes(fault *Fault, request action.Request) bool {
	spent := fault.Times > 0 && fault.struck >= fault.Times
	if spent || !fault.Matches(request) {
		return false
	}
	if fault.Share == 0 {
		return true
	}
	return w.chance.happens(fault.Share, "fault "+string(request.Kind), subject(request), w.elapsed)
}

// Outage makes the API server answer nobody, and returns what ends that.
func (w *World) Outage() (end func()) {
	w.outages++
	for _, r := range w.replicas {
		for resource := range kube.FeedCount {
			r.observe(kube.Update{Resource: resource, Source: kube.Interrupted})
		}
	}
	return func() {
		w.outages--
		w.catchUp()
	}
}

// FillStore makes the API server take no writes but deletions, and returns what ends that.
func (w *World) FillStore() (end func()) {
	w.fullStores++
	return func() { w.fullStores-- }
}

// Reachable reports whether the API server answers.
func (w *World) Reachable() bool {
	return w.outages == 0
}

// TakesWrites reports whether the API server stores what it is sent.
func (w *World) TakesWrites() bool {
	return w.Reachable() && w.fullStores == 0
}
