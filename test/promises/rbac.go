package promises

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
)

// RBACFile is the release's copy of manifests/rbac.yaml.
const RBACFile = "rbac.yaml"

// rbacObject is any of the four kinds.
type rbacObject struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta   `json:"metadata"`
	Rules           []rbacv1.PolicyRule `json:"rules,omitempty"`
	RoleRef         *rbacv1.RoleRef     `json:"roleRef,omitempty"`
	Subjects        []rbacv1.Subject    `json:"subjects,omitempty"`
}

// InstallRBAC applies a release's RBAC under names of its own, beside the checkout's. It returns the
// users who hold the manager's and the operator's rights of that release, and nothing more.
func (r Release) InstallRBAC(ctx context.Context, admin *rest.Config, manifest []byte) (manager, operator string, err error) {
	rename := func(name string) string {
		if strings.HasPrefix(name, harness.User) {
			return r.Name + ":" + name
		}
		return name
	}
	manager, operator = rename(harness.User), rename(harness.User+":operator")
	objects := []rbacObject{{
		TypeMeta: metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRoleBinding"},
		Metadata: metav1.ObjectMeta{Name: operator},
		RoleRef:  &rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: operator},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: operator}},
	}}
	for decoder := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(manifest)); ; {
		var object rbacObject
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return "", "", err
		}
		object.Metadata.Name = rename(object.Metadata.Name)
		if object.RoleRef != nil {
			object.RoleRef.Name = rename(object.RoleRef.Name)
			object.Subjects = []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: manager}}
		}
		objects = append(objects, object)
	}
	var renamed []byte
	for _, object := range objects {
		document, err := yaml.Marshal(object)
		if err != nil {
			return "", "", err
		}
		renamed = append(append(renamed, document...), "---\n"...)
	}
	return manager, operator, harness.Apply(ctx, admin, renamed)
}
