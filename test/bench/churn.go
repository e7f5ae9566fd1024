package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/storage"
)

const (
	// residentNodes stay throughout. The others are guests.
	residentNodes = 30
	churnGrace    = 3 * time.Second
	// A wave of guests comes each second, in a zone of its own. Most leave with
	// the next. One in twenty stays, silent, until its pods are being evicted.
	waveSize     = 250
	lingerEvery  = 20
	lingerWaves  = 7
	podsPerGuest = 2

	// heapAllowanceMiB is the growth at which we stop waiting for the heap to shrink. Runs differ by as much, so
	// it is no target.
	heapAllowanceMiB = 1.0
	// shrinkTimeout is how long ours may take to let go of the last guests.
	shrinkTimeout = time.Minute
)

// measureChurn shows that ours forgets nodes that have gone.
func measureChurn(ctx context.Context, b *bench, r *result) error {
	r.Title = fmt.Sprintf("%d nodes come and go", r.Nodes)
	if !b.measures(ours) {
		return nil
	}
	spec := clusterSpec{
		binaries:      b.programs.current,
		nodes:         residentNodes,
		podsPerNode:   podsPerNode,
		renewInterval: churnGrace / 6,
	}
	return b.withCluster(ctx, r, spec, measureChurnOn)
}

func measureChurnOn(ctx context.Context, c *cluster) error {
	r := c.result
	running, err := c.start(ctx, ours,
		"--node-monitor-grace-period="+churnGrace.String(),
		"--node-monitor-period=1s",
		"--node-eviction-rate=100",
		"--pod-eviction-timeout=1s",
	)
	if err != nil {
		return err
	}
	// One wave comes first, so that what is set up on first use is not taken for a leak.
	if err := c.hostGuests(ctx, running, residentNodes, waveSize); err != nil {
		return err
	}
	before, err := running.footprint(ctx)
	if err != nil {
		return err
	}
	if err := running.saveSnapshots(ctx, "-before"); err != nil {
		return err
	}

	began := time.Now()
	finishProfile := running.startProfile(ctx, time.Duration(r.Nodes/waveSize+1)*time.Second)
	if err := c.hostGuests(ctx, running, residentNodes+waveSize, r.Nodes); err != nil {
		return err
	}
	limit := footprint{heapMiB: before.heapMiB + heapAllowanceMiB, goroutines: before.goroutines}
	after, err := running.awaitFootprint(ctx, limit)
	if err != nil {
		return err
	}
	requests, err := running.requestsSince(began)
	if err != nil {
		return err
	}

	r.add(figure{Measure: "pods evicted meanwhile"}, ours, count(requests, request.isDelete))
	r.add(figure{Measure: "live heap before", Unit: "MiB"}, ours, before.heapMiB)
	r.add(figure{Measure: "live heap after", Unit: "MiB"}, ours, after.heapMiB)
	r.add(figure{Measure: "goroutines before"}, ours, before.goroutines)
	r.add(figure{Measure: "goroutines after"}.atMost(limit.goroutines), ours, after.goroutines)
	return finishProfile()
}

// awaitFootprint returns the first footprint within a limit, or the last one when shrinkTimeout has passed.
func (c *controller) awaitFootprint(ctx context.Context, limit footprint) (footprint, error) {
	deadline := time.Now().Add(shrinkTimeout)
	for {
		latest, err := c.footprint(ctx)
		if err != nil {
			return footprint{}, err
		}
		withinLimit := latest.heapMiB <= limit.heapMiB && latest.goroutines <= limit.goroutines
		if withinLimit || time.Now().After(deadline) {
			return latest, nil
		}
	}
}

// hostGuests lets count nodes come and go, numbered from first, and waits until the controller is quiet again.
func (c *cluster) hostGuests(ctx context.Context, running *controller, first, count int) error {
	log.Printf("  Adding and removing %d nodes", count)
	end := first + count
	// leaving has the objects of the guests that are here, by the wave with which they leave.
	leaving := map[int][]runtime.Object{}
	for wave := 0; wave == 0 || len(leaving) > 0; wave++ {
		waveStart := first + wave*waveSize
		waveEnd := min(waveStart+waveSize, end)
		var arriving []runtime.Object
		for i := waveStart; i < waveEnd; i++ {
			guest := newGuest(i, fmt.Sprintf("wave-%d", waveEnd))
			arriving = append(arriving, guest...)
			departure := wave + wavesToStay(i)
			leaving[departure] = append(leaving[departure], guest...)
		}
		if err := storage.Delete(ctx, c.Etcd, slices.Values(leaving[wave])); err != nil {
			return err
		}
		delete(leaving, wave)
		if err := storage.Put(ctx, c.Etcd, slices.Values(arriving)); err != nil {
			return err
		}
		if err := sleep(ctx, time.Second); err != nil {
			return err
		}
	}
	return running.awaitQuiet(ctx)
}

func wavesToStay(guest int) int {
	if guest%lingerEvery == 0 {
		return lingerWaves
	}
	return 1
}

// newGuest returns a node with its Lease and its pods.
func newGuest(i int, zone string) []runtime.Object {
	node := newNode(i, metav1.Now())
	node.Labels[corev1.LabelTopologyZone] = zone
	node.Status.Images = nil // They would only slow the API server down.
	guest := []runtime.Object{node, newLease(node, churnGrace)}
	for slot := range podsPerGuest {
		guest = append(guest, newPod(i, slot, node.CreationTimestamp))
	}
	return guest
}
