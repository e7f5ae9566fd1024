package sight

import (
	"cmp"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/journal"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/retry"
)

const (
	// stallAllowance is how long a watch may deliver nothing while it owes us an
	// event, and lagAllowance how long it may owe one at all.
	stallAllowance = 2 * time.Second
	lagAllowance   = 10 * time.Second
	reopenPeriod   = 5 * time.Second
)

// watch judges one watch. That it is open proves nothing, but any object that we
// read or write is an event that it owes us.
type watch struct {
	synced    bool
	position  cluster.Version
	delivered time.Time

	// owed is the oldest debt and newest the latest.
	owed, newest cluster.Version
	owedSince    time.Time

	// poll is the list that tests it, or stands in for it.
	poll retry.Reading
	// sampled is when one object was last asked for, and answered when any way of asking last worked.
	sampled, answered  time.Time
	reopened, relisted time.Time
	relist             bool
}

// Position returns how far a watch has come.
func (s *Sight) Position(resource cluster.Resource) cluster.Version {
	return s.watches[resource].position
}

// Synced returns when all resources had first been listed; zero until then.
func (s *Sight) Synced() time.Time { return s.synced }

// Listed reports whether a resource has been listed.
func (s *Sight) Listed(resource cluster.Resource) bool { return s.watches[resource].synced }

// Answered records that some way of asking for a resource worked.
func (s *Sight) Answered(resource cluster.Resource) {
	if s.watches[resource].answered = s.now; resource == cluster.Leases {
		s.regain(noLeases)
	}
}

// Delivered records what an update says of its watch.
func (s *Sight) Delivered(update cluster.Update) {
	w := &s.watches[update.Resource]
	for _, object := range update.Objects {
		w.newest = max(w.newest, object.Identity().Version)
	}
	switch update.Source {
	case cluster.Relisted:
		if update.Version < w.position {
			w.newest = 0
		}
		w.synced, w.position, w.delivered, w.owed = true, update.Version, s.now, 0
		if !slices.ContainsFunc(s.watches[:], func(w watch) bool { return !w.synced }) {
			s.synced = cmp.Or(s.synced, s.now)
		}
	case cluster.Watched:
		w.position, w.delivered = max(w.position, update.Objects[0].Identity().Version), s.now
	}
	if w.newest = max(w.newest, update.Newest); w.owed <= w.position {
		w.owed, w.owedSince = w.newest, s.now
	}
}

// Stale reports whether a watch is known to be behind.
func (s *Sight) Stale(resource cluster.Resource) bool {
	w := &s.watches[resource]
	return w.synced && w.owed > w.position &&
		(s.now.Sub(cluster.Later(w.owedSince, w.delivered)) >= stallAllowance || s.now.Sub(w.owedSince) >= lagAllowance)
}

func (s *Sight) quietFor(resource cluster.Resource, length time.Duration) bool {
	return s.now.Sub(s.watches[resource].delivered) >= length
}

// Rewound has everything listed again, because versions have gone backwards.
func (s *Sight) Rewound() {
	if w := &s.watches[cluster.Leases]; !w.relist && s.now.Sub(w.relisted) >= reopenPeriod {
		s.emit(journal.Transition{Kind: journal.StoreRewound})
		for i := range s.watches {
			s.watches[i].relist = true
		}
	}
}

// NextRepair returns the request that restarts a watch, or nil.
func (s *Sight) NextRepair() *action.Request {
	for resource := range cluster.ResourceCount {
		w, period := &s.watches[resource], reopenPeriod
		if !s.quietFor(resource, stallAllowance) {
			// It is more likely to be behind because the API server is busy, and reopening adds to that.
			period = time.Minute
		}
		switch {
		case w.relist:
			w.relist, w.reopened, w.relisted = false, s.now, s.now
			return &action.Request{Kind: action.Relist, Resource: resource}
		case s.Stale(resource) && s.now.Sub(w.reopened) >= period:
			w.reopened = s.now
			s.emit(journal.Transition{Kind: journal.WatchBehind, Detail: resource.String(), Since: w.owedSince})
			return &action.Request{Kind: action.Reopen, Resource: resource}
		}
	}
	return nil
}
