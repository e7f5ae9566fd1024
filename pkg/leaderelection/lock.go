package leaderelection

import (
	"context"
	"strconv"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// observedLock is client-go's lock, and keeps the Elector's term in step with what client-go reads and writes.
type observedLock struct {
	*resourcelock.LeaseLock
	elector *Elector
	// campaign bounds requests in place of the caller's context, so that
	// restarting client-go's elector never aborts one half way.
	campaign context.Context
}

// Get reads the Lease, and ends the term if somebody else holds it.
func (l *observedLock) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	ctx, cancel := context.WithTimeout(l.campaign, l.elector.requestTimeout())
	defer cancel()
	record, raw, err := l.LeaseLock.Get(ctx)
	if err != nil {
		return nil, nil, err
	}
	if record.HolderIdentity != l.Identity() {
		l.elector.term.end()
	}
	// client-go notices a renewal by a change in these bytes. They hold whole
	// seconds, so it would miss the last renewals of a leader that renews more often than that.
	raw = strconv.AppendInt(raw, record.RenewTime.UnixMicro(), 10)
	return record, raw, nil
}

// Create creates the Lease, and begins the term.
func (l *observedLock) Create(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(func(ctx context.Context) error { return l.LeaseLock.Create(ctx, record) })
}

// Update acquires or renews the Lease, and begins or extends the term.
func (l *observedLock) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(func(ctx context.Context) error { return l.LeaseLock.Update(ctx, record) })
}

func (l *observedLock) write(send func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(l.campaign, l.elector.requestTimeout())
	defer cancel()
	// Standbys start counting no earlier than this, however late the answer is.
	sent := time.Now()
	if err := send(ctx); err != nil {
		return err
	}
	l.elector.term.extend(sent.Add(l.elector.validity()))
	l.elector.leaseWritten()
	return nil
}
