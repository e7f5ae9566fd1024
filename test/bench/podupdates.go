package main

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/storage"
)

const (
	podUpdatesPerSecond = 100
	// podWriters is enough to keep the rate while some writes are slow.
	podWriters = 8
)

// podUpdates keeps rewriting random pods. It writes to etcd, so that the API server spends its share
// of the machine on the watches alone.
type podUpdates struct {
	cluster *cluster

	mu sync.Mutex
	// written has the time of each update, oldest first.
	written []time.Time
}

// startPodUpdates runs until ctx ends.
func startPodUpdates(ctx context.Context, c *cluster) *podUpdates {
	u := &podUpdates{cluster: c}
	turns := time.Tick(time.Second / podUpdatesPerSecond)
	for range podWriters {
		go func() {
			for ctx.Err() == nil {
				<-turns
				u.updateOne(ctx)
			}
		}()
	}
	return u
}

func (u *podUpdates) updateOne(ctx context.Context) {
	c := u.cluster
	pod := newPod(rand.N(c.spec.nodes), rand.N(c.spec.podsPerNode), c.created)
	pod.Status.ContainerStatuses[0].RestartCount = rand.Int32()
	if err := storage.Put(ctx, c.Etcd, slices.Values([]runtime.Object{pod})); err != nil {
		return // The failure shows in the rate.
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.written = append(u.written, time.Now())
}

// rateInLast returns the updates a second that were reached in a span of time that ends now.
func (u *podUpdates) rateInLast(span time.Duration) float64 {
	u.mu.Lock()
	defer u.mu.Unlock()
	older, _ := slices.BinarySearchFunc(u.written, time.Now().Add(-span), time.Time.Compare)
	return math.Round(float64(len(u.written)-older) / span.Seconds())
}
