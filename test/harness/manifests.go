package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
)

// User is the dedicated user to whom the shipped RBAC is bound.
const User = "node-lifecycle-manager"

// Policies is where the NodeLifecyclePolicies are served.
var Policies = schema.GroupVersionResource{
	Group:    "node-lifecycle-manager.io",
	Version:  "v1alpha1",
	Resource: "nodelifecyclepolicies",
}

// ReadManifest returns a file of the checkout's manifests folder.
func ReadManifest(name string) ([]byte, error) {
	root, err := controlplane.RepositoryRoot()
	if err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(root, "manifests", name))
}

// Apply applies every document of a YAML manifest, as kubectl apply --server-side does.
func Apply(ctx context.Context, config *rest.Config, manifest []byte) error {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	discoverer, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(discoverer))
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifest))
	for {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("parsing a manifest: %w", err)
		}
		if len(object.Object) == 0 {
			continue
		}
		if err := applyObject(ctx, client, mapper, &object); err != nil {
			return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}

func applyObject(
	ctx context.Context, client dynamic.Interface, mapper meta.RESTMapper, object *unstructured.Unstructured,
) error {
	kind := object.GroupVersionKind()
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return err
	}
	_, err = client.Resource(mapping.Resource).Namespace(object.GetNamespace()).
		Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: "harness", Force: true})
	return err
}

// InstallRBAC applies the shipped RBAC, and returns an identity that holds it and nothing more.
func InstallRBAC(ctx context.Context, cp *controlplane.ControlPlane) (*rest.Config, error) {
	if err := ApplyManifest(ctx, cp.Config, "rbac.yaml"); err != nil {
		return nil, err
	}
	return cp.ConfigFor(User)
}

// ShippedArgs returns the arguments of the shipped static pod, with kubeconfig in place of each
// kubeconfig that it names, and with serving off. Later flags override these.
func ShippedArgs(kubeconfig string) ([]string, error) {
	manifest, err := ReadManifest("static-pod.yaml")
	if err != nil {
		return nil, err
	}
	var pod corev1.Pod
	if err := yaml.UnmarshalStrict(manifest, &pod); err != nil {
		return nil, fmt.Errorf("parsing static-pod.yaml: %w", err)
	}
	if len(pod.Spec.Containers) != 1 {
		return nil, fmt.Errorf("static-pod.yaml has %d containers, want 1", len(pod.Spec.Containers))
	}
	container := pod.Spec.Containers[0]
	args := slices.Concat(container.Command[min(1, len(container.Command)):], container.Args)
	for i, arg := range args {
		flag, _, _ := strings.Cut(arg, "=")
		if strings.HasSuffix(flag, "kubeconfig") {
			args[i] = flag + "=" + kubeconfig
		}
	}
	return append(args, "--secure-port=0"), nil
}

// InstallPolicies applies the CRD, and waits until policies are served.
func InstallPolicies(ctx context.Context, cp *controlplane.ControlPlane) error {
	if err := ApplyManifest(ctx, cp.Config, "crd.yaml"); err != nil {
		return err
	}
	return AwaitPolicies(ctx, cp)
}

// InstallFencing is InstallPolicies with fencing's role.
func InstallFencing(ctx context.Context, cp *controlplane.ControlPlane) error {
	return errors.Join(ApplyManifest(ctx, cp.Config, "rbac-fencing.yaml"), InstallPolicies(ctx, cp))
}

// AwaitPolicies waits until discovery shows the CRD.
func AwaitPolicies(ctx context.Context, cp *controlplane.ControlPlane) error {
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (bool, error) {
		_, served, _ := cp.Client.Discovery().ServerGroupsAndResources()
		return slices.ContainsFunc(served, func(list *metav1.APIResourceList) bool {
			return list.GroupVersion == Policies.GroupVersion().String() && len(list.APIResources) > 0
		}), nil
	})
}

// ApplyManifest applies a file of the checkout's manifests folder.
func ApplyManifest(ctx context.Context, config *rest.Config, name string) error {
	manifest, err := ReadManifest(name)
	if err != nil {
		return err
	}
	return Apply(ctx, config, manifest)
}
