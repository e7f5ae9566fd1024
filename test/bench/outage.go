package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/storage"
)

const (
	// renewalsPerGrace keeps the proportion of the defaults, 10 s to 50 s.
	renewalsPerGrace = 5
	progressEvery    = 10 * time.Second
	timelinePoints   = 100
)

// outage silences some nodes, on a cluster of its own for each subject.
type outage struct {
	grace   time.Duration
	flags   []string
	victims []int
	// apart is the time between two deaths.
	apart time.Duration
	// waitForTaints also waits until every victim has its NoExecute taint.
	waitForTaints bool
	subjects      []subject
	prepare       func(context.Context, *cluster) error
}

func (o outage) run(ctx context.Context, b *bench, r *result, report func(subject, *reactions, []request)) error {
	for _, s := range o.subjects {
		err := b.withCluster(ctx, r, clusterSpec{binaries: b.current, nodes: r.Nodes, renewInterval: o.grace / renewalsPerGrace}, func(ctx context.Context, c *cluster) error {
			if o.prepare != nil {
				if err := o.prepare(ctx, c); err != nil {
					return err
				}
			}
			running, err := c.start(ctx, s, slices.Concat(o.flags, []string{"--node-monitor-grace-period=" + o.grace.String()})...)
			if err != nil {
				return err
			}
			if err := running.settle(ctx); err != nil {
				return err
			}
			began := time.Now()
			finishProfile := running.profile(ctx, 2*o.grace)
			seen, err := o.strike(ctx, running)
			if err != nil {
				return err
			}
			// The API server logs a request after it has stored the result.
			if err := sleep(ctx, time.Second); err != nil {
				return err
			}
			requests, err := c.audit.since(s, began)
			report(s, seen, requests)
			return errors.Join(err, finishProfile())
		})
		if err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
	}
	return nil
}

func (o outage) strike(ctx context.Context, running *controller) (*reactions, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	seen := newReactions()
	followed, err := storage.Follow(ctx, running.cluster.Etcd, seen.record)
	if err != nil {
		return nil, err
	}
	log.Printf("  Silencing %d nodes", len(o.victims))
	for _, i := range o.victims {
		victim := running.cluster.kubelets[i]
		for victim.LastHeartbeat().Sent.IsZero() {
			if err := sleep(ctx, 100*time.Millisecond); err != nil {
				return nil, err
			}
		}
		seen.expect(victim.Name(), victim.Silence().Sent.Add(o.grace))
		if err := sleep(ctx, o.apart); err != nil {
			return nil, err
		}
	}
	nodes, lastProgress := len(o.victims), time.Now()
	err = running.await(ctx, "finish the outage", func() (bool, error) {
		unknown, tainted, pods, err := seen.progress()
		if time.Since(lastProgress) >= progressEvery {
			lastProgress = time.Now()
			log.Printf("  %s: %d of %d nodes Unknown, %d tainted, %d of %d pods not ready", running.subject, unknown, nodes, tainted, pods, nodes*podsPerNode)
		}
		return len(followed) > 0 || unknown == nodes && pods == nodes*podsPerNode && (tainted == nodes || !o.waitForTaints), err
	})
	cancel()
	return seen, errors.Join(err, <-followed)
}

func measureDeathsInTurn(ctx context.Context, b *bench, r *result) error {
	o := outage{
		grace: 10 * time.Second, waitForTaints: true, subjects: b.subjects(),
		// Deaths fall at every phase of the period, and the budget is too large to matter.
		apart: 1300 * time.Millisecond,
		flags: []string{"--node-monitor-period=5s", "--node-eviction-rate=10", "--kube-api-qps=200", "--kube-api-burst=300"},
	}
	for i := range r.Nodes / 3 {
		o.victims = append(o.victims, i)
	}
	r.Title = fmt.Sprintf("%d of %d nodes die in turn", len(o.victims), r.Nodes)
	return o.run(ctx, b, r, func(s subject, seen *reactions, _ []request) {
		r.add(figure{Measure: "worst delay to Unknown", Unit: "s", MaxRatio: 0.05}, s, seen.worstDelay(seen.unknown))
		r.add(figure{Measure: "worst delay to the NoExecute taint", Unit: "s", MaxRatio: 0.05}, s, seen.worstDelay(seen.tainted))
	})
}

type zoneOutage struct {
	budget                 string
	flags                  []string
	unknownRatio, podRatio float64
}

func (z zoneOutage) measure(ctx context.Context, b *bench, r *result) error {
	o := outage{grace: 20 * time.Second, flags: z.flags, subjects: b.subjects()}
	for i := 0; i < r.Nodes; i += zoneCount {
		o.victims = append(o.victims, i)
	}
	nodes, pods := len(o.victims), len(o.victims)*podsPerNode
	r.Title = fmt.Sprintf("a zone dies, %d of %d nodes and %d pods, %s", nodes, r.Nodes, pods, z.budget)
	r.Timelines = map[subject]timeline{}
	return o.run(ctx, b, r, func(s subject, seen *reactions, requests []request) {
		// A list of one node's pods is a request about that node.
		aboutAPod := func(r request) bool { return r.resource == "pods" && r.verb != "list" }
		forPods := count(requests, aboutAPod)
		forNodes := count(requests, func(r request) bool { return !aboutAPod(r) && r.resource != "events" })
		r.add(figure{Measure: "worst delay to Unknown", Unit: "s", MaxRatio: z.unknownRatio}, s, seen.worstDelay(seen.unknown))
		r.add(figure{Measure: "worst delay to a pod not ready", Unit: "s", MaxRatio: z.podRatio}, s, seen.worstDelay(seen.notReady))
		r.add(figure{Measure: "requests a pod", Limit: new(1.0)}, s, forPods/float64(pods))
		r.add(figure{Measure: "requests a node", Limit: new(5.0)}, s, forNodes/float64(nodes))
		r.Timelines[s] = timeline{NodesUnknown: seen.timeline(seen.unknown), PodsNotReady: seen.timeline(seen.notReady)}
	})
}
