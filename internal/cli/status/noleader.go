package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

// AddNodesWithoutLeader finds the troubled nodes in the API itself, if no leader tells of them.
func (r *Reader) AddNodesWithoutLeader(ctx context.Context, report *Report) {
	if report.recorded {
		return
	}
	nodes, err := r.queryNodes(ctx, allCached)
	if err != nil {
		report.warn(err.Error())
		return
	}
	report.labels = labelsOf(nodes)
	leases, err := r.Cluster.List(ctx, kube.Leases, allCached)
	if err != nil {
		report.warn(fmt.Sprintf("silent nodes may be missing here, since their Leases cannot be listed: %v", err))
	}
	renewed := map[string]time.Time{}
	for _, object := range leases.Objects {
		if lease, ok := object.(*kube.Lease); ok {
			renewed[lease.Name] = lease.Renewed
		}
	}
	report.judgeNodes(nodes, renewed)
	report.judgedHere = err == nil
}

// judgeNodes goes by the times in the Leases. Those come from the nodes' own clocks, which a leader never trusts.
func (r *Report) judgeNodes(nodes []*kube.Node, renewed map[string]time.Time) {
	policies := r.policySet()
	for _, node := range nodes {
		grace := cmp.Or(policies.For(node).Settings.GracePeriod, records.DefaultBuiltInTiming.GracePeriod.Duration)
		heard := kube.Later(renewed[node.Name], node.Heartbeat)
		n := records.TroubledNode{Name: node.Name, Zone: zones.DisplayName(node.Zone)}
		n.Ready = string(cmp.Or(node.Ready, "None"))
		switch {
		case !renewed[node.Name].IsZero() && r.Now.Sub(heard) > grace:
			n.Signs = []records.Sign{records.Silent}
			n.Saw = "silent, by the time in its Lease"
			n.SilentSince = heard.Round(time.Second)
		case node.Ready == v1.ConditionUnknown:
			n.Signs = []records.Sign{records.FoundUnknown}
			n.Saw = "marked Unknown"
		case node.Ready == v1.ConditionFalse:
			n.Signs = []records.Sign{records.ReportsNotReady}
			n.Saw = "its kubelet reports not Ready"
		default:
			continue
		}
		if slices.ContainsFunc(node.Taints, taints.IsOutOfService) {
			n.Saw += "; tainted out-of-service"
			r.outOfService = append(r.outOfService, node.Name)
		}
		r.Nodes = append(r.Nodes, n)
	}
}
