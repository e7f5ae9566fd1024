// Package slots bounds the requests in flight, and shares them fairly among their
// owners, so that one owner's hanging requests delay no other's.
package slots

import (
	"slices"
	"time"
)

const (
	// slowAfter is the age from which a request may be hanging.
	slowAfter = time.Second
	// mostGrowth and mostInFlight are multiples of a Pool's size.
	mostGrowth, mostInFlight = 4, 8
)

// Ticket names one request in flight.
type Ticket uint64

type request struct {
	ticket Ticket
	owner  string
	sent   time.Time
}

// Pool is the slots for one kind of request. Anyone may take a free one. When slow
// requests fill it, an owner with less than its share may go beyond them.
type Pool struct {
	size int
	// growth adds a slot for each slow request that succeeded, until they are quick again:
	// behind a webhook that delays everything, only more at once gets the work done.
	growth   int
	requests []request
	owned    map[string]int
	issued   Ticket
}

// NewPool returns a Pool for so many quick requests.
func NewPool(size int) *Pool { return &Pool{size: size, owned: map[string]int{}} }

// Busy reports whether nobody may take a slot, because quick requests have them all.
func (p *Pool) Busy(now time.Time) bool {
	count := len(p.requests)
	return count >= p.size && now.Sub(p.requests[count-p.size].sent) < slowAfter
}

// Admits reports whether an owner may take a slot.
func (p *Pool) Admits(owner string, now time.Time) bool {
	room := p.size + p.growth
	switch {
	case p.Busy(now) || len(p.requests) >= mostInFlight*p.size:
		return false
	case len(p.requests) < room:
		return true
	}
	return p.owned[owner] < max(1, room/len(p.owned))
}

// Clogged reports whether the oldest request is slow.
func (p *Pool) Clogged(now time.Time) bool {
	return len(p.requests) > 0 && now.Sub(p.requests[0].sent) >= slowAfter
}

// Take occupies a slot.
func (p *Pool) Take(owner string, now time.Time) Ticket {
	p.issued++
	p.requests = append(p.requests, request{p.issued, owner, now})
	p.owned[owner]++
	return p.issued
}

// Release frees a slot.
func (p *Pool) Release(ticket Ticket, succeeded bool, now time.Time) {
	i := slices.IndexFunc(p.requests, func(r request) bool { return r.ticket == ticket })
	if i < 0 {
		return
	}
	r := p.requests[i]
	p.requests = slices.Delete(p.requests, i, i+1)
	if p.owned[r.owner]--; p.owned[r.owner] == 0 {
		delete(p.owned, r.owner)
	}
	switch {
	case !succeeded:
	case now.Sub(r.sent) >= slowAfter:
		p.growth = min(p.growth+1, (mostGrowth-1)*p.size)
	case len(p.requests) == 0:
		p.growth = 0
	}
}
