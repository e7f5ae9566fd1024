// Command bench measures node-lifecycle-manager beside the node lifecycle and
// taint eviction controllers of kube-controller-manager, on a real API server.
// docs/performance.md gives the method.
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
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
)

const (
	minNodes, maxNodes = 15, 50_000
	// The Go runtime forces a collection every two minutes, so a shorter window may miss its cost.
	standardWindow = 2 * time.Minute
	resultsFile    = "results.json"
)

// bench holds the options of a run and the programs that it measures.
type bench struct {
	scenarios []string
	nodes     int
	window    time.Duration
	only      string
	profiles  bool
	out       string
	oldDir    string
	publishTo string

	manager      harness.Binary
	current, old controlplane.Binaries
}

func main() {
	log.SetFlags(log.Ltime)
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // client-go would report each request that a simulated kubelet loses.
	var b bench
	pflag.StringSliceVar(&b.scenarios, "scenario", scenarioNames(), "scenarios to run")
	pflag.IntVar(&b.nodes, "nodes", 0, "number of nodes, in place of each scenario's own")
	pflag.DurationVar(&b.window, "window", standardWindow, "how long a healthy cluster is measured")
	pflag.StringVar(&b.only, "only", "", "measure one controller alone: ours or stock")
	pflag.BoolVar(&b.profiles, "profiles", false, "save CPU, heap and goroutine profiles of ours, which costs it some CPU and memory")
	pflag.StringVar(&b.out, "out", "bin/bench", "folder for "+resultsFile+", the chart and profiles")
	pflag.StringVar(&b.oldDir, "old-kubernetes", "", "folder with the programs of Kubernetes "+oldVersion+" (default: where make test-compat keeps them)")
	pflag.StringVar(&b.publishTo, "publish", "", "measure nothing, but put the results in --out into this docs folder")
	pflag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) validate() error {
	for _, name := range b.scenarios {
		if scenarioIndex(name) < 0 {
			return fmt.Errorf("invalid --scenario %q: want any of %s", name, strings.Join(scenarioNames(), ", "))
		}
	}
	switch {
	case pflag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: see --help", pflag.Arg(0))
	case len(b.scenarios) == 0:
		return errors.New("invalid --scenario: want at least one name")
	case b.nodes != 0 && (b.nodes < minNodes || b.nodes > maxNodes):
		return fmt.Errorf("invalid --nodes %d: want %d to %d", b.nodes, minNodes, maxNodes)
	case b.window < time.Second:
		return fmt.Errorf("invalid --window %v: want 1s or more", b.window)
	case len(b.subjects()) == 0:
		return fmt.Errorf("invalid --only %q: want ours or stock", b.only)
	}
	return nil
}

func (b *bench) subjects() []subject {
	return slices.DeleteFunc([]subject{stock, ours}, func(s subject) bool { return b.only != "" && b.only != string(s) })
}

func (b *bench) run(ctx context.Context) error {
	if err := b.validate(); err != nil {
		return err
	}
	path := filepath.Join(b.out, resultsFile)
	if b.publishTo != "" {
		return publish(path, b.publishTo)
	}
	if err := b.prepare(ctx); err != nil {
		return err
	}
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
			if f.verdict() == missed && !r.Resized {
				failures = append(failures, fmt.Errorf("%s missed its target: %s", name, f.Measure))
			}
		}
		results = append(results, *r)
		if err := save(path, results); err != nil {
			return err
		}
	}
	table, err := text(results)
	if len(results) > 0 {
		fmt.Printf("%s\nSaved in %s.\n", table, path)
	}
	return errors.Join(append(failures, err)...)
}

// prepare finds every program first, so that a long run cannot end for want of one.
func (b *bench) prepare(ctx context.Context) (err error) {
	if b.out, err = filepath.Abs(b.out); err != nil {
		return err
	}
	if err := os.MkdirAll(b.out, 0o755); err != nil {
		return err
	}
	if b.current, err = controlplane.FindBinaries(ctx, os.Stderr); err != nil {
		return err
	}
	if slices.Contains(b.scenarios, oldScenario) {
		if err := b.findOld(ctx); err != nil {
			return fmt.Errorf("scenario %s needs Kubernetes %s (run make test-compat VERSIONS=%[2]s, give --old-kubernetes, or leave it out of --scenario): %[3]w",
				oldScenario, oldVersion, err)
		}
	}
	if slices.Contains(b.subjects(), ours) {
		log.Print("Building node-lifecycle-manager")
		b.manager, err = harness.Build(ctx, b.out)
	}
	return err
}

func (b *bench) findOld(ctx context.Context) (err error) {
	if b.oldDir == "" {
		cache, err := controlplane.CacheDir(oldVersion)
		if err != nil {
			return err
		}
		b.oldDir = filepath.Join(cache, "bin")
	}
	b.old, err = controlplane.BinariesFrom(ctx, b.oldDir, os.Stderr)
	return err
}
