package devices

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
)

const (
	fileKind          = "FenceDevices"
	maxNodes          = 10_000
	maxDevicesPerNode = 8
)

// kinds has the function that reads each kind of device, by its key in an entry.
var kinds = map[string]func(settings value, files *sideFiles) (driver, error){
	"redfish": readRedfish,
	"ipmi":    readIPMI,
	"agent":   readAgent,
}

// inventory is what the text of a device file says. Whether the files that it names exist is not its concern.
type inventory struct {
	// devices has the entries that could be read, even those of a node that also has a mistake.
	devices map[string][]*Device
	// mistakes has the first mistake in the entries of each node.
	mistakes  map[string]error
	hosts     hostSource
	sideFiles *sideFiles
	lockouts  *lockouts
	// owners has the first entry that switches each outlet.
	owners map[outlet]owner
}

// owner is an entry, and the node that it is under.
type owner struct{ node, path string }

// parseInventory fails only for a mistake that concerns the whole file.
func parseInventory(text []byte, files *sideFiles, lockouts *lockouts) (*inventory, error) {
	fields, err := parseHead(text)
	if err != nil {
		return nil, err
	}
	nodes, err := fields["nodes"].pairs(maxNodes)
	if err != nil {
		return nil, err
	}
	hosts, err := readHostSource(fields["bareMetalHosts"], files)
	if err != nil {
		return nil, err
	}
	inv := &inventory{
		devices:   map[string][]*Device{},
		mistakes:  map[string]error{},
		hosts:     hosts,
		sideFiles: files,
		lockouts:  lockouts,
		owners:    map[outlet]owner{},
	}
	seen := map[string]bool{}
	for _, node := range nodes {
		name := node.key
		if !plainWord.MatchString(name) {
			name = fmt.Sprintf("(line %d)", node.node.Line)
		}
		entries := value{path: "nodes." + name, node: node.node}
		if !isObjectName(name) {
			inv.addMistake(name, entries.errorf("this is not the name of a node"))
		}
		if seen[name] {
			inv.addMistake(name, entries.errorf("the node is listed more than once"))
		}
		seen[name] = true
		inv.addNode(name, entries)
	}
	return inv, nil
}

// parseHead checks the head of the file, and returns its fields.
func parseHead(text []byte) (map[string]value, error) {
	root, err := parseDocument(text)
	if err != nil {
		return nil, err
	}
	fields, err := root.fields("apiVersion", "kind", "nodes", "bareMetalHosts")
	if err != nil {
		return nil, err
	}
	if err := expectText(fields["apiVersion"], api.Resource.GroupVersion().String()); err != nil {
		return nil, err
	}
	if err := expectText(fields["kind"], fileKind); err != nil {
		return nil, err
	}
	return fields, nil
}

func expectText(field value, want string) error {
	got, err := field.text()
	if err != nil || got != want {
		return field.errorf("want %s", want)
	}
	return nil
}

func (inv *inventory) addMistake(node string, err error) {
	if inv.mistakes[node] == nil {
		inv.mistakes[node] = err
	}
}

// addNode goes on after a bad entry, since a later one may be a device that another node has too.
func (inv *inventory) addNode(node string, list value) {
	entries, err := list.list()
	if err != nil {
		inv.addMistake(node, err)
		return
	}
	if len(entries) == 0 || len(entries) > maxDevicesPerNode {
		inv.addMistake(node, list.errorf("it has %d devices, want 1 to %d", len(entries), maxDevicesPerNode))
		return
	}
	for _, entry := range entries {
		device, err := inv.readEntry(entry)
		if err != nil {
			inv.addMistake(node, err)
			continue
		}
		inv.devices[node] = append(inv.devices[node], device)
		inv.claimOutlets(device, owner{node: node, path: entry.path})
	}
}

func (inv *inventory) readEntry(entry value) (*Device, error) {
	kindNames := slices.Sorted(maps.Keys(kinds))
	fields, err := entry.fields(append(slices.Clone(kindNames), "trustOff")...)
	if err != nil {
		return nil, err
	}
	given := slices.DeleteFunc(slices.Clone(kindNames), func(kind string) bool { return fields[kind].isNull() })
	if len(given) != 1 {
		return nil, entry.errorf("want exactly one of %s", strings.Join(kindNames, ", "))
	}
	kind := given[0]
	driver, err := kinds[kind](fields[kind], inv.sideFiles)
	if err != nil {
		return nil, err
	}
	if err := readOuterTrustOff(fields["trustOff"], driver); err != nil {
		return nil, err
	}
	return newDevice(driver, inv.lockouts), nil
}

// claimOutlets faults both nodes if two entries share an outlet, since we cannot tell which of them is right.
func (inv *inventory) claimOutlets(device *Device, claimant owner) {
	for _, outlet := range device.address.outlets() {
		first, taken := inv.owners[outlet]
		if !taken {
			inv.owners[outlet] = claimant
			continue
		}
		err := fmt.Errorf("%s and %s are the same device", first.path, claimant.path)
		inv.addMistake(first.node, err)
		inv.addMistake(claimant.node, err)
	}
}
