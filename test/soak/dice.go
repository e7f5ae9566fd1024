package main

import (
	"math/rand/v2"
	"time"
)

// Each user of chance has a stream of its own from the seed, so that none changes the choices of another.
const (
	populationStream = iota
	deadStream
	policyStream
	firstLaneStream
)

// dice is a source of seeded choices, for one goroutine.
type dice struct{ *rand.Rand }

func (s *soak) dice(stream int) dice {
	return dice{rand.New(rand.NewPCG(uint64(s.seed), uint64(stream)))}
}

// seconds returns a duration between two numbers of seconds, in whole hundredths.
func (d dice) seconds(low, high float64) time.Duration {
	seconds := low + (high-low)*d.Float64()
	return time.Duration(seconds*100) * 10 * time.Millisecond
}

// between returns a number from low to high, both included.
func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }

// oneIn is true once in n times.
func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// oneOf picks one of the choices. A choice that is listed twice is twice as likely.
func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// someOf picks count different names.
func someOf(d dice, names []string, count int) []string {
	var chosen []string
	for _, i := range d.Perm(len(names))[:count] {
		chosen = append(chosen, names[i])
	}
	return chosen
}
