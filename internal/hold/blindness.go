package hold

import "github.com/node-lifecycle-manager/node-lifecycle-manager/internal/liveness"

// blindness holds while we could not have heard, and until kubelets have had time to return.
type blindness struct {
	Env
	wholeCluster
}

func (blindness) Stops() Work   { return onSilence | Releasing }
func (h blindness) Judge() bool { return h.Sight.Changed() }

func (h blindness) Verdict(*liveness.Node) (v Verdict) {
	if v.Ended, v.Opens = h.Sight.Resumed(); !h.Sight.Trusting() {
		v.Reason = h.Sight.Hold()
	}
	return v
}
