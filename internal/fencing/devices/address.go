package devices

import (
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
