package nodelifecycle

import (
	"context"
	"sync"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// handoverStep bounds each of the two steps of a handover, so that a standby can lead within a second.
const handoverStep = 300 * time.Millisecond

// handOver ends this replica's term. It stops new requests, gives the writes in flight a moment to end, and
// saves what the next leader needs. Preconditions guard the writes that take longer.
func (d *driver) handOver(ctx context.Context) {
	ctx = context.WithoutCancel(ctx)
	d.loop.StopSending()
	d.awaitWrites()

	ctx, cancel := context.WithTimeout(ctx, handoverStep)
	defer cancel()
	var lastWrites sync.WaitGroup
	lastWrites.Go(func() { d.flushHistory(ctx) })
	if !d.elects() {
		lastWrites.Go(func() { d.expireStatus(ctx) })
	}
	lastWrites.Wait()
}

// elects reports whether leader election is on.
func (d *driver) elects() bool {
	return d.settings.RetryPeriod > 0
}

func (d *driver) awaitWrites() {
	ended := make(chan struct{})
	go func() {
		d.writes.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(handoverStep):
	}
}

// flushHistory writes the entries of the history that are not stored yet.
func (d *driver) flushHistory(ctx context.Context) {
	unsaved := make(chan *action.Request, 1)
	d.loop.Call(func() { unsaved <- d.engine.FlushHistory() })
	select {
	case <-ctx.Done():
	case request := <-unsaved:
		if request != nil {
			d.writer.Do(ctx, *request)
		}
	}
}

// expireStatus says that nobody leads: without an election, the status record stands in for the Lease.
// The rest of the record stays, because the next process takes the running holds from it.
func (d *driver) expireStatus(ctx context.Context) {
	last := d.lastStatus.Load()
	if last == nil {
		return
	}
	now := time.Now()
	status := *last
	status.Updated = now
	status.Expires = now.Add(-time.Minute)
	d.writer.Do(ctx, action.Request{Kind: action.WriteStatus, At: now, Body: action.StatusWrite{Status: &status}})
}
