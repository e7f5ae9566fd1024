package main

import (
	"context"
	"maps"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// longestOff is how long a machine that a manager has switched off waits for the soak to switch it on, if no manager does.
const longestOff = 25 * time.Second

// machines is the power of all nodes. Each has a device, but only the pool "metal" has fencing.
type machines struct {
	*bmc.Service
	mu  sync.Mutex
	off map[string]time.Time
}

// startMachines returns the flag that names the device file.
func (s *soak) startMachines(ctx context.Context) (flag string, err error) {
	if s.machines.Service, err = bmc.Start(s.dir); err != nil {
		return "", err
	}
	context.AfterFunc(ctx, s.machines.Stop)
	s.machines.off = map[string]time.Time{}
	entries := map[string][]string{}
	for _, node := range s.mortalNodes() {
		entries[node] = []string{s.machines.Entry(node)}
		s.machines.Set(node, func(system *bmc.System) {
			system.UUID, system.OnReset = objects.SystemUUID(node), func(on bool) {
				s.journal.Printf("RESET of %s by a manager: on=%t", node, on)
				s.observer.Switched(node, on, time.Now())
				s.setPower(node, on)
			}
		})
	}
	go wait.Until(s.switchOnTheForgotten, time.Second, ctx.Done())
	path := filepath.Join(s.dir, "devices.yaml")
	return "--fence-devices=" + path, bmc.WriteFile(path, entries)
}

// setPower stops a kubelet before its device says Off, and starts it once that says On.
func (s *soak) setPower(node string, on bool) {
	s.machines.mu.Lock()
	defer s.machines.mu.Unlock()
	switch _, off := s.machines.off[node]; {
	case on && off:
		delete(s.machines.off, node)
		s.machines.SetPower(node, bmc.On)
		s.observer.Power(node, true, time.Now())
		s.resume([]string{node})
	case !on && !off:
		s.machines.off[node] = time.Now()
		s.silence([]string{node})
		s.observer.Power(node, false, time.Now())
		s.machines.SetPower(node, bmc.Off)
	}
}

func (s *soak) switchOnTheForgotten() {
	s.machines.mu.Lock()
	off := maps.Clone(s.machines.off)
	s.machines.mu.Unlock()
	for node, since := range off {
		if time.Since(since) > longestOff {
			s.setPower(node, true)
		}
	}
}

// cutPower has some machines come back by themselves, at any step of their release.
func (s *soak) cutPower(ctx context.Context, d dice) error {
	nodes, length := append(s.someWith(d, pool("metal"), 1+d.IntN(2)), s.someWith(d, pool("plain"), 1)...), d.seconds(1, 14)
	s.fault("power cut", "%v for %v", nodes, length)
	set := func(on bool) func([]string) {
		return func(nodes []string) {
			for _, node := range nodes {
				s.setPower(node, on)
			}
		}
	}
	return during(ctx, length, nodes, set(false), set(true))
}

// hangMachine keeps a machine silent and switched on for long enough to outlast the holds that other faults cause.
func (s *soak) hangMachine(ctx context.Context, d dice) error {
	nodes, length := s.someWith(d, pool("metal"), 1), min(d.seconds(15, 60), s.duration/2)
	s.fault("machine hangs", "%v for %v", nodes, length)
	return during(ctx, length, nodes, s.silence, s.resume)
}

// spoilDevices makes some go dark, or accept a power-off and do nothing.
func (s *soak) spoilDevices(ctx context.Context, d dice) error {
	nodes, length, dark := s.someWith(d, pool("metal"), 3), d.seconds(3, 15), d.IntN(2) == 0
	s.fault("bad devices", "%v for %v; dark=%t, else deaf", nodes, length, dark)
	set := func(bad bool) func([]string) {
		return func(nodes []string) {
			for _, node := range nodes {
				s.machines.Set(node, func(system *bmc.System) { system.Dark, system.Deaf = bad && dark, bad && !dark })
			}
		}
	}
	return during(ctx, length, nodes, set(true), set(false))
}
