package main

import (
	"context"
	"errors"
	"fmt"
	"log"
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

	// dir holds the journal and the managers' logs.
	dir      string
	journal  *journal
	observer *observer.Observer

	cp *controlplane.ControlPlane
	// adminKubeconfig is for the operator's commands.
	adminKubeconfig string
	policies        dynamic.ResourceInterface
	fleet           *kubelet.Fleet
	silences        silences
	machines        machines
	replicas        []*replica
}

func newSoak(o options, seed int64, binary harness.Binary) *soak {
	return &soak{
		options:  o,
		seed:     seed,
		binary:   binary,
		log:      log.New(os.Stderr, fmt.Sprintf("seed %d: ", seed), log.Ltime|log.Lmsgprefix),
		observer: observer.New(rules),
		silences: silences{causes: map[string]int{}, booted: map[string]bool{}},
		machines: machines{offSince: map[string]time.Time{}},
	}
}

// run keeps its files in a new folder of parent.
func (s *soak) run(ctx context.Context, parent string) (err error) {
	s.dir, err = os.MkdirTemp(parent, fmt.Sprintf("seed-%d-", s.seed))
	if err != nil {
		return err
	}
	s.journal, err = newJournal(s.dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.journal.close()) }()

	s.log.Printf("Starting a control plane, %d nodes, %d pods and two managers", s.nodes, s.nodes*podsPerNode)
	s.cp, err = controlplane.Start(ctx, controlplane.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.cp.Stop()) }()
	return s.judge(s.exerciseAndObserve(ctx))
}

// exerciseAndObserve ends with whatever fails first, be it a fault, a manager or the record of writes.
func (s *soak) exerciseAndObserve(ctx context.Context) error {
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	background, ctx := errgroup.WithContext(ctx)
	followed, err := storage.Follow(ctx, s.cp.Etcd, func(write storage.Write) {
		s.observer.Observe(write.Object, write.Deleted, write.Seen)
		s.journal.recordWrite(write)
	})
	if err != nil {
		return err
	}
	background.Go(func() error { return <-followed })
	background.Go(func() error {
		if err := s.exercise(ctx, background); err != nil {
			return err
		}
		finish()
		return nil
	})
	return background.Wait()
}

// exercise builds the cluster, injects the faults, and waits for the cluster to recover.
func (s *soak) exercise(ctx context.Context, background *errgroup.Group) error {
	fleet, err := kubelet.NewFleet(ctx, s.cp.Config, kubelet.Options{RenewInterval: rules.RenewInterval})
	if err != nil {
		return err
	}
	defer fleet.Stop()
	s.fleet = fleet
	s.adminKubeconfig, err = s.cp.Kubeconfig(s.cp.Config)
	if err != nil {
		return err
	}
	if err := s.populate(ctx); err != nil {
		return err
	}
	if err := s.startReplicas(ctx, background); err != nil {
		return err
	}
	if err := s.awaitSettled(ctx, nil); err != nil {
		return fmt.Errorf("before any fault: %w", err)
	}

	s.log.Printf("Injecting faults for %v", s.duration)
	dead := someOf(s.dice(deadStream), s.mortalNodes(), finalDeaths)
	if err := s.injectFaults(ctx, dead); err != nil {
		return err
	}
	s.log.Printf("Faults have stopped; %s stay dead", strings.Join(dead, ", "))
	stopped := time.Now()
	if err := s.awaitSettled(ctx, dead); err != nil {
		return err
	}
	s.log.Printf("Converged after %v", time.Since(stopped).Round(time.Second))
	return nil
}

// populate creates the budget, the policies, the nodes and their pods.
func (s *soak) populate(ctx context.Context) error {
	if err := s.createBudget(ctx); err != nil {
		return err
	}
	if err := s.createPolicies(ctx, s.dice(policyStream)); err != nil {
		return err
	}
	d := s.dice(populationStream)
	for i, name := range s.allNodes() {
		if _, err := s.fleet.Register(ctx, s.newNode(name)); err != nil {
			return err
		}
		if err := s.createPods(ctx, d, name, i*podsPerNode); err != nil {
			return err
		}
	}
	return nil
}

// awaitSettled waits until the managers have nothing left to do, given that only the named nodes are dead.
func (s *soak) awaitSettled(ctx context.Context, dead []string) error {
	deadline := time.Now().Add(settleTimeout)
	for {
		if err := sleep(ctx, 500*time.Millisecond); err != nil {
			return err
		}
		left := s.observer.Unsettled(dead)
		if len(left) == 0 {
			return nil
		}
		if time.Now().After(deadline) {
			shown := strings.Join(left[:min(len(left), mostShown)], "\n  ")
			return fmt.Errorf("%d things have not converged after %v:\n  %s", len(left), settleTimeout, shown)
		}
	}
}

// judge prints what the run saw, and returns every reason why it failed.
func (s *soak) judge(runErr error) error {
	counts := s.observer.Counts()
	summary := "Faults: " + s.journal.faultCounts() + "\nObserved:"
	for _, action := range observer.Actions {
		summary += fmt.Sprintf("\n  %6d %s", counts[action], action)
	}
	s.log.Print(summary)

	failure := runErr
	if failure == nil && s.duration >= thoroughAfter {
		failure = checkEveryActionSeen(counts)
	}
	if err := errors.Join(s.reportViolations(), failure); err != nil {
		return err
	}
	s.log.Print("Passed with no violation")
	return nil
}

func checkEveryActionSeen(counts map[observer.Action]int) error {
	for _, action := range observer.Actions {
		if counts[action] == 0 {
			return fmt.Errorf("the run proves too little: it saw no %s", action)
		}
	}
	return nil
}

// reportViolations prints the first violations and journals them all. It fails if there is any.
func (s *soak) reportViolations() error {
	violations := s.observer.Violations()
	for i, violation := range violations {
		s.journal.Printf("VIOLATION at %s", violation)
		if i < mostShown {
			s.log.Printf("VIOLATION at %s", violation)
		}
	}
	if len(violations) > 0 {
		return fmt.Errorf("%d violations", len(violations))
	}
	return nil
}
