package check

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	staleDurationRemedy = "Up to Kubernetes 1.33 a kubelet writes leaseDurationSeconds " +
		"only when it creates its Lease. After changing nodeLeaseDurationSeconds, " +
		"run `kubectl -n kube-node-lease delete lease NODE`: the kubelet creates it anew."
	// overdueIntervals is well past a kubelet's jitter, and short of the two intervals that make a node late.
	overdueIntervals = 1.25
)

// freshDurationSince is the first version whose kubelet writes the duration with every renewal.
var freshDurationSince = version.MajorMinor(1, 34)

// checkLeaseDurations looks for kubelets that renew less often than their Leases declare, which makes
// healthy nodes late until a manager has seen their pace.
func (c *checker) checkLeaseDurations(ctx context.Context) Finding {
	slow := c.findSlowKubelets(ctx)
	if len(slow) == 0 {
		return pass("no kubelet was seen to renew less often than its Lease declares")
	}
	return warn("kubelets renew less often than their Leases declare, "+
		"so the manager may take healthy nodes for late: %s", some(slow)).
		remedy("%s If that setting was not changed, the node is in trouble.", staleDurationRemedy)
}

// findSlowKubelets takes a sample. It waits only for the Leases that are overdue now, so that a healthy
// cluster costs no time. It ignores a request that fails, which the other checks report.
func (c *checker) findSlowKubelets(ctx context.Context) []string {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	leases, err := c.listNodeLeases(ctx)
	if err != nil {
		return nil
	}
	overdue := map[string]time.Time{}
	for i := range leases.Items {
		lease := &leases.Items[i]
		renewed := lease.Spec.RenewTime
		if renewed != nil && c.isSlowRenewal(time.Since(renewed.Time), lease) {
			overdue[lease.Name] = renewed.Time
		}
	}
	if len(overdue) == 0 {
		return nil
	}
	fromList := metav1.ListOptions{ResourceVersion: leases.ResourceVersion}
	watcher, err := c.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Watch(ctx, fromList)
	if err != nil {
		return nil
	}
	defer watcher.Stop()
	return c.awaitSlowRenewals(ctx, watcher, overdue)
}

// isSlowRenewal reports whether a gap is longer than the Lease declares. A gap that reaches the grace
// period does not count, since that is an outage.
func (c *checker) isSlowRenewal(gap time.Duration, lease *coordinationv1.Lease) bool {
	interval := declaredInterval(lease)
	if interval <= 0 || gap >= c.opts.NodeMonitorGracePeriod {
		return false
	}
	return gap.Seconds() > overdueIntervals*interval.Seconds()
}

// awaitSlowRenewals describes the first few overdue Leases whose next renewal confirms the suspicion.
// Both ends of that gap are on the node's own clock, so a node whose clock is behind is cleared.
func (c *checker) awaitSlowRenewals(
	ctx context.Context, watcher watch.Interface, overdue map[string]time.Time,
) []string {
	var slow []string
	for len(overdue) > 0 && len(slow) < maxExamples {
		lease, ok := nextLease(ctx, watcher)
		if !ok {
			break
		}
		previous, isOverdue := overdue[lease.Name]
		renewed := lease.Spec.RenewTime != nil && !lease.Spec.RenewTime.Time.Equal(previous)
		if !isOverdue || !renewed {
			continue
		}
		delete(overdue, lease.Name)
		gap := lease.Spec.RenewTime.Sub(previous)
		if c.isSlowRenewal(gap, lease) && c.mayKeepOldDuration(ctx, lease.Name) {
			slow = append(slow,
				fmt.Sprintf("%s (%v, not %v)", lease.Name, gap.Round(100*time.Millisecond), declaredInterval(lease)))
		}
	}
	return slow
}

// nextLease returns false once the watch or ctx has ended.
func nextLease(ctx context.Context, watcher watch.Interface) (*coordinationv1.Lease, bool) {
	select {
	case <-ctx.Done():
		return nil, false
	case event := <-watcher.ResultChan():
		lease, ok := event.Object.(*coordinationv1.Lease)
		return lease, ok
	}
}

// mayKeepOldDuration is false only for a kubelet that is known to keep its Lease's duration up to date.
func (c *checker) mayKeepOldDuration(ctx context.Context, name string) bool {
	node, err := c.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return true
	}
	kubelet, err := version.ParseGeneric(node.Status.NodeInfo.KubeletVersion)
	if err != nil {
		return true
	}
	return kubelet.LessThan(freshDurationSince)
}
