package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// sharedFlags mean the same to the built-in controller and to us.
var sharedFlags = []string{
	"node-monitor-period", "node-monitor-grace-period", "node-startup-grace-period",
	"node-eviction-rate", "secondary-node-eviction-rate", "large-cluster-size-threshold", "unhealthy-zone-threshold",
}

// setting is a flag, with its value as kube-controller-manager's pod spells it.
type setting struct{ name, value string }

func (s setting) String() string { return "--" + s.name + "=" + s.value }

// tuning returns the flags of the built-in controller that this one is given.
func (m controllerManager) tuning() []setting {
	names := sharedFlags
	// Beside the taint manager this flag is ignored, so carrying it over would change when pods go.
	if value, _ := m.command.last("enable-taint-manager"); isFalse(value) {
		names = append(slices.Clone(names), "pod-eviction-timeout")
	}
	var settings []setting
	for _, name := range names {
		if value, given := m.command.last(name); given {
			settings = append(settings, setting{name, value})
		}
	}
	return settings
}

// compare parses s with our own flags, so that 60s is 1m, and returns its value
// beside ours. The error says that we would not start with it.
func (s setting) compare(opts options.Options) (theirs, ours string, err error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	opts.AddFlags(flags)
	flag := flags.Lookup(s.name)
	if err := flag.Value.Set(s.value); err != nil {
		return s.value, flag.DefValue, err
	}
	return flag.Value.String(), flag.DefValue, opts.Validate()
}

// judgeTuning warns of flags that were tuned on the built-in controller and not carried over.
func (ms controllerManagers) judgeTuning(opts *options.Options) Finding {
	var pods, carry, advice []string
	seen := map[string][]string{} // the values of each flag
	for _, m := range slices.Concat(ms.all, ms.unreadable) {
		for _, s := range m.tuning() {
			theirs, ours, err := s.compare(*opts)
			if theirs != ours {
				pods = appendNew(pods, m.pod)
			}
			if slices.Contains(seen[s.name], theirs) {
				continue
			}
			if seen[s.name] = append(seen[s.name], theirs); len(seen[s.name]) == 2 {
				advice = append(advice, fmt.Sprintf("The pods disagree on %s: choose one value.", s.name))
			}
			if err != nil {
				advice = append(advice, fmt.Sprintf("Choose a %s yourself: we cannot take %q.", s.name, s.value))
			} else if theirs != ours {
				carry = append(carry, s.String())
			}
		}
	}
	if len(pods) == 0 {
		return pass("no flag of the built-in controller is left to carry over")
	}
	if len(carry) > 0 {
		// Last, and with no full stop, so that it can be pasted.
		advice = append(advice, "Unless you mean to differ, give both the manager and `check`: "+strings.Join(carry, " "))
	}
	return warn("the built-in controller is tuned in %s, and our flags differ", some(pods)).remedy("%s", strings.Join(advice, " "))
}

func appendNew(list []string, entry string) []string {
	if slices.Contains(list, entry) {
		return list
	}
	return append(list, entry)
}
