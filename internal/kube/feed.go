package kube

import (
	"context"
	"sync/atomic"
)

// Feed lists and watches all Nodes or all Leases. It delivers a Relisted update, then
// Watched ones in order, and starts again with a list whenever the watch cannot be resumed.
//
// A Feed does the job of an informer's reflector, and has no queue or store behind it. Package cache is the store,
// because it must also take lists and the answers to our writes. An informer's would be a second copy that nobody
// reads, at the price of several goroutine switches for each heartbeat. The reflector itself is not used because it
// backs off for up to a minute, and cannot be told to drop a connection that has stalled.
type Feed struct {
	listWatch listWatch
	// cancelRun ends the current list and the watch that follows it.
	cancelRun cancelSlot
}

// NewFeed returns a Feed that has not started. deliver must not block.
func NewFeed(client *Client, resource Resource, deliver func(Update)) *Feed {
	return &Feed{listWatch: listWatch{client: client, resource: resource, errors: newErrorLog(), deliver: deliver}}
}

// Run delivers updates until ctx ends. It retries every failure.
func (f *Feed) Run(ctx context.Context) {
	for ctx.Err() == nil {
		f.listAndWatch(ctx)
		sleep(ctx, retryDelay/2)
	}
}

func (f *Feed) listAndWatch(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f.cancelRun.set(cancel)

	version, err := f.listWatch.list(ctx)
	if err != nil {
		return
	}
	f.listWatch.watch(ctx, version)
}

// Restart drops the watch's request. The Feed then resumes from the last event, or with relist from a new list.
// Any goroutine may call it.
func (f *Feed) Restart(relist bool) {
	if relist {
		f.cancelRun.cancel()
	} else {
		f.listWatch.cancelRequest.cancel()
	}
}

// cancelSlot lets one goroutine cancel whatever another is doing at the moment.
type cancelSlot struct {
	current atomic.Pointer[context.CancelFunc]
}

func (s *cancelSlot) set(cancel context.CancelFunc) { s.current.Store(&cancel) }

func (s *cancelSlot) cancel() {
	cancel := s.current.Load()
	if cancel != nil {
		(*cancel)()
	}
}
