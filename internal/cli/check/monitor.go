package check

import (
	"context"
	"maps"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/plain"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

const (
	firstAnswerInterval = 2 * time.Second
	monitorInterval     = time.Minute
)

// Monitor logs the findings of Run once the API server answers, and each one
// again when it changes, until ctx ends. A round costs a few small reads, so it
// leaves out the watch for stale Lease durations.
func Monitor(ctx context.Context, config *rest.Config, opts *options.Options, alsoNeeded ...authorizationv1.ResourceAttributes) {
	logger := klog.FromContext(ctx)
	if opts.PodEvictionTimeout > defaultToleration {
		logger.Info("A --pod-eviction-timeout over 5m needs kube-controller-manager's taint eviction off, or that deletes pods first",
			"timeout", opts.PodEvictionTimeout)
	}
	c, err := newChecker(config, opts, alsoNeeded)
	if err != nil {
		logger.Error(err, "Cannot check the cluster")
		return
	}
	c.monitor(ctx, logger)
}

func (c *checker) monitor(ctx context.Context, logger klog.Logger) {
	logged := map[string]Finding{}
	for interval := firstAnswerInterval; ; {
		findings, answered := c.run(ctx)
		if ctx.Err() != nil {
			return
		}
		if answered {
			interval = monitorInterval
			// A warning that has ended is news again if it comes back.
			maps.DeleteFunc(logged, func(check string, _ Finding) bool {
				return !slices.ContainsFunc(findings, func(f Finding) bool { return f.Check == check })
			})
		}
		for _, f := range findings {
			// The manager reports an outage itself, but an expired certificate may be its cause.
			worthLogging := answered || f.Check == certificateCheck && f.Result == Fail
			if worthLogging && logged[f.Check] != f {
				logged[f.Check] = f
				f.log(logger)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}

func (f Finding) log(logger klog.Logger) {
	logger = logger.WithValues("check", f.Check, "detail", plain.Text(f.Detail))
	switch f.Result {
	case Pass:
		logger.Info("Check passed")
	case Unknown:
		logger.Info("Check has no answer", "remedy", plain.Text(f.Remedy))
	case Warn:
		logger.Info("Check warns", "remedy", plain.Text(f.Remedy))
	case Fail:
		logger.Error(nil, "Check failed", "remedy", plain.Text(f.Remedy))
	}
}

// memo spaces out a costly check. Bad news is looked at again sooner.
type memo struct {
	finding Finding
	until   time.Time
}

func (m *memo) get(ctx context.Context, check func(context.Context) Finding) Finding {
	if time.Now().Before(m.until) {
		return m.finding
	}
	m.finding = check(ctx)
	keep := 5 * time.Minute
	if m.finding.Result == Pass {
		keep = time.Hour
	}
	m.until = time.Now().Add(keep)
	return m.finding
}
