package check

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

var longNamesSince = version.MajorMinor(1, 28)

// advisedNames are the controllers that our instructions have people type, and
// the version that first knows each name. Other names come and go with releases.
var advisedNames = map[string]*version.Version{
	"nodelifecycle":               oldestTested,
	"bootstrapsigner":             oldestTested,
	"tokencleaner":                oldestTested,
	"node-lifecycle-controller":   longNamesSince,
	"bootstrap-signer-controller": longNamesSince,
	"token-cleaner-controller":    longNamesSince,
	taintEvictionController:       separateEvictionSince,
}

// coreControllers are some that no cluster does without, each by both its names.
var coreControllers = [][]string{
	{"deployment", "deployment-controller"},
	{"replicaset", "replicaset-controller"},
	{"daemonset", "daemonset-controller"},
	{"endpointslice", "endpointslice-controller"},
	{"namespace", "namespace-controller"},
	{"serviceaccount", "serviceaccount-controller"},
	{"garbagecollector", "garbage-collector-controller"},
}

// lacksStar spots a list that leaves the other controllers off by mistake.
func (m controllerManager) lacksStar() bool {
	return !slices.Contains(m.controllers, "*") &&
		slices.ContainsFunc(coreControllers, func(names []string) bool { return !m.runs(names...) })
}

// fatalEntry describes the first entry of --controllers that is sure to make
// kube-controller-manager exit. It is empty if there is none.
func (m controllerManager) fatalEntry() string {
	for _, entry := range m.controllers {
		name := strings.TrimPrefix(entry, "-")
		since, advised := advisedNames[name]
		switch {
		case name == "":
			return "an empty entry"
		case advised && m.version.LessThan(since):
			return fmt.Sprintf("%q, which is unknown before Kubernetes %s", entry, since)
		case !advised && (strings.ContainsAny(name, " \t\n,'\"") || resemblesAdvisedName(name)):
			return fmt.Sprintf("%q, which names no controller", entry)
		}
	}
	return ""
}

func resemblesAdvisedName(name string) bool {
	// The nearest real name, csrcleaner, is five edits from tokencleaner.
	const mostTypos = 2
	letters := strings.NewReplacer("-", "", "_", "")
	name = letters.Replace(strings.ToLower(name))
	for advised := range advisedNames {
		long := letters.Replace(advised)
		for _, spelling := range []string{long, strings.TrimSuffix(long, "controller")} {
			if withinEdits(name, spelling, mostTypos) {
				return true
			}
		}
	}
	return false
}

// withinEdits reports whether so many insertions, deletions or replacements can make a into b.
func withinEdits(a, b string, edits int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return len(a)+len(b) <= edits
	}
	return edits > 0 && (withinEdits(a[1:], b, edits-1) || withinEdits(a, b[1:], edits-1) || withinEdits(a[1:], b[1:], edits-1))
}
