package hold

import "github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"

// blindness holds while we could not have heard, and until kubelets have had time to return.
type blindness struct {
	Env
	wholeCluster
}

func (blindness) Stops() Work   { return onSilence | Releasing }
func (h blindness) Judge() bool { return h.Monitor.Changed() }

func (h blindness) State(*liveness.TrackedNode) (v State) {
	if v.Ended, v.Opens = h.Monitor.Resumed(); !h.Monitor.Trusting() {
		v.Reason = h.Monitor.Hold()
	}
	return v
}
