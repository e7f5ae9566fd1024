package simulate

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/fencingsim"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// neverReboots keeps a victim dead, as the question has it, even if its watchdog resets it.
const neverReboots = 10 * 365 * 24 * time.Hour

// addAgents runs the watchdog agent on each living machine whose policy asks for it. One that the leader knows
// nothing of, because that policy is only being tried, is taken to have a sound watchdog.
func addAgents(w *sim.World, rack *fencingsim.Rack, s *Snapshot, q Question) {
	known := s.Recorded.MachinesByNode()
	policies := policy.NewSet(q.Settings.Settings)
	policies.SetPolicies(records.PoliciesOf(s.Policies))
	for _, node := range s.Nodes {
		if at, due := s.resetAt(known[node.Name]); due && s.isDead(node) {
			// The model cannot take over a watchdog halfway. A confirmation has the same effects as its reset.
			w.After(at.Sub(w.Now()), func() { rack.ConfirmOff(w.Machine(node.Name), true) })
		}
		status := known[node.Name].Watchdog
		if policies.For(node).Settings.Watchdog() == nil || s.isDead(node) || status.Flaw == records.NoAgent {
			continue
		}
		agent := fencingsim.Agent{Drilled: status.Flaw != records.Undrilled, Reboot: neverReboots}
		agent.Timeout = status.Timeout.Duration
		agent.Device.Hardware = status.Flaw != records.NotHardware
		switch status.Flaw {
		case "", records.Undrilled, records.NotHardware, records.TooFewNodes:
		default:
			agent.Device.Problem = status.Detail
		}
		// The others only serve as witnesses, which spares a large cluster's run most of its work.
		agent.OnlyWitness = !q.Victims.Has(node.Name)
		rack.AddAgent(w.Machine(node.Name), agent)
	}
}
