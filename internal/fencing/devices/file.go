package devices

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

// LargestFile is the limit on a device file's size. It has room for 5,000 nodes with two devices each.
const LargestFile = 2 << 20

// File is a device file at one moment: the nodes that can be fenced, and what is wrong with the others.
// A node with one bad entry has no devices at all, since its other feeds alone would prove nothing.
type File struct {
	lockouts   *lockouts
	byNode     map[string][]*Device
	badEntries map[string]string
}

// Load reads a device file once. It fails only if the whole file is unusable: see also BadEntries.
func Load(path string) (*File, error) {
	text, err := readUpTo(path, LargestFile)
	if err != nil {
		return nil, err
	}
	inv, err := parseInventory(text, filepath.Dir(path), newLockouts())
	if err != nil {
		return nil, errors.New(tidyMessage(err.Error()))
	}
	return newFile(inv), nil
}

// newFile sorts the nodes into good and bad, by the latest check of the side files.
func newFile(inv *inventory) *File {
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
			continue
		}
		file.byNode[node] = devices
	}
	return file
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

// Of returns a node's devices, or none if it has a bad entry.
func (f *File) Of(node string) []*Device { return f.byNode[node] }

// Wiring returns the devices of each node whose entries are all good.
func (f *File) Wiring() map[string][]power.Device {
	wiring := make(map[string][]power.Device, len(f.byNode))
	for node, devices := range f.byNode {
		for _, device := range devices {
			wiring[node] = append(wiring[node], device.Device)
		}
	}
	return wiring
}

// BadEntries says, in one short line each, what is wrong with the entries of the other nodes.
func (f *File) BadEntries() map[string]string { return maps.Clone(f.badEntries) }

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
