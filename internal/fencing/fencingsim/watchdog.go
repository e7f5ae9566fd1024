package fencingsim

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/watchdogsim"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

const (
	tripTime = 2 * time.Millisecond
	// managerName is the manager's end of the network.
	managerName = "the manager"
)

// Agent describes a machine's watchdog, on which the real agent runs.
type Agent struct {
	watchdogsim.Spec
	// Drilled gives the watchdog a drill that it has passed, and Reboot is how long a reset takes.
	Drilled bool
	Reboot  time.Duration
	// OnlyWitness keeps the agent from arming for the sake of its pods.
	OnlyWitness bool
}

// Cut is a part of a machine's network.
type Cut uint8

// The parts.
const (
	FromPeers Cut = 1 << iota
	FromAPI
)

// agents is the watchdog agents of a World, and their network.
type agents struct {
	*sim.World
	cluster *watchdogsim.Cluster
	byName  map[string]*agentHost
}

type agentHost struct {
	*watchdogsim.Host
	machine *sim.Machine
	reboot  time.Duration
	cut     Cut
	// removed keeps the agent from starting.
	removed bool
}

func newAgents(world *sim.World) *agents {
	a := &agents{World: world, byName: map[string]*agentHost{}}
	a.cluster = watchdogsim.New(a)
	a.cluster.Hooks = watchdogsim.Hooks{Stored: a.noteRecord, Reset: a.reset}
	return a
}

// Trip implements watchdogsim.Environment.
func (a *agents) Trip(from, to string) (time.Duration, bool) {
	var cut Cut
	for _, end := range []string{from, to} {
		if host := a.byName[end]; host != nil {
			cut |= host.cut
		}
	}
	if from == watchdogsim.API || to == watchdogsim.API {
		return tripTime, cut&FromAPI == 0 && a.Reachable()
	}
	return tripTime, cut&FromPeers == 0
}

// AddAgent runs the agent on a machine, now and after each boot.
func (r *Rack) AddAgent(m *sim.Machine, agent Agent) {
	a := r.agents
	agent.Name = m.Name
	agent.Timeout = cmp.Or(agent.Timeout, watchdog.ShortestTimeout)
	host := &agentHost{Host: a.cluster.AddHost(agent.Spec), machine: m, reboot: cmp.Or(agent.Reboot, bootTime)}
	a.byName[m.Name] = host
	if agent.Drilled {
		if r.record == nil {
			r.record = new(records.Fencing{Writer: "an earlier leader"}.Clone())
		}
		id, finding := fencing.WatchdogDrill(m.Node(), agent.Device.Driver)
		r.record.Devices[id] = finding
	}
	m.PowerCut = host.PowerOff
	host.followMachine()
	if !agent.OnlyWitness {
		a.Every(time.Second, host.followMachine)
		a.Every(time.Second, host.followPods)
	}
}

// followMachine starts the agent with the machine's kubelet.
func (h *agentHost) followMachine() {
	if h.machine.Alive() && h.BootID() == "" {
		h.Boot(h.machine.BootID())
	}
	if !h.removed {
		h.StartAgent()
	}
}

func (h *agentHost) followPods() {
	if h.cut&FromAPI == 0 {
		h.SetNeeded(slices.ContainsFunc(h.machine.Pods(), needsRelease))
	}
}

func needsRelease(pod *kube.Pod) bool {
	takes, _ := plan.ReleaseTakes(pod)
	return takes && !pod.Finished && (pod.Stateful || len(pod.Claims) > 0)
}

func (a *agents) reset(h *watchdogsim.Host) {
	host := a.byName[h.Name]
	a.Note(sim.Kubelets, h.Name, "reset by its watchdog")
	host.machine.SetPower(false, 0)
	if host.cut&FromAPI == 0 {
		host.machine.SetPower(true, host.reboot)
	}
}

// CutAgent cuts a machine off, or given 0 ends that. Without the API server its kubelet is not heard either.
func (r *Rack) CutAgent(m *sim.Machine, cut Cut) {
	host := r.agents.byName[m.Name]
	if host == nil {
		return
	}
	wasCut := host.cut&FromAPI != 0
	host.cut = cut
	switch {
	case cut&FromAPI != 0:
		m.Kill()
	case wasCut:
		m.SetPower(true, 0)
		m.Revive(0)
	}
}

// RemoveAgent sends a machine's agent SIGTERM, or lets it start again.
func (r *Rack) RemoveAgent(m *sim.Machine, removed bool) {
	if host := r.agents.byName[m.Name]; host != nil {
		host.removed = removed
		if removed {
			host.StopAgent()
		}
	}
}

// FreezeAgent keeps a machine's agent from running for the rest of this boot.
func (r *Rack) FreezeAgent(m *sim.Machine) {
	if host := r.agents.byName[m.Name]; host != nil {
		host.Stall()
	}
}

// noteRecord puts arming, disarming and revoking into the timeline.
func (a *agents) noteRecord(before, after watchdog.Record) {
	wasArmed, isArmed := before.State.Phase == watchdog.Armed, after.State.Phase == watchdog.Armed
	switch {
	case after.Revoked() && !before.Revoked():
		a.Note(sim.Writes, after.Node, "revoked, as "+after.Revocation.Reason)
	case isArmed && !wasArmed:
		a.Note(sim.Kubelets, after.Node, "armed with "+strings.Join(after.State.Witnesses, ","))
	case wasArmed && !isArmed && !before.Revoked():
		a.Note(sim.Kubelets, after.Node, "disarmed")
	}
}

func (b backend) FollowWatchdogs(deliver func(time.Time, watchdog.Update), _ func(error)) (stop func()) {
	b.world.Note(sim.Watches, "watchdogs", "watched")
	watch := b.agents.cluster.Watch(managerName, "", func(update watchdog.Update) {
		at := b.world.Now()
		b.process.Call(func() { deliver(at, update) })
	})
	return func() {
		b.world.Note(sim.Watches, "watchdogs", "no longer watched")
		watch.Close()
	}
}

func (b backend) WriteWatchdogOrders(_ context.Context, read watchdog.Record, orders watchdog.Orders) error {
	if !b.world.TakesWrites() {
		return errNoAnswer
	}
	if stored := b.agents.cluster.WriteOrders(read, orders); !stored {
		return fencing.ErrRecordChanged
	}
	return nil
}

func (b backend) ListRevokedWatchdogs(context.Context) ([]watchdog.Record, error) {
	if !b.world.Reachable() {
		return nil, errNoAnswer
	}
	return b.agents.cluster.Records(), nil
}
