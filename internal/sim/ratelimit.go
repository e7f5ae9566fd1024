package sim

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// rateLimit is a loop.RateLimit that counts in time and not in fractions of a token, so that no rounding differs
// between processors.
type rateLimit struct {
	// perToken is how long one token takes to come back; 0 for no limit.
	perToken time.Duration
	burst    int
	// fullAt is when all tokens will be back.
	fullAt time.Time
}

func newRateLimit(qps float64, burst int, now time.Time) *rateLimit {
	limit := &rateLimit{burst: burst, fullAt: now}
	if qps > 0 {
		limit.perToken = time.Duration(float64(time.Second) / qps)
	}
	return limit
}

func (r *rateLimit) Burst() int {
	return r.burst
}

func (r *rateLimit) Delay(now time.Time, tokens int) time.Duration {
	notNeeded := time.Duration(r.burst-tokens) * r.perToken
	return max(0, r.fullAt.Sub(now)-notNeeded)
}

func (r *rateLimit) Take(now time.Time) {
	r.fullAt = kube.Later(r.fullAt, now).Add(r.perToken)
}
