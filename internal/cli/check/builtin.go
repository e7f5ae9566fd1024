package check

import (
	"fmt"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// seeBothOff is the remedy where the API does not show the flags of kube-controller-manager.
var seeBothOff = fmt.Sprintf(
	"See for yourself that --controllers of every %s has -nodelifecycle and, from Kubernetes %s, -%s.",
	kcmName, separateEvictionSince, taintEvictionController)

// judgeBuiltIn fails if the built-in node lifecycle controller would work against ours.
func (ms controllerManagers) judgeBuiltIn(opts *options.Options) Finding {
	on := ms.podsWhere(controllerManager.runsNodeLifecycle)
	switch {
	case len(on) > 0 && !opts.DryRun:
		return fail("still on in %s", some(on)).
			remedy("Once node-lifecycle-manager runs, give %s %s.", kcmName, ms.wantedControllers())
	case ms.incomplete != nil:
		return unknown("%v", ms.incomplete).remedy("%s", seeBothOff)
	case len(on) > 0:
		return pass("on in %s, which a dry run does not disturb", some(on))
	default:
		return pass("off in every %s", kcmName)
	}
}

// judgeOthers fails if the edit of --controllers has broken kube-controller-manager's other controllers.
func (ms controllerManagers) judgeOthers() Finding {
	for _, m := range ms.readable {
		if entry := m.fatalEntry(); entry != "" {
			return fail("%s cannot start: --controllers has %s", m.pod, entry).
				remedy("Give %s %s.", kcmName, ms.wantedControllers())
		}
	}
	if pods := ms.podsWhere(controllerManager.lacksStar); len(pods) > 0 {
		return fail("--controllers has no * in %s, so all controllers that it does not name are off", some(pods)).
			remedy("Give %s %s.", kcmName, ms.wantedControllers())
	}
	if len(ms.crashing) > 0 {
		return fail("%s is crashing in %s", kcmName, some(ms.crashing)).
			remedy("Read its log. It exits on any name in --controllers that it does not know.")
	}
	if ms.incomplete != nil {
		return unknown("%v", ms.incomplete).
			remedy("See for yourself that --controllers of every %s starts with *.", kcmName)
	}
	return pass("--controllers of every %s is sound", kcmName)
}
