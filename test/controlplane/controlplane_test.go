package controlplane

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// The fault tests prove nothing unless the faults and the identities are real.
func TestIdentitiesAndFaultsAreReal(t *testing.T) {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cp, err := Start(ctx, Options{})
	must(err)
	t.Cleanup(func() { must(cp.Stop()) })
	list := func(config *rest.Config) error {
		_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		return err
	}
	create := func() error {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{GenerateName: "node-"}}
		_, err := cp.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
		return err
	}

	stranger, err := cp.ConfigFor("stranger")
	must(err)
	if err := list(stranger); !apierrors.IsForbidden(err) {
		t.Errorf("a user with no role: got %v, want Forbidden", err)
	}
	byToken := rest.AnonymousClientConfig(cp.Config)
	byToken.BearerToken = cp.TokenFor("someone", "system:masters")
	must(list(byToken))
	byToken.BearerToken = "never-issued"
	if err := list(byToken); !apierrors.IsUnauthorized(err) {
		t.Errorf("an unknown token: got %v, want Unauthorized", err)
	}

	must(cp.RefuseWrites(ctx))
	must(list(cp.Config))
	if err := create(); err == nil {
		t.Error("a write succeeded during the write outage")
	}
	must(cp.AcceptWrites(ctx))
	must(create())

	cp.StopAPIServer()
	if err := create(); err == nil {
		t.Error("a stopped API server answered")
	}
	must(cp.StartAPIServer(ctx))
	must(create())
}
