package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/soak/observer"
)

// pausing is one use of the pause command. It either expires or is ended by resume.
type pausing struct {
	// scope is the arguments that say which nodes; none for all.
	scope         []string
	length, asked time.Duration
}

func newPausing(d dice, longest float64, scope ...string) pausing {
	length := d.seconds(8, longest).Round(time.Second)
	return pausing{scope, length, oneOf(d, length, time.Hour)}
}

// runPause calls inForce once the pause stands. Other faults may defeat both commands for a while.
func (s *soak) runPause(ctx context.Context, p pausing, inForce func(from, until time.Time)) error {
	var began time.Time
	if err := persist(ctx, func() error {
		began = time.Now()
		return s.command(ctx, slices.Concat([]string{"pause", "--for=" + p.asked.String(), "--reason=soak"}, p.scope)...)
	}); err != nil {
		return err
	}
	from := time.Now()
	s.journal.Printf("PAUSE of %v stands", p.scope)
	defer s.journal.Printf("END of the pause of %v", p.scope)
	// The record's expiry may be rounded down to a second.
	inForce(from, began.Add(p.length-time.Second))
	if err := sleep(ctx, time.Until(from.Add(p.length))); err != nil || p.asked == p.length {
		return err
	}
	return persist(ctx, func() error { return s.command(ctx, append([]string{"resume"}, p.scope...)...) })
}

func (s *soak) pause(ctx context.Context, d dice) error {
	p := newPausing(d, 14)
	s.fault("pause", "for %v, of %v asked", p.length, p.asked)
	return s.runPause(ctx, p, s.observer.Paused)
}

func (s *soak) pauseRack(ctx context.Context, d dice) error {
	label := rack(d.IntN(rackCount))
	p := newPausing(d, 18, "--selector="+label.String())
	return s.pauseScope(ctx, d, "pause by selector", p, observer.Scope{Selector: label}, s.someWith(d, label, 3))
}

func (s *soak) pauseNodes(ctx context.Context, d dice) error {
	nodes := someOf(d, s.mortalNodes(), 1+d.IntN(3))
	return s.pauseScope(ctx, d, "pause by name", newPausing(d, 18, nodes...), observer.Scope{Nodes: nodes}, nodes)
}

// pauseScope takes down some of the nodes that it pauses, so that there is work to hold, and keeps them down past its end.
func (s *soak) pauseScope(ctx context.Context, d dice, kind string, p pausing, scope observer.Scope, down []string) error {
	overrun := d.seconds(0, 4)
	s.fault(kind, "%v for %v, of %v asked; %v silent for %v more", p.scope, p.length, p.asked, down, overrun)
	over := s.observer.WillPause(scope)
	if err := s.runPause(ctx, p, func(from, until time.Time) {
		s.observer.ScopePaused(scope, from, until)
		s.silence(down)
	}); err != nil {
		return err
	}
	over(time.Now())
	if err := sleep(ctx, overrun); err != nil {
		return err
	}
	s.resume(down)
	return nil
}

func (s *soak) command(ctx context.Context, args ...string) error {
	result, err := s.binary.Run(ctx, append(args, "--kubeconfig="+s.adminKubeconfig)...)
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("%s exited with %d: %s", args[0], result.ExitCode, result.Stderr)
	}
	if err != nil {
		s.journal.Printf("COMMAND %v failed: %q", args, err)
	}
	return err
}
