package devices

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

// rereadPeriod is also how long the file must stay the same: half of one that is being written may lack a power feed.
const rereadPeriod = time.Second

var errRewired = errors.New("its entry in the device file has just changed")

// Switchboard carries out requests on the devices of the latest good file.
type Switchboard struct {
	path string
	file atomic.Pointer[File]
}

// Open reads the file for the first time.
func Open(path string) (*Switchboard, error) {
	file, err := Load(path)
	if err != nil {
		return nil, fmt.Errorf("invalid --fence-devices %q: %w", path, err)
	}
	s := &Switchboard{path: path}
	s.file.Store(file)
	return s, nil
}

// File returns the latest good one.
func (s *Switchboard) File() *File { return s.file.Load() }

// Follow delivers the wiring now and whenever it changes, until ctx ends. It polls,
// because a file may be rewritten, renamed over, or swapped by the kubelet's symlinks.
func (s *Switchboard) Follow(ctx context.Context, deliver func(power.Wiring)) {
	delivered := power.Wiring{ByNode: s.File().Wiring()}
	deliver(delivered)
	var previous, parsed [sha256.Size]byte
	wait.UntilWithContext(ctx, func(context.Context) {
		text, err := readUpTo(s.path, LargestFile)
		sum := sha256.Sum256(fmt.Append(text, err))
		// A bad file may only lack a password file, which can come without any change to it.
		if steady := sum == previous; !steady || sum == parsed && delivered.Err == nil {
			previous = sum
			return
		}
		parsed = sum
		wiring := power.Wiring{ByNode: delivered.ByNode, Err: err}
		if err == nil {
			var file *File
			if file, wiring.Err = parse(text, filepath.Dir(s.path)); wiring.Err == nil {
				s.file.Store(file)
				wiring.ByNode = file.Wiring()
			}
		}
		if fmt.Sprint(wiring.Err) != fmt.Sprint(delivered.Err) || !maps.EqualFunc(wiring.ByNode, delivered.ByNode, slices.Equal) {
			delivered = wiring
			deliver(wiring)
		}
	}, rereadPeriod)
}

// Ask asks all devices of a node at once, and returns one answer for each.
func (s *Switchboard) Ask(ctx context.Context, node string) []power.Answer {
	return AskAll(ctx, s.File().Of(node))
}

// Switch switches all devices of a node at once. It fails unless they are still the wanted ones.
// No request leaves unless allowed agrees at the last moment.
func (s *Switchboard) Switch(ctx context.Context, node string, wanted []power.Device, state power.State, allowed func() bool) error {
	devices := s.File().Of(node)
	if !slices.EqualFunc(devices, wanted, func(d *Device, wanted power.Device) bool { return d.ID == wanted.ID }) {
		return errRewired
	}
	var group errgroup.Group
	for _, d := range devices {
		group.Go(func() error {
			if err := d.Set(ctx, state, allowed); err != nil {
				return fmt.Errorf("%s: %w", d.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// AskAll asks some devices at once.
func AskAll(ctx context.Context, devices []*Device) []power.Answer {
	answers := make([]power.Answer, len(devices))
	var group sync.WaitGroup
	for i, d := range devices {
		group.Go(func() { answers[i] = d.Ask(ctx) })
	}
	group.Wait()
	return answers
}
