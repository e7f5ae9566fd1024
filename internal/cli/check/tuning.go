package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/kcm"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// sharedFlags mean the same to the built-in controller and to us.
var sharedFlags = []string{
	"node-monitor-period",
	"node-monitor-grace-period",
	"node-startup-grace-period",
	"node-eviction-rate",
	"secondary-node-eviction-rate",
	"large-cluster-size-threshold",
	"unhealthy-zone-threshold",
}

// tunedFlag is a flag of the built-in controller that a kube-controller-manager is given.
type tunedFlag struct {
	name string
	// given is the value as the pod spells it.
	given string
	// theirs and ours are that value and our own in one spelling, so that 60s equals 1m.
	theirs, ours string
	// acceptable says that the manager would start with the given value.
	acceptable bool
}

// tunedFlags returns the shared flags that this kube-controller-manager is given, each beside our value.
func tunedFlags(m kcm.Instance, opts *options.Options) []tunedFlag {
	names := sharedFlags
	// Beside the taint manager this flag is ignored, so to carry it over would change when pods go.
	if value, _ := m.Command.Last("enable-taint-manager"); kcm.IsFalse(value) {
		names = append(slices.Clone(names), "pod-eviction-timeout")
	}
	var tuned []tunedFlag
	for _, name := range names {
		if value, given := m.Command.Last(name); given {
			tuned = append(tuned, tryFlag(*opts, name, value))
		}
	}
	return tuned
}

// tryFlag sets a flag on a copy of our options.
func tryFlag(opts options.Options, name, value string) tunedFlag {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	opts.AddFlags(flags)
	flag := flags.Lookup(name)
	tuned := tunedFlag{name: name, given: value, theirs: value, ours: flag.Value.String()}
	if err := flag.Value.Set(value); err != nil {
		return tuned
	}
	tuned.theirs = flag.Value.String()
	tuned.acceptable = opts.Validate() == nil
	return tuned
}

// judgeTuning warns of flags that were tuned on the built-in controller and not carried over.
func (ms controllerManagers) judgeTuning(opts *options.Options) Finding {
	var all []tunedFlag
	var differingPods []string
	for _, m := range slices.Concat(ms.Readable, ms.Unreadable) {
		tuned := tunedFlags(m, opts)
		all = append(all, tuned...)
		if slices.ContainsFunc(tuned, func(f tunedFlag) bool { return f.theirs != f.ours }) {
			differingPods = append(differingPods, m.Pod)
		}
	}
	if len(differingPods) == 0 {
		return pass("no flag of the built-in controller is left to carry over")
	}
	return warn("the built-in controller has flags in %s that the manager does not share", some(differingPods)).
		remedy("%s", adviseOnFlags(all))
}

// adviseOnFlags says what to do about each distinct value of each flag.
func adviseOnFlags(tuned []tunedFlag) string {
	var sentences, toCarryOver []string
	valuesOf := map[string][]string{}
	for _, f := range tuned {
		if slices.Contains(valuesOf[f.name], f.theirs) {
			continue
		}
		valuesOf[f.name] = append(valuesOf[f.name], f.theirs)
		if len(valuesOf[f.name]) == 2 {
			sentences = append(sentences, fmt.Sprintf("The pods disagree on %s: choose one value.", f.name))
		}
		if !f.acceptable {
			sentences = append(sentences,
				fmt.Sprintf("Choose a %s yourself: the manager cannot take %q.", f.name, f.given))
		} else if f.theirs != f.ours {
			toCarryOver = append(toCarryOver, "--"+f.name+"="+f.given)
		}
	}
	if len(toCarryOver) > 0 {
		// The flags come last, and with no full stop, so that they can be pasted.
		sentences = append(sentences,
			"Unless you mean to differ, give the manager (and `check`, until it runs): "+strings.Join(toCarryOver, " "))
	}
	return strings.Join(sentences, " ")
}
