// Command soak runs two replicas of node-lifecycle-manager on a real control
// plane under seeded random faults, while package observer judges every write.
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

const minNodes, maxNodes = 30, 1000

type options struct {
	seeds    []int64
	duration time.Duration
	nodes    int
	verbose  bool
}

func main() {
	log.SetFlags(log.Ltime)
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // client-go would report each request that a simulated kubelet loses.
	var o options
	pflag.Int64SliceVar(&o.seeds, "seed", []int64{1}, "seed of the faults; several run side by side, each on its own control plane")
	pflag.DurationVar(&o.duration, "duration", 10*time.Minute, "how long new faults begin; every kind comes at least once")
	pflag.IntVar(&o.nodes, "nodes", 100, "number of nodes")
	pflag.BoolVarP(&o.verbose, "verbose", "v", false, "print each fault, and keep the logs of a run that passes")
	pflag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (o options) validate() error {
	switch {
	case pflag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: see --help", pflag.Arg(0))
	case o.duration <= 0:
		return fmt.Errorf("invalid --duration %v: want a duration above 0", o.duration)
	case o.nodes < minNodes || o.nodes > maxNodes:
		return fmt.Errorf("invalid --nodes %d: want %d to %d", o.nodes, minNodes, maxNodes)
	}
	return nil
}

func (o options) run(ctx context.Context) error {
	if err := o.validate(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "soak-")
	if err != nil {
		return err
	}
	binary, err := harness.Build(ctx, dir)
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	var runs errgroup.Group
	for _, seed := range o.seeds {
		runs.Go(func() error {
			s := &soak{options: o, seed: seed, binary: binary, log: log.New(os.Stderr, fmt.Sprintf("seed %d: ", seed), log.Ltime|log.Lmsgprefix)}
			err := s.run(ctx, dir)
			if err != nil {
				s.log.Printf("FAILED: %v", err)
			}
			return err
		})
	}
	if runs.Wait() != nil {
		return fmt.Errorf("the soak failed; the managers' logs and a journal of faults and writes are in %s", dir)
	}
	if o.verbose {
		log.Printf("The logs are in %s", dir)
		return nil
	}
	return os.RemoveAll(dir)
}
