package check

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/kcm"
)

// longNamesSince is the first version that knows controllers by names such as token-cleaner-controller.
var longNamesSince = version.MajorMinor(1, 28)

// advisedNames has the controller names that our instructions have people type, each with the version
// that first knows it. Other names come and go with Kubernetes' versions, so we do not judge them.
var advisedNames = map[string]*version.Version{
	"nodelifecycle":               oldestTested,
	"bootstrapsigner":             oldestTested,
	"tokencleaner":                oldestTested,
	"node-lifecycle-controller":   longNamesSince,
	"bootstrap-signer-controller": longNamesSince,
	"token-cleaner-controller":    longNamesSince,
	kcm.TaintEvictionController:   kcm.SeparateEvictionSince,
}

// coreControllers are some controllers that no cluster does without, each by both of its names.
var coreControllers = [][]string{
	{"deployment", "deployment-controller"},
	{"replicaset", "replicaset-controller"},
	{"daemonset", "daemonset-controller"},
	{"endpointslice", "endpointslice-controller"},
	{"namespace", "namespace-controller"},
	{"serviceaccount", "serviceaccount-controller"},
	{"garbagecollector", "garbage-collector-controller"},
}

// lacksStar spots a --controllers that leaves the other controllers off by mistake.
func lacksStar(m kcm.Instance) bool {
	if slices.Contains(m.Controllers, "*") {
		return false
	}
	return slices.ContainsFunc(coreControllers, func(names []string) bool { return !m.Runs(names...) })
}

// fatalEntry describes the first entry of --controllers that is sure to make kube-controller-manager
// exit. It returns "" if there is none.
func fatalEntry(m kcm.Instance) string {
	for _, entry := range m.Controllers {
		name := strings.TrimPrefix(entry, "-")
		since, advised := advisedNames[name]
		switch {
		case name == "":
			return "an empty entry"
		case advised && m.Version.LessThan(since):
			return fmt.Sprintf("%q, which is unknown before Kubernetes %s", entry, since)
		case !advised && isMistyped(name):
			return fmt.Sprintf("%q, which names no controller", entry)
		}
	}
	return ""
}

// isMistyped reports whether a name has a stray character, or is nearly one of the advised names.
func isMistyped(name string) bool {
	if strings.ContainsAny(name, " \t\n,'\"") {
		return true
	}
	// The nearest real name, csrcleaner, is five edits from tokencleaner.
	const maxTypos = 2
	noSeparators := strings.NewReplacer("-", "", "_", "")
	name = noSeparators.Replace(strings.ToLower(name))
	for advised := range advisedNames {
		long := noSeparators.Replace(advised)
		short := strings.TrimSuffix(long, "controller")
		if withinEdits(name, long, maxTypos) || withinEdits(name, short, maxTypos) {
			return true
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
	if edits == 0 {
		return false
	}
	return withinEdits(a, b[1:], edits-1) || // an insertion
		withinEdits(a[1:], b, edits-1) || // a deletion
		withinEdits(a[1:], b[1:], edits-1) // a replacement
}
