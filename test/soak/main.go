// Command soak runs two replicas of node-lifecycle-manager on a real control
// plane under seeded random faults, while package observer judges every write.
//
// Faults run in lanes, which lanes.go lists: one at a time in a lane, and all lanes
// at once. When they have stopped, the cluster must settle.
//
// The seed fixes each lane's sequence of faults, their targets and their
// lengths. How the lanes interleave depends on the machine.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
)

const (
	minNodes = 30
	maxNodes = 1000
)

// options holds the command line.
type options struct {
	seeds    []int64
	duration time.Duration
	nodes    int
	verbose  bool
}

func main() {
	log.SetFlags(log.Ltime)
	// client-go would report each request that a simulated kubelet loses.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func parseOptions() (options, error) {
	var o options
	pflag.Int64SliceVar(&o.seeds, "seed", []int64{1},
		"seed of the faults; several run side by side, each on its own control plane")
	pflag.DurationVar(&o.duration, "duration", 10*time.Minute,
		"how long new faults begin; every kind comes at least once")
	pflag.IntVar(&o.nodes, "nodes", 100, "number of nodes")
	pflag.BoolVarP(&o.verbose, "verbose", "v", false, "print each fault, and keep the logs of a run that passes")
	pflag.Parse()
	switch {
	case pflag.NArg() > 0:
		return options{}, fmt.Errorf("unexpected argument %q: see --help", pflag.Arg(0))
	case o.duration <= 0:
		return options{}, fmt.Errorf("invalid --duration %v: want a duration above 0", o.duration)
	case o.nodes < minNodes || o.nodes > maxNodes:
		return options{}, fmt.Errorf("invalid --nodes %d: want %d to %d", o.nodes, minNodes, maxNodes)
	}
	return o, nil
}

func run() error {
	o, err := parseOptions()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "soak-")
	if err != nil {
		return err
	}
	binary, err := harness.Build(ctx, dir)
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}

	var soaks errgroup.Group
	for _, seed := range o.seeds {
		s := newSoak(o, seed, binary)
		soaks.Go(func() error {
			err := s.run(ctx, dir)
			if err != nil {
				s.log.Printf("FAILED: %v", err)
			}
			return err
		})
	}
	if err := soaks.Wait(); err != nil {
		return fmt.Errorf("the soak failed; the managers' logs and a journal of faults and writes are in %s", dir)
	}
	if o.verbose {
		log.Printf("The logs are in %s", dir)
		return nil
	}
	return os.RemoveAll(dir)
}
