package nodelifecycle

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/flowcontrol"
)

const sparePoll = 100 * time.Millisecond

// SpareBudget returns a limiter for other clients of the same process. It draws
// on this Controller's request budget, and only while at least half of that is unused.
func (c *Controller) SpareBudget() flowcontrol.RateLimiter { return spareBudget{c.loop.budget} }

type spareBudget struct{ budget *rate.Limiter }

func (b spareBudget) TryAccept() bool {
	return b.budget.Tokens() >= float64(b.budget.Burst())/2 && b.budget.Allow()
}

func (b spareBudget) Wait(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, sparePoll, true, func(context.Context) (bool, error) { return b.TryAccept(), nil })
}

func (b spareBudget) Accept()      { _ = b.Wait(context.Background()) }
func (b spareBudget) QPS() float32 { return float32(b.budget.Limit()) }
func (spareBudget) Stop()          {}
