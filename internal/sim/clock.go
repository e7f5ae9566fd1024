package sim

import (
	"container/heap"
	"math"
	"time"
)

// Epoch is when a run begins, unless its Config says otherwise.
var Epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// never is later than any time in a run.
const never time.Duration = math.MaxInt64

// clock is virtual time, with what is to happen in it.
type clock struct {
	start   time.Time
	elapsed time.Duration
	timers  timerHeap
	// timersSet counts the timers that were ever set.
	timersSet uint64
}

// timer is something that is to happen.
type timer struct {
	at time.Duration
	// number keeps the timers of one instant in the order in which they were set.
	number uint64
	do     func()
}

// Now returns the virtual time.
func (c *clock) Now() time.Time {
	return c.start.Add(c.elapsed)
}

// Elapsed returns the time since the start.
func (c *clock) Elapsed() time.Duration {
	return c.elapsed
}

// After has do called once wait has passed.
func (c *clock) After(wait time.Duration, do func()) {
	c.timersSet++
	heap.Push(&c.timers, &timer{at: c.elapsed + wait, number: c.timersSet, do: do})
}

// Every has do called at the end of each period.
func (c *clock) Every(period time.Duration, do func()) {
	c.After(period, func() {
		do()
		c.Every(period, do)
	})
}

// hasTimerBy reports whether a timer is due at or before a time.
func (c *clock) hasTimerBy(limit time.Duration) bool {
	return len(c.timers) > 0 && c.timers[0].at <= limit
}

// fireNextTimer moves the time on to the earliest timer, and calls it.
func (c *clock) fireNextTimer() {
	next := heap.Pop(&c.timers).(*timer)
	c.elapsed = next.at
	next.do()
}

// timerHeap is a heap.Interface with the earliest timer first.
type timerHeap []*timer

func (h timerHeap) Len() int      { return len(h) }
func (h timerHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *timerHeap) Push(t any)   { *h = append(*h, t.(*timer)) }

func (h timerHeap) Less(i, j int) bool {
	if h[i].at != h[j].at {
		return h[i].at < h[j].at
	}
	return h[i].number < h[j].number
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	*h = (*h)[:last]
	return t
}
