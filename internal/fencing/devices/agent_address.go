package devices

import (
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
)

const maxPlugs = 16

var (
	// scopeNames are the parameters that, beside ip, ipport and plug, say which machine an agent switches.
	scopeNames = []string{
		"switch", "outlet", "slot", "target", "systems_uri", "managed", "suborg", "serial_port", "status_file",
		"uuid", "instance", "crn", "namespace", "kubeconfig", "vmware_datacenter", "region", "region_name", "zone",
		"project", "project_name", "tenant_name", "auth_url", "cloud", "openrc", "resourcegroup", "subscriptionid",
	}
	// mannerName matches the parameters that say how to reach a device, or that only Pacemaker reads.
	mannerName = regexp.MustCompile(
		`^pcmk_|^nodename$|user|timeout|delay|wait|sleep|retr|verbose|debug|quiet|cipher|ssl|tls|cacert|identity`)
)

// outlets has one address for each plug of the entry.
func (a *agent) outlets() []string {
	address := a.scope()
	if host := a.host(); host != "" {
		address["ip"] = host
	} else {
		// With a host, two agents for one device are still one device.
		address["command"] = a.command
	}
	plugs := a.plugs()
	if len(plugs) == 0 {
		return []string{formatOutlet(address)}
	}
	var outlets []string
	for _, plug := range plugs {
		address["plug"] = canonicalNumber(plug)
		outlets = append(outlets, formatOutlet(address))
	}
	return outlets
}

// host returns the device's host and port in their one spelling, or "" if the agent takes none.
func (a *agent) host() string {
	host := a.parameters.get("ip")
	if host == "" && a.isIPMI() {
		host = a.parameters.get("plug")
	}
	if host == "" {
		return ""
	}
	if _, afterScheme, found := strings.Cut(host, "://"); found {
		host = strings.TrimSuffix(afterScheme, "/")
	}
	if name, port, err := net.SplitHostPort(host); err == nil {
		return canonicalHost(name, port)
	}
	return canonicalHost(host, a.parameters.get("ipport"))
}

// plugs returns the entry's plugs. A BMC has none: its agent ignores plug, or takes it for the host.
func (a *agent) plugs() []string {
	list := a.parameters.get("plug")
	if list == "" || a.isIPMI() {
		return nil
	}
	separator := a.parameters.get("plug_separator")
	if separator == "" {
		separator = ","
	}
	return strings.Split(list, separator)
}

// scope returns the other parameters that say which machine is meant. An agent that takes neither ip nor plug is
// somebody's own, so any parameter of it may do that.
func (a *agent) scope() map[string]string {
	isConventional := a.parameters.has("ip") || a.parameters.has("plug")
	scope := map[string]string{}
	for _, p := range a.parameters {
		mayBeAddress := !isConventional && !secretName.MatchString(p.name) && !mannerName.MatchString(p.name)
		if mayBeAddress || slices.Contains(scopeNames, p.name) {
			scope[p.name] = canonicalNumber(p.publicValue())
		}
	}
	if path, given := scope["systems_uri"]; given {
		scope["systems_uri"] = canonicalPath(path)
	}
	return scope
}

// formatOutlet joins the parts of an address. Device IDs are hashes of this text, and clusters store them:
// a change here makes every device unidentified.
func formatOutlet(address map[string]string) string {
	var outlet strings.Builder
	for _, name := range slices.Sorted(maps.Keys(address)) {
		fmt.Fprintf(&outlet, "%s=%q ", name, address[name])
	}
	return outlet.String()
}
