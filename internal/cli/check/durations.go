package check

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

const (
	staleDurationCure = "Up to Kubernetes 1.33 a kubelet writes leaseDurationSeconds only when it creates its Lease. " +
		"After changing nodeLeaseDurationSeconds, run `kubectl -n kube-node-lease delete lease NODE`: the kubelet creates it anew."
	// overdueIntervals is well past a kubelet's jitter, and short of the two that make a node late.
	overdueIntervals = 1.25
)

// From this version, a kubelet writes the duration with every renewal.
var freshDurationSince = version.MajorMinor(1, 34)

// checkLeaseDurations looks for kubelets that renew less often than their Leases declare, which
// makes healthy nodes late and then degraded. It is a sample: it waits only for the Leases that
// are overdue now, so that a healthy cluster costs no time. Other checks report failed requests.
func (c *checker) checkLeaseDurations(ctx context.Context) Finding {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	overdue := map[string]time.Time{}
	listed, err := c.eachLease(ctx, func(lease *coordinationv1.Lease) {
		if renewed := lease.Spec.RenewTime; renewed != nil && c.isTooLong(time.Since(renewed.Time), lease) {
			overdue[lease.Name] = renewed.Time
		}
	})
	if err == nil && len(overdue) > 0 {
		if slow := c.awaitRenewals(ctx, listed, overdue); len(slow) > 0 {
			return warn("kubelets renew less often than their Leases declare, which counts as late and in time as degraded: %s", some(slow)).
				remedy("%s If that setting was not changed, the node is in trouble.", staleDurationCure)
		}
	}
	return pass("no kubelet was seen to renew less often than its Lease declares")
}

// isTooLong is false for a silence past the grace period: that is an outage, not a rhythm.
func (c *checker) isTooLong(silence time.Duration, lease *coordinationv1.Lease) bool {
	interval := declaredInterval(lease)
	return interval > 0 && silence.Seconds() > overdueIntervals*interval.Seconds() && silence < c.opts.NodeMonitorGracePeriod
}

// awaitRenewals describes the first few overdue Leases whose next renewal confirms the
// suspicion. Both ends of that gap are on the node's clock, so a skewed one is cleared.
func (c *checker) awaitRenewals(ctx context.Context, listed string, overdue map[string]time.Time) (slow []string) {
	watcher, err := c.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Watch(ctx, metav1.ListOptions{ResourceVersion: listed})
	if err != nil {
		return nil
	}
	defer watcher.Stop()
	for len(overdue) > 0 && len(slow) < mostExamples {
		var lease *coordinationv1.Lease
		select {
		case <-ctx.Done():
		case event := <-watcher.ResultChan():
			lease, _ = event.Object.(*coordinationv1.Lease)
		}
		if lease == nil {
			break
		}
		before, waiting := overdue[lease.Name]
		if !waiting || lease.Spec.RenewTime == nil || lease.Spec.RenewTime.Time.Equal(before) {
			continue
		}
		delete(overdue, lease.Name)
		if gap := lease.Spec.RenewTime.Sub(before); c.isTooLong(gap, lease) && c.mayKeepOldDuration(ctx, lease.Name) {
			slow = append(slow, fmt.Sprintf("%s (%v, not %v)", lease.Name, gap.Round(100*time.Millisecond), declaredInterval(lease)))
		}
	}
	return slow
}

func (c *checker) mayKeepOldDuration(ctx context.Context, name string) bool {
	node, err := c.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return true
	}
	kubelet, err := version.ParseGeneric(node.Status.NodeInfo.KubeletVersion)
	return err != nil || kubelet.LessThan(freshDurationSince)
}
