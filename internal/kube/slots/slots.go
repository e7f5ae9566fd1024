// Package slots bounds the number of requests in flight, so that one owner's hanging requests delay no other's.
//
// While requests are quick, a Pool is a plain semaphore. But a write can hang for half a minute, say on an admission
// webhook that ran on the dead node. So once slow requests fill the Pool, an owner that has less than its fair share
// may go beyond them. And if slow requests succeed, the Pool grows: behind a webhook that delays everything, only more
// requests at once get the work done.
package slots

import (
	"slices"
	"time"
)

const (
	// slowAfter is the age from which a request may be hanging.
	slowAfter = time.Second
	// A Pool grows to at most growthFactor times its size. With the requests
	// that go beyond it for fairness, it has at most inFlightFactor times its size.
	growthFactor   = 4
	inFlightFactor = 8
)

// Ticket names one request in flight.
type Ticket uint64

type request struct {
	ticket Ticket
	owner  string
	sent   time.Time
}

func (r request) slow(now time.Time) bool { return now.Sub(r.sent) >= slowAfter }

// Pool is the slots for one class of request.
type Pool struct {
	size int
	// extra has a slot for each slow request that succeeded, until requests are quick again.
	extra int
	// inFlight is in the order of sending.
	inFlight   []request
	byOwner    map[string]int
	lastTicket Ticket
}

// NewPool returns a Pool for so many quick requests.
func NewPool(size int) *Pool { return &Pool{size: size, byOwner: map[string]int{}} }

// Busy reports whether nobody may take a slot, because quick requests have them all.
func (p *Pool) Busy(now time.Time) bool {
	if len(p.inFlight) < p.size {
		return false
	}
	newest := p.inFlight[len(p.inFlight)-p.size:]
	return !newest[0].slow(now)
}

// Admits reports whether an owner may take a slot.
func (p *Pool) Admits(owner string, now time.Time) bool {
	if p.Busy(now) || len(p.inFlight) >= inFlightFactor*p.size {
		return false
	}
	capacity := p.size + p.extra
	if len(p.inFlight) < capacity {
		return true
	}
	fairShare := max(1, capacity/len(p.byOwner))
	return p.byOwner[owner] < fairShare
}

// OldestIsSlow reports whether the oldest request in flight is slow.
func (p *Pool) OldestIsSlow(now time.Time) bool {
	return len(p.inFlight) > 0 && p.inFlight[0].slow(now)
}

// Take occupies a slot.
func (p *Pool) Take(owner string, now time.Time) Ticket {
	p.lastTicket++
	p.inFlight = append(p.inFlight, request{ticket: p.lastTicket, owner: owner, sent: now})
	p.byOwner[owner]++
	return p.lastTicket
}

// Release frees a ticket's slot. It ignores a ticket that is not in flight.
func (p *Pool) Release(ticket Ticket, succeeded bool, now time.Time) {
	i := slices.IndexFunc(p.inFlight, func(r request) bool { return r.ticket == ticket })
	if i < 0 {
		return
	}
	finished := p.inFlight[i]
	p.inFlight = slices.Delete(p.inFlight, i, i+1)
	p.byOwner[finished.owner]--
	if p.byOwner[finished.owner] == 0 {
		delete(p.byOwner, finished.owner)
	}

	if !succeeded {
		return
	}
	if finished.slow(now) {
		p.extra = min(p.extra+1, (growthFactor-1)*p.size)
	} else if len(p.inFlight) == 0 {
		p.extra = 0
	}
}
