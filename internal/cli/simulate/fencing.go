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
	entries := map[string]fencingsim.Entry{}
	states := map[string]power.State{}
	repairs := map[string]records.RepairProgress{}
	for _, machine := range s.Recorded.Machines {
		states[machine.Node] = machine.Power
		repairs[machine.Node] = machine.Repair
		identified := !machine.Flaw.Disqualifies()
		entries[machine.Node] = fencingsim.Entry{Feeds: machine.Devices, Drilled: identified, TrustOff: !machine.OffNeedsSwitching}
	}
	if q.DeviceFile != "" {
		if entries, err = entriesOf(q.DeviceFile, s.Nodes, entries); err != nil {
			return nil, err
		}
	}

	rack := fencingsim.New(w)
	for _, node := range s.Nodes {
		m := w.Machine(node.Name)
		if entry := entries[node.Name]; entry.Feeds > 0 {
			rack.Wire(m, entry)
		}
		if repair := repairs[node.Name]; repair.Stage != "" {
			rack.AdoptRepair(m, repair)
		}
		// The devices of a machine that is dead already go on saying what they say now.
		if s.isDead(node) && states[node.Name] == power.Off {
			rack.SetFeeds(m, math.MaxInt, false, 0)
		} else if s.isDead(node) && states[node.Name] != power.On {
			rack.SetTrouble(m, fencingsim.Dark)
		}
	}
	addAgents(w, rack, s, q)
	return func(m *sim.Machine) {
		rack.FreezeAgent(m)
		if q.Failure == Blackout {
			rack.SetTrouble(m, fencingsim.Dark)
		}
		if q.Failure != Hang {
			rack.SetFeeds(m, math.MaxInt, false, 0)
		}
	}, nil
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
