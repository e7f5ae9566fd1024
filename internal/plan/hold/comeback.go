package hold

import (
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
)

// comeback keeps the pods of an Unknown node whose kubelet is heard again.
type comeback struct {
	Env
	singleNodes
}

func (comeback) Stops() Work { return Evicting }

func (h comeback) State(n *liveness.TrackedNode) State {
	c := n.Comeback()
	v := State{Ended: c.Ended, Opens: c.Lingers}
	if !c.Until.IsZero() {
		v.Reason = &records.Hold{Cause: records.Returning, Detail: "its kubelet is heard again, and gets time to post its status", Until: c.Until}
	} else if h.Monitor.Now().Before(c.Lingers) {
		v.Lingering = &records.Hold{Cause: records.Returning, Detail: "its kubelet is back, and gets time to become Ready", Until: c.Lingers}
	}
	return v
}
