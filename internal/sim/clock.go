package sim

import "time"

// Epoch is when a run begins, unless its Config says otherwise.
var Epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// clock is virtual time, with what is to happen in it.
type clock struct {
	start   time.Time
	elapsed time.Duration
	// agenda is a binary heap, the earliest first.
	agenda []appointment
	made   uint64
}

type appointment struct {
	at time.Duration
	// number keeps the appointments of one instant in the order in which they were made.
	number uint64
	do     func()
}

func (a appointment) before(b appointment) bool {
	return a.at < b.at || a.at == b.at && a.number < b.number
}

// Now returns the virtual time.
func (c *clock) Now() time.Time { return c.start.Add(c.elapsed) }

// Elapsed returns the time since the start.
func (c *clock) Elapsed() time.Duration { return c.elapsed }

// After has do called once wait has passed.
func (c *clock) After(wait time.Duration, do func()) {
	c.made++
	c.agenda = append(c.agenda, appointment{c.elapsed + wait, c.made, do})
	for a, i := c.agenda, len(c.agenda)-1; i > 0 && a[i].before(a[(i-1)/2]); i = (i - 1) / 2 {
		a[i], a[(i-1)/2] = a[(i-1)/2], a[i]
	}
}

// Every has do called at the end of each period.
func (c *clock) Every(period time.Duration, do func()) {
	c.After(period, func() {
		do()
		c.Every(period, do)
	})
}

// keepAppointment moves on to the first appointment and keeps it, unless it is after limit.
func (c *clock) keepAppointment(limit time.Duration) bool {
	if len(c.agenda) == 0 || c.agenda[0].at > limit {
		return false
	}
	first, last := c.agenda[0], len(c.agenda)-1
	c.agenda[0], c.agenda = c.agenda[last], c.agenda[:last]
	for a, i, child := c.agenda, 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && a[child+1].before(a[child]) {
			child++
		}
		if !a[child].before(a[i]) {
			break
		}
		a[i], a[child] = a[child], a[i]
	}
	c.elapsed = first.at
	first.do()
	return true
}
