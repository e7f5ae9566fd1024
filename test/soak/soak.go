package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/dynamic"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/soak/observer"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/storage"
)

// mostShown limits a list of problems on the terminal.
const mostShown = 25

// soak is the run of one seed.
type soak struct {
	options
	seed   int64
	binary harness.Binary
	log    *log.Logger

	dir      string
	cp       *controlplane.ControlPlane
	fleet    *kubelet.Fleet
	silences silences
	machines machines
	policies dynamic.ResourceInterface
	replicas []*replica
	// adminKubeconfig is for the operator's commands.
	adminKubeconfig string
	observer        *observer.Observer
	journal         *journal
}

func (s *soak) run(ctx context.Context, parent string) (err error) {
	if s.dir, err = os.MkdirTemp(parent, fmt.Sprintf("seed-%d-", s.seed)); err != nil {
		return err
	}
	if s.journal, err = newJournal(s.dir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.journal.close()) }()
	s.log.Printf("Starting a control plane, %d nodes, %d pods and two managers", s.nodes, s.nodes*podsPerNode)
	if s.cp, err = controlplane.Start(ctx, controlplane.Options{}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.cp.Stop()) }()

	// Whatever fails first, be it a manager or the record of writes, ends the whole run.
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	background, ctx := errgroup.WithContext(ctx)
	s.observer, s.silences.causes = observer.New(rules), map[string]int{}
	followed, err := storage.Follow(ctx, s.cp.Etcd, func(write storage.Write) {
		s.observer.Observe(write.Object, write.Deleted, write.Seen)
		s.journal.write(write)
	})
	if err != nil {
		return err
	}
	background.Go(func() error { return <-followed })
	background.Go(func() error {
		err := s.exercise(ctx, background)
		if err == nil {
			finish()
		}
		return err
	})
	return s.judge(background.Wait())
}

func (s *soak) exercise(ctx context.Context, background *errgroup.Group) (err error) {
	if s.fleet, err = kubelet.NewFleet(ctx, s.cp.Config, kubelet.Options{RenewInterval: rules.RenewInterval}); err != nil {
		return err
	}
	defer s.fleet.Stop()
	if err := s.populate(ctx); err != nil {
		return err
	}
	if err := s.startReplicas(ctx, background); err != nil {
		return err
	}
	if err := s.settle(ctx, nil); err != nil {
		return fmt.Errorf("before any fault: %w", err)
	}
	s.log.Printf("Injecting faults for %v", s.duration)
	dead, err := s.injectFaults(ctx)
	if err != nil {
		return err
	}
	s.log.Printf("Faults have stopped; %s stay dead", strings.Join(dead, ", "))
	began := time.Now()
	if err := s.settle(ctx, dead); err != nil {
		return err
	}
	s.log.Printf("Converged after %v", time.Since(began).Round(time.Second))
	return nil
}

func (s *soak) settle(ctx context.Context, dead []string) error {
	for began := time.Now(); ; {
		if err := sleep(ctx, 500*time.Millisecond); err != nil {
			return err
		}
		left := s.observer.Unsettled(dead)
		if len(left) == 0 {
			return nil
		}
		if time.Since(began) > settleTimeout {
			return fmt.Errorf("%d things have not converged after %v:\n  %s", len(left), settleTimeout, strings.Join(left[:min(len(left), mostShown)], "\n  "))
		}
	}
}

func (s *soak) judge(failure error) error {
	counts, violations := s.observer.Counts(), s.observer.Violations()
	summary := "Faults: " + s.journal.faultCounts() + "\nObserved:"
	for _, action := range observer.Actions {
		summary += fmt.Sprintf("\n  %6d %s", counts[action], action)
		if counts[action] == 0 && s.duration >= thoroughAfter && failure == nil {
			failure = fmt.Errorf("the run proves too little: it saw no %s", action)
		}
	}
	s.log.Print(summary)
	for _, violation := range violations[:min(len(violations), mostShown)] {
		s.log.Printf("VIOLATION at %s", violation)
	}
	for _, violation := range violations {
		s.journal.Printf("VIOLATION at %s", violation)
	}
	if len(violations) > 0 {
		return errors.Join(fmt.Errorf("%d violations", len(violations)), failure)
	}
	if failure == nil {
		s.log.Print("Passed with no violation")
	}
	return failure
}

// dice is a source of seeded choices, for one goroutine.
type dice struct{ *rand.Rand }

func (s *soak) dice(stream int) dice {
	return dice{rand.New(rand.NewPCG(uint64(s.seed), uint64(stream)))}
}

// seconds returns a duration between two numbers of seconds.
func (d dice) seconds(low, high float64) time.Duration {
	return time.Duration((low+(high-low)*d.Float64())*100) * 10 * time.Millisecond
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func someOf(d dice, names []string, count int) []string {
	var chosen []string
	for _, i := range d.Perm(len(names))[:count] {
		chosen = append(chosen, names[i])
	}
	return chosen
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// persist repeats the soak's own requests through the faults that it causes.
func persist(ctx context.Context, attempt func() error) error {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	for {
		err := attempt()
		if err == nil || sleep(ctx, 300*time.Millisecond) != nil {
			return err
		}
	}
}
