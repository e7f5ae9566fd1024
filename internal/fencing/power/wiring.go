package power

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// A Node names its BareMetalHost by the providerID metal3://NAMESPACE/HOST/MACHINE, or by a label with the host's UID.
const (
	providerPrefix = "metal3://"
	hostUIDLabel   = "metal3.io/uuid"
)

// Wiring says which devices each node has, by the latest look at the device file.
type Wiring struct {
	// ByNode has the nodes whose entries are all good.
	ByNode map[string][]Device
	// BadEntries says what is wrong with the entries of each other node.
	BadEntries map[string]string
	// Err says why the whole file is unusable. The other fields then come from the last good file, if there was one.
	Err error

	// Hosts serve the nodes that the file does not list. It is nil unless the file asks for them.
	Hosts *Hosts
}

// Hosts is Metal3's BareMetalHosts.
type Hosts struct {
	Namespace string
	// ByName is by NAMESPACE/NAME.
	ByName map[string]Host
	names  map[types.UID]string
	// held has the hosts with our annotation, by their HeldDevice.
	held map[string]string
	// Err says that the latest read failed. The hosts then come from the last good one, if there was one.
	Err error
}

// Host is a BareMetalHost.
type Host struct {
	// Name is NAMESPACE/NAME.
	Name string
	UID  types.UID
	// Consumer names the machine to which Metal3 has given the host, if it has.
	Consumer string
	// Device is its BMC, unless Problem says why that cannot be used.
	Device  Device
	Problem string
	// Held says that the host has our annotation, for which Metal3 keeps it off.
	Held bool
	// HeldDevice is then the ID of the device for its BMC, which may be one that the file lists.
	HeldDevice string
}

// NewHosts indexes some hosts.
func NewHosts(namespace string, all []Host, err error) *Hosts {
	hosts := &Hosts{Namespace: namespace, ByName: map[string]Host{}, names: map[types.UID]string{}, Err: err}
	hosts.held = map[string]string{}
	for _, host := range all {
		hosts.ByName[host.Name] = host
		hosts.names[host.UID] = host.Name
		if host.Held {
			hosts.held[host.HeldDevice] = host.Name
		}
	}
	return hosts
}

// HeldHost names the host that has a device as its BMC, if that host has our annotation.
func (w Wiring) HeldHost(device Device) string {
	if w.Hosts == nil {
		return ""
	}
	return w.Hosts.held[device.ID]
}

// HostsErr says why the hosts cannot be read. It is nil if they can, or if the file asks for none.
func (w Wiring) HostsErr() error {
	if w.Hosts == nil {
		return nil
	}
	return w.Hosts.Err
}

// Of returns a node's devices. If it has none because something is wrong, problem says what.
func (w Wiring) Of(node *kube.Node) (devices []Device, problem string) {
	if problem, bad := w.BadEntries[node.Name]; bad {
		return nil, "its entry in the device file is bad: " + problem
	}
	if devices, listed := w.ByNode[node.Name]; listed || w.Hosts == nil {
		return devices, ""
	}
	return w.Hosts.claimedBy(node)
}

func (h *Hosts) claimedBy(node *kube.Node) (devices []Device, problem string) {
	name, machine := h.claimOf(node)
	host, exists := h.ByName[name]
	switch {
	case !exists && h.Err != nil && NamesHost(node):
		return nil, h.Err.Error()
	case !exists:
		return nil, ""
	case host.Problem != "":
		return nil, fmt.Sprintf("its BareMetalHost %s is unusable: %s", name, host.Problem)
	case machine != "" && host.Consumer == "":
		return nil, fmt.Sprintf("its BareMetalHost %s is no longer given to any machine", name)
	case machine != "" && machine != host.Consumer:
		// A Node that was left behind still has the UUID of a machine that now serves another.
		return nil, fmt.Sprintf("its BareMetalHost %s has been given to another machine", name)
	}
	return []Device{host.Device}, ""
}

// NamesHost reports whether a node says that it has a BareMetalHost.
func NamesHost(node *kube.Node) bool {
	return strings.HasPrefix(node.ProviderID, providerPrefix) || node.Labels.Set().Has(hostUIDLabel)
}

// claimOf returns the host that a node says is its own, and the machine if it names that too.
func (h *Hosts) claimOf(node *kube.Node) (host, machine string) {
	path, isMetal3 := strings.CutPrefix(node.ProviderID, providerPrefix)
	parts := strings.Split(path, "/")
	if isMetal3 && len(parts) == 3 {
		return parts[0] + "/" + parts[1], parts[2]
	}
	return h.names[types.UID(node.Labels.Set()[hostUIDLabel])], ""
}
