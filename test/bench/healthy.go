package main

import (
	"context"
	"fmt"
	"slices"
)

// timedStarts is how often ours starts, because its start is too short to be timed once.
const timedStarts = 3

var (
	startFigure      = figure{Measure: "start to first write", Unit: "s"}
	podUpdatesFigure = figure{Measure: "pod updates reached in the window", Unit: "a second"}
)

// healthyCluster measures both subjects on one cluster whose pods keep changing.
type healthyCluster struct {
	// The ratios are the targets for ours against stock. Zero sets none.
	memoryRatio, cpuRatio, startRatio float64
	// old selects a Kubernetes that cannot stream lists.
	old bool
	// large is a size at which a busy API server starves the kubelets, so that ours would see an outage.
	// Each subject then has a window of its own, and the API server no cache of pods.
	large bool
}

// healthyFigures are the figures of a healthy cluster, with their targets.
type healthyFigures struct{ memory, cpu, start figure }

// healthyRun is what some subjects took from their start to the end of a window.
type healthyRun struct {
	costs        windowCosts
	startSeconds map[subject]float64
}

func (h healthyCluster) measure(ctx context.Context, b *bench, r *result) error {
	spec := clusterSpec{
		binaries:      b.programs.current,
		nodes:         r.Nodes,
		podsPerNode:   podsPerNode,
		renewInterval: defaultRenewInterval,
		noPodCache:    h.large,
	}
	figures := healthyFigures{
		memory: peakRSSFigure.withinRatio(h.memoryRatio),
		cpu:    cpuFigure.withinRatio(h.cpuRatio),
		start:  startFigure.withinRatio(h.startRatio),
	}
	if h.old {
		spec.binaries = b.programs.old
	}
	return b.withCluster(ctx, r, spec, func(ctx context.Context, c *cluster) error {
		return h.measureWithPods(ctx, c, figures)
	})
}

func (h healthyCluster) measureWithPods(ctx context.Context, c *cluster, figures healthyFigures) error {
	r := c.result
	r.Title = fmt.Sprintf("healthy, %d nodes and %d pods, %d pod updates a second, Kubernetes %s",
		r.Nodes, r.Nodes*podsPerNode, podUpdatesPerSecond, r.Kubernetes)
	updates := startPodUpdates(ctx, c)
	if err := c.awaitHeartbeats(ctx); err != nil {
		return err
	}
	// Ours goes first: stock's start keeps the API server busy long after its first write.
	subjects := c.bench.subjects(ours, stock)
	perWindow := len(subjects)
	if h.large {
		perWindow = 1
	}
	for together := range slices.Chunk(subjects, perWindow) {
		run, err := c.runHealthy(ctx, together...)
		if err != nil {
			return err
		}
		for _, s := range together {
			r.add(figures.memory, s, run.costs.of[s].peakMiB)
			r.add(figures.cpu, s, run.costs.of[s].cpu)
			r.addBareWatch(run.costs)
			r.add(figures.start, s, run.startSeconds[s])
			r.add(writesFigure, s, run.costs.of[s].writes)
			r.add(podUpdatesFigure, s, updates.rateInLast(c.bench.window))
		}
		if err := c.killControllers(); err != nil {
			return err
		}
	}
	return nil
}

// runHealthy starts some subjects, and measures them side by side.
func (c *cluster) runHealthy(ctx context.Context, subjects ...subject) (healthyRun, error) {
	startSeconds := map[subject]float64{}
	for _, s := range subjects {
		seconds, err := c.startTimed(ctx, s)
		if err != nil {
			return healthyRun{}, err
		}
		startSeconds[s] = seconds
	}
	costs, err := c.measureWindow(ctx, c.Config)
	return healthyRun{costs: costs, startSeconds: startSeconds}, err
}

// startTimed leaves a subject running, and returns the median of the seconds from its start to its first write.
func (c *cluster) startTimed(ctx context.Context, s subject) (float64, error) {
	starts := timedStarts
	if s == stock {
		starts = 1
	}
	var seconds []float64
	for {
		running, err := c.start(ctx, s)
		if err != nil {
			return 0, err
		}
		seconds = append(seconds, running.firstWrite.Seconds())
		if len(seconds) == starts {
			slices.Sort(seconds)
			return seconds[starts/2], nil
		}
		if err := c.stop(ctx, running); err != nil {
			return 0, err
		}
		if err := sleep(ctx, quietFor); err != nil {
			return 0, err
		}
	}
}
