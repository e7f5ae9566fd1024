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

	// versions has the states of each node, the present one last, and nodeUIDs the UID of its latest Node.
	versions map[string][]nodeVersion
	nodeUIDs map[string]types.UID
	// writeDecided is when the write that is landing was decided, which is the time that it carries.
	writeDecided time.Time
	// maintenanceEnded is when each node last lost the maintenance taint.
	maintenanceEnded map[string]time.Time

	// unsound is when each kubelet last was dead or starved.
	unsound map[string]time.Time
	// calm is when under half of the nodes last were late, and so no mass silence hold ran.
	calm time.Time

	// slowness is the time that slow reads take, of which the latest may be used until slowUntil.
	slowness  time.Duration
	slowUntil time.Time
	// pauseUnreadable is when a read of the pause last failed.
	pauseUnreadable time.Time
	// conditionFailed is when a write of each pod's DisruptionTarget condition was first refused.
	conditionFailed map[types.UID]time.Time
}

func newTruth(config sim.Config, p profile) *truth {
	return &truth{
		World:            sim.New(config),
		profile:          p,
		config:           config,
		versions:         map[string][]nodeVersion{},
		nodeUIDs:         map[string]types.UID{},
		maintenanceEnded: map[string]time.Time{},
		unsound:          map[string]time.Time{},
		conditionFailed:  map[types.UID]time.Time{},
	}
}

// nodeVersion is the state of a node from some time on.
type nodeVersion struct {
	// Node is nil while the node is deleted.
	*kube.Node
	from time.Time
	// tainted is when the node got a lifecycle taint, and swapped when that last became the other.
	tainted time.Time
	swapped time.Time
	// maintenanceBegan is when the node got the maintenance taint.
	maintenanceBegan time.Time
}

func (v nodeVersion) isUnknown() bool {
	return v.Ready == v1.ConditionUnknown
}

// maintenance is the key of the NoExecute taint that the random scripts add.
const maintenance = "maintenance"

func hasLifecycleKey(t v1.Taint) bool {
	return t.Key == v1.TaintNodeNotReady || t.Key == v1.TaintNodeUnreachable
}

// lifecycleTaint returns the key of a node's not-ready or unreachable NoExecute taint, if it has one.
func lifecycleTaint(n *kube.Node) string {
	if n == nil {
		return ""
	}
	for _, t := range n.Taints {
		if t.Effect == v1.TaintEffectNoExecute && hasLifecycleKey(t) {
			return t.Key
		}
	}
	return ""
}

func inMaintenance(n *kube.Node) bool {
	return n != nil && slices.ContainsFunc(n.Taints, func(t v1.Taint) bool { return t.Key == maintenance })
}

func (tr *truth) nodeChanged(before, after *kube.Node) {
	var name string
	var v nodeVersion
	if before == nil {
		name = after.Name
		tr.nodeUIDs[name] = after.UID
	} else {
		name = before.Name
		v = tr.present(name)
	}
	v.Node = after
	v.from = tr.Now()

	had := lifecycleTaint(before)
	has := lifecycleTaint(after)
	switch {
	case had == "" && has != "":
		v.tainted = tr.writeDecided
	case had != has:
		v.swapped = tr.writeDecided
	case inMaintenance(before) && !inMaintenance(after):
		tr.maintenanceEnded[name] = tr.Now()
	case inMaintenance(after) && !inMaintenance(before):
		// Behind a stalled watch, a taint that went and soon came back looks as if it had stayed.
		if tr.since(tr.maintenanceEnded[name]) > tr.scaled(2*time.Minute) {
			v.maintenanceBegan = tr.Now()
		}
	}
	tr.versions[name] = append(tr.versions[name], v)
}

// served takes in the answer to a request of the manager.
func (tr *truth) served(result action.Result) {
	if !result.Kind.IsWrite() && result.Answered() {
		tr.readTook(tr.since(result.At))
	}
	if result.Kind == action.ReadPause && !result.Answered() {
		tr.pauseUnreadable = tr.Now()
	}
	refused := result.Outcome == action.Refused || result.Outcome == action.Failed
	if result.Kind == action.SetDisruptionTarget && refused && tr.conditionFailed[result.Pod.UID].IsZero() {
		tr.conditionFailed[result.Pod.UID] = result.At
	}
}

func (tr *truth) readTook(took time.Duration) {
	if took <= 2*tr.config.WorstLatency {
		return
	}
	if tr.Now().After(tr.slowUntil) {
		tr.slowness = 0
	}
	tr.slowness = max(tr.slowness, took)
	tr.slowUntil = tr.Now().Add(2*tr.slowness + time.Second)
}

// poll looks at the kubelets.
func (tr *truth) poll() {
	machines := tr.Machines()
	late := 0
	for _, m := range machines {
		if !m.Alive() || m.Starved() {
			tr.unsound[m.Name] = tr.Now()
		}
		if tr.since(m.Heard()) > 2*tr.config.RenewalInterval {
			late++
		}
	}
	if 2*late < len(machines) {
		tr.calm = tr.Now()
	}
}

func (tr *truth) since(at time.Time) time.Duration {
	return tr.Now().Sub(at)
}

// readAge is how old a live read may be when it is acted on. What changed since is a race that nobody can win.
func (tr *truth) readAge() time.Duration {
	age := tr.config.Settings.Freshness + 2*tr.config.WorstLatency
	if tr.Now().Before(tr.slowUntil) {
		age += 3 * tr.slowness
	}
	return age
}

// pauseIsKnown reports whether a pause has been there to read for long enough.
func (tr *truth) pauseIsKnown() bool {
	return tr.PausedFor() > tr.readAge() && tr.since(tr.pauseUnreadable) > tr.readAge()
}

// conditionKeptFailing reports whether a deletion has waited long enough for its DisruptionTarget condition.
func (tr *truth) conditionKeptFailing(pod *kube.Pod) bool {
	first, failed := tr.conditionFailed[pod.UID]
	return failed && tr.since(first) >= 10*time.Second
}

func (tr *truth) present(name string) nodeVersion {
	versions := tr.versions[name]
	return versions[len(versions)-1]
}

// lately reports whether something was true of a node at any time that a live read may still show.
func (tr *truth) lately(name string, was func(nodeVersion) bool) bool {
	return tr.within(tr.readAge(), name, was)
}

// within reports whether something was true of a node at any time in the last stretch of some length.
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
	const (
		forever = 1000 * time.Hour
		// admissionDefault is the toleration that --pod-eviction-timeout replaces.
		admissionDefault = 300
	)
	i := slices.IndexFunc(pod.Tolerations, func(t v1.Toleration) bool { return t.Key == key })
	if i < 0 {
		return 0
	}
	seconds := pod.Tolerations[i].TolerationSeconds
	if seconds == nil {
		return forever
	}
	if *seconds == admissionDefault && key != maintenance {
		return tr.config.Settings.PodEvictionTimeout.Duration
	}
	return time.Duration(*seconds) * time.Second
}

// wasDueFor is dueFor on any version of the pod's node that a live read may still show.
func (tr *truth) wasDueFor(least time.Duration, pod *kube.Pod) bool {
	return tr.lately(pod.Node, func(v nodeVersion) bool { return tr.dueFor(least, pod, v) })
}

// dueFor reports whether a pod's deadline on a version of its node passed at least so long ago.
func (tr *truth) dueFor(least time.Duration, pod *kube.Pod, v nodeVersion) bool {
	if inMaintenance(v.Node) && tr.overdueBy(pod, maintenance, v.maintenanceBegan) >= least {
		return true
	}
	key := lifecycleTaint(v.Node)
	if key == "" || v.Ready == v1.ConditionTrue {
		return false
	}
	start := v.tainted
	swapRestarts := tr.allowance(pod, v1.TaintNodeNotReady) != tr.allowance(pod, v1.TaintNodeUnreachable)
	if swapRestarts && v.swapped.After(start) {
		start = v.swapped
	}
	return tr.overdueBy(pod, key, start) >= least
}

// overdueBy returns how long ago a pod's toleration of a taint ran out; below 0 if it has not.
func (tr *truth) overdueBy(pod *kube.Pod, key string, tainted time.Time) time.Duration {
	endured := min(tr.since(tainted), tr.since(pod.Arrived()))
	return endured - tr.allowance(pod, key)
}

// inMassSilence reports whether a node fell silent together with enough others, so
// lately that the hold must still run.
func (tr *truth) inMassSilence(victim *sim.Machine) bool {
	settings := tr.config.Settings
	if settings.MassSilenceThreshold == 0 || victim.Heard().After(tr.calm) {
		return false
	}
	if tr.since(victim.Heard()) > settings.MassSilenceHold.Duration {
		return false
	}
	machines := tr.Machines()
	together := 0
	for _, m := range machines {
		dead := m.Node() != nil && !m.Alive()
		if dead && m.Heard().Sub(victim.Heard()).Abs() < tr.config.RenewalInterval {
			together++
		}
	}
	return float64(together) >= settings.MassSilenceThreshold*float64(len(machines))
}

// allUnknown reports whether any live read shows every node as Unknown.
func (tr *truth) allUnknown() bool {
	for _, m := range tr.Machines() {
		if tr.lately(m.Name, func(v nodeVersion) bool { return !v.isUnknown() }) {
			return false
		}
	}
	return true
}
