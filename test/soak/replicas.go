package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// replica is one manager behind its own proxy. It is restarted whenever it exits, as a static pod is.
type replica struct {
	proxy   *proxy.Proxy
	args    []string
	current atomic.Pointer[process.Process]
	// killed and stopped are the last processes that the soak gave SIGKILL and SIGTERM.
	killed, stopped atomic.Pointer[process.Process]
}

// startReplicas runs two managers with the shipped RBAC and arguments.
func (s *soak) startReplicas(ctx context.Context, background *errgroup.Group) error {
	identity, err := harness.InstallRBAC(ctx, s.cp)
	if err != nil {
		return err
	}
	deviceFile, err := s.startMachines(ctx)
	if err != nil {
		return err
	}
	for range 2 {
		r, err := s.newReplica(ctx, identity, deviceFile)
		if err != nil {
			return err
		}
		s.replicas = append(s.replicas, r)
		background.Go(func() error { return s.supervise(ctx, r) })
	}
	return nil
}

// newReplica starts a replica's proxy, which serves until ctx ends.
func (s *soak) newReplica(ctx context.Context, identity *rest.Config, deviceFile string) (*replica, error) {
	front, err := proxy.Start(s.cp.CA, identity)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, front.Stop)
	kubeconfig, err := s.cp.Kubeconfig(front.Config)
	if err != nil {
		return nil, err
	}
	shipped, err := harness.ShippedArgs(kubeconfig)
	if err != nil {
		return nil, err
	}
	args := slices.Concat(shipped, managerFlags, []string{"--fence-devices=" + deviceFile})
	return &replica{proxy: front, args: args}, nil
}

// supervise keeps a replica running until ctx ends. It fails if a manager exits without a good reason.
func (s *soak) supervise(ctx context.Context, r *replica) error {
	for ctx.Err() == nil {
		s.observer.ManagerStarting(time.Now())
		manager, err := s.binary.Start(s.dir, r.args...)
		if err != nil {
			return err
		}
		r.current.Store(manager)
		s.journal.Printf("MANAGER %d started with log %s", manager.PID(), manager.LogPath())

		code, err := manager.Wait(ctx)
		if err != nil {
			manager.Kill() // The run is over.
			return nil
		}
		s.journal.Printf("MANAGER %d exited with %d", manager.PID(), code)
		if !r.exitWasExpected(manager, code) {
			return fmt.Errorf("a manager exited with %d:\n%s", code, manager.Tail(40))
		}
		_ = sleep(ctx, time.Second) // The loop notices if ctx has ended.
	}
	return nil
}

// exitWasExpected is true after a signal from the soak, and after the loss of the leader's Lease.
func (r *replica) exitWasExpected(manager *process.Process, code int) bool {
	killed := r.killed.Load() == manager
	stoppedCleanly := r.stopped.Load() == manager && code == 0
	lostLease := code == 1 && strings.Contains(manager.Logs(), harness.LogLostLease)
	return killed || stoppedCleanly || lostLease
}
