package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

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
	if s.adminKubeconfig, err = s.cp.Kubeconfig(s.cp.Config); err != nil {
		return err
	}
	devices, err := s.startMachines(ctx)
	if err != nil {
		return err
	}
	for range 2 {
		r := &replica{}
		if r.proxy, err = proxy.Start(s.cp.CA, identity); err != nil {
			return err
		}
		context.AfterFunc(ctx, r.proxy.Stop)
		kubeconfig, err := s.cp.Kubeconfig(r.proxy.Config)
		if err != nil {
			return err
		}
		shipped, err := harness.ShippedArgs(kubeconfig)
		if err != nil {
			return err
		}
		r.args = slices.Concat(shipped, managerFlags, []string{devices})
		s.replicas = append(s.replicas, r)
		background.Go(func() error { return s.supervise(ctx, r) })
	}
	return nil
}

// supervise fails if a manager exits for any reason but a signal from the soak or a lost Lease.
func (s *soak) supervise(ctx context.Context, r *replica) error {
	for {
		s.observer.ManagerStarting(time.Now())
		manager, err := s.binary.Start(s.dir, r.args...)
		if err != nil {
			return err
		}
		r.current.Store(manager)
		s.journal.Printf("MANAGER %d started with log %s", manager.PID(), manager.LogPath())
		code, err := manager.Wait(ctx)
		if err != nil {
			manager.Kill()
			return nil
		}
		s.journal.Printf("MANAGER %d exited with %d", manager.PID(), code)
		switch {
		case r.killed.Load() == manager:
		case r.stopped.Load() == manager && code == 0:
		case code == 1 && strings.Contains(manager.Logs(), harness.LogLostLease):
		default:
			return fmt.Errorf("a manager exited with %d:\n%s", code, manager.Tail(40))
		}
		if sleep(ctx, time.Second) != nil {
			return nil
		}
	}
}

// withLeader waits until a replica leads, and applies a fault to it.
func (s *soak) withLeader(ctx context.Context, kind string, apply func(*replica, *process.Process) error) error {
	var chosen *replica
	var leader *process.Process
	if err := persist(ctx, func() error {
		for _, chosen = range s.replicas {
			if leader = chosen.current.Load(); leader != nil && !leader.Exited() && strings.Contains(leader.Logs(), harness.LogLeading) {
				return nil
			}
		}
		return errors.New("no replica leads")
	}); err != nil {
		return err
	}
	s.fault(kind, "process %d", leader.PID())
	return apply(chosen, leader)
}
