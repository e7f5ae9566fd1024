package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// policies is what the API server stores of policies and scoped pauses.
type policies struct {
	items []api.NodeLifecyclePolicy
	// denials counts the spells in which the policies cannot be listed.
	denials int
	pauses  []records.ScopedPause
}

// SetPolicy creates or replaces a policy. The replicas see it at once, where real ones take up to 3 s.
func (w *World) SetPolicy(name string, spec api.Spec) {
	meta := metav1.ObjectMeta{Name: name, UID: types.UID(name), Generation: int64(w.nextVersion())}
	w.policies.items = append(w.otherPolicies(name), api.NodeLifecyclePolicy{ObjectMeta: meta, Spec: spec})
	w.showPolicies()
}

// DeletePolicy deletes a policy, if it exists.
func (w *World) DeletePolicy(name string) {
	w.policies.items = w.otherPolicies(name)
	w.showPolicies()
}

// otherPolicies returns a copy, because the engines keep what they were shown.
func (w *World) otherPolicies(name string) []api.NodeLifecyclePolicy {
	return slices.DeleteFunc(slices.Clone(w.policies.items), policyNamed(name))
}

func policyNamed(name string) func(api.NodeLifecyclePolicy) bool {
	return func(p api.NodeLifecyclePolicy) bool { return p.Name == name }
}

// DenyPolicies keeps the replicas from listing the policies, and returns what ends that.
func (w *World) DenyPolicies() (end func()) {
	w.policies.denials++
	w.showPolicies()
	return func() {
		w.policies.denials--
		w.showPolicies()
	}
}

func (w *World) lookAtPolicies() kube.Policies {
	if w.policies.denials > 0 {
		return kube.Policies{Err: errorOf[action.Refused]}
	}
	return kube.Policies{Items: w.policies.items}
}

func (w *World) showPolicies() {
	for _, r := range w.replicas {
		r.seePolicies(w.lookAtPolicies())
	}
}

func (w *World) storePolicyStatus(written *api.NodeLifecyclePolicy) action.Outcome {
	i := slices.IndexFunc(w.policies.items, policyNamed(written.Name))
	if i < 0 {
		return action.Missing
	}
	status := written.Status
	w.policies.items = slices.Clone(w.policies.items)
	w.policies.items[i].Status = status
	summary := fmt.Sprintf("nodes=%d lost=%d %s", status.Nodes, status.LostNodes, status.Conditions[0].Reason)
	w.note(Policies, written.Name, summary)
	w.showPolicies()
	return action.OK
}

// PauseSome adds a pause for a scope, and replaces any other for that scope.
func (w *World) PauseSome(scope records.ScopedPause, length time.Duration) {
	w.ResumeSome(scope)
	scope.Pause = records.Pause{Until: w.Now().Add(length).Truncate(time.Second), Reason: "simulated"}
	w.policies.pauses = append(w.policies.pauses, scope)
}

// ResumeSome removes the pause for a scope.
func (w *World) ResumeSome(scope records.ScopedPause) {
	w.policies.pauses = slices.DeleteFunc(slices.Clone(w.policies.pauses), scope.SameScope)
}

// Label sets a label of the Node; an empty value removes it.
func (m *Machine) Label(key, value string) {
	m.Edit(func(n *kube.Node) {
		set := labels.Merge(n.Labels.Set(), labels.Set{key: value})
		if value == "" {
			delete(set, key)
		}
		n.Labels = kube.ShareLabels(set)
	})
}

// SetCondition posts a condition, as a detector on the node would.
func (m *Machine) SetCondition(condition kube.Condition) {
	m.Edit(func(n *kube.Node) {
		n.Conditions = append(otherConditions(n, condition.Type), condition)
		posted := map[v1.NodeConditionType]time.Time{}
		maps.Copy(posted, n.Posted)
		posted[condition.Type] = m.world.Now()
		n.Posted = posted
	})
}

// RemoveCondition takes a condition off the Node.
func (m *Machine) RemoveCondition(conditionType v1.NodeConditionType) {
	m.Edit(func(n *kube.Node) { n.Conditions = otherConditions(n, conditionType) })
}

func otherConditions(n *kube.Node, conditionType v1.NodeConditionType) []kube.Condition {
	return slices.DeleteFunc(slices.Clone(n.Conditions), func(c kube.Condition) bool { return c.Type == conditionType })
}

// Isolate says whether a kubelet that sends no heartbeat still answers the manager's handshakes.
func (m *Machine) Isolate(answers bool) { m.isolated = answers }
