package script

import (
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/fencingsim"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// These are the verbs for watchdog agents.

func addAgents(l *line) act {
	names := l.nextNodes()
	agent := fencingsim.Agent{Drilled: !l.flag("undrilled"), Reboot: l.duration(l.option("boot", "30s"))}
	agent.Device.Driver = "chipset"
	agent.Device.Hardware = !l.flag("soft")
	agent.Busy = l.flag("busy")
	agent.Dud = l.flag("dud")
	return l.inRack(names, func(r *fencingsim.Rack, m *sim.Machine) { r.AddAgent(m, agent) }, nil)
}

func isolate(l *line) act {
	names := l.nextNodes()
	cut := choose(l, "from", l.option("from", "all"), map[string]fencingsim.Cut{
		"all":   fencingsim.FromPeers | fencingsim.FromAPI,
		"peers": fencingsim.FromPeers,
		"api":   fencingsim.FromAPI,
	})
	setting := func(cut fencingsim.Cut) rackAct {
		return func(r *fencingsim.Rack, m *sim.Machine) { r.CutAgent(m, cut) }
	}
	return l.inRack(names, setting(cut), setting(0))
}

func stopAgents(l *line) act {
	setting := func(removed bool) rackAct {
		return func(r *fencingsim.Rack, m *sim.Machine) { r.RemoveAgent(m, removed) }
	}
	return l.inRack(l.nextNodes(), setting(true), setting(false))
}

func freezeAgents(l *line) act { return l.inRack(l.nextNodes(), (*fencingsim.Rack).FreezeAgent, nil) }
