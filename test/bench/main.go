// Command bench measures node-lifecycle-manager ("ours") beside the node lifecycle and taint eviction
// controllers of kube-controller-manager ("stock"), on a real API server. docs/performance.md gives the method.
//
// Each scenario in scenarios.go starts a cluster, runs the controllers on it and adds figures to a result.
// The results are printed and saved, and a later run with --publish puts them into the docs.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"k8s.io/klog/v2"
)

const resultsFile = "results.json"

// bench is one run of the benchmark.
type bench struct {
	options
	programs programs
}

func main() {
	log.SetFlags(log.Ltime)
	// client-go would report each request that a simulated kubelet loses.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	opts, err := parseOptions()
	if err != nil {
		return err
	}
	if opts.publishTo != "" {
		return publish(opts.resultsPath(), opts.publishTo)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	opts.out, err = filepath.Abs(opts.out)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(opts.out, 0o755); err != nil {
		return err
	}
	found, err := findPrograms(ctx, opts)
	if err != nil {
		return err
	}
	b := &bench{options: opts, programs: found}
	return b.runScenarios(ctx)
}

// runScenarios goes on after a scenario that fails, and saves the results after each one that does not.
func (b *bench) runScenarios(ctx context.Context) error {
	var results []result
	var failures []error
	for i, name := range b.scenarios {
		log.Printf("Scenario %d of %d: %s", i+1, len(b.scenarios), name)
		r, err := b.measure(ctx, scenarios[scenarioIndex(name)])
		if ctx.Err() != nil {
			return errors.Join(errors.New("interrupted"), err)
		}
		if err != nil {
			log.Printf("Scenario %s failed: %v", name, err)
			failures = append(failures, fmt.Errorf("%s did not finish", name))
			continue
		}
		for _, f := range r.Figures {
			log.Printf("  %s", strings.Join(f.cells(), " | "))
		}
		failures = append(failures, r.missedTargets()...)
		results = append(results, *r)
		if err := save(b.resultsPath(), results); err != nil {
			return err
		}
	}
	if len(results) > 0 {
		fmt.Printf("%s\nSaved in %s.\n", terminalTables(results), b.resultsPath())
	}
	return errors.Join(failures...)
}
