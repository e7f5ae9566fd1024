package check

import (
	"context"
	"path"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

const (
	permissionsCheck = "permissions"
	applyRBAC        = "Apply manifests/rbac.yaml. Edit it first if you use another user, or other --leader-elect-resource flags."
)

type permission = authorizationv1.ResourceAttributes

// permissionsFor lists every kind of request that the manager makes with opts.
func permissionsFor(opts *options.Options) []permission {
	var needed []permission
	need := func(on permission, verbs ...string) {
		for _, on.Verb = range verbs {
			needed = append(needed, on)
		}
	}
	namespace, name := opts.LeaderElection.ResourceNamespace, opts.LeaderElection.ResourceName

	need(permission{Resource: "nodes"}, "get", "list", "watch")
	need(permission{Resource: "pods"}, "get", "list", "watch")
	need(permission{Group: coordinationv1.GroupName, Resource: "leases", Namespace: corev1.NamespaceNodeLease}, "get", "list", "watch")
	need(permission{Resource: "configmaps", Namespace: namespace, Name: name + "-pause"}, "get")
	if opts.DryRun {
		return needed
	}
	need(permission{Resource: "nodes"}, "patch")
	need(permission{Resource: "nodes", Subresource: "status"}, "patch")
	need(permission{Resource: "pods", Subresource: "status"}, "patch")
	need(permission{Resource: "events"}, "create")
	need(permission{Resource: "configmaps", Namespace: namespace, Name: name + "-status"}, "get", "create", "patch")
	if opts.TaintEviction {
		need(permission{Resource: "pods"}, "delete")
	}
	if opts.TaintEviction && opts.DisruptionBudgetWait > 0 || opts.DegradedNodeAction == "evict" {
		need(permission{Resource: "pods", Subresource: "eviction"}, "create")
	}
	if opts.LeaderElection.LeaderElect {
		need(permission{Group: coordinationv1.GroupName, Resource: "leases", Namespace: namespace}, "create")
		need(permission{Group: coordinationv1.GroupName, Resource: "leases", Namespace: namespace, Name: name}, "get", "list", "watch", "update")
	}
	return needed
}

func (c *checker) checkPermissions(ctx context.Context) Finding {
	var missing []string
	for _, needed := range c.needed {
		allowed, err := c.may(ctx, needed)
		if err != nil {
			return unknown("cannot ask the API server: %v", err).remedy("Use a kubeconfig whose user may create SelfSubjectAccessReviews, as every authenticated user may.")
		}
		if !allowed {
			missing = append(missing, describe(needed))
		}
	}
	if len(missing) > 0 {
		return fail("missing: %s", strings.Join(missing, ", ")).remedy(applyRBAC)
	}
	return pass("all %d that these flags need are granted", len(c.needed))
}

// checkHistory only warns: the roles of earlier releases lack this right, and all else works without it.
func (c *checker) checkHistory(ctx context.Context) Finding {
	write := permission{Verb: "patch", Resource: "configmaps", Namespace: c.home().Namespace, Name: c.home().HistoryName()}
	if c.lacks(ctx, write) {
		return warn("missing: %s, so no history is kept", describe(write)).remedy(applyRBAC)
	}
	return pass("history is kept")
}

func (c *checker) may(ctx context.Context, p permission) (bool, error) {
	review, err := c.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &p},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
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
