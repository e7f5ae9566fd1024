package sim

import "time"

// chance is a seed. Each draw is a hash of what is being decided, for which object
// and when, and not the next number of a stream: so one more request, say a read
// that the engine has learnt to make, does not shift every draw after it.
type chance uint64

// draw hashes the seed, the texts and the time. It is FNV-1a written out, because each heartbeat draws, and
// hash/fnv cannot start from a seed.
func (c chance) draw(question, object string, at time.Duration) uint64 {
	const fnvPrime = 1099511628211
	hash := scramble(uint64(c))
	for _, text := range [...]string{question, "/", object} {
		for i := range len(text) {
			hash = (hash ^ uint64(text[i])) * fnvPrime
		}
	}
	return scramble(hash ^ uint64(at))
}

// scramble is the last step of SplitMix64.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// between returns a time from least to most; least for the seed 0.
func (c chance) between(least, most time.Duration, question, object string, at time.Duration) time.Duration {
	if c == 0 || most <= least {
		return least
	}
	return least + time.Duration(c.draw(question, object, at)%uint64(most-least+1))
}

// happens is true for the given share of all draws.
func (c chance) happens(share float64, question, object string, at time.Duration) bool {
	const steps = 1 << 32
	return share > 0 && float64(c.draw(question, object, at)%steps) < share*steps
}
