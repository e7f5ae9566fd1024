package check

import (
	"fmt"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/kcm"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// judgeEviction fails if kube-controller-manager would delete pods that we mean to keep, or if nobody
// would delete any.
func (ms controllerManagers) judgeEviction(opts *options.Options, x extras) Finding {
	if pods := ms.PodsWhere(kcm.Instance.CannotCancelEvictions); len(pods) > 0 {
		return fail("%s", describeCannotCancel(pods)).remedy("%s", ms.remedyForCannotCancel(opts))
	}
	verdict := ms.verdict(opts)
	controller := verdict.TaintEviction
	defeated := defeatsOf(opts, records.PoliciesOf(x.Items), verdict).ByTaintEviction
	delays := strings.Join(append(defeated, x.describePauses()...), ", ")
	mayNotCancel := !verdict.NodeLifecycle.On() && ms.UnseenMayNotCancel()
	switch {
	case controller.On() && delays != "":
		return fail("the built-in taint eviction is %s, and overrides %s and `pause`", controller, delays).
			remedy("%s", ms.remedyForDefeat(opts))
	case !opts.TaintEviction:
		return ms.judgeAsOnlyEvictor(opts, controller)
	case controller.Off():
		return pass("only node-lifecycle-manager evicts pods from tainted nodes")
	case controller.On() && !mayNotCancel:
		return pass("the built-in taint eviction is %s: harmless with these flags, but `pause` cannot stop it",
			controller)
	default:
		return ms.judgeUnseenEviction(delays)
	}
}

func (ms controllerManagers) remedyForDefeat(opts *options.Options) string {
	if ms.declared(opts) == records.On {
		return dropDefeated
	}
	return fmt.Sprintf("Give %s %s, and keep --taint-eviction true.%s",
		kcm.Name, ms.WantedControllers(), ms.thenForgetSightings())
}

// judgeUnseenEviction is for a kube-controller-manager whose flags are not known.
func (ms controllerManagers) judgeUnseenEviction(delays string) Finding {
	if delays != "" {
		return unknown("%v; its taint eviction would override %s", ms.Incomplete, delays).remedy("%s", seeBothOff)
	}
	if ms.UnseenMayNotCancel() {
		return unknown("%v; from Kubernetes 1.29 to 1.32, with -nodelifecycle alone, "+
			"it deletes pods from nodes that have recovered", ms.Incomplete).
			remedy("%s", seeBothOff)
	}
	return pass("these flags work even if %s evicts too, but `pause` cannot stop its evictions", kcm.Name)
}

// judgeAsOnlyEvictor is for --taint-eviction=false, which counts on kube-controller-manager.
func (ms controllerManagers) judgeAsOnlyEvictor(opts *options.Options, controller records.BuiltInController) Finding {
	remedy := fmt.Sprintf("Drop --taint-eviction=false, unless every %s is %s or later and runs %s.",
		kcm.Name, kcm.IndependentEvictionSince, kcm.TaintEvictionController)
	idle := ms.PodsWhere(func(m kcm.Instance) bool { return !m.Evicts() })
	if len(idle) > 0 {
		return fail("nobody evicts: --taint-eviction is false, and it does not work in %s", some(idle)).
			remedy("%s", remedy)
	}
	if controller.Off() {
		return fail("nobody evicts: --taint-eviction is false, and the built-in one is %s", controller).
			remedy("%s", remedy)
	}
	if ms.Incomplete != nil && ms.declared(opts) != records.On {
		return unknown("%v, and with --taint-eviction=false only it evicts", ms.Incomplete).remedy("%s", remedy)
	}
	return pass("eviction is left to %s, which `pause` cannot stop", kcm.Name)
}

func describeCannotCancel(pods []string) string {
	return fmt.Sprintf("%s runs without the node lifecycle controller in %s: "+
		"before Kubernetes %s it then deletes pods from nodes that have recovered",
		kcm.TaintEvictionController, some(pods), kcm.IndependentEvictionSince)
}

// remedyForCannotCancel takes care that somebody still evicts afterwards.
func (ms controllerManagers) remedyForCannotCancel(opts *options.Options) string {
	flag := fmt.Sprintf("%s %s.", kcm.Name, ms.WantedControllers())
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
