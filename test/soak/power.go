package main

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// longestOff is how long a machine stays off before the soak switches it on, if no manager does.
const longestOff = 25 * time.Second

// machines is the power of the mortal nodes. Each has a BMC, but only the pools metal and repair use it.
type machines struct {
	bmc *bmc.Service

	mu       sync.Mutex
	offSince map[string]time.Time
}

// startMachines serves the BMCs until ctx ends, and returns the path of their device file.
func (s *soak) startMachines(ctx context.Context) (string, error) {
	service, err := bmc.Start(s.dir)
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, service.Stop)
	s.machines.bmc = service

	devices := map[string][]string{}
	for _, node := range s.mortalNodes() {
		devices[node] = []string{service.Entry(node)}
		service.Set(node, func(system *bmc.System) {
			system.UUID = objects.SystemUUID(node)
			system.OnReset = func(on bool) { s.switchedByManager(node, on) }
		})
	}
	go wait.Until(s.powerOnForgottenMachines, time.Second, ctx.Done())
	path := filepath.Join(s.dir, "devices.yaml")
	return path, bmc.WriteFile(path, devices)
}

// switchedByManager has the observer judge a request to a BMC, and then carries it out.
func (s *soak) switchedByManager(node string, on bool) {
	s.journal.Printf("RESET of %s by a manager: on=%t", node, on)
	s.observer.Switched(node, on, time.Now())
	if on {
		s.powerOn(node)
	} else {
		s.powerOff(node)
	}
}

// powerOff stops a kubelet before its BMC says Off, so that the BMC never seems to be miswired.
func (s *soak) powerOff(node string) {
	s.machines.mu.Lock()
	defer s.machines.mu.Unlock()
	if _, off := s.machines.offSince[node]; off {
		return
	}
	s.machines.offSince[node] = time.Now()
	s.silence(node)
	s.observer.Power(node, false, time.Now())
	s.machines.bmc.SetPower(node, bmc.Off)
}

// powerOn starts a kubelet once its BMC says On.
func (s *soak) powerOn(node string) {
	s.machines.mu.Lock()
	defer s.machines.mu.Unlock()
	if _, off := s.machines.offSince[node]; !off {
		return
	}
	delete(s.machines.offSince, node)
	s.machines.bmc.SetPower(node, bmc.On)
	s.observer.Power(node, true, time.Now())
	s.boot(node)
}

func (s *soak) powerOnForgottenMachines() {
	s.machines.mu.Lock()
	offSince := maps.Clone(s.machines.offSince)
	s.machines.mu.Unlock()
	for node, since := range offSince {
		if time.Since(since) > longestOff {
			s.powerOn(node)
		}
	}
}

// cutPower has some machines come back by themselves, at any step of their release.
func (s *soak) cutPower(ctx context.Context, d dice) error {
	fenced := s.someWith(d, pool("metal"), d.between(1, 2))
	unfenced := s.someWith(d, pool("plain"), 1)
	nodes := slices.Concat(fenced, unfenced)
	length := d.seconds(1, 14)
	s.logFault("power cut", "%v for %v", nodes, length)

	for _, node := range nodes {
		s.powerOff(node)
	}
	if err := sleep(ctx, length); err != nil {
		return err
	}
	for _, node := range nodes {
		s.powerOn(node)
	}
	return nil
}

// hangMachine keeps a machine silent and switched on for long enough to outlast the holds that other faults cause.
func (s *soak) hangMachine(ctx context.Context, d dice) error {
	nodes := s.someWith(d, pool("metal"), 1)
	length := min(d.seconds(15, 60), s.duration/2)
	s.logFault("machine hangs", "%v for %v", nodes, length)
	return s.silenceFor(ctx, length, nodes)
}

// spoilDevices makes some BMCs go dark, or accept a power-off and do nothing.
func (s *soak) spoilDevices(ctx context.Context, d dice) error {
	nodes := s.someWith(d, pool("metal"), 3)
	length := d.seconds(3, 15)
	dark := d.oneIn(2)
	s.logFault("bad devices", "%v for %v; dark=%t, else deaf", nodes, length, dark)

	s.changeDevices(nodes, func(system *bmc.System) {
		system.Dark = dark
		system.Deaf = !dark
	})
	if err := sleep(ctx, length); err != nil {
		return err
	}
	s.changeDevices(nodes, func(system *bmc.System) {
		system.Dark = false
		system.Deaf = false
	})
	return nil
}

func (s *soak) changeDevices(nodes []string, change func(*bmc.System)) {
	for _, node := range nodes {
		s.machines.bmc.Set(node, change)
	}
}
