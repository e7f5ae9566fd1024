package reachability

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

const (
	// stallAllowance is how long a watch may deliver nothing while it owes us an
	// event, and lagAllowance how long it may owe one at all.
	stallAllowance = 2 * time.Second
	lagAllowance   = 10 * time.Second
	reopenPeriod   = 5 * time.Second
)

// Watch judges one watch. That it is open proves nothing, but any object that we
// read or write is an event that it owes us.
type Watch struct {
	position kube.Version
	// owed is the oldest debt and newest the latest.
	owed, newest        kube.Version
	owedSince, reopened time.Time
}

// Position returns how far it has come.
func (w *Watch) Position() kube.Version { return w.position }

// Owes reports whether we know of an event that it has not delivered.
func (w *Watch) Owes() bool { return w.owed > w.position }

// OwedSince returns since when that is so.
func (w *Watch) OwedSince() time.Time { return w.owedSince }

// Record takes in what an update says of it.
func (w *Watch) Record(update kube.Update, now time.Time) {
	for _, object := range update.Objects {
		w.newest = max(w.newest, object.Identity().Version)
	}
	switch update.Source {
	case kube.Relisted:
		if update.Version < w.position {
			w.newest = 0
		}
		w.position, w.owed = update.Version, 0
	case kube.Watched:
		w.position = max(w.position, update.Objects[0].Identity().Version)
	}
	if w.newest = max(w.newest, update.Newest); !w.Owes() {
		w.owed, w.owedSince = w.newest, now
	}
}

// Stale reports whether it is known to be behind, given when it last delivered.
func (w *Watch) Stale(now, delivered time.Time) bool {
	return w.Owes() && (now.Sub(kube.Later(w.owedSince, delivered)) >= stallAllowance || now.Sub(w.owedSince) >= lagAllowance)
}

// Reopen reports whether to reopen a Stale watch now.
func (w *Watch) Reopen(now, delivered time.Time) bool {
	period := reopenPeriod
	if now.Sub(delivered) < stallAllowance {
		// It is more likely to be behind because the API server is busy, and reopening adds to that.
		period = time.Minute
	}
	if now.Sub(w.reopened) < period {
		return false
	}
	w.reopened = now
	return true
}

// informer is the watch of all Nodes or all Leases.
type informer struct {
	Watch
	synced    bool
	delivered time.Time
	// poll is the list that tests it, or stands in for it.
	poll retry.Reading
	// sampled is when one object was last asked for, and answered when any way of asking last worked.
	sampled, answered time.Time
	relisted          time.Time
	relist            bool
}

// Position returns how far a watch has come.
func (s *Monitor) Position(resource kube.Resource) kube.Version {
	return s.watches[resource].position
}

// Synced returns when Nodes and Leases had first been listed; zero until then.
func (s *Monitor) Synced() time.Time { return s.synced }

// Listed reports whether a resource has been listed.
func (s *Monitor) Listed(resource kube.Resource) bool { return s.watches[resource].synced }

// Answered records that some way of asking for a resource worked.
func (s *Monitor) Answered(resource kube.Resource) {
	if s.watches[resource].answered = s.now; resource == kube.Leases {
		s.regain(noLeases)
	}
}

// Delivered records what an update says of its watch.
func (s *Monitor) Delivered(update kube.Update) {
	w := &s.watches[update.Resource]
	if w.Record(update, s.now); update.Source == kube.Relisted || update.Source == kube.Watched {
		w.synced, w.delivered = true, s.now
	}
	if s.synced.IsZero() && s.Listed(kube.Nodes) && s.Listed(kube.Leases) {
		s.synced = s.now
	}
}

// Stale reports whether a watch is known to be behind.
func (s *Monitor) Stale(resource kube.Resource) bool {
	w := &s.watches[resource]
	return w.synced && w.Stale(s.now, w.delivered)
}

func (s *Monitor) quietFor(resource kube.Resource, length time.Duration) bool {
	return s.now.Sub(s.watches[resource].delivered) >= length
}

// Rewound has everything listed again, because versions have gone backwards.
func (s *Monitor) Rewound() {
	if w := &s.watches[kube.Leases]; !w.relist && s.now.Sub(w.relisted) >= reopenPeriod {
		s.emit(journal.Transition{Kind: journal.StoreRewound})
		for i := range s.watches {
			s.watches[i].relist = true
		}
	}
}

// NextRepair returns the request that restarts a watch, or nil.
func (s *Monitor) NextRepair() *action.Request {
	for resource := range kube.Informed {
		switch w := &s.watches[resource]; {
		case w.relist:
			w.relist, w.reopened, w.relisted = false, s.now, s.now
			return &action.Request{Kind: action.Relist, Resource: resource}
		case s.Stale(resource) && w.Reopen(s.now, w.delivered):
			s.emit(journal.Transition{Kind: journal.WatchBehind, Detail: resource.String(), Since: w.owedSince})
			return &action.Request{Kind: action.Reopen, Resource: resource}
		}
	}
	return nil
}
