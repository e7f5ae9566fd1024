package hold

import "github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"

// blindness holds while we could not have heard a heartbeat, and until kubelets have had time to return.
type blindness struct {
	Env
	wholeCluster
}

func (blindness) Stops() Work { return onSilence | Releasing }

func (h blindness) Update() bool { return h.Monitor.Changed() }

func (h blindness) State(*liveness.TrackedNode) State {
	var state State
	state.Ended, state.BacklogStarts = h.Monitor.Resumed()
	if !h.Monitor.TrustsSilence() {
		state.Reason = h.Monitor.Hold()
	}
	return state
}
