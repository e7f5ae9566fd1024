package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
)

// leader is the process that leads, with its replica.
type leader struct {
	*process.Process
	replica *replica
}

// awaitLeader waits until a replica leads. A process that loses its Lease exits, so one that has led still does.
func (s *soak) awaitLeader(ctx context.Context) (leader, error) {
	var found leader
	err := retry(ctx, func() error {
		for _, r := range s.replicas {
			manager := r.current.Load()
			running := manager != nil && !manager.Exited()
			if running && strings.Contains(manager.Logs(), harness.LogLeading) {
				found = leader{Process: manager, replica: r}
				return nil
			}
		}
		return errors.New("no replica leads")
	})
	return found, err
}

func (s *soak) killLeader(ctx context.Context, _ dice) error {
	victim, err := s.awaitLeader(ctx)
	if err != nil {
		return err
	}
	s.logFault("leader killed", "process %d", victim.PID())
	victim.replica.killed.Store(victim.Process)
	victim.Kill()
	return nil
}

func (s *soak) stopLeader(ctx context.Context, _ dice) error {
	victim, err := s.awaitLeader(ctx)
	if err != nil {
		return err
	}
	s.logFault("leader stopped", "process %d", victim.PID())
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	victim.replica.stopped.Store(victim.Process)
	_, err = victim.Terminate(ctx)
	return err
}

// freezeLeader may be short enough for the leader to keep its Lease, or long enough for the standby to take it.
func (s *soak) freezeLeader(ctx context.Context, d dice) error {
	length := d.seconds(1, 10)
	victim, err := s.awaitLeader(ctx)
	if err != nil {
		return err
	}
	s.logFault("leader frozen", "process %d", victim.PID())
	endHindrance := s.hinder(allFeeds...)
	defer endHindrance()

	if err := victim.Freeze(); err != nil {
		return err
	}
	if err := sleep(ctx, length); err != nil {
		return err
	}
	s.journal.Print("END of the freeze")
	return victim.Thaw()
}
