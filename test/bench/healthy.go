package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"
)

// healthyCluster measures both subjects during one window on one cluster, where neither has anything to do.
type healthyCluster struct {
	memoryRatio, cpuRatio float64
	// old selects a Kubernetes that cannot stream lists.
	old bool
}

func (h healthyCluster) measure(ctx context.Context, b *bench, r *result) error {
	spec := clusterSpec{b.current, r.Nodes, 10 * time.Second}
	if h.old {
		spec.binaries = b.old
	}
	return b.withCluster(ctx, r, spec, func(ctx context.Context, c *cluster) error {
		r.Title = fmt.Sprintf("healthy, %d nodes and %d pods, Kubernetes %s", r.Nodes, r.Nodes*podsPerNode, r.Kubernetes)
		for _, s := range b.subjects() {
			if _, err := c.start(ctx, s); err != nil {
				return err
			}
		}
		for _, running := range c.controllers {
			if err := running.settle(ctx); err != nil {
				return err
			}
		}
		r.Resized = r.Resized || b.window < standardWindow
		return h.measureWindow(ctx, c, b.window)
	})
}

func (h healthyCluster) measureWindow(ctx context.Context, c *cluster, window time.Duration) error {
	log.Printf("  Measuring for %v", window)
	began := time.Now()
	var reports []func() error
	for _, running := range c.controllers {
		before, err := running.usage()
		if err != nil {
			return err
		}
		finishProfile := running.profile(ctx, window)
		reports = append(reports, func() error {
			after, usageErr := running.usage()
			minutes := time.Since(began).Minutes()
			requests, auditErr := c.audit.since(running.subject, began)
			c.result.add(figure{Measure: "peak RSS, start-up included", Unit: "MiB", MaxRatio: h.memoryRatio}, running.subject, after.peakMiB)
			c.result.add(figure{Measure: "CPU", Unit: "s/min", MaxRatio: h.cpuRatio}, running.subject, (after.cpuSeconds-before.cpuSeconds)/minutes)
			c.result.add(figure{Measure: "writes, housekeeping aside", Limit: new(0.0)}, running.subject, count(requests, request.isWrite))
			return errors.Join(usageErr, auditErr, finishProfile())
		})
	}
	if err := sleep(ctx, window); err != nil {
		return err
	}
	for _, report := range reports {
		if err := report(); err != nil {
			return err
		}
	}
	return nil
}
