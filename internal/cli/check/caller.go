package check

import (
	"context"
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/server/credentials"
)

const useManagersKubeconfig = "Run `check` with the manager's own kubeconfig and flags; on kubeadm, --kubeconfig=/etc/kubernetes/controller-manager.conf on a control-plane node."

// shippedUsers are those to whom the shipped RBAC grants the manager's permissions.
var shippedUsers = []string{"system:kube-controller-manager", "node-lifecycle-manager"}

// caller is the user whose kubeconfig the command was given.
type caller struct {
	name     string // empty if it cannot be told
	operator bool
}

func (u caller) String() string {
	if u.name == "" {
		return "this kubeconfig's user"
	}
	return fmt.Sprintf("user %q", u.name)
}

// allowForCaller says whose permissions were tested, and keeps what an operator lacks from counting against the install.
func (c *checker) allowForCaller(ctx context.Context, findings Findings) Findings {
	user := caller{name: c.userName(ctx)}
	user.operator = !user.isShipped() && c.isOperator(ctx)
	findings = slices.DeleteFunc(findings, func(f Finding) bool { return user.operator && f.Check == "history" })
	for i, f := range findings {
		findings[i] = user.qualify(f)
	}
	return findings
}

func (u caller) isShipped() bool { return slices.Contains(shippedUsers, u.name) }

func (u caller) qualify(f Finding) Finding {
	switch {
	case u.operator && f.Check == permissionsCheck:
		f.Result, f.Remedy = Unknown, useManagersKubeconfig
		f.Detail = fmt.Sprintf("%s has an operator's permissions; the manager's were not tested", u)
	case u.operator && f.Check == certificateCheck:
		f.Result, f.Remedy = Unknown, useManagersKubeconfig
		f.Detail += "; the manager's was not tested"
	case u.operator && f.Check == heartbeatsCheck && f.Remedy == applyRBAC:
		f.Remedy = useManagersKubeconfig
	case u.operator && f.Check == policiesCheck && f.Remedy == applyRBAC:
		f.Result, f.Remedy = Unknown, useManagersKubeconfig
		f.Detail = "the CRD is installed; the manager's permissions for it were not tested"
	case u.operator && f.Remedy == applyFencingRBAC:
		f.Result, f.Remedy, f.Detail = Unknown, useManagersKubeconfig, "the manager's permissions for fencing were not tested"
	case f.Check == permissionsCheck && f.Result != Unknown:
		f.Detail += fmt.Sprintf("; tested as %s", u)
		if !u.isShipped() {
			f.Detail += ", which says nothing of the manager unless this is its kubeconfig"
		}
	}
	return f
}

func (c *checker) userName(ctx context.Context) string {
	if name := c.config.Impersonate.UserName; name != "" {
		return name
	}
	// This comes first because API servers before 1.28 cannot be asked.
	if cert, _ := credentials.ClientCertificate(c.config); cert != nil {
		return cert.Subject.CommonName
	}
	review, err := c.client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	return review.Status.UserInfo.Username
}

// isOperator knows the role by what sets it apart from the manager's: it may
// write the pause, and may mark neither a node nor a pod.
func (c *checker) isOperator(ctx context.Context) bool {
	home := c.opts.LeaderElection
	answers := func(want bool, p permission) bool {
		p.Verb = "patch"
		allowed, err := c.may(ctx, p)
		return err == nil && allowed == want
	}
	return answers(true, permission{Resource: "configmaps", Namespace: home.ResourceNamespace, Name: home.ResourceName + "-pause"}) &&
		answers(false, permission{Resource: "nodes", Subresource: "status"}) &&
		answers(false, permission{Resource: "pods", Subresource: "status"})
}
