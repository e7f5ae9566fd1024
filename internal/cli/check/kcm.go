package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
)

const (
	kcmName                 = "kube-controller-manager"
	taintEvictionController = "taint-eviction-controller"
)

var (
	// From this version, taint eviction is a controller with a name of its own.
	separateEvictionSince = version.MajorMinor(1, 29)
	// Before this version, that controller needs the node lifecycle controller's index of pods.
	independentEvictionSince = version.MajorMinor(1, 33)
	// From this version, no feature gate can put it back into the node lifecycle controller.
	evictionGateLockedSince = version.MajorMinor(1, 34)
)

// controllerManager is one kube-controller-manager, as its mirror pod shows it.
type controllerManager struct {
	pod         string
	version     *version.Version
	command     commandLine
	controllers []string // nil if they cannot be read
}

// controllerManagers includes standbys: any of them may lead next.
type controllerManagers struct {
	server     *version.Version
	all        []controllerManager // those whose --controllers can be read
	unreadable []controllerManager
	unseen     error // why all may not be all of them
	crashing   []string
}

func findControllerManagers(ctx context.Context, client kubernetes.Interface, server *version.Version) controllerManagers {
	pods, err := client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{
		LabelSelector: "component=" + kcmName,
		// From the API server's cache: etcd would have to read every pod in the namespace.
		ResourceVersion: "0",
	})
	if err != nil {
		return controllerManagers{server: server, unseen: fmt.Errorf("cannot list the pods of %s: %w", kcmName, err)}
	}
	return readControllerManagers(pods.Items, server)
}

func readControllerManagers(pods []corev1.Pod, server *version.Version) controllerManagers {
	if len(pods) == 0 {
		return controllerManagers{server: server, unseen: errors.New("no pod in kube-system shows the flags of " + kcmName)}
	}
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	found := controllerManagers{server: server}
	var unreadable []string
	for i := range pods {
		pod := &pods[i]
		if kcm := readControllerManager(pod, server); kcm.controllers != nil {
			found.all = append(found.all, kcm)
		} else {
			found.unreadable, unreadable = append(found.unreadable, kcm), append(unreadable, pod.Name)
		}
		if isCrashing(pod) {
			found.crashing = append(found.crashing, pod.Name)
		}
	}
	if len(unreadable) > 0 {
		found.unseen = fmt.Errorf("cannot read the flags of %s in %s", kcmName, some(unreadable))
	}
	return found
}

func kcmContainer(pod *corev1.Pod) (corev1.Container, bool) {
	containers := pod.Spec.Containers
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == kcmName })
	if i < 0 && len(containers) != 1 {
		return corev1.Container{}, false
	}
	return containers[max(i, 0)], true
}

// isCrashing ignores an exit that it has recovered from: each lost Lease causes one.
func isCrashing(pod *corev1.Pod) bool {
	container, _ := kcmContainer(pod)
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		waiting, exited := status.State.Waiting, status.State.Terminated
		return status.Name == container.Name &&
			(waiting != nil && waiting.Reason == "CrashLoopBackOff" || exited != nil && exited.ExitCode != 0)
	})
}

func readControllerManager(pod *corev1.Pod, server *version.Version) controllerManager {
	kcm := controllerManager{pod: pod.Name, version: server}
	container, ok := kcmContainer(pod)
	if !ok {
		return kcm
	}
	// During an upgrade it may be older than the API server.
	image, _, _ := strings.Cut(container.Image, "@")
	if tagged, err := version.ParseGeneric(image[strings.LastIndex(image, ":")+1:]); err == nil && tagged.Major() == 1 {
		kcm.version = tagged
	}
	kcm.command = commandLineOf(container)
	kcm.controllers = controllersOf(kcm.command)
	return kcm
}

func controllersOf(command commandLine) []string {
	controllers := command.list("controllers")
	switch {
	case slices.ContainsFunc(controllers, func(name string) bool { return strings.Contains(name, "$") }):
		return nil // set from a variable
	case controllers != nil:
		return controllers
	case slices.ContainsFunc(command, func(word string) bool { return strings.HasPrefix(word, "$") }):
		return nil // the variable may hold the flag
	}
	return []string{"*"}
}

// runs reports whether the controller with these names is on. The first mention wins.
func (m controllerManager) runs(names ...string) bool {
	for _, entry := range m.controllers {
		if name, off := strings.CutPrefix(entry, "-"); slices.Contains(names, name) {
			return !off
		}
	}
	return slices.Contains(m.controllers, "*")
}

func (m controllerManager) runsNodeLifecycle() bool {
	return m.runs("nodelifecycle", "node-lifecycle-controller")
}

// evicts reports whether it deletes pods from tainted nodes, soundly or not.
func (m controllerManager) evicts() bool {
	if !m.separatesEviction() {
		return m.runsNodeLifecycle()
	}
	return m.runs(taintEvictionController)
}

// cannotCancel spots a taint eviction controller that lacks its index of pods. It sets timers
// from pod events, but finds no pod when a taint goes, and so empties nodes that have recovered.
func (m controllerManager) cannotCancel() bool {
	return sharesPodIndex(m.version) && m.evicts() && !m.runsNodeLifecycle()
}

func sharesPodIndex(v *version.Version) bool {
	return v.AtLeast(separateEvictionSince) && v.LessThan(independentEvictionSince)
}

// unseenMayNotCancel reports whether cannotCancel may hold for one whose flags are not known.
func (ms controllerManagers) unseenMayNotCancel() bool {
	if len(ms.unreadable) > 0 {
		return slices.ContainsFunc(ms.unreadable, func(m controllerManager) bool { return sharesPodIndex(m.version) })
	}
	// It may be one release older than the API server.
	return ms.unseen != nil && (sharesPodIndex(ms.server) || sharesPodIndex(ms.server.SubtractMinor(1)))
}

func (m controllerManager) separatesEviction() bool {
	if m.version.LessThan(separateEvictionSince) {
		return false
	}
	gates := map[string]string{}
	for _, setting := range m.command.list("feature-gates") {
		name, value, _ := strings.Cut(setting, "=")
		gates[strings.TrimPrefix(strings.TrimSpace(name), "kube:")] = strings.TrimSpace(value)
	}
	return m.version.AtLeast(evictionGateLockedSince) || !isFalse(cmp.Or(gates["SeparateTaintEvictionController"], gates["AllBeta"]))
}

func isFalse(text string) bool {
	on, err := strconv.ParseBool(text)
	return err == nil && !on
}

// wantedControllers is the value of --controllers that leaves the job to us, on kubeadm.
func (ms controllerManagers) wantedControllers() string {
	const (
		before = "--controllers=*,bootstrapsigner,tokencleaner,-nodelifecycle"
		since  = before + ",-" + taintEvictionController
	)
	switch old := ms.where(func(m controllerManager) bool { return m.version.LessThan(separateEvictionSince) }); len(old) {
	case 0:
		return since
	case len(ms.all):
		return before
	default:
		return fmt.Sprintf("%s (without the last entry in %s: it is fatal before Kubernetes %s)", since, some(old), separateEvictionSince)
	}
}

// where returns the pods' names.
func (ms controllerManagers) where(holds func(controllerManager) bool) []string {
	var pods []string
	for _, m := range ms.all {
		if holds(m) {
			pods = append(pods, m.pod)
		}
	}
	return pods
}
