package slots

import (
	"fmt"
	"testing"
	"time"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func fill(p *Pool, owner string, now time.Time) (tickets []Ticket) {
	for p.Admits(owner, now) {
		tickets = append(tickets, p.Take(owner, now))
	}
	return tickets
}

func TestAnOwnerGetsItsShareBesideOneThatHangs(t *testing.T) {
	p, later := NewPool(8), start.Add(slowAfter)
	first, early := len(fill(p, "hangs", start)), len(fill(p, "other", start))
	more, share := len(fill(p, "hangs", later)), len(fill(p, "other", later))
	if first != 8 || early != 0 || more != 0 || share != 4 {
		t.Errorf("took %d, %d, %d and %d slots, want 8, 0, 0 and 4", first, early, more, share)
	}
}

func TestHangingRequestsAreBounded(t *testing.T) {
	p, taken := NewPool(8), 0
	for i := range 1000 {
		taken += len(fill(p, fmt.Sprint(i), start.Add(time.Duration(i)*slowAfter)))
	}
	if taken != 64 {
		t.Errorf("%d requests are in flight, want 64", taken)
	}
}

func TestOnlySlowSuccessesAddSlots(t *testing.T) {
	for succeeded, want := range map[bool]int{true: 16, false: 8} {
		p, later := NewPool(8), start.Add(10*time.Second)
		for _, ticket := range fill(p, "slow", start) {
			p.Release(ticket, succeeded, later)
		}
		taken := 0
		for i := range 5 {
			taken += len(fill(p, "slow", later.Add(time.Duration(i)*slowAfter)))
		}
		if taken != want {
			t.Errorf("succeeded=%t: %d requests are in flight, want %d", succeeded, taken, want)
		}
	}
}
