package sim

import "time"

// requestBudget is a token bucket that counts in time, so that no rounding differs between processors.
type requestBudget struct {
	// cost is how long one token takes to come back; 0 for no limit.
	cost  time.Duration
	burst int
	// full is when all tokens will be back.
	full time.Duration
}

func newRequestBudget(qps float64, burst int) requestBudget {
	if qps == 0 {
		return requestBudget{}
	}
	return requestBudget{cost: time.Duration(float64(time.Second) / qps), burst: burst}
}

// hasFrom returns from when there are so many tokens.
func (b *requestBudget) hasFrom(tokens int) time.Duration {
	return b.full - time.Duration(b.burst-tokens)*b.cost
}

// eventReserve is how many tokens there must be before an event may have one.
func (b *requestBudget) eventReserve() int { return max(1, b.burst*9/10) }

func (b *requestBudget) spend(now time.Duration) { b.full = max(b.full, now) + b.cost }
