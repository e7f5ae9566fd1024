package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

const (
	minNodes = 15
	maxNodes = 50_000
	// The Go runtime forces a collection every two minutes, so a shorter window may miss its cost.
	standardWindow = 2 * time.Minute
)

// options holds the command line.
type options struct {
	scenarios []string
	nodes     int
	window    time.Duration
	only      string
	profiles  bool
	out       string
	oldDir    string
	publishTo string
}

func parseOptions() (options, error) {
	var o options
	pflag.StringSliceVar(&o.scenarios, "scenario", scenarioNames(), "scenarios to run")
	pflag.IntVar(&o.nodes, "nodes", 0, "number of nodes, in place of each scenario's own")
	pflag.DurationVar(&o.window, "window", standardWindow, "how long a healthy cluster is measured")
	pflag.StringVar(&o.only, "only", "", "measure one controller alone: ours or stock")
	pflag.BoolVar(&o.profiles, "profiles", false,
		"save CPU, heap and goroutine profiles of ours, which costs it some CPU and memory")
	pflag.StringVar(&o.out, "out", "bin/bench", "folder for "+resultsFile+", the chart and profiles")
	pflag.StringVar(&o.oldDir, "old-kubernetes", "",
		"folder with the programs of Kubernetes "+oldVersion+" (default: where make test-compat keeps them)")
	pflag.StringVar(&o.publishTo, "publish", "", "measure nothing, but put the results in --out into this docs folder")
	pflag.Parse()
	if pflag.NArg() > 0 {
		return options{}, fmt.Errorf("unexpected argument %q: see --help", pflag.Arg(0))
	}
	return o, o.validate()
}

func (o options) validate() error {
	for _, name := range o.scenarios {
		if scenarioIndex(name) < 0 {
			return fmt.Errorf("invalid --scenario %q: want any of %s", name, strings.Join(scenarioNames(), ", "))
		}
	}
	nodesInRange := o.nodes >= minNodes && o.nodes <= maxNodes
	switch {
	case len(o.scenarios) == 0:
		return errors.New("invalid --scenario: want at least one name")
	case o.nodes != 0 && !nodesInRange:
		return fmt.Errorf("invalid --nodes %d: want %d to %d", o.nodes, minNodes, maxNodes)
	case o.window < time.Second:
		return fmt.Errorf("invalid --window %v: want 1s or more", o.window)
	case !o.measures(ours) && !o.measures(stock):
		return fmt.Errorf("invalid --only %q: want ours or stock", o.only)
	}
	return nil
}

// measures reports whether --only leaves a subject in.
func (o options) measures(s subject) bool { return o.only == "" || o.only == string(s) }

// subjects returns those of the candidates that --only leaves in.
func (o options) subjects(candidates ...subject) []subject {
	var chosen []subject
	for _, s := range candidates {
		if o.measures(s) {
			chosen = append(chosen, s)
		}
	}
	return chosen
}

func (o options) resultsPath() string { return filepath.Join(o.out, resultsFile) }
