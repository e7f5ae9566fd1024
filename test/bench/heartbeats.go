package main

import (
	"context"
	"fmt"
)

// measureHeartbeats measures the cost of heartbeats alone, which is the comparison that favours ours least.
//
// In the healthy scenarios stock also pays for pods: it decodes each update, and its garbage collector walks a
// cache of them all. Here there are none. The API server has all its watch caches, and ours, stock and the
// bare watch share one window, so that each is sent the same events at the same pace.
func measureHeartbeats(ctx context.Context, b *bench, r *result) error {
	r.Title = fmt.Sprintf("heartbeats alone, %d nodes and no pods", r.Nodes)
	spec := clusterSpec{binaries: b.programs.current, nodes: r.Nodes, renewInterval: defaultRenewInterval}
	return b.withCluster(ctx, r, spec, func(ctx context.Context, c *cluster) error {
		if err := c.awaitHeartbeats(ctx); err != nil {
			return err
		}
		subjects := b.subjects(ours, stock)
		for _, s := range subjects {
			// At its default rate limit, stock would take minutes to announce the nodes. Neither writes in the window.
			if _, err := c.start(ctx, s, "--kube-api-qps=200", "--kube-api-burst=300"); err != nil {
				return err
			}
		}
		costs, err := c.measureWindow(ctx, c.Config)
		if err != nil {
			return err
		}
		for _, s := range subjects {
			r.add(peakRSSFigure, s, costs.of[s].peakMiB)
			r.add(writesFigure, s, costs.of[s].writes)
			r.add(cpuFigure, s, costs.of[s].cpu)
		}
		r.addBareWatch(costs)
		return nil
	})
}
