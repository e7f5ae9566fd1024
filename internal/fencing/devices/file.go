package devices

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

// LargestFile is the limit on a device file's size. It has room for 5,000 nodes with two devices each.
const LargestFile = 2 << 20

// File is a device file at one moment: the nodes that can be fenced, and what is wrong with the others.
// A node with one bad entry has no devices at all, since its other feeds alone would prove nothing.
type File struct {
	// badSideFiles has the nodes whose entries are bad only for a file that they name.
	badSideFiles []string

	lockouts   *lockouts
	byNode     map[string][]*Device
	badEntries map[string]string
	// hosts is nil unless the file asks for BareMetalHosts. hostDevices has those that nodes may claim, by ID.
	hosts       *power.Hosts
	hostDevices map[string]*Device
}

// Load reads a device file and its hosts once. It fails only if the whole file is unusable: see also Wiring.
func Load(ctx context.Context, path string, cluster Cluster) (*File, error) {
	board := Open(path, cluster)
	if board.err != nil {
		return nil, board.err
	}
	board.pollHosts(ctx)
	board.publish()
	return board.File(), nil
}

// ReadWiring is Load without a cluster, and so without any host.
func ReadWiring(path string) (power.Wiring, error) {
	board := Open(path, nil)
	return board.File().Wiring(), board.err
}

// newFile sorts the nodes into good and bad, by the latest check of the side files.
func newFile(inv *inventory, hosts hostList) *File {
	file := &File{byNode: map[string][]*Device{}, badEntries: map[string]string{}}
	file.lockouts = inv.lockouts
	for node, mistake := range inv.mistakes {
		file.badEntries[node] = tidyMessage(mistake.Error())
	}
	for node, devices := range inv.devices {
		if inv.mistakes[node] != nil {
			continue
		}
		if err := firstSideFileError(devices); err != nil {
			file.badEntries[node] = tidyMessage(err.Error())
			file.badSideFiles = append(file.badSideFiles, node)
			continue
		}
		file.byNode[node] = devices
	}
	if inv.hosts.namespace != "" {
		file.addHosts(inv, hosts)
	}
	return file
}

func (f *File) addHosts(inv *inventory, list hostList) {
	hosts := newHostDevices(inv, list.items)
	manageListed(f.byNode, hosts, inv)
	f.hostDevices = map[string]*Device{}
	var described []power.Host
	for _, host := range hosts {
		described = append(described, host.describe())
		if host.problem == nil {
			f.hostDevices[host.device.ID] = host.device
		}
	}
	f.hosts = power.NewHosts(inv.hosts.namespace, described, list.err)
}

func firstSideFileError(devices []*Device) error {
	for _, device := range devices {
		for _, reference := range device.driver.references() {
			if err := reference.lastError(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Of returns the devices that the file lists for a node, or none if it has a bad entry.
func (f *File) Of(node string) []*Device { return f.byNode[node] }

// Find returns the wanted devices, or none unless they are still all that the node has, or a host's BMC.
func (f *File) Find(node string, wanted []power.Device) []*Device {
	devices := f.byNode[node]
	if len(devices) == 0 && len(wanted) == 1 && f.hostDevices[wanted[0].ID] != nil {
		return []*Device{f.hostDevices[wanted[0].ID]}
	}
	sameID := func(device *Device, wanted power.Device) bool { return device.ID == wanted.ID }
	if !slices.EqualFunc(devices, wanted, sameID) {
		return nil
	}
	return devices
}

// Wiring returns the devices of each node and host, and what is wrong with those that have none.
func (f *File) Wiring() power.Wiring {
	byNode := make(map[string][]power.Device, len(f.byNode))
	for node, devices := range f.byNode {
		for _, device := range devices {
			byNode[node] = append(byNode[node], device.Device)
		}
	}
	return power.Wiring{ByNode: byNode, BadEntries: f.BadEntries(), Hosts: f.hosts}
}

// BadEntries says, in one short line each, what is wrong with the entries of each node that has a bad one.
func (f *File) BadEntries() map[string]string { return maps.Clone(f.badEntries) }

// HasBadSideFile reports whether a node's entry is bad only for a file that it names, such as a password's.
func (f *File) HasBadSideFile(node string) bool { return slices.Contains(f.badSideFiles, node) }

// readUpTo reads a regular file of at most limit bytes. Opening anything else, such as a pipe, could block for ever.
func readUpTo(path string, limit int64) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(text)) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d KiB", path, limit>>10)
	}
	return text, nil
}
