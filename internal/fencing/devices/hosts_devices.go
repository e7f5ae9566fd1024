package devices

import (
	"fmt"
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

// hostDevice is a BareMetalHost, and the device for its BMC.
type hostDevice struct {
	BareMetalHost
	// device is nil if the host names no BMC that we can use.
	device *Device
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
	for _, h := range hosts {
		if h.device == nil {
			continue
		}
		bmc := h.device.address.outlets()[0]
		node := inv.owners[bmc].node
		isBMC := func(device *Device) bool { return slices.Contains(device.address.outlets(), bmc) }
		i := slices.IndexFunc(byNode[node], isBMC)
		if i < 0 {
			continue
		}
		// The inventory keeps its own devices as they are, for the next list of hosts.
		byNode[node] = slices.Clone(byNode[node])
		byNode[node][i] = h.manage(byNode[node][i], inv)
	}
}

// describe returns what the fencing controller needs to know of the host.
func (h *hostDevice) describe() power.Host {
	host := power.Host{Name: h.String(), UID: h.UID, Consumer: h.Consumer}
	if h.problem != nil {
		host.Problem = tidyMessage(h.problem.Error())
	} else {
		host.Device = h.device.Device
	}
	return host
}
