package check

import (
	"cmp"
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

const (
	heartbeatsCheck  = "kubelet-heartbeats"
	renewalsPerLease = 4
	renewalJitter    = 1.04
	pageSize         = 500

	// deadConnection is how long a kubelet keeps an HTTP/2 connection that has died
	// silently: 30 s without a frame, then 15 s for an answer to its ping.
	deadConnection = 45 * time.Second
	advisedGrace   = 50 * time.Second
)

// judgeGrace only warns: people trade this risk for speed, or shorten their kubelets' timeouts.
func judgeGrace(grace time.Duration) Finding {
	if grace > deadConnection {
		return pass("%v outlasts a dead connection", grace)
	}
	return warn("a kubelet may take %v to drop a dead HTTP/2 connection, so with %v the loss of an API server or load balancer can get healthy nodes marked", deadConnection, grace).
		remedy("Raise --node-monitor-grace-period to %v, unless finding dead nodes sooner is worth that.", advisedGrace)
}

// declaredInterval is how often a Lease says that it is renewed, or 0.
func declaredInterval(lease *coordinationv1.Lease) time.Duration {
	return time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second / renewalsPerLease
}

// eachLease visits the nodes' Leases, and returns the version of the list.
func (c *checker) eachLease(ctx context.Context, visit func(*coordinationv1.Lease)) (resourceVersion string, err error) {
	for page := (metav1.ListOptions{Limit: pageSize}); ; {
		leases, err := c.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).List(ctx, page)
		if err != nil {
			return "", err
		}
		for i := range leases.Items {
			visit(&leases.Items[i])
		}
		if page.Continue = leases.Continue; page.Continue == "" {
			return leases.ResourceVersion, nil
		}
	}
}

// checkHeartbeats fails if a single lost renewal would get a live node marked.
// It goes by what the leader has measured, and by what Leases declare: their timestamps are on the nodes' clocks.
func (c *checker) checkHeartbeats(ctx context.Context, x extras) Finding {
	grace := c.opts.NodeMonitorGracePeriod
	var (
		slowest                   time.Duration
		tooSlow, tooSlowForPolicy []string
	)
	own, err := c.policyGraces(ctx, x)
	if err != nil {
		return unknown("cannot list the nodes: %v", err).remedy(applyRBAC)
	}
	usual, longest := c.measuredGaps(ctx)
	basis := "as the leader has measured"
	if len(usual) == 0 {
		basis = "as Leases declare; this was not measured, which takes a leader"
	}
	var overran []string
	_, err = c.eachLease(ctx, func(lease *coordinationv1.Lease) {
		interval, settings := declaredInterval(lease), own[lease.Name]
		// A measured gap has jitter in it, which is allowed for below.
		if measured := usual[lease.Name]; measured > liveness.Missed(interval) {
			interval = measured
		}
		if gap := longest[lease.Name]; gap > cmp.Or(settings, &policy.NodeSettings{GracePeriod: grace}).GracePeriod {
			overran = append(overran, fmt.Sprintf("%s (%v)", lease.Name, gap))
		}
		outlasts := func(grace time.Duration) bool { return 2*renewalJitter*interval.Seconds() >= grace.Seconds() }
		if settings == nil {
			if slowest = max(slowest, interval); outlasts(grace) {
				tooSlow = append(tooSlow, lease.Name)
			}
		} else if outlasts(settings.GracePeriod) {
			tooSlowForPolicy = append(tooSlowForPolicy, fmt.Sprintf("%s (every %v; policy %s allows %v)", lease.Name, interval, settings.Policy, settings.GracePeriod))
		}
	})
	switch {
	case err != nil:
		return unknown("cannot list the nodes' Leases: %v", err).remedy(applyRBAC)
	case len(tooSlowForPolicy) > 0:
		return fail("one lost renewal would outlast the grace period on %s", some(tooSlowForPolicy)).
			remedy("Raise the policy's gracePeriod, or lower nodeLeaseDurationSeconds on those kubelets. %s", staleDurationCure)
	case slowest == 0 && len(own) == 0:
		return unknown("no node has a Lease with a duration").remedy("Check again once a node has joined.")
	case len(tooSlow) > 0:
		return fail("one lost renewal would outlast the grace period of %v on %s; the slowest renews every %v, %s", grace, some(tooSlow), slowest, basis).
			remedy("Raise --node-monitor-grace-period to %v, or lower nodeLeaseDurationSeconds on those kubelets. %s",
				max(renewalsPerLease*slowest, advisedGrace), staleDurationCure)
	}
	if len(overran) > 0 {
		basis += "; single gaps have outlasted it on " + some(overran) + ", see `tune`"
	}
	if slowest == 0 {
		return pass("every kubelet renews often enough for its policy, %s", basis)
	}
	return pass("the grace period is %v, and the slowest kubelet renews every %v, %s", grace, slowest, basis)
}

// measuredGaps returns the usual and the longest gap of the nodes that the leader's record names, if that is fresh.
func (c *checker) measuredGaps(ctx context.Context) (usual, longest map[string]time.Duration) {
	usual, longest = map[string]time.Duration{}, map[string]time.Duration{}
	record, err := c.client.CoreV1().ConfigMaps(c.home().Namespace).Get(ctx, c.home().StatusName(), metav1.GetOptions{})
	if err != nil {
		return nil, nil
	}
	status, err := records.ReadStatus(record)
	if err != nil || time.Since(status.Updated) > time.Hour {
		return nil, nil
	}
	for _, measured := range status.Heartbeats {
		for _, n := range measured.Slowest {
			usual[n.Node] = time.Duration(n.Seconds * float64(time.Second)).Round(time.Millisecond)
		}
		for _, n := range measured.Worst {
			longest[n.Node] = time.Duration(n.Seconds * float64(time.Second)).Round(time.Millisecond)
		}
	}
	return usual, longest
}
