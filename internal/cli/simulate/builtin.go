package simulate

import (
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/builtin"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// builtIn says which built-in controllers run in the simulation. A --built-in-controller=off that is not the
// leader's asks what would happen without them, and so outweighs the evidence.
func (s *Snapshot) builtIn(settings policy.ManagerSettings) records.BuiltIn {
	flag := settings.BuiltInController
	evidence := builtin.Evidence{Flag: flag}
	whatIfOff := flag == string(records.Off) && flag != s.Recorded.Settings.BuiltInController
	if !whatIfOff {
		evidence.Pods = s.BuiltInPods
		evidence.Seen = builtin.StillSeen(s.Recorded.BuiltIn, s.BuiltInPods)
	}
	return evidence.Update()
}

// takeBuiltInChange notes a pod that a built-in controller has marked not ready or has deleted.
func (w *witness) takeBuiltInChange(pod *kube.Pod, at time.Time) {
	if w.unreadyAt[pod.UID].IsZero() {
		w.unreadyAt[pod.UID] = at
	}
	if pod.Terminating && w.deletedAt[pod.UID].IsZero() {
		w.deletedAt[pod.UID] = at
	}
}

// builtInOverrides reports whether the built-in controllers will evict from a node that the manager holds.
func (w *witness) builtInOverrides(node records.TroubledNode) bool {
	if !w.builtIn.TaintEviction.On() {
		return false
	}
	braked := builtin.HasToo(node.Held.Cause, w.Settings.Settings, w.builtIn.Timing)
	return len(node.Clocks) > 0 || w.builtIn.NodeLifecycle.On() && !braked
}

// builtInNotes says what the simulation has assumed of the built-in controllers.
func (a *Answer) builtInNotes() []string {
	var notes []string
	if a.BuiltIn.AnyOn() {
		notes = append(notes,
			"kube-controller-manager acts on nodes as well, and is simulated too: "+builtin.Describe(a.BuiltIn)+".")
	}
	var unknown []string
	if a.BuiltIn.NodeLifecycle.State == records.Unknown {
		unknown = append(unknown, "mark nodes")
	}
	if a.BuiltIn.TaintEviction.State == records.Unknown {
		unknown = append(unknown, "evict")
	}
	if len(unknown) > 0 {
		notes = append(notes, "kube-controller-manager does not "+strings.Join(unknown, " or ")+
			" (its flags cannot be seen; see --built-in-controller).")
	}
	return notes
}
