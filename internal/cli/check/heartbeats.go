package check

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

const (
	// A kubelet renews its Lease four times within the Lease's duration, with up to 4% of jitter.
	renewalsPerLease = 4
	renewalJitter    = 1.04

	// deadConnectionTimeout is how long a kubelet keeps an HTTP/2 connection that has died silently:
	// 30 s without a frame, then 15 s for an answer to its ping.
	deadConnectionTimeout = 45 * time.Second
	advisedGracePeriod    = 50 * time.Second

	// maxMeasurementAge is the age of a status record beyond which its measurements are not used.
	maxMeasurementAge = time.Hour
	pageSize          = 500
)

// judgeGrace only warns, since people trade this risk for speed, or shorten their kubelets' timeouts.
func judgeGrace(grace time.Duration) Finding {
	if grace > deadConnectionTimeout {
		return pass("%v outlasts a dead connection", grace)
	}
	return warn("a kubelet may take %v to drop a dead HTTP/2 connection, so with %v the loss of an API server "+
		"or load balancer can get healthy nodes marked Unknown", deadConnectionTimeout, grace).
		remedy("Raise --node-monitor-grace-period to %v, unless finding dead nodes sooner is worth that.",
			advisedGracePeriod)
}

// checkHeartbeats fails if a single lost renewal would get a live node marked Unknown. It goes by what
// the leader has measured and by what Leases declare. Their timestamps would not do, since those are on
// the nodes' clocks.
func (c *checker) checkHeartbeats(ctx context.Context, x extras) Finding {
	byPolicy, err := c.policyGraces(ctx, x)
	if err != nil {
		return unknown("cannot list the nodes: %v", err).remedy(applyRBAC)
	}
	survey := heartbeatSurvey{
		gracePeriod: c.opts.NodeMonitorGracePeriod,
		byPolicy:    byPolicy,
		measured:    c.readMeasuredGaps(ctx),
	}
	leases, err := c.listNodeLeases(ctx)
	if err != nil {
		return unknown("cannot list the nodes' Leases: %v", err).remedy(applyRBAC)
	}
	for i := range leases.Items {
		survey.add(&leases.Items[i])
	}
	return survey.judge()
}

// heartbeatSurvey compares how often each node renews its Lease with that node's grace period.
type heartbeatSurvey struct {
	// gracePeriod is the flag's, and byPolicy has the nodes to which a policy gives another.
	gracePeriod time.Duration
	byPolicy    map[string]*policy.NodeSettings
	measured    measuredGaps

	// slowest is the longest interval among the nodes that have the flag's grace period.
	slowest time.Duration
	// These describe the nodes that cannot afford to lose one renewal.
	tooSlowForFlag, tooSlowForPolicy []string
	// overran describes the nodes that have had a gap longer than their grace period.
	overran []string
}

func (s *heartbeatSurvey) add(lease *coordinationv1.Lease) {
	node := lease.Name
	interval := declaredInterval(lease)
	// A measured gap has jitter in it, so it counts only if it is well beyond what the Lease declares.
	if usual := s.measured.usual[node]; usual > liveness.Missed(interval) {
		interval = usual
	}

	grace := s.gracePeriod
	if settings, ok := s.byPolicy[node]; ok {
		grace = settings.GracePeriod
		if !survivesLostRenewal(interval, grace) {
			s.tooSlowForPolicy = append(s.tooSlowForPolicy,
				fmt.Sprintf("%s (every %v; policy %s allows %v)", node, interval, settings.Policy, grace))
		}
	} else {
		s.slowest = max(s.slowest, interval)
		if !survivesLostRenewal(interval, grace) {
			s.tooSlowForFlag = append(s.tooSlowForFlag, node)
		}
	}
	if longest := s.measured.longest[node]; longest > grace {
		s.overran = append(s.overran, fmt.Sprintf("%s (%v)", node, longest))
	}
}

func survivesLostRenewal(interval, grace time.Duration) bool {
	return 2*renewalJitter*interval.Seconds() < grace.Seconds()
}

func (s *heartbeatSurvey) judge() Finding {
	basis := "as the manager has measured"
	if len(s.measured.usual) == 0 {
		basis = "as the Leases declare (it was not measured)"
	}
	const orRenewSooner = "or lower nodeLeaseDurationSeconds on those kubelets. " + staleDurationRemedy
	switch {
	case len(s.tooSlowForPolicy) > 0:
		return fail("one lost heartbeat would outlast the grace period, and get the node marked Unknown, on %s",
			some(s.tooSlowForPolicy)).
			remedy("Raise the policy's gracePeriod, %s", orRenewSooner)
	case s.slowest == 0 && len(s.byPolicy) == 0:
		return unknown("no node has a Lease with a duration").remedy("Check again once a node has joined.")
	case len(s.tooSlowForFlag) > 0:
		advised := max(renewalsPerLease*s.slowest, advisedGracePeriod)
		return fail("one lost heartbeat would outlast the grace period of %v on %s; the slowest renews every %v, %s",
			s.gracePeriod, some(s.tooSlowForFlag), s.slowest, basis).
			remedy("Raise --node-monitor-grace-period to %v, %s", advised, orRenewSooner)
	}
	if len(s.overran) > 0 {
		basis += "; single gaps have outlasted it on " + some(s.overran) + ", see `tune`"
	}
	if s.slowest == 0 {
		return pass("every kubelet renews its Lease often enough for its policy, %s", basis)
	}
	return pass("the grace period is %v, and the slowest kubelet renews its Lease every %v, %s",
		s.gracePeriod, s.slowest, basis)
}

// declaredInterval returns how often a Lease says that it is renewed, or 0 if it does not say.
func declaredInterval(lease *coordinationv1.Lease) time.Duration {
	return time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second / renewalsPerLease
}

// listNodeLeases returns the nodes' Leases, without their managed fields, which are most of their size.
func (c *checker) listNodeLeases(ctx context.Context) (*coordinationv1.LeaseList, error) {
	all := &coordinationv1.LeaseList{}
	pages := pager.New(func(ctx context.Context, query metav1.ListOptions) (runtime.Object, error) {
		page, err := c.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).List(ctx, query)
		if err != nil {
			return nil, err
		}
		all.ResourceVersion = page.ResourceVersion
		return page, nil
	})
	pages.PageSize = pageSize
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		lease := *item.(*coordinationv1.Lease)
		lease.ManagedFields = nil
		all.Items = append(all.Items, lease)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// measuredGaps has the gaps between renewals of the nodes that the leader's status record names.
type measuredGaps struct {
	usual, longest map[string]time.Duration
}

// readLeaderStatus returns the zero value unless a fresh status record can be read.
func (c *checker) readLeaderStatus(ctx context.Context) records.Status {
	record, err := c.client.CoreV1().ConfigMaps(c.home().Namespace).Get(ctx, c.home().StatusName(), metav1.GetOptions{})
	if err != nil {
		return records.Status{}
	}
	recorded, err := records.ReadStatus(record)
	if err != nil || c.reader.Clock.Now().Sub(recorded.Updated) > maxMeasurementAge {
		return records.Status{}
	}
	return *recorded
}

// readMeasuredGaps returns no gap unless a fresh status record can be read.
func (c *checker) readMeasuredGaps(ctx context.Context) measuredGaps {
	recorded := c.readLeaderStatus(ctx)
	gaps := measuredGaps{usual: map[string]time.Duration{}, longest: map[string]time.Duration{}}
	for _, group := range recorded.Heartbeats {
		for _, gap := range group.Slowest {
			gaps.usual[gap.Node] = lengthOf(gap)
		}
		for _, gap := range group.Worst {
			gaps.longest[gap.Node] = lengthOf(gap)
		}
	}
	return gaps
}

func lengthOf(gap records.NodeGap) time.Duration {
	return time.Duration(gap.Seconds * float64(time.Second)).Round(time.Millisecond)
}
