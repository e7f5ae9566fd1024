package kcm

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

// These are the names of the program, and of its controller that deletes pods.
const (
	Name                    = "kube-controller-manager"
	TaintEvictionController = "taint-eviction-controller"
)

var (
	// SeparateEvictionSince is the first version in which taint eviction is a controller with a name of its own.
	SeparateEvictionSince = version.MajorMinor(1, 29)
	// IndependentEvictionSince is the first in which it does without the node lifecycle controller's index of pods.
	IndependentEvictionSince = version.MajorMinor(1, 33)
	// From this version, no feature gate can put it back into the node lifecycle controller.
	evictionGateLockedSince = version.MajorMinor(1, 34)
)

// Instance is one kube-controller-manager, as its mirror pod shows it.
type Instance struct {
	Pod     string
	Version *version.Version
	Command CommandLine
	// Controllers is the value of --controllers. It is nil if the pod does not show that.
	Controllers []string
	crashing    bool
}

func readInstance(pod *corev1.Pod, server *version.Version) Instance {
	container, ok := mainContainer(pod)
	if !ok {
		return Instance{Pod: pod.Name, Version: server}
	}
	command := commandLineOf(container)
	return Instance{
		Pod:         pod.Name,
		Version:     versionOf(container.Image, server),
		Command:     command,
		Controllers: controllersOf(command),
		crashing:    isCrashing(pod, container.Name),
	}
}

// mainContainer returns the container that is named after kube-controller-manager, or else the only one.
func mainContainer(pod *corev1.Pod) (corev1.Container, bool) {
	for _, container := range pod.Spec.Containers {
		if container.Name == Name || len(pod.Spec.Containers) == 1 {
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
func controllersOf(command CommandLine) []string {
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

// Runs reports whether the controller that goes by these names is on. The first mention wins.
func (m Instance) Runs(names ...string) bool {
	for _, entry := range m.Controllers {
		name, off := strings.CutPrefix(entry, "-")
		if slices.Contains(names, name) {
			return !off
		}
	}
	return slices.Contains(m.Controllers, "*")
}

// RunsNodeLifecycle reports whether this kube-controller-manager marks and taints nodes.
func (m Instance) RunsNodeLifecycle() bool {
	return m.Runs("nodelifecycle", "node-lifecycle-controller")
}

// Evicts reports whether this kube-controller-manager deletes pods from tainted nodes.
func (m Instance) Evicts() bool {
	if m.separatesEviction() {
		return m.Runs(TaintEvictionController)
	}
	return m.RunsNodeLifecycle()
}

// separatesEviction reports whether taint eviction is a controller of its own.
func (m Instance) separatesEviction() bool {
	if m.Version.LessThan(SeparateEvictionSince) {
		return false
	}
	if m.Version.AtLeast(evictionGateLockedSince) {
		return true
	}
	gates := m.featureGates()
	if value := gates["SeparateTaintEvictionController"]; value != "" {
		return !IsFalse(value)
	}
	return !IsFalse(gates["AllBeta"])
}

func (m Instance) featureGates() map[string]string {
	gates := map[string]string{}
	pairs, _ := m.Command.list("feature-gates")
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		name = strings.TrimPrefix(strings.TrimSpace(name), "kube:")
		gates[name] = strings.TrimSpace(value)
	}
	return gates
}

// IsFalse reports whether a flag's value says false. A value that is missing or malformed does not.
func IsFalse(text string) bool {
	value, err := strconv.ParseBool(text)
	return err == nil && !value
}

// CannotCancelEvictions spots a taint eviction controller that lacks its index of pods. It sets timers
// from pod events, but finds no pod when a taint goes, and so empties nodes that have recovered.
func (m Instance) CannotCancelEvictions() bool {
	return sharesPodIndex(m.Version) && m.Evicts() && !m.RunsNodeLifecycle()
}

// sharesPodIndex reports whether a version's taint eviction needs the node lifecycle controller's index.
func sharesPodIndex(v *version.Version) bool {
	return v.AtLeast(SeparateEvictionSince) && v.LessThan(IndependentEvictionSince)
}
