package reachability

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

const (
	// longestStall is how long a watch that is behind may deliver nothing, and longestLag how long it may be behind.
	longestStall = 2 * time.Second
	longestLag   = 10 * time.Second
	// reopenPeriod spaces the attempts to reopen a stalled watch. A watch that delivers late is reopened
	// more seldom: the API server is probably busy, and reopening adds to its load.
	reopenPeriod     = 5 * time.Second
	busyReopenPeriod = time.Minute
)

// Watch tracks whether one watch keeps up. That a watch is open proves nothing. But whenever another request returns
// a resourceVersion that the watch has not reached, we know of an event that it has yet to deliver.
type Watch struct {
	// position is the resourceVersion up to which the watch has delivered.
	position kube.Version
	// newest is the highest resourceVersion that any request has returned.
	newest kube.Version
	// target is what newest was at targetSince. It stays until the watch reaches it, so that the lag can be timed.
	target      kube.Version
	targetSince time.Time
	reopenedAt  time.Time
}

// Position returns the resourceVersion up to which the watch has delivered.
func (w *Watch) Position() kube.Version { return w.position }

// Behind reports whether we know of an event that the watch has not delivered.
func (w *Watch) Behind() bool { return w.target > w.position }

// BehindSince returns when we learned of that event.
func (w *Watch) BehindSince() time.Time { return w.targetSince }

// Record notes the resourceVersions in an update, whether it came from the watch or from another request.
func (w *Watch) Record(update kube.Update, now time.Time) {
	for _, object := range update.Objects {
		w.newest = max(w.newest, object.Identity().Version)
	}
	switch update.Source {
	case kube.Relisted:
		if update.Version < w.position {
			// etcd was restored from a backup, and the versions that we knew will never come.
			w.newest = 0
		}
		w.position = update.Version
		w.target = 0
	case kube.Watched:
		w.position = max(w.position, update.Objects[0].Identity().Version)
	}
	w.newest = max(w.newest, update.Newest)
	if !w.Behind() {
		w.target = w.newest
		w.targetSince = now
	}
}

// Stale reports whether the watch has been behind for too long, given when it last delivered an event.
func (w *Watch) Stale(now, lastEvent time.Time) bool {
	if !w.Behind() {
		return false
	}
	stalled := now.Sub(kube.Later(w.targetSince, lastEvent)) >= longestStall
	lagging := now.Sub(w.targetSince) >= longestLag
	return stalled || lagging
}

// ReopenDue reports whether it is time to reopen a watch that is Stale.
func (w *Watch) ReopenDue(now, lastEvent time.Time) bool {
	period := reopenPeriod
	if now.Sub(lastEvent) < longestStall {
		period = busyReopenPeriod
	}
	return now.Sub(w.reopenedAt) >= period
}

// Reopened records that the watch was reopened.
func (w *Watch) Reopened(now time.Time) { w.reopenedAt = now }

// resourceWatch is the watch of all Nodes, or that of all Leases.
type resourceWatch struct {
	Watch
	// listed says that the first list has come.
	listed    bool
	lastEvent time.Time
	// poll is the list that tests the watch, or stands in for it.
	poll retry.Reading
	// lastSample is when a single object was last asked for.
	lastSample time.Time
	// lastAnswer is when any way of asking for the resource last worked.
	lastAnswer time.Time
	// needsRelist says that the watch must start again from a new list.
	needsRelist bool
	relistedAt  time.Time
}

// Position returns the resourceVersion up to which a resource's watch has delivered.
func (m *Monitor) Position(resource kube.Resource) kube.Version { return m.watches[resource].position }

// Synced returns when both Nodes and Leases had first been listed, or zero until then.
func (m *Monitor) Synced() time.Time { return m.syncedAt }

// Listed reports whether a resource has been listed.
func (m *Monitor) Listed(resource kube.Resource) bool { return m.watches[resource].listed }

// Answered records that some way of asking for a resource worked.
func (m *Monitor) Answered(resource kube.Resource) {
	m.watches[resource].lastAnswer = m.now
	if resource == kube.Leases {
		m.removeCause(noLeases)
	}
}

// Delivered records what an update of Nodes or Leases says of their watch.
func (m *Monitor) Delivered(update kube.Update) {
	w := &m.watches[update.Resource]
	w.Record(update, m.now)
	if update.Source == kube.Relisted || update.Source == kube.Watched {
		w.listed = true
		w.lastEvent = m.now
	}
	if m.syncedAt.IsZero() && m.Listed(kube.Nodes) && m.Listed(kube.Leases) {
		m.syncedAt = m.now
	}
}

// Stale reports whether a resource's watch has been behind for too long.
func (m *Monitor) Stale(resource kube.Resource) bool {
	w := &m.watches[resource]
	return w.listed && w.Stale(m.now, w.lastEvent)
}

func (m *Monitor) noEventFor(resource kube.Resource, duration time.Duration) bool {
	return m.now.Sub(m.watches[resource].lastEvent) >= duration
}

// Rewound has Nodes and Leases listed again, because resourceVersions have gone backwards.
func (m *Monitor) Rewound() {
	leases := &m.watches[kube.Leases]
	alreadyHandled := leases.needsRelist || m.now.Sub(leases.relistedAt) < reopenPeriod
	if alreadyHandled {
		return
	}
	m.emit(journal.Transition{Kind: journal.StoreRewound})
	for resource := range kube.FeedCount {
		m.watches[resource].needsRelist = true
	}
}

// NextRepair returns the request that restarts a watch, or nil if none needs it.
func (m *Monitor) NextRepair() *action.Request {
	for resource := range kube.FeedCount {
		w := &m.watches[resource]
		if w.needsRelist {
			w.needsRelist = false
			w.relistedAt = m.now
			w.Reopened(m.now)
			return &action.Request{Kind: action.Relist, Body: action.OfResource{Resource: resource}}
		}
		if m.Stale(resource) && w.ReopenDue(m.now, w.lastEvent) {
			w.Reopened(m.now)
			m.emit(journal.Transition{Kind: journal.WatchBehind, Detail: resource.String(), Since: w.BehindSince()})
			return &action.Request{Kind: action.Reopen, Body: action.OfResource{Resource: resource}}
		}
	}
	return nil
}
