package slots

import (
	"strconv"
	"testing"
	"time"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// fill takes all the slots that an owner can get.
func fill(pool *Pool, owner string, now time.Time) []Ticket {
	var tickets []Ticket
	for pool.Admits(owner, now) {
		tickets = append(tickets, pool.Take(owner, now))
	}
	return tickets
}

func TestAnOwnerGetsItsShareBesideOneThatHangs(t *testing.T) {
	pool := NewPool(8)
	steps := []struct {
		owner string
		after time.Duration
		want  int
	}{
		{"hangs", 0, 8},
		{"other", 0, 0},
		{"hangs", slowAfter, 0},
		{"other", slowAfter, 4},
	}
	for _, step := range steps {
		tickets := fill(pool, step.owner, start.Add(step.after))
		if len(tickets) != step.want {
			t.Errorf("after %v, %q took %d slots, want %d", step.after, step.owner, len(tickets), step.want)
		}
	}
}

func TestHangingRequestsAreBounded(t *testing.T) {
	pool := NewPool(8)
	taken := 0
	for i := range 1000 {
		taken += len(fill(pool, strconv.Itoa(i), start.Add(time.Duration(i)*slowAfter)))
	}
	if taken != 64 {
		t.Errorf("%d requests are in flight, want 64", taken)
	}
}

func TestOnlySlowSuccessesAddSlots(t *testing.T) {
	later := start.Add(10 * time.Second)
	for succeeded, want := range map[bool]int{true: 16, false: 8} {
		pool := NewPool(8)
		for _, ticket := range fill(pool, "slow", start) {
			pool.Release(ticket, succeeded, later)
		}
		taken := 0
		for i := range 5 {
			taken += len(fill(pool, "slow", later.Add(time.Duration(i)*slowAfter)))
		}
		if taken != want {
			t.Errorf("succeeded=%t: %d requests are in flight, want %d", succeeded, taken, want)
		}
	}
}
