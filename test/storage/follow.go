package storage

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime"
)

// Write is one accepted write to a Node, a Pod or a Lease.
type Write struct {
	// Object is the new state, or the last state of a deleted object.
	Object  runtime.Object
	Deleted bool
	// Seen is when etcd reported the write, which is never before it happened.
	Seen time.Time
}

// Follow calls handle for each write from now on, in the order of commit, on
// one goroutine. The channel it returns gets the outcome: nil once ctx ends, or
// the reason why the record is incomplete.
func Follow(ctx context.Context, etcd *clientv3.Client, handle func(Write)) (<-chan error, error) {
	now, err := etcd.Get(ctx, nodePrefix, clientv3.WithCountOnly())
	if err != nil {
		return nil, fmt.Errorf("read etcd's revision: %w", err)
	}
	// One watch over all three kinds, because separate watches have no common order.
	// Of their keys, those of Leases sort first and those of Pods last.
	watch := etcd.Watch(ctx, leasePrefix,
		clientv3.WithRange(clientv3.GetPrefixRangeEnd(podPrefix)),
		clientv3.WithRev(now.Header.Revision+1),
		clientv3.WithPrevKV(),
	)
	outcome := make(chan error, 1)
	go func() {
		err := deliver(watch, handle)
		if ctx.Err() != nil {
			err = nil
		}
		outcome <- err
	}()
	return outcome, nil
}

func deliver(watch clientv3.WatchChan, handle func(Write)) error {
	for response := range watch {
		seen := time.Now()
		if err := response.Err(); err != nil {
			return fmt.Errorf("watch etcd: %w", err)
		}
		for _, event := range response.Events {
			if !isFollowed(string(event.Kv.Key)) {
				continue
			}
			write, err := decode(event, seen)
			if err != nil {
				return err
			}
			handle(write)
		}
	}
	return errors.New("etcd closed the watch")
}

// isFollowed leaves out the other kinds whose keys lie in the watched range.
func isFollowed(key string) bool {
	return strings.HasPrefix(key, nodePrefix) ||
		strings.HasPrefix(key, podPrefix) ||
		strings.HasPrefix(key, leasePrefix)
}

func decode(event *clientv3.Event, seen time.Time) (Write, error) {
	deleted := event.Type == clientv3.EventTypeDelete
	stored := event.Kv
	if deleted {
		stored = event.PrevKv
	}
	if stored == nil {
		return Write{}, fmt.Errorf("etcd has compacted the last state of %s", event.Kv.Key)
	}
	object, err := runtime.Decode(serializer, stored.Value)
	if err != nil {
		return Write{}, fmt.Errorf("decode %s: %w", event.Kv.Key, err)
	}
	return Write{Object: object, Deleted: deleted, Seen: seen}, nil
}
