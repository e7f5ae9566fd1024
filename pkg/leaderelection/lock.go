package leaderelection

import (
	"context"
	"strconv"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// observedLock tells the Elector what client-go's elector reads and writes.
type observedLock struct {
	*resourcelock.LeaseLock
	elector *Elector
	// campaign bounds requests in place of the caller's context, so that
	// restarting client-go's elector never aborts one half way.
	campaign context.Context
}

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
	// client-go compares whole seconds, and would miss the last renewals of a
	// leader that renews more often than that.
	return record, strconv.AppendInt(raw, record.RenewTime.UnixMicro(), 10), nil
}

func (l *observedLock) Create(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(l.LeaseLock.Create, record)
}

func (l *observedLock) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(l.LeaseLock.Update, record)
}

func (l *observedLock) write(send func(context.Context, resourcelock.LeaderElectionRecord) error, record resourcelock.LeaderElectionRecord) error {
	ctx, cancel := context.WithTimeout(l.campaign, l.elector.requestTimeout())
	defer cancel()
	// Standbys start counting no earlier than this, however late the answer is.
	sent := time.Now()
	if err := send(ctx, record); err != nil {
		return err
	}
	l.elector.term.extend(sent.Add(l.elector.validity()))
	l.elector.leaseWritten()
	return nil
}
