package main

import (
	"context"
	"log"
	"os/exec"

	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
)

// bareWatchRatio is the most CPU that ours may take, as a multiple of a bare watch of the same Leases.
const bareWatchRatio = 1.25

// The figures of a window.
var (
	peakRSSFigure = figure{Measure: "peak RSS, start-up included", Unit: "MiB"}
	cpuFigure     = figure{Measure: "CPU", Unit: "s/min"}
	writesFigure  = figure{Measure: "writes, housekeeping aside"}.atMost(0)

	bareWatchFigure      = figure{Measure: "CPU of a bare watch of the Leases", Unit: "s/min"}
	bareWatchRatioFigure = figure{Measure: "CPU against that watch", Unit: "times"}.atMost(bareWatchRatio)
)

// cost is what a controller takes on a cluster where it has nothing to do.
type cost struct {
	peakMiB float64
	// cpu is in seconds a minute.
	cpu    float64
	writes float64
}

// windowCosts holds what all processes took over the same span of time.
type windowCosts struct {
	of map[subject]cost
	// bareWatchCPU is in seconds a minute. The bare watch runs only beside ours.
	bareWatchCPU float64
}

// measureWindow waits for the running controllers to fall quiet, and measures them side by side.
// Beside ours it runs a bare watch of the Leases, which reaches the API server by way of watchConfig.
func (c *cluster) measureWindow(ctx context.Context, watchConfig *rest.Config) (windowCosts, error) {
	var processes []*process.Process
	var bareWatch *process.Process
	for _, running := range c.controllers {
		if err := running.awaitQuiet(ctx); err != nil {
			return windowCosts{}, err
		}
		processes = append(processes, running.Process)
	}
	if c.runs(ours) {
		var err error
		bareWatch, err = c.startBareWatch(ctx, watchConfig)
		if err != nil {
			return windowCosts{}, err
		}
		defer bareWatch.Kill()
		processes = append(processes, bareWatch)
	}

	before, after, err := c.usagesAroundWindow(ctx, processes)
	if err != nil {
		return windowCosts{}, err
	}
	costs := windowCosts{of: map[subject]cost{}}
	for _, running := range c.controllers {
		first := before[running.Process]
		last := after[running.Process]
		requests, err := running.requestsSince(first.at)
		if err != nil {
			return windowCosts{}, err
		}
		costs.of[running.subject] = cost{
			peakMiB: last.peakMiB,
			cpu:     last.cpuSince(first),
			writes:  count(requests, request.isWrite),
		}
	}
	if bareWatch != nil {
		costs.bareWatchCPU = after[bareWatch].cpuSince(before[bareWatch])
	}
	return costs, nil
}

func (c *cluster) runs(s subject) bool {
	for _, running := range c.controllers {
		if running.subject == s {
			return true
		}
	}
	return false
}

// startBareWatch returns once the program in leasewatch has its watch open.
func (c *cluster) startBareWatch(ctx context.Context, config *rest.Config) (*process.Process, error) {
	kubeconfig, err := c.Kubeconfig(config)
	if err != nil {
		return nil, err
	}
	watch, err := process.Start(exec.Command(c.bench.programs.leaseWatch, kubeconfig), c.Dir)
	if err != nil {
		return nil, err
	}
	if err := watch.WaitForLog(ctx, "Watching Leases"); err != nil {
		watch.Kill()
		return nil, err
	}
	return watch, nil
}

type usages map[*process.Process]usage

// usagesAroundWindow lets the window pass, under a profile if one was asked for.
func (c *cluster) usagesAroundWindow(
	ctx context.Context, processes []*process.Process,
) (before, after usages, err error) {
	window := c.bench.window
	if window < standardWindow {
		c.result.Resized = true
	}
	log.Printf("  Measuring for %v", window)
	before, err = usagesOf(processes)
	if err != nil {
		return nil, nil, err
	}
	var profiles []func() error
	for _, running := range c.controllers {
		profiles = append(profiles, running.startProfile(ctx, window))
	}
	if err := sleep(ctx, window); err != nil {
		return nil, nil, err
	}
	after, err = usagesOf(processes)
	if err != nil {
		return nil, nil, err
	}
	for _, finish := range profiles {
		if err := finish(); err != nil {
			return nil, nil, err
		}
	}
	return before, after, nil
}

func usagesOf(processes []*process.Process) (usages, error) {
	all := usages{}
	for _, p := range processes {
		reading, err := usageOf(p)
		if err != nil {
			return nil, err
		}
		all[p] = reading
	}
	return all, nil
}

// addBareWatch compares ours with the bare watch. That needs a window in which ours ran, and enough heartbeats
// for the kernel to charge the watch anything.
func (r *result) addBareWatch(costs windowCosts) {
	if costs.bareWatchCPU == 0 {
		return
	}
	r.add(bareWatchFigure, ours, costs.bareWatchCPU)
	r.add(bareWatchRatioFigure, ours, costs.of[ours].cpu/costs.bareWatchCPU)
}

// addBaseline records a cost of ours to compare other figures with.
func (r *result) addBaseline(circumstance string, baseline cost) {
	r.add(peakRSSFigure.under(circumstance), ours, baseline.peakMiB)
	r.add(cpuFigure.under(circumstance), ours, baseline.cpu)
}
