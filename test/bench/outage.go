package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/storage"
)

const (
	// renewalsPerGrace keeps the proportion of the defaults, 10 s to 50 s.
	renewalsPerGrace = 5
	progressInterval = 10 * time.Second
)

// outage silences some nodes, and records what a subject does about them.
type outage struct {
	grace time.Duration
	flags []string
	// victims are the numbers of the nodes that die, and apart is the time between two deaths.
	victims []int
	apart   time.Duration
	// waitForTaints makes the outage last until every victim has its NoExecute taint too.
	waitForTaints bool
	// prepare, if set, runs before the subject starts.
	prepare func(context.Context, *cluster) error
}

// response is what a subject did about an outage.
type response struct {
	reactions *reactions
	requests  []request
}

// firstZone returns the numbers of the nodes in the first zone.
func firstZone(nodes int) []int {
	var members []int
	for i := 0; i < nodes; i += zoneCount {
		members = append(members, i)
	}
	return members
}

func (o outage) podCount() int { return len(o.victims) * podsPerNode }

// run plays the outage to one subject, on a cluster of its own.
func (o outage) run(ctx context.Context, b *bench, r *result, s subject) (response, error) {
	spec := clusterSpec{
		binaries:      b.programs.current,
		nodes:         r.Nodes,
		podsPerNode:   podsPerNode,
		renewInterval: o.grace / renewalsPerGrace,
	}
	var seen response
	err := b.withCluster(ctx, r, spec, func(ctx context.Context, c *cluster) error {
		var err error
		seen, err = o.runOn(ctx, c, s)
		return err
	})
	if err != nil {
		return response{}, fmt.Errorf("%s: %w", s, err)
	}
	return seen, nil
}

func (o outage) runOn(ctx context.Context, c *cluster, s subject) (response, error) {
	if o.prepare != nil {
		if err := o.prepare(ctx, c); err != nil {
			return response{}, err
		}
	}
	flags := slices.Concat(o.flags, []string{"--node-monitor-grace-period=" + o.grace.String()})
	running, err := c.start(ctx, s, flags...)
	if err != nil {
		return response{}, err
	}
	if err := running.awaitQuiet(ctx); err != nil {
		return response{}, err
	}

	began := time.Now()
	finishProfile := running.startProfile(ctx, 2*o.grace)
	seen, err := o.recordReactions(ctx, running)
	if err != nil {
		return response{}, err
	}
	// The API server logs a request after it has stored the result.
	if err := sleep(ctx, time.Second); err != nil {
		return response{}, err
	}
	requests, err := running.requestsSince(began)
	if err != nil {
		return response{}, err
	}
	return response{reactions: seen, requests: requests}, finishProfile()
}

// recordReactions silences the victims, and follows etcd until the controller has dealt with them all.
func (o outage) recordReactions(ctx context.Context, running *controller) (*reactions, error) {
	ctx, stopFollowing := context.WithCancel(ctx)
	defer stopFollowing()
	seen := newReactions()
	followed, err := storage.Follow(ctx, running.cluster.Etcd, seen.record)
	if err != nil {
		return nil, err
	}
	if err := o.silenceVictims(ctx, running.cluster.kubelets, seen); err != nil {
		return nil, err
	}

	lastLogged := time.Now()
	err = running.await(ctx, "finish the outage", func() (bool, error) {
		done, err := seen.progress()
		if time.Since(lastLogged) >= progressInterval {
			lastLogged = time.Now()
			log.Printf("  %s: %d of %d nodes Unknown, %d tainted, %d of %d pods not ready",
				running.subject, done.unknown, len(o.victims), done.tainted, done.notReady, o.podCount())
		}
		followFailed := len(followed) > 0
		return followFailed || o.isOver(done), err
	})
	stopFollowing()
	return seen, errors.Join(err, <-followed)
}

func (o outage) silenceVictims(ctx context.Context, kubelets []*kubelet.Kubelet, seen *reactions) error {
	log.Printf("  Silencing %d nodes", len(o.victims))
	for _, i := range o.victims {
		victim := kubelets[i]
		// A deadline counts from a heartbeat, so there must have been one.
		for victim.LastHeartbeat().Sent.IsZero() {
			if err := sleep(ctx, 100*time.Millisecond); err != nil {
				return err
			}
		}
		last := victim.Silence()
		seen.expect(victim.Name(), last.Sent.Add(o.grace))
		if err := sleep(ctx, o.apart); err != nil {
			return err
		}
	}
	return nil
}

func (o outage) isOver(done progress) bool {
	if o.waitForTaints && done.tainted != len(o.victims) {
		return false
	}
	return done.unknown == len(o.victims) && done.notReady == o.podCount()
}
