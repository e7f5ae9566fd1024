package check

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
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
	pod     string
	version *version.Version
	command commandLine
	// controllers is the value of --controllers. It is nil if the pod does not show that.
	controllers []string
	crashing    bool
}

func readControllerManager(pod *corev1.Pod, server *version.Version) controllerManager {
	container, ok := mainContainer(pod)
	if !ok {
		return controllerManager{pod: pod.Name, version: server}
	}
	command := commandLineOf(container)
	return controllerManager{
		pod:         pod.Name,
		version:     versionOf(container.Image, server),
		command:     command,
		controllers: controllersOf(command),
		crashing:    isCrashing(pod, container.Name),
	}
}

// mainContainer returns the container that is named after kube-controller-manager, or else the only one.
func mainContainer(pod *corev1.Pod) (corev1.Container, bool) {
	for _, container := range pod.Spec.Containers {
		if container.Name == kcmName || len(pod.Spec.Containers) == 1 {
			return container, true
		}
	}
	return corev1.Container{}, false
}

// versionOf prefers the image's tag to the API server's version, which is newer during an upgrade.
func versionOf(image string, server *version.Version) *version.Version {
	withoutDigest, _, _ := strings.Cut(image, "@")
	tag := withoutDigest[strings.LastIndex(withoutDigest, ":")+1:]
	tagged, err := version.ParseGeneric(tag)
	if err != nil || tagged.Major() != 1 {
		return server
	}
	return tagged
}

// controllersOf returns the value of --controllers, or nil if a variable may decide it.
func controllersOf(command commandLine) []string {
	controllers, given := command.list("controllers")
	if given {
		if slices.ContainsFunc(controllers, func(name string) bool { return strings.Contains(name, "$") }) {
			return nil
		}
		return controllers
	}
	if slices.ContainsFunc(command, func(word string) bool { return strings.HasPrefix(word, "$") }) {
		return nil // The variable may hold the whole flag.
	}
	return []string{"*"}
}

// isCrashing ignores an exit that the container has recovered from, since each lost Lease causes one.
func isCrashing(pod *corev1.Pod, container string) bool {
	for _, s := range pod.Status.ContainerStatuses {
		if s.Name != container {
			continue
		}
		backingOff := s.State.Waiting != nil && s.State.Waiting.Reason == "CrashLoopBackOff"
		failed := s.State.Terminated != nil && s.State.Terminated.ExitCode != 0
		return backingOff || failed
	}
	return false
}

// runs reports whether the controller that goes by these names is on. The first mention wins.
func (m controllerManager) runs(names ...string) bool {
	for _, entry := range m.controllers {
		name, off := strings.CutPrefix(entry, "-")
		if slices.Contains(names, name) {
			return !off
		}
	}
	return slices.Contains(m.controllers, "*")
}

func (m controllerManager) runsNodeLifecycle() bool {
	return m.runs("nodelifecycle", "node-lifecycle-controller")
}

// evicts reports whether this kube-controller-manager deletes pods from tainted nodes.
func (m controllerManager) evicts() bool {
	if m.separatesEviction() {
		return m.runs(taintEvictionController)
	}
	return m.runsNodeLifecycle()
}

// separatesEviction reports whether taint eviction is a controller of its own.
func (m controllerManager) separatesEviction() bool {
	if m.version.LessThan(separateEvictionSince) {
		return false
	}
	if m.version.AtLeast(evictionGateLockedSince) {
		return true
	}
	gates := m.featureGates()
	if value := gates["SeparateTaintEvictionController"]; value != "" {
		return !isFalse(value)
	}
	return !isFalse(gates["AllBeta"])
}

func (m controllerManager) featureGates() map[string]string {
	gates := map[string]string{}
	pairs, _ := m.command.list("feature-gates")
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		name = strings.TrimPrefix(strings.TrimSpace(name), "kube:")
		gates[name] = strings.TrimSpace(value)
	}
	return gates
}

// isFalse reports whether a flag's value says false. A value that is missing or malformed does not.
func isFalse(text string) bool {
	value, err := strconv.ParseBool(text)
	return err == nil && !value
}

// cannotCancelEvictions spots a taint eviction controller that lacks its index of pods. It sets timers
// from pod events, but finds no pod when a taint goes, and so empties nodes that have recovered.
func (m controllerManager) cannotCancelEvictions() bool {
	return sharesPodIndex(m.version) && m.evicts() && !m.runsNodeLifecycle()
}

// sharesPodIndex reports whether a version's taint eviction needs the node lifecycle controller's index.
func sharesPodIndex(v *version.Version) bool {
	return v.AtLeast(separateEvictionSince) && v.LessThan(independentEvictionSince)
}
