package devices

import (
	"net"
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
	// mannerWords are in the names of parameters that say how to reach a device, or that only Pacemaker reads.
	mannerWords = []string{
		"user", "timeout", "delay", "wait", "sleep", "retr", "verbose", "debug", "quiet",
		"cipher", "ssl", "tls", "cacert", "identity", "pcmk_", "nodename",
	}
)

func (a *agent) address() address {
	parts := a.scope()
	if host := a.host(); host != "" {
		// Two agents for one host are still one device.
		parts["ip"] = host
	} else {
		parts["command"] = a.command
	}
	return newAddress(parts, a.plugs())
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
	var plugs []string
	// One more than the limit shows that the list is over it.
	for _, plug := range strings.SplitN(list, separator, maxPlugs+1) {
		plugs = append(plugs, canonicalNumber(plug))
	}
	return plugs
}

// scope returns the other parameters that say which machine is meant. An agent that takes neither ip nor plug is
// somebody's own, so any parameter of it may do that.
func (a *agent) scope() map[string]string {
	isConventional := a.parameters.has("ip") || a.parameters.has("plug")
	scope := map[string]string{}
	for _, p := range a.parameters {
		mayBeAddress := !isConventional && !p.isSecret() && !p.nameHasAny(mannerWords)
		if mayBeAddress || slices.Contains(scopeNames, p.name) {
			scope[p.name] = canonicalNumber(p.publicValue())
		}
	}
	if path, given := scope["systems_uri"]; given {
		scope["systems_uri"] = canonicalPath(path)
	}
	return scope
}
