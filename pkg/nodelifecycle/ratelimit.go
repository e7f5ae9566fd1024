package nodelifecycle

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
)

// rateLimit is the process's one limiter as the loop uses it. The watches draw on the same limiter.
type rateLimit struct {
	limiter *rate.Limiter
}

func (r rateLimit) Burst() int {
	return r.limiter.Burst()
}

func (r rateLimit) Delay(now time.Time, tokens int) time.Duration {
	missing := float64(tokens) - r.limiter.TokensAt(now)
	if missing <= 0 {
		return 0
	}
	// The loop turns once a tick anyway, and the delay at a tiny rate would not fit a Duration.
	seconds := min(missing/float64(r.limiter.Limit()), engine.Tick.Seconds())
	// The extra microsecond keeps rounding from waking the loop just too early.
	return time.Duration(seconds*float64(time.Second)) + time.Microsecond
}

func (r rateLimit) Take(time.Time) {
	r.limiter.Reserve()
}

// SpareBudget returns a limiter for other clients of the same process. It draws on this Controller's rate limit,
// and only while at least half of the burst is unused.
func (c *Controller) SpareBudget() flowcontrol.RateLimiter {
	return spareTokens{c.limiter}
}

// spareTokens is a flowcontrol.RateLimiter that never takes from the lower half of a limiter's bucket.
type spareTokens struct {
	limiter *rate.Limiter
}

func (s spareTokens) TryAccept() bool {
	halfFull := s.limiter.Tokens() >= float64(s.limiter.Burst())/2
	if !halfFull {
		return false
	}
	return s.limiter.Allow()
}

func (s spareTokens) Wait(ctx context.Context) error {
	const period = 100 * time.Millisecond
	return wait.PollUntilContextCancel(ctx, period, true, func(context.Context) (bool, error) {
		return s.TryAccept(), nil
	})
}

func (s spareTokens) Accept() {
	// Wait fails only when its context ends.
	_ = s.Wait(context.Background())
}

func (s spareTokens) QPS() float32 {
	return float32(s.limiter.Limit())
}

func (spareTokens) Stop() {}
