package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/soak/observer"
)

// pause is one use of the pause command. It either expires or is ended by the resume command.
type pause struct {
	// scopeArgs say which nodes it covers. With none it covers all.
	scopeArgs []string
	// length is how long it stands, and asked is what --for says.
	length, asked time.Duration
}

func randomPause(d dice, longestSeconds float64, scopeArgs ...string) pause {
	length := d.seconds(8, longestSeconds).Round(time.Second)
	return pause{scopeArgs: scopeArgs, length: length, asked: oneOf(d, length, time.Hour)}
}

func (s *soak) pauseCluster(ctx context.Context, d dice) error {
	p := randomPause(d, 14)
	s.logFault("pause", "for %v, of %v asked", p.length, p.asked)
	from, until, err := s.beginPause(ctx, p)
	if err != nil {
		return err
	}
	s.observer.Paused(from, until)
	return s.endPause(ctx, p, from)
}

func (s *soak) pauseRack(ctx context.Context, d dice) error {
	label := rack(d.IntN(rackCount))
	p := randomPause(d, 18, "--selector="+label.String())
	down := s.someWith(d, label, 3)
	return s.pauseScope(ctx, d, "pause by selector", p, observer.Scope{Selector: label}, down)
}

func (s *soak) pauseNodes(ctx context.Context, d dice) error {
	nodes := someOf(d, s.mortalNodes(), d.between(1, 3))
	p := randomPause(d, 18, nodes...)
	return s.pauseScope(ctx, d, "pause by name", p, observer.Scope{Nodes: nodes}, nodes)
}

// pauseScope takes down some of the nodes that it pauses, so that there is work to hold,
// and keeps them down past the end of the pause.
func (s *soak) pauseScope(
	ctx context.Context, d dice, kind string, p pause, scope observer.Scope, down []string,
) error {
	overrun := d.seconds(0, 4)
	s.logFault(kind, "%v for %v, of %v asked; %v silent for %v more", p.scopeArgs, p.length, p.asked, down, overrun)

	over := s.observer.WillPause(scope)
	from, until, err := s.beginPause(ctx, p)
	if err != nil {
		return err
	}
	s.observer.ScopePaused(scope, from, until)
	s.silence(down...)
	if err := s.endPause(ctx, p, from); err != nil {
		return err
	}
	over(time.Now())
	if err := sleep(ctx, overrun); err != nil {
		return err
	}
	s.resume(down...)
	return nil
}

// beginPause returns the times between which the pause surely stands. Other faults may defeat it for a while.
func (s *soak) beginPause(ctx context.Context, p pause) (from, until time.Time, err error) {
	args := slices.Concat([]string{"--for=" + p.asked.String(), "--reason=soak"}, p.scopeArgs)
	var lastAttempt time.Time
	err = retry(ctx, func() error {
		lastAttempt = time.Now()
		return s.runCommand(ctx, "pause", args)
	})
	if err != nil {
		return time.Time{}, time.Time{}, err
	}
	s.journal.Printf("PAUSE of %v stands", p.scopeArgs)
	// The record's expiry may be rounded down to a second.
	return time.Now(), lastAttempt.Add(p.length - time.Second), nil
}

// endPause waits out the length of a pause, and then resumes, unless the pause has expired.
func (s *soak) endPause(ctx context.Context, p pause, began time.Time) error {
	defer s.journal.Printf("END of the pause of %v", p.scopeArgs)
	if err := sleep(ctx, time.Until(began.Add(p.length))); err != nil {
		return err
	}
	if p.asked == p.length {
		return nil
	}
	return retry(ctx, func() error { return s.runCommand(ctx, "resume", p.scopeArgs) })
}

// runCommand runs one of the manager's commands as an operator.
func (s *soak) runCommand(ctx context.Context, command string, args []string) error {
	line := slices.Concat([]string{command}, args, []string{"--kubeconfig=" + s.adminKubeconfig})
	result, err := s.binary.Run(ctx, line...)
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("%s exited with %d: %s", command, result.ExitCode, result.Stderr)
	}
	if err != nil {
		s.journal.Printf("COMMAND %s %v failed: %q", command, args, err)
	}
	return err
}
