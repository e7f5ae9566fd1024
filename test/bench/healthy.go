package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/storage"
)

const (
	podUpdatesASec = 100
	// Ours starts several times, because a start is too short to be timed once.
	timedStarts = 3
)

// cost is what a controller takes on a cluster where it has nothing to do.
type cost struct{ peakMiB, cpuSecondsAMinute, startSeconds, writes float64 }

var (
	peakRSS    = figure{Measure: "peak RSS, start-up included", Unit: "MiB"}
	cpu        = figure{Measure: "CPU", Unit: "s/min"}
	firstWrite = figure{Measure: "start to first write", Unit: "s"}
)

// healthyCluster measures both subjects on one cluster whose pods keep changing.
type healthyCluster struct {
	memoryRatio, cpuRatio, startRatio float64
	// old selects a Kubernetes that cannot stream lists, and leaves out the run without pods.
	old bool
	// large is a size at which a busy API server starves the kubelets, so that ours would see an outage.
	// Each subject then has a window of its own, and the API server no cache of pods.
	large bool
}

func (h healthyCluster) measure(ctx context.Context, b *bench, r *result) error {
	spec := clusterSpec{binaries: b.current, nodes: r.Nodes, renewInterval: 10 * time.Second, noPodCache: h.large}
	memory, cpu, start := peakRSS.within(h.memoryRatio), cpu.within(h.cpuRatio), firstWrite.within(h.startRatio)
	if h.old {
		spec.binaries = b.old
	} else if slices.Contains(b.subjects(), ours) {
		bare, err := b.costWithoutPods(ctx, r, spec)
		if err != nil {
			return err
		}
		r.addBaseline("without pods", bare)
		r.add(firstWrite.called("without pods"), ours, bare.startSeconds)
		memory.Limit, cpu.Limit = new(1.1*bare.peakMiB), new(1.25*bare.cpuSecondsAMinute)
		start.Limit = new(max(1.5*bare.startSeconds, bare.startSeconds+0.5))
	}
	return b.withCluster(ctx, r, spec, func(ctx context.Context, c *cluster) error {
		r.Title = fmt.Sprintf("healthy, %d nodes and %d pods, %d pod updates a second, Kubernetes %s", r.Nodes, r.Nodes*podsPerNode, podUpdatesASec, r.Kubernetes)
		rate := c.churnPods(ctx)
		if err := c.awaitHeartbeats(ctx, spec.renewInterval); err != nil {
			return err
		}
		// Ours goes first: stock's start keeps the API server busy long after its first write.
		subjects := b.subjects()
		slices.Reverse(subjects)
		together := len(subjects)
		if h.large {
			together = 1
		}
		for group := range slices.Chunk(subjects, together) {
			costs, err := c.costs(ctx, group...)
			for s, cost := range costs {
				r.add(memory, s, cost.peakMiB)
				r.add(cpu, s, cost.cpuSecondsAMinute)
				r.add(start, s, cost.startSeconds)
				r.add(figure{Measure: "writes, housekeeping aside", Limit: new(0.0)}, s, cost.writes)
				r.add(figure{Measure: "pod updates reached in the window", Unit: "a second"}, s, rate(b.window))
			}
			if err != nil {
				return err
			}
			for _, running := range c.controllers {
				running.Kill()
			}
			c.controllers = nil
		}
		return nil
	})
}

func (b *bench) costWithoutPods(ctx context.Context, r *result, spec clusterSpec) (bare cost, err error) {
	spec.noPods = true
	err = b.withCluster(ctx, r, spec, func(ctx context.Context, c *cluster) error {
		costs, err := c.costs(ctx, ours)
		bare = costs[ours]
		return err
	})
	return bare, err
}

func (r *result) addBaseline(circumstance string, c cost) {
	r.add(peakRSS.called(circumstance), ours, c.peakMiB)
	r.add(cpu.called(circumstance), ours, c.cpuSecondsAMinute)
}

// costs starts some subjects, and measures them side by side.
func (c *cluster) costs(ctx context.Context, subjects ...subject) (map[subject]cost, error) {
	starts := map[subject]float64{}
	for _, s := range subjects {
		var err error
		if starts[s], err = c.startTimed(ctx, s); err != nil {
			return nil, err
		}
	}
	for _, running := range c.controllers {
		if err := running.settle(ctx); err != nil {
			return nil, err
		}
	}
	costs, err := c.measureWindow(ctx)
	for s, cost := range costs {
		cost.startSeconds = starts[s]
		costs[s] = cost
	}
	return costs, err
}

// startTimed leaves a subject running, and returns the median time from its start to its first write.
func (c *cluster) startTimed(ctx context.Context, s subject) (float64, error) {
	for times := []float64(nil); ; {
		running, err := c.start(ctx, s)
		if err != nil {
			return 0, err
		}
		if times = append(times, running.firstWrite.Seconds()); s == stock || len(times) == timedStarts {
			slices.Sort(times)
			return times[len(times)/2], nil
		}
		if err := errors.Join(c.stop(ctx, running), sleep(ctx, quietFor)); err != nil {
			return 0, err
		}
	}
}

func (c *cluster) measureWindow(ctx context.Context) (map[subject]cost, error) {
	window := c.bench.window
	c.result.Resized = c.result.Resized || window < standardWindow
	log.Printf("  Measuring for %v", window)
	began, costs := time.Now(), map[subject]cost{}
	var reports []func() error
	for _, running := range c.controllers {
		before, err := running.usage()
		if err != nil {
			return nil, err
		}
		finishProfile := running.profile(ctx, window)
		reports = append(reports, func() error {
			after, usageErr := running.usage()
			minutes := time.Since(began).Minutes()
			requests, auditErr := c.audit.since(running.subject, began)
			costs[running.subject] = cost{
				peakMiB: after.peakMiB, cpuSecondsAMinute: (after.cpuSeconds - before.cpuSeconds) / minutes, writes: count(requests, request.isWrite),
			}
			return errors.Join(usageErr, auditErr, finishProfile())
		})
	}
	err := sleep(ctx, window)
	for _, report := range reports {
		err = errors.Join(err, report())
	}
	return costs, err
}

// churnPods keeps rewriting pods, and returns what tells the rate reached in the latest span of time.
// It writes to etcd, so that the API server spends its share of the machine on the watches alone.
func (c *cluster) churnPods(ctx context.Context) (rate func(span time.Duration) float64) {
	var mu sync.Mutex
	var written []time.Time
	turns := time.Tick(time.Second / podUpdatesASec)
	for range 8 {
		go func() {
			for ctx.Err() == nil {
				<-turns
				pod := newPod(rand.N(len(c.kubelets)), rand.N(podsPerNode), c.created)
				pod.Status.ContainerStatuses[0].RestartCount = rand.Int32()
				if storage.Put(ctx, c.Etcd, slices.Values([]runtime.Object{pod})) == nil {
					mu.Lock()
					written = append(written, time.Now())
					mu.Unlock()
				}
			}
		}()
	}
	return func(span time.Duration) float64 {
		mu.Lock()
		defer mu.Unlock()
		first, _ := slices.BinarySearchFunc(written, time.Now().Add(-span), time.Time.Compare)
		return math.Round(float64(len(written)-first) / span.Seconds())
	}
}
