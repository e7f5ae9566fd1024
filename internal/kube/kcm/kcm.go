// Package kcm reads the flags of a cluster's kube-controller-managers from their mirror pods. Package
// health/builtin weighs what they say against the other evidence.
package kcm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// maxExamples is how many pods a sentence names.
const maxExamples = 3

// Instances is what the API shows of a cluster's kube-controller-managers. It includes the
// standbys, since any of them may lead next.
type Instances struct {
	// Server is the API server's version. It is nil if that could not be read.
	Server *version.Version
	// Listed says that the list of the pods was answered, even if with none.
	Listed bool
	// Readable are those whose --controllers is known, and Unreadable the others.
	Readable, Unreadable []Instance
	// Incomplete says why Readable may not be all of them. It is nil if they are.
	Incomplete error
	// Crashing names the pods that do not stay up.
	Crashing []string
}

// Read asks for the API server's version and lists the pods. A failure leaves the answer Incomplete.
func Read(ctx context.Context, client kubernetes.Interface) Instances {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	server, err := ServerVersion(ctx, client)
	if err != nil {
		return Instances{Incomplete: fmt.Errorf("cannot read the version of Kubernetes: %w", err)}
	}
	return List(ctx, client, server)
}

// ServerVersion asks the API server for its version.
func ServerVersion(ctx context.Context, client kubernetes.Interface) (*version.Version, error) {
	info, err := client.Discovery().ServerVersionWithContext(ctx)
	if err != nil {
		return nil, err
	}
	return version.ParseGeneric(info.GitVersion)
}

// List is Read for a caller that knows the API server's version.
func List(ctx context.Context, client kubernetes.Interface, server *version.Version) Instances {
	pods, err := client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{
		LabelSelector: "component=" + Name,
		// This reads from the API server's cache. etcd would have to read every pod in the namespace.
		ResourceVersion: "0",
	})
	if err != nil {
		return Instances{Server: server, Incomplete: fmt.Errorf("cannot list the pods of %s: %w", Name, err)}
	}
	return FromPods(pods.Items, server)
}

// FromPods reads the flags of some mirror pods.
func FromPods(pods []corev1.Pod, server *version.Version) Instances {
	found := Instances{Server: server, Listed: true}
	if len(pods) == 0 {
		found.Incomplete = errors.New("no pod in kube-system shows the flags of " + Name)
		return found
	}
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	var unreadablePods []string
	for i := range pods {
		instance := readInstance(&pods[i], server)
		if instance.Controllers == nil {
			found.Unreadable = append(found.Unreadable, instance)
			unreadablePods = append(unreadablePods, instance.Pod)
		} else {
			found.Readable = append(found.Readable, instance)
		}
		if instance.crashing {
			found.Crashing = append(found.Crashing, instance.Pod)
		}
	}
	if len(unreadablePods) > 0 {
		names := table.Some(unreadablePods, maxExamples)
		found.Incomplete = fmt.Errorf("cannot read the flags of %s in %s", Name, names)
	}
	return found
}

// PodsWhere names the pods of the readable kube-controller-managers that match.
func (ms Instances) PodsWhere(matches func(Instance) bool) []string {
	var pods []string
	for _, m := range ms.Readable {
		if matches(m) {
			pods = append(pods, m.Pod)
		}
	}
	return pods
}

// UnseenMayNotCancel reports whether CannotCancelEvictions may hold for one whose flags are not known.
func (ms Instances) UnseenMayNotCancel() bool {
	if ms.Incomplete == nil {
		return false
	}
	if len(ms.Unreadable) > 0 {
		return slices.ContainsFunc(ms.Unreadable, func(m Instance) bool { return sharesPodIndex(m.Version) })
	}
	// No pod shows a version, and kube-controller-manager may be one minor version behind the API server.
	return sharesPodIndex(ms.Server) || sharesPodIndex(ms.Server.SubtractMinor(1))
}

// WantedControllers returns the --controllers flag that leaves the job to us, on kubeadm.
func (ms Instances) WantedControllers() string {
	const (
		forOld = "--controllers=*,bootstrapsigner,tokencleaner,-nodelifecycle"
		forNew = forOld + ",-" + TaintEvictionController
	)
	old := ms.PodsWhere(func(m Instance) bool { return m.Version.LessThan(SeparateEvictionSince) })
	switch len(old) {
	case 0:
		return forNew
	case len(ms.Readable):
		return forOld
	default:
		return fmt.Sprintf("%s (without the last entry in %s: it is fatal before Kubernetes %s)",
			forNew, table.Some(old, maxExamples), SeparateEvictionSince)
	}
}
