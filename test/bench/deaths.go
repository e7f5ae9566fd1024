package main

import (
	"context"
	"fmt"
	"time"
)

var (
	unknownDelayFigure = figure{Measure: "worst delay to Unknown", Unit: "s"}
	taintDelayFigure   = figure{Measure: "worst delay to the NoExecute taint", Unit: "s"}
	podDelayFigure     = figure{Measure: "worst delay to a pod not ready", Unit: "s"}
	podRequestsFigure  = figure{Measure: "requests a pod"}.atMost(1)
	nodeRequestsFigure = figure{Measure: "requests a node"}.atMost(5)
)

// measureDeathsInTurn measures how promptly a controller acts when nothing holds it up.
// Deaths fall at every phase of the monitor period, and the rate limits are too high to matter.
func measureDeathsInTurn(ctx context.Context, b *bench, r *result) error {
	o := outage{
		grace:         10 * time.Second,
		apart:         1300 * time.Millisecond,
		waitForTaints: true,
		flags: []string{
			"--node-monitor-period=5s", "--node-eviction-rate=10", "--kube-api-qps=200", "--kube-api-burst=300",
		},
	}
	for i := range r.Nodes / 3 {
		o.victims = append(o.victims, i)
	}
	r.Title = fmt.Sprintf("%d of %d nodes die in turn", len(o.victims), r.Nodes)
	for _, s := range b.subjects(stock, ours) {
		got, err := o.run(ctx, b, r, s)
		if err != nil {
			return err
		}
		seen := got.reactions
		r.add(unknownDelayFigure.withinRatio(0.05), s, seen.worstDelay(seen.unknown))
		r.add(taintDelayFigure.withinRatio(0.05), s, seen.worstDelay(seen.tainted))
	}
	return nil
}

// zoneOutage measures how long a controller takes to work through the loss of a whole zone.
type zoneOutage struct {
	// rateLimits says in words what flags sets.
	rateLimits string
	flags      []string
	// The ratios are the targets for ours against stock.
	unknownRatio, podRatio float64
}

func (z zoneOutage) measure(ctx context.Context, b *bench, r *result) error {
	o := outage{grace: 20 * time.Second, flags: z.flags, victims: firstZone(r.Nodes)}
	r.Title = fmt.Sprintf("a zone dies, %d of %d nodes and %d pods, %s",
		len(o.victims), r.Nodes, o.podCount(), z.rateLimits)
	r.Timelines = map[subject]timeline{}
	for _, s := range b.subjects(stock, ours) {
		got, err := o.run(ctx, b, r, s)
		if err != nil {
			return err
		}
		seen := got.reactions
		r.add(unknownDelayFigure.withinRatio(z.unknownRatio), s, seen.worstDelay(seen.unknown))
		r.add(podDelayFigure.withinRatio(z.podRatio), s, seen.worstDelay(seen.notReady))
		r.add(podRequestsFigure, s, count(got.requests, request.isAboutPod)/float64(o.podCount()))
		r.add(nodeRequestsFigure, s, count(got.requests, request.isAboutNode)/float64(len(o.victims)))
		r.Timelines[s] = timeline{NodesUnknown: seen.timeline(seen.unknown), PodsNotReady: seen.timeline(seen.notReady)}
	}
	return nil
}
