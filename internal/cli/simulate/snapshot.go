// Package simulate runs the real decisions on a snapshot of a cluster, in virtual time. It writes nothing.
//
// Read takes the Snapshot. Run builds a model cluster from it and lets some nodes die, while a witness
// notes what the manager does. The witness then gives the Answer.
package simulate

import (
	"context"
	"errors"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/impact"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/kcm"
)

// renewalsPerLease is how often a kubelet renews its Lease within that Lease's duration.
const renewalsPerLease = 4

// Snapshot is all that a simulation needs of a cluster.
type Snapshot struct {
	Now   time.Time
	Nodes []*kube.Node
	// Intervals says how often each node renews its Lease.
	Intervals map[string]time.Duration
	// Pods has the pods of each node.
	Pods map[string][]*kube.Pod
	// Ready has the pods that are ready endpoints.
	Ready    sets.Set[types.UID]
	Services []*v1.Service
	Budgets  []*policyv1.PodDisruptionBudget
	Policies []api.NodeLifecyclePolicy
	// Pause is the pause of the whole cluster, and Scoped has the other pauses.
	Pause  records.Pause
	Scoped []records.ScopedPause
	// Recorded is the leader's status, with its running holds.
	Recorded records.Status
	// Fencing is what the leader has stored of fencing and repairs.
	Fencing records.Fencing
	// BuiltInPods is what the flags in kube-controller-manager's pods say.
	BuiltInPods records.BuiltIn
	// Silent has the nodes that the leader does not hear or, without a leader, whose Leases have long expired.
	Silent sets.Set[string]
	// heardAgain has the nodes that are still Unknown, but whose heartbeats the leader hears.
	heardAgain sets.Set[string]
	Unread     []impact.Unread
}

// Read takes a snapshot. It fails only if it cannot list the nodes, and notes what else it cannot read.
func Read(ctx context.Context, reader *status.Reader, leader *status.Report) (*Snapshot, error) {
	s := &Snapshot{
		Now:        leader.Now,
		Intervals:  map[string]time.Duration{},
		Pods:       map[string][]*kube.Pod{},
		Ready:      sets.New[types.UID](),
		Silent:     sets.New[string](),
		heardAgain: sets.New[string](),
	}
	if err := s.listObjects(ctx, reader.Client, leader.HasLeadersStatus()); err != nil {
		return nil, err
	}
	s.BuiltInPods = kcm.Read(ctx, reader.Client).Summary()
	s.addLeaderState(leader)
	s.readPolicies(ctx, reader.Cluster, leader)
	if len(leader.Machines) > 0 {
		s.readFencing(ctx, reader)
	}
	return s, nil
}

func (s *Snapshot) readFencing(ctx context.Context, reader *status.Reader) {
	name := reader.Home.FencingName()
	stored, err := reader.Client.CoreV1().ConfigMaps(reader.Home.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return
	}
	var record *records.Fencing
	if err == nil {
		record, err = records.ReadFencing(stored)
	}
	if err != nil {
		s.Unread = append(s.Unread, impact.Unread{Resource: "configmaps/" + name, Error: err.Error()})
		return
	}
	s.Fencing = *record
}

func (s *Snapshot) listObjects(ctx context.Context, client kubernetes.Interface, hasLeader bool) error {
	survey := &impact.Survey{Client: client}
	all := metav1.ListOptions{}

	complete := impact.Each(ctx, survey, "nodes", client.CoreV1().Nodes().List, all, func(node *v1.Node) {
		s.Nodes = append(s.Nodes, kube.TrimNode(node))
	})
	if !complete {
		return errors.New("listing the nodes: " + survey.Unread[0].Error)
	}

	leases := client.CoordinationV1().Leases(v1.NamespaceNodeLease)
	impact.Each(ctx, survey, "leases", leases.List, all, func(lease *coordinationv1.Lease) {
		trimmed := kube.TrimLease(lease)
		s.Intervals[lease.Name] = trimmed.Interval
		// A Lease's time is on its node's clock, so it counts only if no leader tells us better.
		expired := s.Now.Sub(trimmed.Renewed) > max(time.Minute, renewalsPerLease*trimmed.Interval)
		if expired && !hasLeader {
			s.Silent.Insert(lease.Name)
		}
	})

	pods := client.CoreV1().Pods(metav1.NamespaceAll)
	impact.Each(ctx, survey, "pods", pods.List, all, func(pod *v1.Pod) {
		s.Pods[pod.Spec.NodeName] = append(s.Pods[pod.Spec.NodeName], kube.TrimPod(pod))
		if impact.IsReady(pod) {
			s.Ready.Insert(pod.UID)
		}
	})

	services := client.CoreV1().Services(metav1.NamespaceAll)
	impact.Each(ctx, survey, "services", services.List, all, func(service *v1.Service) {
		s.Services = append(s.Services, service)
	})

	budgets := client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceAll)
	impact.Each(ctx, survey, "poddisruptionbudgets", budgets.List, all, func(budget *policyv1.PodDisruptionBudget) {
		s.Budgets = append(s.Budgets, budget)
	})

	s.Unread = survey.Unread
	return nil
}

// addLeaderState adds the holds, the pauses and the silent nodes that the leader has reported.
func (s *Snapshot) addLeaderState(leader *status.Report) {
	s.Recorded = leader.Status
	s.Scoped = leader.ScopedPauses
	for _, pause := range leader.Pauses() {
		if pause.Scope == status.WholeCluster {
			s.Pause = pause.Pause
		}
	}
	for _, node := range leader.Nodes {
		if slices.Contains(node.Signs, records.RenewsOnly) {
			s.heardAgain.Insert(node.Name)
		}
		if node.SilentSince.IsZero() {
			continue
		}
		if s.Now.Sub(node.SilentSince) > liveness.Missed(s.Intervals[node.Name]) {
			s.Silent.Insert(node.Name)
		}
	}
}

// readPolicies falls back on the leader's copy of the policies, since to list them is a right of its own.
func (s *Snapshot) readPolicies(ctx context.Context, cluster *kube.Client, leader *status.Report) {
	listed, _ := cluster.ReadPolicies(ctx, false)
	if listed.Err == nil {
		s.Policies = listed.Items
		return
	}
	for _, p := range leader.Policies {
		copied := api.NodeLifecyclePolicy{ObjectMeta: metav1.ObjectMeta{Name: p.Name}, Spec: p.Spec}
		s.Policies = append(s.Policies, copied)
	}
	if !leader.Leading {
		s.Unread = append(s.Unread, impact.Unread{Resource: api.Resource.Resource, Error: listed.Err.Error()})
	}
}
