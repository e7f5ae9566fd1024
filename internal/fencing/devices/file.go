// Package devices reads the device file, and talks to the fence devices that it names.
// Addresses, commands and passwords come from that file alone, and never leave this package.
package devices

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

const (
	// LargestFile has room for 5,000 nodes with two devices each.
	LargestFile = 2 << 20
	mostPerNode = 8
	fileKind    = "FenceDevices"
)

// File is a device file that has been found good.
type File struct{ byNode map[string][]*Device }

// fenceDevices is the file's format. Each value is read as text, so that a plug 010 stays 010.
type fenceDevices struct {
	APIVersion string             `yaml:"apiVersion"`
	Kind       string             `yaml:"kind"`
	Nodes      map[string]entries `yaml:"nodes"`
}

// entries keeps the decoder's error, which would otherwise name a line but no node.
type entries struct {
	list []*entry
	err  error
}

func (e *entries) UnmarshalYAML(decode func(any) error) error {
	e.err = decode(&e.list)
	return nil
}

type entry struct {
	Redfish *redfish `yaml:"redfish"`
	Agent   *agent   `yaml:"agent"`
}

// Load reads a file. An error names the field and the node.
func Load(path string) (*File, error) {
	text, err := readUpTo(path, LargestFile)
	if err != nil {
		return nil, err
	}
	return parse(text, filepath.Dir(path))
}

func readUpTo(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(text)) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d KiB", path, limit>>10)
	}
	return text, err
}

// parse takes the paths in a file to start from its folder.
func parse(text []byte, folder string) (*File, error) {
	var format fenceDevices
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&format); err != nil && !errors.Is(err, io.EOF) {
		return nil, withoutValues(err)
	}
	for {
		var more *fenceDevices
		if err := decoder.Decode(&more); errors.Is(err, io.EOF) {
			break
		} else if err != nil || more != nil {
			return nil, errors.New("it has a second YAML document: put all nodes into one")
		}
	}
	if want := api.Resource.GroupVersion().String(); format.APIVersion != want || format.Kind != fileKind {
		return nil, fmt.Errorf("apiVersion and kind are %.80q and %.80q, want %s and %s", format.APIVersion, format.Kind, want, fileKind)
	}
	file, owners := &File{byNode: map[string][]*Device{}}, map[string]string{}
	for _, node := range slices.Sorted(maps.Keys(format.Nodes)) {
		switch e := format.Nodes[node]; {
		case len(validation.IsDNS1123Subdomain(node)) > 0:
			return nil, fmt.Errorf("nodes has the key %.80q, which is not the name of a node", node)
		case e.err != nil:
			return nil, fmt.Errorf("nodes.%s: %w", node, withoutValues(e.err))
		case len(e.list) == 0 || len(e.list) > mostPerNode:
			return nil, fmt.Errorf("nodes.%s has %d devices, want 1 to %d", node, len(e.list), mostPerNode)
		}
		for i, e := range format.Nodes[node].list {
			field := fmt.Sprintf("nodes.%s[%d]", node, i)
			d, err := e.device(folder)
			if err != nil {
				return nil, fmt.Errorf("%s%w", field, err)
			}
			for _, outlet := range d.outlets() {
				if other, taken := owners[outlet]; taken {
					return nil, fmt.Errorf("%s and %s are the same device", other, field)
				}
				owners[outlet] = field
			}
			file.byNode[node] = append(file.byNode[node], d)
		}
	}
	return file, nil
}

// device returns an error that continues the path of the entry.
func (e *entry) device(folder string) (*Device, error) {
	var d Device
	switch {
	case e == nil || (e.Redfish == nil) == (e.Agent == nil):
		return nil, errors.New(": want either redfish or agent")
	case e.Redfish != nil:
		d.driver = e.Redfish
	default:
		d.driver = e.Agent
	}
	// The hash is of the entry as written, so that it does not depend on where the file is mounted.
	d.ID = fmt.Sprintf("%.8x", sha256.Sum256([]byte(d.fingerprint())))
	if err := d.prepare(folder); err != nil {
		return nil, err
	}
	d.Name = d.name()
	return &d, nil
}

var (
	quotedValue = regexp.MustCompile("(?s: `.*?`)|\\b(anchor) '.*'")
	// oddField is one that is no plain word, such as a name and a value with no space between them.
	oddField = regexp.MustCompile(`field (\w*)[^\w ].* not found`)
)

// withoutValues drops what the decoder quotes of a misplaced value, which may be a password.
func withoutValues(err error) error {
	text := oddField.ReplaceAllString(quotedValue.ReplaceAllString(err.Error(), "$1"), "field $1... not found")
	return errors.New(strings.Join(strings.Fields(text), " "))
}

// Of returns a node's devices.
func (f *File) Of(node string) []*Device { return f.byNode[node] }

// Wiring returns all that the engine may know of the file.
func (f *File) Wiring() map[string][]power.Device {
	wiring := make(map[string][]power.Device, len(f.byNode))
	for node, devices := range f.byNode {
		for _, d := range devices {
			wiring[node] = append(wiring[node], d.Device)
		}
	}
	return wiring
}
