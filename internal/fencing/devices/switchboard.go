package devices

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

// pollPeriod is also how long the file must stay the same: half of one that is being written may lack a power feed.
const pollPeriod = time.Second

var errRewired = errors.New("its entry in the device file, or its BareMetalHost, has changed")

// Switchboard carries out requests on the devices of the latest good file.
type Switchboard struct {
	path     string
	cluster  Cluster
	lockouts *lockouts
	file     atomic.Pointer[File]

	// Only Open and Follow use the rest.

	secrets *secrets
	hosts   hostList
	// lastRead is what the latest poll found, and lastParsed what inventory and err come from.
	lastRead   fileContent
	lastParsed fileContent
	// inventory is that of the last good file, if there was one.
	inventory *inventory
	// err says why the file is unusable now.
	err error
}

// fileContent is the result of one read of the device file.
type fileContent struct {
	text []byte
	err  error
}

func (c fileContent) equal(other fileContent) bool {
	return bytes.Equal(c.text, other.text) && sameError(c.err, other.err)
}

// Open reads the file for the first time, and makes no request. Nothing about the device file may stop the
// manager, so Follow tells what is wrong with it.
func Open(path string, cluster Cluster) *Switchboard {
	s := &Switchboard{path: path, cluster: cluster, lockouts: newLockouts(), secrets: newSecrets(cluster)}
	s.file.Store(&File{})
	s.lastRead = s.read()
	s.parse(s.lastRead)
	s.publish()
	return s
}

// File returns the latest good file, or an empty one if there has been none.
func (s *Switchboard) File() *File { return s.file.Load() }

// Follow delivers the wiring now and whenever it changes, until ctx ends. Only one Follow may run at a time.
// It polls, because a file may be rewritten, renamed over, or swapped by the kubelet's symlinks.
func (s *Switchboard) Follow(ctx context.Context, deliver func(power.Wiring)) {
	s.poll(ctx)
	delivered := s.wiring()
	deliver(delivered)
	ticker := time.NewTicker(pollPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		mayHaveChanged := s.poll(ctx)
		if !mayHaveChanged {
			continue
		}
		if wiring := s.wiring(); !sameWiring(wiring, delivered) {
			delivered = wiring
			deliver(wiring)
		}
	}
}

// poll looks at all that the devices come from, and reports whether it found anything new.
func (s *Switchboard) poll(ctx context.Context) bool {
	filesChanged := s.pollFiles()
	hostsChanged := s.pollHosts(ctx)
	changed := filesChanged || hostsChanged
	if changed {
		s.publish()
	}
	return changed
}

func (s *Switchboard) pollFiles() bool {
	content := s.read()
	settled := content.equal(s.lastRead)
	s.lastRead = content
	if settled && !content.equal(s.lastParsed) {
		s.parse(content)
		return true
	}
	return s.inventory != nil && s.inventory.sideFiles.recheck()
}

func (s *Switchboard) pollHosts(ctx context.Context) bool {
	return s.inventory != nil && s.hosts.refresh(ctx, s.cluster, s.inventory.hosts.hostQuery)
}

// publish puts what has been read in force.
func (s *Switchboard) publish() {
	if s.inventory != nil {
		s.file.Store(newFile(s.inventory, s.hosts))
	}
}

func (s *Switchboard) read() fileContent {
	text, err := readUpTo(s.path, LargestFile)
	return fileContent{text: text, err: err}
}

// parse takes in a new version of the file. If it is wholly bad, the last good one stands.
func (s *Switchboard) parse(content fileContent) {
	s.lastParsed = content
	if content.err != nil {
		s.err = content.err
		return
	}
	files := newSideFiles(filepath.Dir(s.path), s.secrets)
	inv, err := parseInventory(content.text, files, s.lockouts)
	if err != nil {
		s.err = errors.New(tidyMessage(err.Error()))
		return
	}
	s.err = nil
	s.inventory = inv
}

func (s *Switchboard) wiring() power.Wiring {
	wiring := s.File().Wiring()
	wiring.Err = s.err
	return wiring
}

func sameWiring(a, b power.Wiring) bool {
	return sameError(a.Err, b.Err) &&
		maps.Equal(a.BadEntries, b.BadEntries) &&
		maps.EqualFunc(a.ByNode, b.ByNode, slices.Equal) &&
		sameHosts(a.Hosts, b.Hosts)
}

func sameHosts(a, b *power.Hosts) bool {
	if a == nil || b == nil {
		return a == b
	}
	return sameError(a.Err, b.Err) && maps.Equal(a.ByName, b.ByName)
}

// Ask asks all devices of a node at once. It returns no answer unless they are still the wanted ones.
func (s *Switchboard) Ask(ctx context.Context, node string, wanted []power.Device) []power.Answer {
	return AskAll(ctx, s.File().Find(node, wanted))
}

// Switch switches all devices of a node at once. It fails unless they are still the wanted ones.
// No request leaves unless allowed agrees at the last moment.
func (s *Switchboard) Switch(
	ctx context.Context, node string, wanted []power.Device, state power.State, allowed func() bool,
) error {
	devices := s.File().Find(node, wanted)
	if len(devices) == 0 {
		return errRewired
	}
	if state == power.Shutdown {
		return shutDown(ctx, devices, allowed)
	}
	var group errgroup.Group
	for _, device := range devices {
		group.Go(func() error {
			if err := device.Set(ctx, state, allowed); err != nil {
				return fmt.Errorf("%s: %w", device.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// shutDown uses the first device that offers a shutdown, since a machine has one operating system to tell.
func shutDown(ctx context.Context, devices []*Device, allowed func() bool) error {
	for _, device := range devices {
		err := device.Set(ctx, power.Shutdown, allowed)
		if err == nil {
			return nil
		}
		if !errors.Is(err, power.ErrNoOrderlyShutdown) {
			return fmt.Errorf("%s: %w", device.Name, err)
		}
	}
	return power.ErrNoOrderlyShutdown
}

// AskAll asks some devices at once, and returns their answers in the same order.
func AskAll(ctx context.Context, devices []*Device) []power.Answer {
	answers := make([]power.Answer, len(devices))
	var group sync.WaitGroup
	for i, device := range devices {
		group.Go(func() { answers[i] = device.Ask(ctx) })
	}
	group.Wait()
	return answers
}
