// Package simulate runs the real decisions on a snapshot of a cluster, in virtual time. It writes nothing.
package simulate

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/impact"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// Snapshot is all that a simulation needs of a cluster.
type Snapshot struct {
	Now       time.Time
	Nodes     []*kube.Node
	Intervals map[string]time.Duration
	// Pods are by node. Ready has those that are ready endpoints.
	Pods     map[string][]*kube.Pod
	Ready    sets.Set[types.UID]
	Services []*v1.Service
	Budgets  []*policyv1.PodDisruptionBudget
	Policies []api.NodeLifecyclePolicy
	Pause    records.Pause
	Scoped   []records.ScopedPause
	// Recorded is the leader's status, with its running holds.
	Recorded records.Status
	// Silent has the nodes that the leader does not hear.
	Silent sets.Set[string]
	Unread []impact.Unread
}

// Read fails only without the nodes. What else it cannot read, it notes.
func Read(ctx context.Context, reader *status.Reader, leader *status.Report) (*Snapshot, error) {
	s := &Snapshot{
		Now: leader.Now, Intervals: map[string]time.Duration{}, Pods: map[string][]*kube.Pod{},
		Ready: sets.New[types.UID](), Silent: sets.New[string](), Scoped: leader.ScopedPauses, Recorded: leader.Status,
	}
	survey, client, all := &impact.Survey{Client: reader.Client}, reader.Client, metav1.ListOptions{}
	if !impact.Each(ctx, survey, "nodes", client.CoreV1().Nodes().List, all, func(node *v1.Node) { s.Nodes = append(s.Nodes, kube.TrimNode(node)) }) {
		return nil, errors.New("listing the nodes: " + survey.Unread[0].Error)
	}
	impact.Each(ctx, survey, "leases", client.CoordinationV1().Leases(v1.NamespaceNodeLease).List, all, func(lease *coordinationv1.Lease) {
		s.Intervals[lease.Name] = kube.TrimLease(lease).Interval
	})
	impact.Each(ctx, survey, "pods", client.CoreV1().Pods(metav1.NamespaceAll).List, all, func(pod *v1.Pod) {
		if s.Pods[pod.Spec.NodeName] = append(s.Pods[pod.Spec.NodeName], kube.TrimPod(pod)); impact.IsReady(pod) {
			s.Ready.Insert(pod.UID)
		}
	})
	impact.Each(ctx, survey, "services", client.CoreV1().Services(metav1.NamespaceAll).List, all, func(service *v1.Service) { s.Services = append(s.Services, service) })
	impact.Each(ctx, survey, "poddisruptionbudgets", client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceAll).List, all, func(budget *policyv1.PodDisruptionBudget) {
		s.Budgets = append(s.Budgets, budget)
	})
	s.Unread = survey.Unread
	s.addLeaders(leader)
	// The leader's record stands in for the policies, which need a right of their own.
	if look, _ := reader.Cluster.LookAtPolicies(ctx, false); look.Err == nil {
		s.Policies = look.Items
	} else if !leader.Leading {
		s.Unread = append(s.Unread, impact.Unread{Resource: api.Resource.Resource, Error: look.Err.Error()})
	}
	return s, nil
}

func (s *Snapshot) addLeaders(leader *status.Report) {
	for _, p := range leader.Policies {
		s.Policies = append(s.Policies, api.NodeLifecyclePolicy{ObjectMeta: metav1.ObjectMeta{Name: p.Name}, Spec: p.Spec})
	}
	for _, hold := range leader.Holds {
		if hold.Cause == records.Paused {
			s.Pause = hold.Pause()
		}
	}
	for _, n := range leader.Nodes {
		if !n.SilentSince.IsZero() && s.Now.Sub(n.SilentSince) > 2*s.Intervals[n.Name] {
			s.Silent.Insert(n.Name)
		}
	}
}
