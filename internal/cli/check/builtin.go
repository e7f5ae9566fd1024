package check

import (
	"fmt"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// defaultToleration is what admission gives a pod, and so how long the built-in eviction waits.
const defaultToleration = 5 * time.Minute

var seeBothOff = fmt.Sprintf("See for yourself that --controllers of every %s has -nodelifecycle and, from Kubernetes %s, -%s.",
	kcmName, separateEvictionSince, taintEvictionController)

func (ms controllerManagers) judgeBuiltIn(opts *options.Options) Finding {
	on := ms.where(controllerManager.runsNodeLifecycle)
	switch {
	case len(on) > 0 && !opts.DryRun:
		return fail("still on in %s", some(on)).remedy("Once node-lifecycle-manager runs, give %s %s.", kcmName, ms.wantedControllers())
	case ms.unseen != nil:
		return unknown("%v", ms.unseen).remedy("%s", seeBothOff)
	case len(on) > 0:
		return pass("on in %s, which a dry run does not disturb", some(on))
	}
	return pass("off in every %s", kcmName)
}

func (ms controllerManagers) judgeOthers() Finding {
	for _, m := range ms.all {
		if entry := m.fatalEntry(); entry != "" {
			return fail("%s cannot start: --controllers has %s", m.pod, entry).remedy("Give %s %s.", kcmName, ms.wantedControllers())
		}
	}
	if pods := ms.where(controllerManager.lacksStar); len(pods) > 0 {
		return fail("--controllers has no * in %s, so all controllers that it does not name are off", some(pods)).
			remedy("Give %s %s.", kcmName, ms.wantedControllers())
	}
	if len(ms.crashing) > 0 {
		return fail("%s is crashing in %s", kcmName, some(ms.crashing)).
			remedy("Read its log. It exits on any name in --controllers that it does not know.")
	}
	if ms.unseen != nil {
		return unknown("%v", ms.unseen).remedy("See for yourself that --controllers of every %s starts with *.", kcmName)
	}
	return pass("--controllers of every %s is sound", kcmName)
}

// judgeEviction also takes the names of policies and pauses that need it off.
func (ms controllerManagers) judgeEviction(opts *options.Options, othersThatDelay ...string) Finding {
	settings := strings.Join(append(settingsThatDelay(opts), othersThatDelay...), ", ")
	evicting := ms.where(controllerManager.evicts)
	switch unsound := ms.where(controllerManager.cannotCancel); {
	case len(unsound) > 0:
		return fail("%s", describeUnsound(unsound)).remedy("%s", ms.cureUnsound(opts))
	case len(evicting) > 0 && settings != "":
		return fail("on in %s, which defeats %s and `pause`", some(evicting), settings).
			remedy("Give %s %s, and keep --taint-eviction true.", kcmName, ms.wantedControllers())
	case !opts.TaintEviction:
		return ms.judgeSoleEvictor()
	case ms.unseen != nil && settings != "":
		return unknown("%v; its taint eviction would defeat %s", ms.unseen, settings).remedy("%s", seeBothOff)
	case ms.unseenMayNotCancel():
		return unknown("%v; from Kubernetes 1.29 to 1.32, with -nodelifecycle alone, it deletes pods from nodes that have recovered", ms.unseen).
			remedy("%s", seeBothOff)
	case ms.unseen != nil:
		return pass("these flags work whether or not %s evicts; `pause` needs it not to", kcmName)
	case len(evicting) == 0:
		return pass("only node-lifecycle-manager evicts")
	}
	return pass("also on in %s: harmless with these flags, but `pause` cannot stop it", some(evicting))
}

func describeUnsound(pods []string) string {
	return fmt.Sprintf("%s runs without the node lifecycle controller in %s: before Kubernetes %s it then deletes pods from nodes that have recovered",
		taintEvictionController, some(pods), independentEvictionSince)
}

// cureUnsound takes care that somebody still evicts afterwards.
func (ms controllerManagers) cureUnsound(opts *options.Options) string {
	cure := fmt.Sprintf("%s %s.", kcmName, ms.wantedControllers())
	switch {
	case opts.DryRun:
		return "For a dry run, turn the built-in controller on again. Once node-lifecycle-manager runs without --dry-run, give " + cure
	case !opts.TaintEviction:
		return "Drop --taint-eviction=false, then give " + cure
	}
	return "Give " + cure
}

// judgeSoleEvictor is for --taint-eviction=false, which counts on kube-controller-manager.
func (ms controllerManagers) judgeSoleEvictor() Finding {
	remedy := fmt.Sprintf("Drop --taint-eviction=false, unless every %s is %s or later and runs %s.", kcmName, independentEvictionSince, taintEvictionController)
	if idle := ms.where(func(m controllerManager) bool { return !m.evicts() }); len(idle) > 0 {
		return fail("nobody evicts: --taint-eviction is false, and it does not work in %s", some(idle)).remedy("%s", remedy)
	}
	if ms.unseen != nil {
		return unknown("%v, and with --taint-eviction=false only it evicts", ms.unseen).remedy("%s", remedy)
	}
	return pass("left to %s, which `pause` cannot stop", kcmName)
}

// settingsThatDelay names the flags that keep a pod longer than the built-in eviction would.
func settingsThatDelay(opts *options.Options) []string {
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
