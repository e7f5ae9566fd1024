package check

import (
	"fmt"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// defaultToleration is what admission gives a pod, and so how long the built-in taint eviction waits.
const defaultToleration = 5 * time.Minute

// judgeEviction fails if kube-controller-manager would delete pods that we mean to keep, or if nobody
// would delete any. otherDelays names the policies and pauses that keep pods longer than it would.
func (ms controllerManagers) judgeEviction(opts *options.Options, otherDelays ...string) Finding {
	if pods := ms.podsWhere(controllerManager.cannotCancelEvictions); len(pods) > 0 {
		return fail("%s", describeCannotCancel(pods)).remedy("%s", ms.remedyForCannotCancel(opts))
	}
	delays := strings.Join(append(flagsThatDelay(opts), otherDelays...), ", ")
	evicting := ms.podsWhere(controllerManager.evicts)
	switch {
	case len(evicting) > 0 && delays != "":
		return fail("on in %s, which defeats %s and `pause`", some(evicting), delays).
			remedy("Give %s %s, and keep --taint-eviction true.", kcmName, ms.wantedControllers())
	case !opts.TaintEviction:
		return ms.judgeAsOnlyEvictor()
	case ms.incomplete != nil:
		return ms.judgeUnseenEviction(delays)
	case len(evicting) > 0:
		return pass("also on in %s: harmless with these flags, but `pause` cannot stop it", some(evicting))
	default:
		return pass("only node-lifecycle-manager evicts")
	}
}

// judgeUnseenEviction is for a kube-controller-manager whose flags are not known.
func (ms controllerManagers) judgeUnseenEviction(delays string) Finding {
	if delays != "" {
		return unknown("%v; its taint eviction would defeat %s", ms.incomplete, delays).remedy("%s", seeBothOff)
	}
	if ms.unseenMayNotCancel() {
		return unknown("%v; from Kubernetes 1.29 to 1.32, with -nodelifecycle alone, "+
			"it deletes pods from nodes that have recovered", ms.incomplete).
			remedy("%s", seeBothOff)
	}
	return pass("these flags work whether or not %s evicts; `pause` needs it not to", kcmName)
}

// judgeAsOnlyEvictor is for --taint-eviction=false, which counts on kube-controller-manager.
func (ms controllerManagers) judgeAsOnlyEvictor() Finding {
	remedy := fmt.Sprintf("Drop --taint-eviction=false, unless every %s is %s or later and runs %s.",
		kcmName, independentEvictionSince, taintEvictionController)
	idle := ms.podsWhere(func(m controllerManager) bool { return !m.evicts() })
	if len(idle) > 0 {
		return fail("nobody evicts: --taint-eviction is false, and it does not work in %s", some(idle)).
			remedy("%s", remedy)
	}
	if ms.incomplete != nil {
		return unknown("%v, and with --taint-eviction=false only it evicts", ms.incomplete).remedy("%s", remedy)
	}
	return pass("left to %s, which `pause` cannot stop", kcmName)
}

func describeCannotCancel(pods []string) string {
	return fmt.Sprintf("%s runs without the node lifecycle controller in %s: "+
		"before Kubernetes %s it then deletes pods from nodes that have recovered",
		taintEvictionController, some(pods), independentEvictionSince)
}

// remedyForCannotCancel takes care that somebody still evicts afterwards.
func (ms controllerManagers) remedyForCannotCancel(opts *options.Options) string {
	flag := fmt.Sprintf("%s %s.", kcmName, ms.wantedControllers())
	switch {
	case opts.DryRun:
		return "For a dry run, turn the built-in controller on again. " +
			"Once node-lifecycle-manager runs without --dry-run, give " + flag
	case !opts.TaintEviction:
		return "Drop --taint-eviction=false, then give " + flag
	default:
		return "Give " + flag
	}
}

// flagsThatDelay names the flags that keep a pod longer than the built-in taint eviction would.
func flagsThatDelay(opts *options.Options) []string {
	var flags []string
	if opts.PodEvictionTimeout > defaultToleration {
		flags = append(flags, "--pod-eviction-timeout")
	}
	if opts.MassSilenceThreshold > 0 {
		flags = append(flags, "--mass-silence-threshold")
	}
	if opts.DisruptionBudgetWait > 0 {
		flags = append(flags, "--disruption-budget-wait")
	}
	return flags
}
