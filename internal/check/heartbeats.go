package check

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	renewalsPerLease = 4
	renewalJitter    = 1.04
	leasesPerPage    = 500
)

// checkHeartbeats fails if a single lost renewal would get a live node marked.
// It goes by what Leases declare: their timestamps are on the nodes' clocks.
func (c *checker) checkHeartbeats(ctx context.Context) Finding {
	grace := c.opts.NodeMonitorGracePeriod
	var (
		slowest time.Duration
		tooSlow []string
	)
	for page := (metav1.ListOptions{Limit: leasesPerPage}); ; {
		leases, err := c.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).List(ctx, page)
		if err != nil {
			return unknown("cannot list the nodes' Leases: %v", err).remedy(applyRBAC)
		}
		for _, lease := range leases.Items {
			interval := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second / renewalsPerLease
			slowest = max(slowest, interval)
			if 2*renewalJitter*interval.Seconds() >= grace.Seconds() {
				tooSlow = append(tooSlow, lease.Name)
			}
		}
		if page.Continue = leases.Continue; page.Continue == "" {
			break
		}
	}
	switch {
	case slowest == 0:
		return unknown("no node has a Lease with a duration").remedy("Check again once a node has joined.")
	case len(tooSlow) > 0:
		return fail("one lost renewal would outlast the grace period of %v on %s; the slowest renews every %v", grace, some(tooSlow), slowest).
			remedy("Raise --node-monitor-grace-period to %v, or lower nodeLeaseDurationSeconds on those kubelets.", renewalsPerLease*slowest)
	}
	return pass("the slowest kubelet renews every %v; the grace period is %v", slowest, grace)
}
