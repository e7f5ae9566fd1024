package check

import (
	"context"
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/server/credentials"
)

const useManagersKubeconfig = "Run `check` with the manager's own kubeconfig and flags; " +
	"on kubeadm, --kubeconfig=/etc/kubernetes/controller-manager.conf on a control-plane node."

// managerUsers are the users to whom the manifests grant the manager's permissions.
var managerUsers = []string{"system:kube-controller-manager", "node-lifecycle-manager"}

// The remedies for a missing optional role.
const (
	applyFencingRBAC = "Apply manifests/rbac-fencing.yaml."
	applyRepairRBAC  = "Correct the step, install its remediator, or apply the role that is named."
	applyMetal3RBAC  = "Apply manifests/rbac-fencing-metal3.yaml in that namespace."
	installMetal3    = "Install Metal3 in this cluster, and apply manifests/rbac-fencing-metal3.yaml in that namespace."
)

// untestedRoles says, by the remedy for a missing optional role, what an operator is told in its place.
var untestedRoles = map[string]string{
	applyFencingRBAC: "the manager's permissions for fencing were not tested",
	applyRepairRBAC:  "the manager's permissions for repair were not tested",
	applyMetal3RBAC:  "the manager's permissions for BareMetalHosts were not tested",
	installMetal3:    "this user cannot list the BareMetalHosts; whether the manager can was not tested",
}

// caller is the name of the user whose kubeconfig the command was given. It is "" if that cannot be told.
type caller string

func (u caller) String() string {
	if u == "" {
		return "this kubeconfig's user"
	}
	return fmt.Sprintf("user %q", string(u))
}

func (u caller) isManager() bool { return slices.Contains(managerUsers, string(u)) }

// allowForCaller says whose permissions were tested, and keeps what an operator may not do from
// counting against the installation.
func (c *checker) allowForCaller(ctx context.Context, findings Findings) Findings {
	user := c.identifyCaller(ctx)
	isOperator := !user.isManager() && (c.hasOperatorRole(ctx) || c.cannotBeLeader(ctx))
	isAdmin := !user.isManager() && !isOperator && c.mayDoAnything(ctx)

	var allowed Findings
	for _, f := range findings {
		switch {
		case isOperator && f.Check == historyCheck:
		case isOperator:
			allowed = append(allowed, forOperator(f, user))
		case isAdmin && f.Check == certificateCheck:
			allowed = append(allowed, forOperator(f, user))
		default:
			allowed = append(allowed, withTestedUser(f, user))
		}
	}
	return allowed
}

// withTestedUser adds to a finding on permissions whose they are.
func withTestedUser(f Finding, user caller) Finding {
	ofRights := f.Check == permissionsCheck || f.ofCaller && !user.isManager()
	if !ofRights || f.Result == Unknown {
		return f
	}
	f.Detail += fmt.Sprintf("; tested as %s", user)
	if !user.isManager() {
		f.Detail += ", which says nothing of the manager unless this is its kubeconfig"
	}
	return f
}

// forOperator turns a finding about the operator's own credentials into "the manager's were not tested".
func forOperator(f Finding, user caller) Finding {
	untested := func(detail string) Finding {
		return Finding{Check: f.Check, Result: Unknown, Detail: detail, Remedy: useManagersKubeconfig}
	}
	lacksRole := f.Remedy == applyRBAC
	switch {
	case f.Check == permissionsCheck:
		return untested(fmt.Sprintf("this is run as %s, so the manager's permissions were not tested", user))
	case f.Check == certificateCheck:
		return untested(f.Detail + "; the manager's was not tested")
	case f.Check == policiesCheck && lacksRole:
		return untested("the CRD is installed; the manager's permissions for it were not tested")
	case lacksRole:
		return untested(f.Detail)
	case untestedRoles[f.Remedy] != "":
		return untested(untestedRoles[f.Remedy])
	default:
		return withTestedUser(f, user)
	}
}

func (c *checker) identifyCaller(ctx context.Context) caller {
	if name := c.config.Impersonate.UserName; name != "" {
		return caller(name)
	}
	// The certificate comes first, because an API server before 1.28 cannot be asked.
	if cert, _ := credentials.ClientCertificate(c.config); cert != nil {
		return caller(cert.Subject.CommonName)
	}
	reviews := c.client.AuthenticationV1().SelfSubjectReviews()
	review, err := reviews.Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	return caller(review.Status.UserInfo.Username)
}

// hasOperatorRole knows that role by what sets it apart from the manager's: an operator may write the
// pause, and may mark neither a node nor a pod.
func (c *checker) hasOperatorRole(ctx context.Context) bool {
	home := c.home()
	writePause := permission{Verb: "patch", Resource: "configmaps", Namespace: home.Namespace, Name: home.PauseName()}
	if allowed, err := c.may(ctx, writePause); err != nil || !allowed {
		return false
	}
	for _, resource := range []string{"nodes", "pods"} {
		mark := permission{Verb: "patch", Resource: resource, Subresource: "status"}
		if allowed, err := c.may(ctx, mark); err != nil || allowed {
			return false
		}
	}
	return true
}

// cannotBeLeader reports whether a manager is writing a status that the caller may not write.
func (c *checker) cannotBeLeader(ctx context.Context) bool {
	home := c.home()
	writeStatus := permission{Verb: "patch", Resource: "configmaps", Namespace: home.Namespace, Name: home.StatusName()}
	return c.leader != nil && c.lacks(ctx, writeStatus)
}

// mayDoAnything knows a cluster's administrator.
func (c *checker) mayDoAnything(ctx context.Context) bool {
	allowed, err := c.may(ctx, permission{Verb: "*", Group: "*", Resource: "*"})
	return err == nil && allowed
}
