package devices

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

// hostDevice is a BareMetalHost, and the device for its BMC.
type hostDevice struct {
	BareMetalHost
	// device is nil if the host names no BMC that we can use.
	device *Device
	// listed is the entry of the device file for the same BMC, if there is one.
	listed *Device
	// problem says why no node may claim the device, and is nil if one may.
	problem error
}

// newHostDevices makes a device of each host's BMC.
func newHostDevices(inv *inventory, hosts []BareMetalHost) []*hostDevice {
	var all []*hostDevice
	byOutlet := map[outlet]*hostDevice{}
	for _, host := range hosts {
		h := &hostDevice{BareMetalHost: host}
		all = append(all, h)
		driver, err := inv.hosts.driverFor(host, inv.sideFiles)
		if err != nil {
			h.problem = err
			continue
		}
		h.device = h.manage(newDevice(driver, inv.lockouts), inv)
		h.device.Claimed = true

		bmc := h.device.address.outlets()[0]
		owner, isListed := inv.owners[bmc]
		twin := byOutlet[bmc]
		byOutlet[bmc] = h
		switch {
		case isListed:
			h.problem = fmt.Errorf("its BMC is %s of the device file", owner.path)
		case twin != nil:
			h.problem = fmt.Errorf("the host %s has the same BMC", twin.Name)
			twin.problem = fmt.Errorf("the host %s has the same BMC", h.Name)
		default:
			h.problem = firstSideFileError([]*Device{h.device})
		}
	}
	return all
}

// manage returns a copy of a device that also holds the host off in Metal3.
func (h *hostDevice) manage(device *Device, inv *inventory) *Device {
	managed := *device
	managed.driver = managedBMC{driver: device.driver, host: h.BareMetalHost, cluster: inv.sideFiles.secrets.cluster}
	return &managed
}

// manageListed gives the same hold to each entry of the device file that is the BMC of a host.
func manageListed(byNode map[string][]*Device, hosts []*hostDevice, inv *inventory) {
	hostsAt := map[string]int{}
	for _, h := range hosts {
		hostsAt[h.BMC.location().host]++
	}
	entriesAt := map[string][]listedDevice{}
	for node, devices := range inv.devices {
		for i, device := range devices {
			at := device.address.bmc.host
			entriesAt[at] = append(entriesAt[at], listedDevice{node: node, index: i, device: device})
		}
	}
	for _, h := range hosts {
		at := h.BMC.location().host
		entry, found := h.entryWithItsAddress(inv)
		// Where several machines are behind one host, a guess could have Metal3 switch off the wrong one.
		if !found && at != "" && hostsAt[at] == 1 && len(entriesAt[at]) == 1 {
			entry = entriesAt[at][0]
			found = !h.namesOtherSystemThan(entry.device)
		}
		if !found || byNode[entry.node] == nil {
			continue
		}
		// The inventory keeps its own devices as they are, for the next list of hosts.
		byNode[entry.node] = slices.Clone(byNode[entry.node])
		byNode[entry.node][entry.index] = h.manage(byNode[entry.node][entry.index], inv)
		h.listed = entry.device
	}
}

// listedDevice is an entry of the device file, and its place there.
type listedDevice struct {
	node   string
	index  int
	device *Device
}

func (h *hostDevice) entryWithItsAddress(inv *inventory) (entry listedDevice, found bool) {
	if h.device == nil {
		return listedDevice{}, false
	}
	bmc := h.device.address.outlets()[0]
	node := inv.owners[bmc].node
	for i, device := range inv.devices[node] {
		if slices.Contains(device.address.outlets(), bmc) {
			return listedDevice{node: node, index: i, device: device}, true
		}
	}
	return listedDevice{}, false
}

func (h *hostDevice) namesOtherSystemThan(device *Device) bool {
	ours, theirs := device.address.bmc.system, h.BMC.location().system
	return ours != "" && theirs != "" && !strings.EqualFold(ours, theirs)
}

// describe returns what the fencing controller needs to know of the host.
func (h *hostDevice) describe() power.Host {
	host := power.Host{Name: h.String(), UID: h.UID, Consumer: h.Consumer, Held: h.Held}
	if device := cmp.Or(h.listed, h.device); h.Held && device != nil {
		host.HeldDevice = device.ID
	}
	if h.problem != nil {
		host.Problem = tidyMessage(h.problem.Error())
	} else {
		host.Device = h.device.Device
	}
	return host
}
