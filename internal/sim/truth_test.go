package sim_test

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// truth follows what really happens in a World. It shares no rule with the engine.
type truth struct {
	*sim.World
	profile
	config sim.Config

	// versions has the states of each node, the present one last.
	versions map[string][]nodeVersion
	// written is when the write that is landing was decided, which is the time that it carries.
	written time.Time
	// untainted is when each node last lost the maintenance taint.
	untainted map[string]time.Time

	// unsound is when each kubelet last was dead or starved.
	unsound map[string]time.Time
	// firstAsked is when the Eviction API was first asked for each pod, by node.
	firstAsked map[string]map[types.UID]time.Time
	// calm is when under half of the nodes last were late, and so no mass silence hold ran.
	calm time.Time

	// slowness is the time that slow reads take, of which the latest may be used until slowUntil.
	slowness  time.Duration
	slowUntil time.Time
	// pauseUnreadable is when a read of the pause last failed.
	pauseUnreadable time.Time
}

type nodeVersion struct {
	// Node is nil while it is deleted.
	*kube.Node
	from time.Time
	// When it got a lifecycle taint, had that swapped, and got the maintenance taint.
	tainted, swapped, maintained time.Time
}

const maintenance = "maintenance"

func isLifecycleKey(t v1.Taint) bool {
	return t.Key == v1.TaintNodeNotReady || t.Key == v1.TaintNodeUnreachable
}

// noExecute returns the key of a node's lifecycle taint, and whether it has the maintenance taint.
func noExecute(n *kube.Node) (lifecycle string, maintained bool) {
	if n == nil {
		return "", false
	}
	for _, t := range n.Taints {
		if t.Effect == v1.TaintEffectNoExecute && isLifecycleKey(t) {
			lifecycle = t.Key
		}
		maintained = maintained || t.Key == maintenance
	}
	return lifecycle, maintained
}

func (tr *truth) nodeChanged(before, after *kube.Node) {
	either := after
	if after == nil {
		either = before
	}
	var v nodeVersion
	if before != nil {
		v = tr.present(either.Name)
	} else {
		tr.firstAsked[either.Name] = map[types.UID]time.Time{}
	}
	v.Node, v.from = after, tr.Now()
	had, wasMaintained := noExecute(before)
	has, isMaintained := noExecute(after)
	switch {
	case had == "" && has != "":
		v.tainted = tr.written
	case had != has:
		v.swapped = tr.written
	case wasMaintained && !isMaintained:
		tr.untainted[either.Name] = tr.Now()
	// Behind a stalled watch, a taint that went and soon came back looks as if it had stayed.
	case isMaintained && !wasMaintained && tr.since(tr.untainted[either.Name]) > tr.scaled(2*time.Minute):
		v.maintained = tr.Now()
	}
	tr.versions[either.Name] = append(tr.versions[either.Name], v)
}

func (tr *truth) served(result action.Result) {
	if took := tr.since(result.At); !result.Kind.IsWrite() && result.Answered() && took > 2*tr.config.WorstLatency {
		if tr.Now().After(tr.slowUntil) {
			tr.slowness = 0
		}
		tr.slowness = max(tr.slowness, took)
		tr.slowUntil = tr.Now().Add(2*tr.slowness + time.Second)
	}
	if result.Kind == action.ReadPause && !result.Answered() {
		tr.pauseUnreadable = tr.Now()
	}
}

func (tr *truth) poll() {
	late := 0
	for _, m := range tr.Machines() {
		if !m.Alive() || m.Starved() {
			tr.unsound[m.Name] = tr.Now()
		}
		if tr.since(m.Heard()) > 2*tr.config.RenewalInterval {
			late++
		}
	}
	if 2*late < len(tr.Machines()) {
		tr.calm = tr.Now()
	}
}

func (tr *truth) since(at time.Time) time.Duration { return tr.Now().Sub(at) }

// lastLook is how old a read may be when it is acted on. What changed since is a race that nobody can win.
func (tr *truth) lastLook() time.Duration {
	age := tr.config.Settings.Freshness + 2*tr.config.WorstLatency
	if tr.Now().Before(tr.slowUntil) {
		age += 3 * tr.slowness
	}
	return age
}

func (tr *truth) present(name string) nodeVersion { return tr.versions[name][len(tr.versions[name])-1] }

// lately reports whether something was true of a node at any time since the last look.
func (tr *truth) lately(name string, was func(nodeVersion) bool) bool {
	return tr.within(tr.lastLook(), name, was)
}

func (tr *truth) within(last time.Duration, name string, was func(nodeVersion) bool) bool {
	for _, v := range slices.Backward(tr.versions[name]) {
		if v.Node != nil && was(v) {
			return true
		}
		if tr.since(v.from) > last {
			break
		}
	}
	return false
}

// allowance is how long a pod tolerates a taint.
func (tr *truth) allowance(pod *kube.Pod, key string) time.Duration {
	const forever = 1000 * time.Hour
	i := slices.IndexFunc(pod.Tolerations, func(t v1.Toleration) bool { return t.Key == key })
	switch {
	case i < 0:
		return 0
	case pod.Tolerations[i].TolerationSeconds == nil:
		return forever
	case *pod.Tolerations[i].TolerationSeconds == 300 && key != maintenance:
		return tr.config.Settings.PodEvictionTimeout.Duration
	}
	return time.Duration(*pod.Tolerations[i].TolerationSeconds) * time.Second
}

// dueFor reports whether a pod's deadline on a version of its node passed at least so long ago.
func (tr *truth) dueFor(least time.Duration, pod *kube.Pod, v nodeVersion) bool {
	over := func(key string, starts ...time.Time) bool {
		return tr.since(slices.MaxFunc(append(starts, pod.Arrived()), time.Time.Compare)) >= tr.allowance(pod, key)+least
	}
	lifecycle, maintained := noExecute(v.Node)
	switch {
	case maintained && over(maintenance, v.maintained):
		return true
	case lifecycle == "" || v.Ready == v1.ConditionTrue:
		return false
	case tr.allowance(pod, v1.TaintNodeNotReady) == tr.allowance(pod, v1.TaintNodeUnreachable):
		return over(lifecycle, v.tainted)
	}
	return over(lifecycle, v.tainted, v.swapped)
}

// inMassSilence reports whether a node fell silent together with enough others, so
// lately that the hold must still run.
func (tr *truth) inMassSilence(victim *sim.Machine) bool {
	settings, together := tr.config.Settings, 0
	if settings.MassSilenceThreshold == 0 || victim.Heard().After(tr.calm) || tr.since(victim.Heard()) > settings.MassSilenceHold.Duration {
		return false
	}
	for _, m := range tr.Machines() {
		if m.Node() != nil && !m.Alive() && m.Heard().Sub(victim.Heard()).Abs() < tr.config.RenewalInterval {
			together++
		}
	}
	return float64(together) >= settings.MassSilenceThreshold*float64(len(tr.Machines()))
}

func (tr *truth) allUnknown() bool {
	return !slices.ContainsFunc(tr.Machines(), func(m *sim.Machine) bool {
		return tr.lately(m.Name, func(v nodeVersion) bool { return v.Ready != v1.ConditionUnknown })
	})
}
