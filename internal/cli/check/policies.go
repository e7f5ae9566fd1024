package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

const (
	policiesCheck     = "policies"
	applyPoliciesRBAC = "Apply manifests/rbac-policies.yaml."
)

// extras are the policies and scoped pauses of a cluster. Most have neither.
type extras struct {
	kube.Policies
	// served says that the CRD is installed.
	served    bool
	policySet *policy.Set
	pauses    []records.ScopedPause
}

func (c *checker) readExtras(ctx context.Context) (x extras) {
	x.policySet = policy.NewSet(records.Settings{
		GracePeriod: metav1.Duration{Duration: c.opts.NodeMonitorGracePeriod}, TaintEviction: c.opts.TaintEviction,
	})
	x.Policies, x.served = c.raw.LookAtPolicies(ctx, false)
	x.policySet.SetPolicies(records.PoliciesOf(x.Items))
	if record, err := c.client.CoreV1().ConfigMaps(c.home().Namespace).Get(ctx, c.home().ScopedPausesName(), metav1.GetOptions{}); err == nil {
		x.pauses, _ = records.ReadScopedPauses(record, time.Now())
		x.pauses = slices.DeleteFunc(x.pauses, func(p records.ScopedPause) bool { return !p.Active(time.Now()) })
	}
	return x
}

func (c *checker) home() records.Home {
	return records.Home{Namespace: c.opts.LeaderElection.ResourceNamespace, Name: c.opts.LeaderElection.ResourceName}
}

// thatDelay names those that keep a pod longer than the built-in eviction would.
func (x extras) thatDelay() []string {
	var policies, pauses, all []string
	for _, p := range x.policySet.Policies() {
		if settings, _ := x.policySet.Of(p.Name); settings.Eviction.DefaultTimeout > defaultToleration || settings.BudgetWait > 0 {
			policies = append(policies, p.Name)
		}
	}
	for _, p := range x.pauses {
		pauses = append(pauses, p.Scope())
	}
	if len(policies) > 0 {
		all = append(all, "policy "+some(policies))
	}
	if len(pauses) > 0 {
		all = append(all, "the pause of "+some(pauses))
	}
	return all
}

func (c *checker) checkPolicies(ctx context.Context, x extras) Finding {
	switch {
	case apierrors.IsForbidden(x.Err):
		return fail("the CRD is installed but cannot be listed, so a manager that starts marks and evicts no pod").remedy(applyPoliciesRBAC)
	case x.Err != nil:
		return unknown("cannot read the policies: %v", x.Err).remedy("Check again once the API server answers.")
	}
	var unworkable []string
	for _, p := range x.Items {
		if _, invalid := x.policySet.Of(p.Name); invalid != nil {
			return fail("policy %s is invalid: %v", p.Name, invalid).remedy("Correct it with kubectl edit nodelifecyclepolicy %s.", p.Name)
		}
		if workable := meta.FindStatusCondition(p.Status.Conditions, api.Workable); workable != nil && workable.Status == metav1.ConditionFalse {
			unworkable = append(unworkable, fmt.Sprintf("%s (%s)", p.Name, workable.Message))
		}
	}
	if len(unworkable) > 0 {
		return warn("the leader says that these cannot work as written: %s", some(unworkable)).remedy("Correct them, or the manager's flags.")
	}
	writeStatus := permission{Verb: "patch", Group: api.Resource.Group, Resource: api.Resource.Resource, Subresource: "status"}
	if c.lacks(ctx, writeStatus) {
		return fail("missing: %s", describe(writeStatus)).remedy(applyPoliciesRBAC)
	}
	if evict := (permission{Verb: "create", Resource: "pods", Subresource: "eviction"}); x.usesEvictionAPI() && c.lacks(ctx, evict) {
		return fail("missing: %s", describe(evict)).remedy(applyRBAC)
	}
	return pass("the CRD is installed; policies: %d", len(x.Items))
}

func (c *checker) lacks(ctx context.Context, write permission) bool {
	allowed, err := c.may(ctx, write)
	return err == nil && !allowed && !c.opts.DryRun
}

func (x extras) usesEvictionAPI() bool {
	return slices.ContainsFunc(x.policySet.Policies(), func(p records.Policy) bool {
		s, _ := x.policySet.Of(p.Name)
		return s.BudgetWait > 0 || s.Degraded == policy.Evict || slices.ContainsFunc(s.Rules, func(rule policy.Rule) bool { return rule.Drain })
	})
}

// policyGraces returns the settings of each node that has a grace period of its own.
func (c *checker) policyGraces(ctx context.Context, x extras) (map[string]*policy.NodeSettings, error) {
	graces := map[string]*policy.NodeSettings{}
	if len(x.Items) == 0 {
		return graces, nil
	}
	for page := (metav1.ListOptions{Limit: pageSize}); ; {
		nodes, err := c.raw.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).List(ctx, page)
		if err != nil {
			return nil, err
		}
		for _, n := range nodes.Items {
			if settings := x.policySet.For(&kube.Node{Labels: kube.ShareLabels(n.Labels)}).Settings; settings.GracePeriod != c.opts.NodeMonitorGracePeriod {
				graces[n.Name] = settings
			}
		}
		if page.Continue = nodes.Continue; page.Continue == "" {
			return graces, nil
		}
	}
}
