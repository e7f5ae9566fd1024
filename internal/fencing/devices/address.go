package devices

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
)

// standardPorts are those of ssh, telnet, HTTP, SNMP, HTTPS and IPMI. They all lead to the same device.
// Any other port may be forwarded to a device of its own.
var standardPorts = []string{"", "22", "23", "80", "161", "443", "623"}

// address says what an entry switches, and nothing of how to log in. Two spellings of it are equal.
type address struct {
	// device names the BMC, PDU or hypervisor.
	device string
	// plugs are the outlets or VMs of that device. A BMC has one, with no name.
	plugs []string
	// bmc is the zero value unless the entry names only a host, or one system of it.
	bmc bmcAddress
}

// bmcAddress is where a BMC is, whatever the protocol.
type bmcAddress struct {
	// host is as canonicalHost spells it. system is the path of a Redfish system, if one is named.
	host, system string
}

// bmcOf returns the zero value for an address with a plug, a slot or the like, which is one of many at its host.
func bmcOf(parts map[string]string, plugs []string) bmcAddress {
	others := maps.Clone(parts)
	delete(others, "ip")
	delete(others, "systems_uri")
	if len(others) > 0 || len(plugs) > 0 {
		return bmcAddress{}
	}
	return bmcAddress{host: parts["ip"], system: parts["systems_uri"]}
}

// outlet is one plug of one device. It ignores case, as many devices do.
type outlet struct {
	device [sha256.Size]byte
	plug   string
}

// newAddress takes the parts of a device's address by the names of the fence agents' parameters.
func newAddress(parts map[string]string, plugs []string) address {
	var device strings.Builder
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		fmt.Fprintf(&device, "%s=%s\n", name, parts[name])
	}
	bmc := bmcOf(parts, plugs)
	if len(plugs) == 0 {
		plugs = []string{""}
	}
	return address{device: device.String(), plugs: slices.Sorted(slices.Values(plugs)), bmc: bmc}
}

// id is a short hash of the address. Clusters store it, so a change here makes every device unidentified.
func (a address) id() string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(a.device+strings.Join(a.plugs, "\n"))))
}

func (a address) outlets() []outlet {
	device := sha256.Sum256([]byte(strings.ToLower(a.device)))
	var outlets []outlet
	for _, plug := range a.plugs {
		outlets = append(outlets, outlet{device: device, plug: strings.ToLower(plug)})
	}
	return outlets
}

// canonicalHost gives one spelling of a host and its port.
func canonicalHost(host, port string) string {
	host = strings.ToLower(strings.Trim(host, "[]."))
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.Unmap().String()
	}
	port = canonicalNumber(port)
	if slices.Contains(standardPorts, port) {
		return host
	}
	return net.JoinHostPort(host, port)
}

// canonicalNumber makes 7 of 07, and leaves other text as it is.
func canonicalNumber(text string) string {
	text = strings.TrimSpace(text)
	if number, err := strconv.Atoi(text); err == nil {
		return strconv.Itoa(number)
	}
	return text
}

// canonicalPath gives one spelling of a URL's path.
func canonicalPath(text string) string { return path.Clean("/" + text) }
