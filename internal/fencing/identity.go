package fencing

import (
	"slices"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

// identity says whether a node's devices are known to control its machine. A device that says On
// proves nothing about whose it is. It counts only if it reports the node's UUID, or has passed a drill.
type identity struct {
	// identified says that all the devices count: only then do they give proof, or get switched.
	identified bool
	// byDrill says that some device counts only by a drill. Cables can move afterwards.
	byDrill bool
	// flaw is the worst among the devices, and detail tells of it.
	flaw   records.Flaw
	detail string
}

// identify sums up the identities of a node's devices.
func (m *machine) identify() identity {
	if len(m.devices) == 0 {
		return m.identityWithoutDevices()
	}
	all := identity{identified: true}
	for _, d := range m.devices {
		one := m.identifier().identify(d)
		all.identified = all.identified && one.identified
		all.byDrill = all.byDrill || one.byDrill
		if slices.Index(records.Flaws, one.flaw) > slices.Index(records.Flaws, all.flaw) {
			all.flaw = one.flaw
			all.detail = d.Name + " " + one.detail
		}
	}
	return all
}

func (m *machine) identityWithoutDevices() identity {
	if !m.node.Settings.UsesDevices() || m.watchdogIsSwitch() {
		return identity{}
	}
	_, problem := m.wiring.Of(m.node.Object)
	if problem != "" {
		return identity{flaw: records.BadEntry, detail: problem}
	}
	if m.wiring.Hosts != nil {
		return identity{flaw: records.NoDevice, detail: "it has no entry in the device file, and no BareMetalHost"}
	}
	return identity{flaw: records.NoDevice, detail: "the device file has no entry for it"}
}

// identifyWithoutRecord is the identity while we cannot know what earlier leaders found.
func (m *machine) identifyWithoutRecord() identity {
	if m.store.problem() == "" {
		return identity{}
	}
	return identity{flaw: records.Unidentified, detail: "the fencing record cannot be read"}
}

// identifier has all that decides whether one of a node's devices counts.
type identifier struct {
	node      string
	deviceIDs []string
	uuids     uuidIndex
	findings  map[string]records.DeviceFinding
}

func (m *machine) identifier() identifier {
	return identifier{node: m.name, deviceIDs: m.deviceIDs(), uuids: m.uuids, findings: m.store.record.Devices}
}

func (x identifier) identify(d *device) identity {
	finding := x.findings[d.ID]
	nodeUUID := x.uuids.byNode[x.node]
	// A device that reports another UUID than in its drill has been moved to another machine.
	sameMachine := d.uuid.IsZero() || d.uuid == parseSystemUUID(finding.DrilledUUID)
	// A kubelet chooses the device that it claims, and can act out a drill. So only the UUID vouches for such a one.
	drilled := finding.DrilledAs == DrillLabel(x.node, x.deviceIDs) && sameMachine && !d.Claimed
	if owner := x.foreignOwner(d); owner != "" {
		return identity{flaw: records.Miswired, detail: "reports the UUID of node " + owner}
	}
	// A drill outweighs a UUID that merely differs, since some BMCs report another than the firmware does.
	if !d.uuid.IsZero() && !nodeUUID.IsZero() && d.uuid != nodeUUID && !drilled {
		return identity{flaw: records.Miswired, detail: "controls a machine whose UUID is not this node's"}
	}
	if finding.Miswired != "" {
		detail := finding.Miswired + "; once that is mended, run: " + x.drillCommand()
		return identity{flaw: records.Miswired, detail: detail}
	}
	found := identity{identified: true, byDrill: !x.reportsNodeUUID(d)}
	if found.byDrill && !drilled {
		return x.unidentified(d)
	}
	if d.answer.Err != nil {
		found.flaw = records.Unreachable
		found.detail = "fails: " + d.answer.Err.Error()
	}
	return found
}

// unidentified says why a device that is not miswired does not count.
func (x identifier) unidentified(d *device) identity {
	var why string
	switch {
	case d.answer.State == "":
		// It has not been asked yet, which is no flaw.
		return identity{}
	case d.answer.Err != nil:
		return identity{flaw: records.Unidentified, detail: "cannot be checked, because it fails: " + d.answer.Err.Error()}
	case d.uuid.IsZero():
		why = "it reports no UUID, or only a placeholder"
	case x.uuids.byNode[x.node].IsZero():
		why = "its node reports no UUID, or only a placeholder"
	default:
		why = "node " + x.uuids.otherOwner(d.uuid, x.node) + " has the same UUID"
	}
	detail := "is not yet known to control this node, because " + why + "; " + x.remedy(d)
	return identity{flaw: records.Unidentified, detail: detail}
}

// remedy says how to identify a device that no UUID identifies.
func (x identifier) remedy(d *device) string {
	if d.Claimed {
		return "list it in the device file, and run: " + x.drillCommand()
	}
	return "run: " + x.drillCommand()
}

// mayBeAnothers reports whether a device has only this node's word for being its own.
func (x identifier) mayBeAnothers(d *device) bool { return d.Claimed && !x.reportsNodeUUID(d) }

func (x identifier) drillCommand() string { return "node-lifecycle-manager drill " + x.node }

// reportsNodeUUID reports whether a device reports the UUID that this node, and no other, has.
func (x identifier) reportsNodeUUID(d *device) bool {
	return !d.uuid.IsZero() && d.uuid == x.uuids.byNode[x.node] && x.uuids.otherOwner(d.uuid, x.node) == ""
}

// foreignOwner returns the node whose UUID a device reports in the place of this node's; "" if there is none.
func (x identifier) foreignOwner(d *device) string {
	if d.uuid == x.uuids.byNode[x.node] {
		return ""
	}
	return x.uuids.otherOwner(d.uuid, x.node)
}

// DrillLabel is what a drill vouches for: one node with one set of devices. With a feed less, an Off could be a lie.
func DrillLabel(node string, deviceIDs []string) string {
	return node + " " + strings.Join(slices.Sorted(slices.Values(deviceIDs)), ",")
}
