package check

import (
	"context"
	"maps"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/builtin"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/plain"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

const (
	// startInterval is the time between rounds until the API server first answers, and monitorInterval after.
	startInterval   = 2 * time.Second
	monitorInterval = time.Minute

	// A costly check is repeated after these times. Bad news is looked at again sooner.
	keepPass  = time.Hour
	keepOther = 5 * time.Minute
)

// Monitor logs the findings once the API server answers, and each one again when it changes, until ctx
// ends. A round costs a few small reads, since it leaves out the checks of Run that wait for something.
// tellManager gets what each round reads in the pods of kube-controller-manager.
func Monitor(
	ctx context.Context,
	config *rest.Config,
	opts *options.Options,
	tellManager func(records.BuiltIn),
	alsoNeeded ...authorizationv1.ResourceAttributes,
) {
	logger := klog.FromContext(ctx)
	if opts.PodEvictionTimeout > builtin.Eviction.DefaultTimeout {
		logger.Info("A --pod-eviction-timeout over 5m needs kube-controller-manager's taint eviction off, "+
			"or that deletes pods first", "timeout", opts.PodEvictionTimeout)
	}
	c, err := newChecker(config, opts, alsoNeeded)
	if err != nil {
		logger.Error(err, "Cannot check the cluster")
		return
	}
	c.tellManager = tellManager

	log := findingLog{logger: logger, last: map[string]Finding{}}
	interval := startInterval
	for {
		findings, reached := c.runQuickChecks(ctx)
		if ctx.Err() != nil {
			return
		}
		if reached {
			log.update(findings)
			interval = monitorInterval
		} else {
			log.updateInOutage(findings)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}

// findingLog logs a finding only if it differs from the last one of its check.
type findingLog struct {
	logger klog.Logger
	last   map[string]Finding
}

func (l findingLog) update(findings Findings) {
	// A warning that has ended is news again if it comes back.
	maps.DeleteFunc(l.last, func(check string, _ Finding) bool { return !findings.has(check) })
	for _, f := range findings {
		l.logIfChanged(f)
	}
}

// updateInOutage logs only a bad certificate, which may be the cause. The manager reports the outage itself.
func (l findingLog) updateInOutage(findings Findings) {
	for _, f := range findings {
		if f.Check == certificateCheck && f.Result == Fail {
			l.logIfChanged(f)
		}
	}
}

func (l findingLog) logIfChanged(f Finding) {
	if l.last[f.Check] == f {
		return
	}
	l.last[f.Check] = f

	logger := l.logger.WithValues("check", f.Check, "detail", plain.Text(f.Detail))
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

// cachedFinding is the last finding of a costly check.
type cachedFinding struct {
	finding Finding
	expires time.Time
}

// get calls check only if the last finding has expired.
func (c *cachedFinding) get(check func() Finding) Finding {
	if time.Now().Before(c.expires) {
		return c.finding
	}
	c.finding = check()
	keep := keepOther
	if c.finding.Result == Pass {
		keep = keepPass
	}
	c.expires = time.Now().Add(keep)
	return c.finding
}
