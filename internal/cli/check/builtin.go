package check

import (
	"fmt"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/builtin"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/kcm"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy/flagsettings"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// seeBothOff is the remedy where the API does not show the flags of kube-controller-manager.
var seeBothOff = fmt.Sprintf(
	"See for yourself that --controllers of every %s has -nodelifecycle and, from Kubernetes %s, -%s. "+
		"Then set --built-in-controller=off, or =on where it cannot be turned off.",
	kcm.Name, kcm.SeparateEvictionSince, kcm.TaintEvictionController)

// dropDefeated is the remedy where the built-in controller is meant to run.
const dropDefeated = "Remove these settings. While kube-controller-manager acts too, whichever acts first wins, " +
	"so a setting that waits longer has no effect."

// These begin the findings on the built-in node lifecycle controller.
const (
	builtInIs  = "the built-in node lifecycle controller is"
	cannotTell = "cannot tell whether the built-in controller is off"
)

// controllerManagers is the evidence on a cluster's kube-controller-managers.
type controllerManagers struct {
	kcm.Instances
	// leader is the present leader's status. It is the zero value if there is none, or it was not read.
	leader records.Status
}

// declared returns the value of --built-in-controller: our own or, if that is auto, the leader's.
func (ms controllerManagers) declared(opts *options.Options) records.BuiltInState {
	if opts.BuiltInController == builtin.Auto {
		return records.BuiltInState(ms.leader.Settings.BuiltInController)
	}
	return records.BuiltInState(opts.BuiltInController)
}

func (ms controllerManagers) verdict(opts *options.Options) records.BuiltIn {
	pods := ms.Summary()
	seen := builtin.StillSeen(ms.leader.BuiltIn, pods)
	return builtin.Evidence{Flag: string(ms.declared(opts)), Pods: pods, Seen: seen}.Update()
}

// judgeBuiltIn fails if the built-in node lifecycle controller is on by mistake, or defeats a flag or a policy.
func (ms controllerManagers) judgeBuiltIn(opts *options.Options, policies ...records.Policy) Finding {
	verdict := ms.verdict(opts)
	controller := verdict.NodeLifecycle
	defeated := strings.Join(defeatsOf(opts, policies, verdict).ByNodeLifecycle, ", ")
	declaredOn := ms.declared(opts) == records.On
	switch {
	case declaredOn && defeated != "":
		return fail("%s %s, and overrides %s", builtInIs, controller, defeated).remedy(dropDefeated)
	case declaredOn:
		return pass("%s %s, and overrides none of your settings", builtInIs, controller)
	case controller.On() && !opts.DryRun:
		return fail("%s still %s", builtInIs, controller).remedy("Once node-lifecycle-manager runs, give %s %s.%s "+
			"Where it cannot be turned off, set --built-in-controller=on.",
			kcm.Name, ms.WantedControllers(), ms.thenForgetSightings())
	case controller.Off():
		return pass("%s %s", builtInIs, controller)
	case controller.On():
		return pass("%s %s, which is right for a dry run", builtInIs, controller)
	case defeated != "":
		return unknown("%s: %v; if it is on, it overrides %s", cannotTell, ms.Incomplete, defeated).
			remedy("%s", seeBothOff)
	default:
		return unknown("%s: %v", cannotTell, ms.Incomplete).remedy("%s", seeBothOff)
	}
}

// thenForgetSightings is a further step where no pod will show that the built-in controllers have been turned off.
func (ms controllerManagers) thenForgetSightings() string {
	if ms.Incomplete == nil {
		return ""
	}
	return " Then restart the manager with --built-in-controller=off."
}

// defeatsOf names the flags and the policies that each built-in controller would defeat.
func defeatsOf(opts *options.Options, policies []records.Policy, verdict records.BuiltIn) builtin.Defeats {
	all := builtin.FlagDefeats(flagsettings.Settings(opts).Settings, verdict.Timing)
	var byNodeLifecycle, byTaintEviction []string
	for _, p := range policies {
		defeats := builtin.PolicyDefeats(&p.Spec, verdict.Timing)
		if len(defeats.ByNodeLifecycle) > 0 {
			byNodeLifecycle = append(byNodeLifecycle, p.Name)
		}
		if len(defeats.ByTaintEviction) > 0 {
			byTaintEviction = append(byTaintEviction, p.Name)
		}
	}
	if len(byNodeLifecycle) > 0 {
		all.ByNodeLifecycle = append(all.ByNodeLifecycle, "policy "+some(byNodeLifecycle))
	}
	if len(byTaintEviction) > 0 {
		all.ByTaintEviction = append(all.ByTaintEviction, "policy "+some(byTaintEviction))
	}
	return all
}

// judgeOthers fails if the edit of --controllers has broken kube-controller-manager's other controllers.
func (ms controllerManagers) judgeOthers(opts *options.Options) Finding {
	for _, m := range ms.Readable {
		if entry := fatalEntry(m); entry != "" {
			return fail("%s cannot start: --controllers has %s", m.Pod, entry).
				remedy("Give %s %s.", kcm.Name, ms.WantedControllers())
		}
	}
	if pods := ms.PodsWhere(lacksStar); len(pods) > 0 {
		return fail("--controllers has no * in %s, so all controllers that it does not name are off", some(pods)).
			remedy("Give %s %s.", kcm.Name, ms.WantedControllers())
	}
	if len(ms.Crashing) > 0 {
		return fail("%s is crashing in %s", kcm.Name, some(ms.Crashing)).
			remedy("Read its log. It exits on any name in --controllers that it does not know.")
	}
	if ms.Incomplete != nil && ms.declared(opts) == records.On {
		return pass("--controllers needs no change")
	}
	if ms.Incomplete != nil {
		return unknown("cannot see the --controllers flag: %v", ms.Incomplete).
			remedy("See for yourself that --controllers of every %s starts with *.", kcm.Name)
	}
	return pass("--controllers of every %s is valid", kcm.Name)
}
