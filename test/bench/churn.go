package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"regexp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/storage"
)

const (
	residentNodes = 30
	churnGrace    = 3 * time.Second
	// A wave of nodes comes each second, in a zone of its own. Most leave with
	// the next. One in twenty stays, silent, until its pods are being evicted.
	waveSize     = 250
	lingerEvery  = 20
	lingerWaves  = 7
	podsPerGuest = 2

	// heapAllowanceMiB is about 100 bytes for each of 10,000 nodes.
	heapAllowanceMiB = 1.0
	calmingTime      = time.Minute
)

var (
	heapLine      = regexp.MustCompile(`# HeapAlloc = (\d+)`)
	goroutineLine = regexp.MustCompile(`goroutine profile: total (\d+)`)
)

type footprint struct{ heapMiB, goroutines float64 }

// measureChurn shows that ours forgets nodes that have gone.
func measureChurn(ctx context.Context, b *bench, r *result) error {
	r.Title = fmt.Sprintf("%d nodes come and go", r.Nodes)
	if !slices.Contains(b.subjects(), ours) {
		return nil
	}
	return b.withCluster(ctx, r, clusterSpec{binaries: b.current, nodes: residentNodes, renewInterval: churnGrace / 6}, func(ctx context.Context, c *cluster) error {
		running, err := c.start(ctx, ours, "--node-monitor-grace-period="+churnGrace.String(), "--node-monitor-period=1s",
			"--node-eviction-rate=100", "--pod-eviction-timeout=1s")
		if err != nil {
			return err
		}
		// One wave comes first, so that what is set up on first use is not taken for a leak.
		before, err := running.afterGuests(ctx, residentNodes, waveSize)
		if err := errors.Join(err, running.saveSnapshots(ctx, "-before")); err != nil {
			return err
		}
		began := time.Now()
		finishProfile := running.profile(ctx, time.Duration(r.Nodes/waveSize+1)*time.Second)
		after, err := running.afterGuests(ctx, residentNodes+waveSize, r.Nodes)
		for end := time.Now().Add(calmingTime); err == nil && time.Now().Before(end); {
			if after.goroutines <= before.goroutines && after.heapMiB-before.heapMiB <= heapAllowanceMiB {
				break
			}
			after, err = running.footprint(ctx)
		}
		requests, auditErr := c.audit.since(ours, began)
		r.add(figure{Measure: "pods evicted meanwhile"}, ours, count(requests, func(r request) bool { return r.verb == "delete" }))
		r.add(figure{Measure: "live heap before", Unit: "MiB"}, ours, before.heapMiB)
		r.add(figure{Measure: "live heap after", Unit: "MiB", Limit: new(before.heapMiB + heapAllowanceMiB)}, ours, after.heapMiB)
		r.add(figure{Measure: "goroutines before"}, ours, before.goroutines)
		r.add(figure{Measure: "goroutines after", Limit: &before.goroutines}, ours, after.goroutines)
		return errors.Join(err, auditErr, finishProfile())
	})
}

// afterGuests lets nodes come and go, and returns the controller's footprint once it is quiet again.
func (c *controller) afterGuests(ctx context.Context, first, guests int) (footprint, error) {
	log.Printf("  Adding and removing %d nodes", guests)
	leaving := map[int][]runtime.Object{}
	for wave, next := 0, first; wave == 0 || len(leaving) > 0; wave++ {
		var arriving []runtime.Object
		for end := min(next+waveSize, first+guests); next < end; next++ {
			guest, leaves := newGuest(next, fmt.Sprintf("wave-%d", end)), wave+1
			if next%lingerEvery == 0 {
				leaves = wave + lingerWaves
			}
			arriving, leaving[leaves] = append(arriving, guest...), append(leaving[leaves], guest...)
		}
		err := errors.Join(
			storage.Delete(ctx, c.cluster.Etcd, slices.Values(leaving[wave])),
			storage.Put(ctx, c.cluster.Etcd, slices.Values(arriving)),
			sleep(ctx, time.Second))
		if err != nil {
			return footprint{}, err
		}
		delete(leaving, wave)
	}
	if err := c.settle(ctx); err != nil {
		return footprint{}, err
	}
	return c.footprint(ctx)
}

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

// footprint takes the least of a few readings: pools take two collections to
// empty, and a request in flight has goroutines of its own.
func (c *controller) footprint(ctx context.Context) (footprint, error) {
	var heaps, goroutines []float64
	for range 3 {
		heap, heapErr := c.pprofFigure(ctx, "heap?gc=1&debug=1", heapLine)
		running, goroutineErr := c.pprofFigure(ctx, "goroutine?debug=1", goroutineLine)
		if err := errors.Join(heapErr, goroutineErr, sleep(ctx, 700*time.Millisecond)); err != nil {
			return footprint{}, err
		}
		heaps, goroutines = append(heaps, heap), append(goroutines, running)
	}
	return footprint{slices.Min(heaps) / mebibyte, slices.Min(goroutines)}, nil
}

func (c *controller) pprofFigure(ctx context.Context, path string, line *regexp.Regexp) (float64, error) {
	profile, err := c.pprof(ctx, path)
	if err != nil {
		return 0, err
	}
	match := line.FindSubmatch(profile)
	if match == nil {
		return 0, fmt.Errorf("profile %s has no line like %q", path, line)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}
