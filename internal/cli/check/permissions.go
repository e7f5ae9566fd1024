package check

import (
	"context"
	"path"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

const (
	permissionsCheck = "permissions"
	applyRBAC        = "Apply manifests/rbac.yaml. " +
		"Edit it first if you use another user, or other --leader-elect-resource flags."
	allowReviews = "Use a kubeconfig whose user may create SelfSubjectAccessReviews, as every authenticated user may."
)

type permission = authorizationv1.ResourceAttributes

// permissionsFor lists every kind of request that the manager makes with opts.
func permissionsFor(opts *options.Options) []permission {
	var needed []permission
	need := func(on permission, verbs ...string) {
		for _, verb := range verbs {
			on.Verb = verb
			needed = append(needed, on)
		}
	}
	home := homeOf(opts)
	record := func(name string) permission {
		return permission{Resource: "configmaps", Namespace: home.Namespace, Name: name}
	}
	lease := func(namespace, name string) permission {
		return permission{Group: coordinationv1.GroupName, Resource: "leases", Namespace: namespace, Name: name}
	}

	need(permission{Resource: "nodes"}, "get", "list", "watch")
	need(permission{Resource: "pods"}, "get", "list", "watch")
	need(lease(corev1.NamespaceNodeLease, ""), "get", "list", "watch")
	need(permission{Group: api.Resource.Group, Resource: api.Resource.Resource}, "list")
	need(record(home.PauseName()), "get")
	need(record(home.ScopedPausesName()), "get")
	if opts.DryRun {
		return needed
	}
	need(permission{Resource: "nodes"}, "patch")
	need(permission{Resource: "nodes", Subresource: "status"}, "patch")
	need(permission{Resource: "pods", Subresource: "status"}, "patch")
	need(permission{Group: api.Resource.Group, Resource: api.Resource.Resource, Subresource: "status"}, "patch")
	need(permission{Resource: "events"}, "create")
	need(record(home.StatusName()), "get", "create", "patch")
	need(record(home.FencingName()), "get", "create", "patch")
	need(record(home.OrdersName()), "get")
	if opts.TaintEviction {
		need(permission{Resource: "pods"}, "delete")
	}
	waitsForBudgets := opts.TaintEviction && opts.DisruptionBudgetWait > 0
	if waitsForBudgets || opts.DegradedNodeAction == "evict" {
		need(permission{Resource: "pods", Subresource: "eviction"}, "create")
	}
	if opts.LeaderElection.LeaderElect {
		need(lease(home.Namespace, ""), "create")
		need(lease(home.Namespace, home.Name), "get", "list", "watch", "update")
	}
	return needed
}

// homeOf returns where a manager with opts keeps its Lease and its records.
func homeOf(opts *options.Options) records.Home {
	return records.Home{Namespace: opts.LeaderElection.ResourceNamespace, Name: opts.LeaderElection.ResourceName}
}

func (c *checker) checkPermissions(ctx context.Context) Finding {
	var missing []string
	for _, needed := range c.needed {
		allowed, err := c.may(ctx, needed)
		if err != nil {
			return unknown("cannot ask the API server: %v", err).remedy(allowReviews)
		}
		if !allowed {
			missing = append(missing, describe(needed))
		}
	}
	if len(missing) > 0 {
		return fail("missing: %s", strings.Join(missing, ", ")).remedy(applyRBAC)
	}
	return pass("all %d permissions that these flags need are granted", len(c.needed))
}

// checkHistory only warns: all else works without the history.
func (c *checker) checkHistory(ctx context.Context) Finding {
	home := c.home()
	write := permission{Verb: "patch", Resource: "configmaps", Namespace: home.Namespace, Name: home.HistoryName()}
	if c.lacks(ctx, write) {
		return warn("missing: %s, so no history is kept", describe(write)).remedy(applyRBAC)
	}
	return pass("history is kept")
}

// lacks reports whether a write is known to be denied. A dry run writes nothing, and so lacks nothing.
func (c *checker) lacks(ctx context.Context, write permission) bool {
	if c.opts.DryRun {
		return false
	}
	allowed, err := c.may(ctx, write)
	return err == nil && !allowed
}

func (c *checker) may(ctx context.Context, p permission) (bool, error) {
	question := &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &p},
	}
	answer, err := c.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
	if err != nil {
		return false, err
	}
	return answer.Status.Allowed, nil
}

func describe(p permission) string {
	text := p.Verb + " " + path.Join(p.Resource, p.Subresource)
	if p.Name != "" {
		text += " " + p.Name
	}
	if p.Namespace != "" {
		text += " in " + p.Namespace
	}
	return text
}
