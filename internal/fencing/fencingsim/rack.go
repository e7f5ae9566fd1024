// Package fencingsim gives a simulated cluster its fence devices, and runs the real fencing controller in each replica.
package fencingsim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

const (
	// bootTime is how long a kubelet takes to start once the manager has switched its machine on.
	bootTime = 30 * time.Second
	// darkTime is how long a dark device takes to fail.
	darkTime = 20 * time.Second
)

// Trouble is what is wrong with a machine's fence devices.
type Trouble uint8

// The troubles.
const (
	Sound Trouble = iota
	// Dark devices give no answer.
	Dark
	// Deaf devices accept a request to switch, and do nothing.
	Deaf
	// Stuck devices say PoweringOff in the place of Off.
	Stuck
	// Starting devices say PoweringOn in the place of On.
	Starting
	// Lying devices say Off whatever the power, as an agent does for a suspended VM.
	Lying
	// Stubborn is a machine that ignores a request to shut down.
	Stubborn
	// Booting devices say that the machine is testing its memory.
	Booting
)

// Entry describes a machine's devices.
type Entry struct {
	// Name is that of each device, in the place of "feed 1" and so on.
	Name string
	// Feeds is the number of devices, each with a power feed of its own.
	Feeds int
	// Unlisted is the number of further feeds, which the device file lacks.
	Unlisted int
	// TellsUUID makes the devices report the machine's UUID, and Drilled gives them a drill that they have passed.
	TellsUUID, Drilled bool
	TrustOff           bool
	// Claimed makes them those of a BareMetalHost that the Node names.
	Claimed bool
	// Held gives their BareMetalHost our annotation, as an earlier leader may have left it.
	Held bool
	// NetworkOnly makes them switch ports: the machine falls silent, and goes on running.
	NetworkOnly bool
}

// supply is a machine's power feeds, and its entry in the device file.
type supply struct {
	Entry
	machine *sim.Machine
	// feeds says which are on.
	feeds   []bool
	devices []power.Device
	// reaches is the supply that its devices really switch.
	reaches  *supply
	revision int
	trouble  Trouble
	endDelay []func()
}

// Rack is all the fence devices of a World, and what the API server stores for fencing.
type Rack struct {
	world    *sim.World
	supplies map[string]*supply
	replicas []replica
	agents   *agents

	record       *records.Fencing
	orders       records.Orders
	attached     map[string][]string
	remediations map[string]remediationObject
}

type replica struct {
	controller *fencing.Controller
	process    sim.Process
}

// New has every replica that the World starts from now on run the fencing controller.
func New(world *sim.World) *Rack {
	r := &Rack{world: world, supplies: map[string]*supply{}, attached: map[string][]string{}}
	r.agents = newAgents(world)
	r.remediations = map[string]remediationObject{}
	world.Attach = func(e *engine.Engine, process sim.Process) {
		controller := fencing.New(e.Cluster(), backend{Rack: r, process: process})
		e.SetFencer(controller)
		r.replicas = append(r.replicas, replica{controller: controller, process: process})
		if len(r.supplies) > 0 {
			controller.SetWiring(r.wiring())
		}
	}
	return r
}

func (r *Rack) supplyOf(m *sim.Machine) *supply {
	s := r.supplies[m.Name]
	if s == nil {
		s = &supply{machine: m, feeds: []bool{true}}
		s.reaches = s
		r.supplies[m.Name] = s
	}
	return s
}

// Wire gives a machine a new entry in the device file, with devices that nobody has seen before.
func (r *Rack) Wire(m *sim.Machine, entry Entry) {
	s := r.supplyOf(m)
	s.Entry = entry
	s.reaches = s
	s.revision++
	if feeds := entry.Feeds + entry.Unlisted; feeds != len(s.feeds) {
		s.feeds = slices.Repeat([]bool{m.Powered()}, feeds)
	}
	s.devices = nil
	for i := range entry.Feeds {
		id := fmt.Sprintf("%s/%d.%d", m.Name, i+1, s.revision)
		name := cmp.Or(entry.Name, fmt.Sprint("feed ", i+1))
		device := power.Device{ID: id, Name: name, TrustOff: entry.TrustOff, Claimed: entry.Claimed}
		s.devices = append(s.devices, device)
	}
	if entry.Drilled {
		finding := records.DeviceFinding{DrilledAs: fencing.DrillLabel(m.Name, power.IDs(s.devices))}
		if entry.TellsUUID {
			finding.DrilledUUID = m.UUID()
		}
		for _, device := range s.devices {
			r.earlierRecord().Devices[device.ID] = finding
		}
	}
	r.deliverWiring()
}

func (r *Rack) deliverWiring() {
	for _, replica := range r.replicas {
		wiring := r.wiring()
		replica.process.Call(func() { replica.controller.SetWiring(wiring) })
	}
}

// earlierRecord returns the stored record, as an earlier leader would have left it.
func (r *Rack) earlierRecord() *records.Fencing {
	if r.record == nil {
		r.record = new(records.Fencing{Writer: "an earlier leader"}.Clone())
	}
	return r.record
}

func (r *Rack) wiring() power.Wiring {
	wiring := power.Wiring{ByNode: map[string][]power.Device{}}
	var held []power.Host
	for name, s := range r.supplies {
		wiring.ByNode[name] = s.devices
		if s.Held {
			host := power.Host{Name: "metal3/" + name, UID: types.UID(name), Held: true, HeldDevice: s.devices[0].ID}
			held = append(held, host)
		}
	}
	if len(held) > 0 {
		wiring.Hosts = power.NewHosts("metal3", held, nil)
	}
	return wiring
}

// SwapPlugs makes the devices of two machines reach each other's, and leaves the file as it is.
func (r *Rack) SwapPlugs(a, b *sim.Machine) {
	first, second := r.supplyOf(a), r.supplyOf(b)
	first.reaches, second.reaches = second.reaches, first.reaches
}

// SetTrouble sets what is wrong with a machine's devices.
func (r *Rack) SetTrouble(m *sim.Machine, trouble Trouble) {
	s := r.supplyOf(m)
	s.trouble = trouble
	for _, end := range s.endDelay {
		end()
	}
	s.endDelay = nil
	if trouble != Dark {
		return
	}
	for _, job := range []string{fencing.JobAskPower, fencing.JobPowerOff, fencing.JobPowerOn} {
		fault := sim.JobFault{Effect: sim.Slow, Delay: darkTime, Name: job, Nodes: []string{m.Name}}
		s.endDelay = append(s.endDelay, r.world.InjectIntoJobs(fault))
	}
}

// SetFeeds switches the first so many of a machine's feeds. The machine runs while any is on.
func (r *Rack) SetFeeds(m *sim.Machine, feeds int, on bool, boot time.Duration) {
	s := r.supplyOf(m)
	for i := range min(feeds, len(s.feeds)) {
		s.feeds[i] = on
	}
	fed := slices.Contains(s.feeds, true)
	switch {
	case !s.NetworkOnly:
		m.SetPower(fed, boot)
	case fed:
		m.Revive(0)
	default:
		m.Kill()
	}
}

// Attach says whether the volume of a pod is attached to a machine.
func (r *Rack) Attach(m *sim.Machine, pod string, attached bool) {
	claim := sim.ClaimOf(pod)
	claims := slices.DeleteFunc(slices.Clone(r.attached[m.Name]), func(other string) bool { return other == claim })
	if attached {
		claims = append(claims, claim)
	}
	r.attached[m.Name] = claims
}

// ConfirmOff writes the order of the fence command, without that command's checks.
func (r *Rack) ConfirmOff(m *sim.Machine, force bool) {
	r.orders.Confirmations = with(r.orders.Confirmations, m.Name, records.Confirmation{
		Order:             r.newOrder(m),
		LeaseRenewTime:    m.Lease().Renewed,
		LastHeartbeatTime: m.Node().Heartbeat,
		Force:             force,
	})
}

// OrderDrill writes the order of the drill command, without that command's checks.
func (r *Rack) OrderDrill(m *sim.Machine) {
	order := records.DrillOrder{Order: r.newOrder(m), Leader: r.world.Status().Leader, BootID: m.Node().BootID}
	r.orders.Drills = with(r.orders.Drills, m.Name, order)
}

func (r *Rack) newOrder(m *sim.Machine) records.Order {
	return records.Order{ID: fmt.Sprint(r.world.Elapsed()), NodeUID: m.Node().UID, At: r.world.Now()}
}

// with returns a copy of some orders that has one more, because the replicas keep what they have read.
func with[T records.Confirmation | records.DrillOrder | records.RepairOrder](
	orders map[string]T, node string, order T,
) map[string]T {
	more := map[string]T{}
	maps.Copy(more, orders)
	more[node] = order
	return more
}
