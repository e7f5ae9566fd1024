package check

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
)

// controllerManagers is what the API shows of a cluster's kube-controller-managers. It includes the
// standbys, since any of them may lead next.
type controllerManagers struct {
	server *version.Version
	// readable are those whose --controllers is known, and unreadable the others.
	readable, unreadable []controllerManager
	// incomplete says why readable may not be all of them. It is nil if they are.
	incomplete error
	// crashing names the pods that do not stay up.
	crashing []string
}

func findControllerManagers(
	ctx context.Context, client kubernetes.Interface, server *version.Version,
) controllerManagers {
	pods, err := client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{
		LabelSelector: "component=" + kcmName,
		// This reads from the API server's cache. etcd would have to read every pod in the namespace.
		ResourceVersion: "0",
	})
	if err != nil {
		err = fmt.Errorf("cannot list the pods of %s: %w", kcmName, err)
		return controllerManagers{server: server, incomplete: err}
	}
	return readControllerManagers(pods.Items, server)
}

func readControllerManagers(pods []corev1.Pod, server *version.Version) controllerManagers {
	found := controllerManagers{server: server}
	if len(pods) == 0 {
		found.incomplete = errors.New("no pod in kube-system shows the flags of " + kcmName)
		return found
	}
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	var unreadablePods []string
	for i := range pods {
		kcm := readControllerManager(&pods[i], server)
		if kcm.controllers == nil {
			found.unreadable = append(found.unreadable, kcm)
			unreadablePods = append(unreadablePods, kcm.pod)
		} else {
			found.readable = append(found.readable, kcm)
		}
		if kcm.crashing {
			found.crashing = append(found.crashing, kcm.pod)
		}
	}
	if len(unreadablePods) > 0 {
		found.incomplete = fmt.Errorf("cannot read the flags of %s in %s", kcmName, some(unreadablePods))
	}
	return found
}

// podsWhere names the pods of the readable kube-controller-managers that match.
func (ms controllerManagers) podsWhere(matches func(controllerManager) bool) []string {
	var pods []string
	for _, m := range ms.readable {
		if matches(m) {
			pods = append(pods, m.pod)
		}
	}
	return pods
}

// unseenMayNotCancel reports whether cannotCancelEvictions may hold for one whose flags are not known.
func (ms controllerManagers) unseenMayNotCancel() bool {
	if ms.incomplete == nil {
		return false
	}
	if len(ms.unreadable) > 0 {
		return slices.ContainsFunc(ms.unreadable, func(m controllerManager) bool { return sharesPodIndex(m.version) })
	}
	// No pod shows a version, and kube-controller-manager may be one minor version behind the API server.
	return sharesPodIndex(ms.server) || sharesPodIndex(ms.server.SubtractMinor(1))
}

// wantedControllers returns the --controllers flag that leaves the job to us, on kubeadm.
func (ms controllerManagers) wantedControllers() string {
	const (
		forOld = "--controllers=*,bootstrapsigner,tokencleaner,-nodelifecycle"
		forNew = forOld + ",-" + taintEvictionController
	)
	old := ms.podsWhere(func(m controllerManager) bool { return m.version.LessThan(separateEvictionSince) })
	switch len(old) {
	case 0:
		return forNew
	case len(ms.readable):
		return forOld
	default:
		return fmt.Sprintf("%s (without the last entry in %s: it is fatal before Kubernetes %s)",
			forNew, some(old), separateEvictionSince)
	}
}
