package check

import (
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

// controllerManagers has at least one member, or says why not. Standbys count:
// any of them may lead next.
type controllerManagers struct {
	all    []controllerManager
	unseen error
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
	var found []controllerManager
	for i := range pods.Items {
		if kcm, ok := readControllerManager(&pods.Items[i], server); ok {
			found = append(found, kcm)
		}
	}
	if len(found) == 0 {
		return controllerManagers{unseen: errors.New("no pod in kube-system shows the flags of " + kcmName)}
	}
	slices.SortFunc(found, func(a, b controllerManager) int { return strings.Compare(a.pod, b.pod) })
	return controllerManagers{all: found}
}

func readControllerManager(pod *corev1.Pod, server *version.Version) (controllerManager, bool) {
	containers := pod.Spec.Containers
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == kcmName })
	if i < 0 && len(containers) != 1 {
		return controllerManager{}, false
	}
	container := containers[max(i, 0)]
	// Some installers wrap the command line in `sh -c`.
	line := strings.Join(slices.Concat(container.Command, container.Args), " ")
	words := strings.Fields(strings.NewReplacer(`"`, "", `'`, "").Replace(line))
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
		kcm.controllers = []string{"*"}
	}
	// During an upgrade it may be older than the API server.
	image, _, _ := strings.Cut(container.Image, "@")
	if tagged, err := version.ParseGeneric(image[strings.LastIndex(image, ":")+1:]); err == nil && tagged.Major() == 1 {
		kcm.version = tagged
	}
	return kcm, true
}

// listFlag returns the values of a comma-separated flag. Repeating it appends.
func listFlag(words []string, flag string) []string {
	var values []string
	for i, word := range words {
		value, found := strings.CutPrefix(word, flag+"=")
		if word == flag && i+1 < len(words) {
			value, found = words[i+1], true
		}
		if found {
			values = append(values, strings.Split(value, ",")...)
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
		if value, found := strings.CutPrefix(setting, gate+"="); found {
			on, err := strconv.ParseBool(value)
			off = err == nil && !on
		}
	}
	return off
}

// lacksStar spots a list that takes controllers away from nothing.
func (m controllerManager) lacksStar() bool {
	return !slices.Contains(m.controllers, "*") &&
		slices.ContainsFunc(m.controllers, func(entry string) bool { return entry == "" || entry[0] == '-' })
}

func (m controllerManager) namesUnknownController() bool {
	return m.version.LessThan(separateEvictionSince) &&
		(slices.Contains(m.controllers, taintEvictionController) || slices.Contains(m.controllers, "-"+taintEvictionController))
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
