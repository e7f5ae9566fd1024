package simulate

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// This file has what the leader knows of machines and nodes, which a forecast must not contradict.

// modelDevice is the name of each fence device in the model. It marks the texts that retell must mend.
const modelDevice = "<device>"

// devicesFail reports whether the leader gets errors from a machine's fence devices.
func devicesFail(m records.Machine) bool {
	return m.Flaw == records.Unreachable || m.Flaw != "" && m.Devices > 0 && m.Power == records.PowerUnknown
}

// powerIsOpen reports whether the leader has neither an answer nor an error from a machine's fence devices.
func powerIsOpen(m records.Machine) bool {
	return !devicesFail(m) && cmp.Or(m.Power, records.PowerUnknown) == records.PowerUnknown
}

// resetAt returns from when the leader acts on a watchdog's reset, if it knows that time.
func (s *Snapshot) resetAt(m records.Machine) (at time.Time, due bool) {
	if m.Proof != records.ByWatchdog && m.Step != records.StepAwaitReset {
		return time.Time{}, false
	}
	at = s.Now
	if m.Step == records.StepAwaitReset {
		at = kube.Later(at, m.NextAt)
	}
	if m.Held != nil {
		return kube.Later(at, m.Held.Until), !m.Held.Until.IsZero()
	}
	return at, true
}

// kubeletsThatAnswer returns the silent nodes whose kubelets the leader can still reach.
func (s *Snapshot) kubeletsThatAnswer() sets.Set[string] {
	answering := sets.New[string]()
	for _, node := range s.Recorded.Nodes {
		if node.Held != nil && node.Held.Cause == records.KubeletAnswers {
			answering.Insert(node.Name)
		}
	}
	for _, machine := range s.Recorded.Machines {
		if machine.Held != nil && machine.Held.Cause == records.KubeletAnswers {
			answering.Insert(machine.Node)
		}
	}
	return answering
}

// retell returns an entry's detail, with what the leader knows of the machine in the place of what the model made up.
func (w *witness) retell(e records.Entry, known records.Machine) string {
	_, isReset := w.resetAt(known)
	ofDevice := strings.Contains(e.Detail, modelDevice)
	cannotSwitch := e.Cause == records.NeverSwitched || e.Cause == records.Unconfirmed
	sameHold := known.Held != nil && known.Held.Cause == e.Cause && w.DeviceFile == ""
	switch {
	case e.Code == records.Fenced && isReset:
		return "its watchdog has reset it"
	case cannotSwitch && sameHold && !ofDevice:
		return known.Held.Detail
	case cannotSwitch && known.Flaw == records.BadEntry && w.DeviceFile == "":
		return known.Detail
	case cannotSwitch && known.Devices == 0 && known.Watchdog.State != "" && w.down.Has(e.Node):
		return cmp.Or(known.Watchdog.Detail, "its watchdog is not known to have reset it")
	case cannotSwitch && known.Node == "" && w.DeviceFile == "" && strings.Contains(e.Detail, "device file"):
		return "no running manager reports a fence device for it; to try some, add --fence-devices"
	case !ofDevice:
		return e.Detail
	case known.Flaw != "" && known.Devices > 0:
		return known.Detail
	case w.Failure == Blackout:
		return "its fence device is assumed not to answer (--failure=blackout)"
	}
	return strings.ReplaceAll(e.Detail, modelDevice, "its fence device")
}
