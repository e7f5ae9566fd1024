package check

import (
	"context"
	"encoding/csv"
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
	// Before this version, that controller finds no pods without the node lifecycle controller.
	independentEvictionSince = version.MajorMinor(1, 33)
)

// controllerManager is one kube-controller-manager, as its mirror pod shows it.
type controllerManager struct {
	pod          string
	version      *version.Version
	controllers  []string
	featureGates []string
}

// controllerManagers includes standbys: any of them may lead next.
type controllerManagers struct {
	all      []controllerManager // those whose flags can be read
	unseen   error               // why all may not be all of them
	crashing []string
}

func findControllerManagers(ctx context.Context, client kubernetes.Interface, server *version.Version) controllerManagers {
	pods, err := client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{
		LabelSelector: "component=" + kcmName,
		// From the API server's cache: etcd would have to read every pod in the namespace.
		ResourceVersion: "0",
	})
	if err != nil {
		return controllerManagers{unseen: fmt.Errorf("cannot list the pods of %s: %w", kcmName, err)}
	}
	return readControllerManagers(pods.Items, server)
}

func readControllerManagers(pods []corev1.Pod, server *version.Version) controllerManagers {
	if len(pods) == 0 {
		return controllerManagers{unseen: errors.New("no pod in kube-system shows the flags of " + kcmName)}
	}
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	var (
		found      controllerManagers
		unreadable []string
	)
	for i := range pods {
		pod := &pods[i]
		if kcm, ok := readControllerManager(pod, server); ok {
			found.all = append(found.all, kcm)
		} else {
			unreadable = append(unreadable, pod.Name)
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

func readControllerManager(pod *corev1.Pod, server *version.Version) (controllerManager, bool) {
	container, ok := kcmContainer(pod)
	if !ok {
		return controllerManager{}, false
	}
	words := commandWords(slices.Concat(container.Command, container.Args))
	kcm := controllerManager{
		pod:          pod.Name,
		version:      server,
		controllers:  listFlag(words, "--controllers"),
		featureGates: listFlag(words, "--feature-gates"),
	}
	if slices.ContainsFunc(kcm.controllers, func(name string) bool { return strings.Contains(name, "$") }) {
		return controllerManager{}, false // set from a variable
	}
	if kcm.controllers == nil {
		if slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "$") }) {
			return controllerManager{}, false // the variable may hold the flag
		}
		kcm.controllers = []string{"*"}
	}
	// During an upgrade it may be older than the API server.
	image, _, _ := strings.Cut(container.Image, "@")
	if tagged, err := version.ParseGeneric(image[strings.LastIndex(image, ":")+1:]); err == nil && tagged.Major() == 1 {
		kcm.version = tagged
	}
	return kcm, true
}

// commandWords splits what may be a script for `sh -c`, as some installers use.
// Flags and their values stay as they are: a stray space or quote in one matters.
func commandWords(args []string) []string {
	var words []string
	for i, arg := range args {
		if strings.HasPrefix(arg, "--") || i > 0 && args[i-1] == "--controllers" {
			words = append(words, arg)
		} else {
			words = append(words, strings.Fields(strings.NewReplacer(`"`, "", `'`, "").Replace(arg))...)
		}
	}
	return words
}

// listFlag returns the values of a comma-separated flag, or nil if it is not given. Repeating it appends.
func listFlag(words []string, flag string) []string {
	var values []string
	for i, word := range words {
		value, found := strings.CutPrefix(word, flag+"=")
		if word == flag && i+1 < len(words) {
			value, found = words[i+1], true
		}
		if !found {
			continue
		}
		if values == nil {
			values = []string{}
		}
		// pflag reads a list as a line of CSV.
		if entries, err := csv.NewReader(strings.NewReader(value)).Read(); err == nil {
			values = append(values, entries...)
		} else if value != "" {
			values = append(values, value)
		}
	}
	return values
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

func (m controllerManager) evicts() bool {
	if m.version.LessThan(separateEvictionSince) || m.gateIsOff("SeparateTaintEvictionController") {
		return m.runsNodeLifecycle()
	}
	return m.runs(taintEvictionController) && (m.runsNodeLifecycle() || m.version.AtLeast(independentEvictionSince))
}

func (m controllerManager) gateIsOff(gate string) bool {
	off := false
	for _, setting := range m.featureGates {
		if value, found := strings.CutPrefix(strings.TrimSpace(setting), gate+"="); found {
			on, err := strconv.ParseBool(value)
			off = err == nil && !on
		}
	}
	return off
}

// wantedControllers is the value of --controllers that leaves the job to us, on kubeadm.
func (ms controllerManagers) wantedControllers() string {
	const value = "--controllers=*,bootstrapsigner,tokencleaner,-nodelifecycle"
	if len(ms.where(func(m controllerManager) bool { return m.version.LessThan(separateEvictionSince) })) > 0 {
		return value
	}
	return value + ",-" + taintEvictionController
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
