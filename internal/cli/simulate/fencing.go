package simulate

import (
	"fmt"
	"math"
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/devices"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/fencingsim"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// This file is fencing's part of a simulation.

// addDevices gives the simulated machines the fence devices that the leader has, or those of the
// question's device file. It returns what makes a victim's devices follow its failure.
func addDevices(w *sim.World, s *Snapshot, q Question) (fail func(*sim.Machine), err error) {
	known := s.Recorded.MachinesByNode()
	entries := map[string]fencingsim.Entry{}
	for name, machine := range known {
		entries[name] = fencingsim.Entry{
			Feeds:    machine.Devices,
			Drilled:  !machine.Flaw.Disqualifies(),
			TrustOff: !machine.OffNeedsSwitching,
		}
	}
	if q.DeviceFile != "" {
		entries, err = entriesOf(q.DeviceFile, s.Nodes, entries)
		if err != nil {
			return nil, err
		}
	}

	rack := fencingsim.New(w)
	fail = func(m *sim.Machine) {
		rack.FreezeAgent(m)
		if q.Failure == Blackout {
			rack.SetTrouble(m, fencingsim.Dark)
		}
		if q.Failure != Hang {
			rack.SetFeeds(m, math.MaxInt, false, 0)
		}
	}
	for _, node := range s.Nodes {
		m := w.Machine(node.Name)
		if entry := entries[node.Name]; entry.Feeds > 0 {
			entry.Name = modelDevice
			rack.Wire(m, entry)
		}
		adoptRecord(rack, m, s.Fencing, known[node.Name])
		if s.isDead(node) && powerIsOpen(known[node.Name]) {
			fail(m)
		}
		adoptPower(rack, m, known[node.Name])
	}
	addAgents(w, rack, s, q)
	return fail, nil
}

// adoptPower has a machine's devices go on saying what they say now.
func adoptPower(rack *fencingsim.Rack, m *sim.Machine, known records.Machine) {
	if devicesFail(known) {
		rack.SetTrouble(m, fencingsim.Dark)
	}
	if m.Alive() {
		return
	}
	if known.Power == records.PowerChanging {
		rack.SetTrouble(m, fencingsim.Stuck)
	}
	if known.Power == records.PowerOff || known.Power == records.PowerChanging {
		rack.SetFeeds(m, math.MaxInt, false, 0)
	}
}

// adoptRecord takes over what the leader has begun with a machine. Its status stands in for a record that we lack.
func adoptRecord(rack *fencingsim.Rack, m *sim.Machine, stored records.Fencing, known records.Machine) {
	record, exists := stored.Nodes[m.Name]
	if !exists || record.UID != m.Node().UID {
		record = records.FencedNode{Repair: known.Repair}
		exists = known.Repair.Stage != ""
	}
	if known.Proof == records.ByOperator && record.Confirmation.ID == "" {
		record.Confirmation = records.Confirmation{Order: records.Order{ID: "adopted"}, Force: true}
		exists = true
	}
	if exists {
		rack.AdoptNode(m, record)
	}
	if pending, owed := stored.PowerOns[m.Name]; owed {
		rack.AdoptPowerOn(m, pending)
	}
}

// entriesOf reads a device file. It asks no device, so those that the leader does not know are taken to be identified.
// Nor does it read BareMetalHosts: a node that names one is taken to have it.
func entriesOf(
	path string, nodes []*kube.Node, leaders map[string]fencingsim.Entry,
) (map[string]fencingsim.Entry, error) {
	wiring, err := devices.ReadWiring(path)
	if err != nil {
		return nil, fmt.Errorf("invalid --fence-devices %q: %w", path, err)
	}
	for _, node := range nodes {
		wired, problem := wiring.Of(node)
		if wiring.Hosts != nil && len(wired) == 0 && problem == "" && power.NamesHost(node) {
			wiring.ByNode[node.Name] = []power.Device{{TrustOff: true}}
		}
	}
	entries := map[string]fencingsim.Entry{}
	for node, wired := range wiring.ByNode {
		entries[node] = fencingsim.Entry{
			Feeds:    len(wired),
			Drilled:  leaders[node].Feeds == 0 || leaders[node].Drilled,
			TrustOff: !slices.ContainsFunc(wired, func(d power.Device) bool { return !d.TrustOff }),
		}
	}
	return entries, nil
}
