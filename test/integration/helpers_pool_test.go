package integration

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
)

// wipedPrefixes are the etcd keys of all that a test may leave in a control plane that is used again.
var wipedPrefixes = []string{
	"/registry/node-lifecycle-manager.io/",
	"/registry/apiextensions.k8s.io/customresourcedefinitions/",
	"/registry/clusterrolebindings/node-lifecycle-manager:policies-operator",
	"/registry/clusterrolebindings/node-lifecycle-manager:fencing",
	"/registry/clusterrolebindings/on-call-fencing",
	"/registry/volumeattachments/",
	"/registry/persistentvolumes/",
	"/registry/endpointslices/default/test-",
	"/registry/services/specs/default/test-",
	"/registry/validatingwebhookconfigurations/",
	"/registry/validatingadmissionpolicybindings/",
	"/registry/validatingadmissionpolicies/",
	"/registry/poddisruptionbudgets/",
	"/registry/events/",
	"/registry/configmaps/kube-system/node-lifecycle-manager",
	"/registry/leases/kube-system/node-lifecycle-manager",
	"/registry/leases/kube-system/kube-controller-manager",
	"/registry/leases/kube-node-lease/",
	"/registry/pods/",
	"/registry/minions/",
}

// pool reuses control planes, because starting one costs more CPU than most tests do.
type pool struct {
	binaries controlplane.Binaries

	mu   sync.Mutex
	idle []*controlplane.ControlPlane
}

// take returns an empty control plane that has the shipped RBAC. One with flags of its own is always new.
func (p *pool) take(ctx context.Context, apiServerFlags []string) (*controlplane.ControlPlane, error) {
	if len(apiServerFlags) == 0 {
		idle := p.takeIdle()
		if idle != nil {
			return idle, nil
		}
	}
	cp, err := controlplane.Start(ctx, controlplane.Options{Binaries: p.binaries, APIServerFlags: apiServerFlags})
	if err != nil {
		return nil, err
	}
	if _, err := harness.InstallRBAC(ctx, cp); err != nil {
		return nil, errors.Join(err, cp.Stop())
	}
	return cp, nil
}

func (p *pool) takeIdle() *controlplane.ControlPlane {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	cp := p.idle[0]
	p.idle = p.idle[1:]
	return cp
}

// giveBack empties a control plane, and keeps it for the next test.
func (p *pool) giveBack(cp *controlplane.ControlPlane) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := wipe(ctx, cp); err != nil {
		return errors.Join(fmt.Errorf("emptying the control plane for the next test: %w", err), cp.Stop())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, cp)
	return nil
}

// stop ends the idle control planes.
func (p *pool) stop() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var errs []error
	for _, cp := range p.idle {
		errs = append(errs, cp.Stop())
	}
	p.idle = nil
	return errors.Join(errs...)
}

// wipe deletes what a test left, and waits until the API server's caches have forgotten it.
func wipe(ctx context.Context, cp *controlplane.ControlPlane) error {
	return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		for _, prefix := range wipedPrefixes {
			if err := deleteKeys(ctx, cp.Etcd, prefix); err != nil {
				return false, err
			}
		}
		return cachesAreEmpty(ctx, cp.Client)
	})
}

// deleteKeys deletes in etcd, where no finalizer, webhook or grace period is in the way.
func deleteKeys(ctx context.Context, etcd *clientv3.Client, prefix string) error {
	found, err := etcd.Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return err
	}
	// The keys go one at a time, because the API server expects each change to have a revision of its own.
	for _, entry := range found.Kvs {
		if _, err := etcd.Delete(ctx, string(entry.Key)); err != nil {
			return err
		}
	}
	return nil
}

func cachesAreEmpty(ctx context.Context, client kubernetes.Interface) (bool, error) {
	fromCache := metav1.ListOptions{ResourceVersion: "0"}
	nodes, nodesErr := client.CoreV1().Nodes().List(ctx, fromCache)
	pods, podsErr := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, fromCache)
	leases, leasesErr := client.CoordinationV1().Leases(corev1.NamespaceNodeLease).List(ctx, fromCache)
	if err := errors.Join(nodesErr, podsErr, leasesErr); err != nil {
		return false, err
	}
	objectsAreGone := len(nodes.Items)+len(pods.Items)+len(leases.Items) == 0
	_, err := client.Discovery().ServerResourcesForGroupVersion(harness.Policies.GroupVersion().String())
	crdIsGone := apierrors.IsNotFound(err)
	return objectsAreGone && crdIsGone, nil
}
