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
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

const policiesCheck = "policies"

// extras are the policies and scoped pauses of a cluster. Most have neither.
type extras struct {
	kube.Policies
	// served says that the CRD is installed.
	served    bool
	policySet *policy.Set
	pauses    []records.ScopedPause
}

func (c *checker) readExtras(ctx context.Context) extras {
	read, served := c.raw.ReadPolicies(ctx, false)
	policySet := policy.NewSet(records.Settings{
		GracePeriod:   metav1.Duration{Duration: c.opts.NodeMonitorGracePeriod},
		TaintEviction: c.opts.TaintEviction,
	})
	policySet.SetPolicies(records.PoliciesOf(read.Items))
	return extras{Policies: read, served: served, policySet: policySet, pauses: c.readScopedPauses(ctx)}
}

// readScopedPauses returns the pauses in force. If we may not read them, the check of permissions says so.
func (c *checker) readScopedPauses(ctx context.Context) []records.ScopedPause {
	home := c.home()
	record, err := c.client.CoreV1().ConfigMaps(home.Namespace).Get(ctx, home.ScopedPausesName(), metav1.GetOptions{})
	if err != nil {
		return nil
	}
	now := time.Now()
	pauses, _ := records.ReadScopedPauses(record, now)
	return slices.DeleteFunc(pauses, func(p records.ScopedPause) bool { return !p.Active(now) })
}

func (c *checker) home() records.Home { return homeOf(c.opts) }

// policiesWhere names the policies whose settings pass a test.
func (x extras) policiesWhere(test func(*policy.NodeSettings) bool) []string {
	var names []string
	for _, p := range x.policySet.Policies() {
		settings, _ := x.policySet.Of(p.Name)
		if test(settings) {
			names = append(names, p.Name)
		}
	}
	return names
}

// describePauses names the scoped pauses in one phrase, or in none if there are none.
func (x extras) describePauses() []string {
	var scopes []string
	for _, p := range x.pauses {
		scopes = append(scopes, p.Scope())
	}
	if len(scopes) == 0 {
		return nil
	}
	return []string{"the pause of " + some(scopes)}
}

func usesEvictionAPI(s *policy.NodeSettings) bool {
	drains := func(rule policy.Rule) bool { return rule.Drain }
	return s.BudgetWait > 0 || s.Degraded == policy.Evict || s.Repair != nil || slices.ContainsFunc(s.Rules, drains)
}

func (c *checker) checkPolicies(ctx context.Context, x extras) Finding {
	if apierrors.IsForbidden(x.Err) {
		return fail("the CRD is installed but cannot be listed, so a manager that starts now would evict no pod").
			remedy(applyRBAC)
	}
	if x.Err != nil {
		return unknown("cannot read the policies: %v", x.Err).remedy("Check again once the API server answers.")
	}
	for _, p := range x.Items {
		if _, invalid := x.policySet.Of(p.Name); invalid != nil {
			return fail("policy %s is invalid: %v", p.Name, invalid).
				remedy("Correct it with kubectl edit nodelifecyclepolicy %s.", p.Name)
		}
	}
	evict := permission{Verb: "create", Resource: "pods", Subresource: "eviction"}
	if len(x.policiesWhere(usesEvictionAPI)) > 0 && c.lacks(ctx, evict) {
		return fail("missing: %s", describe(evict)).remedy(applyRBAC)
	}
	if unworkable := x.unworkable(); len(unworkable) > 0 {
		return warn("the manager reports that these policies cannot work as written: %s", some(unworkable)).
			remedy("Correct them, or the manager's flags.")
	}
	return pass("the CRD is installed; policies: %d", len(x.Items))
}

// unworkable names each policy whose status says that it cannot work, with the reason.
func (x extras) unworkable() []string {
	var all []string
	for _, p := range x.Items {
		workable := meta.FindStatusCondition(p.Status.Conditions, api.Workable)
		if workable != nil && workable.Status == metav1.ConditionFalse {
			all = append(all, fmt.Sprintf("%s (%s)", p.Name, workable.Message))
		}
	}
	return all
}

// policyGraces returns the settings of each node that has a grace period of its own.
func (c *checker) policyGraces(ctx context.Context, x extras) (map[string]*policy.NodeSettings, error) {
	graces := map[string]*policy.NodeSettings{}
	if len(x.Items) == 0 {
		return graces, nil
	}
	nodes := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		return c.raw.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).List(ctx, page)
	})
	err := nodes.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		node := item.(*metav1.PartialObjectMetadata)
		settings := x.policySet.For(&kube.Node{Labels: kube.ShareLabels(node.Labels)}).Settings
		if settings.GracePeriod != c.opts.NodeMonitorGracePeriod {
			graces[node.Name] = settings
		}
		return nil
	})
	return graces, err
}
