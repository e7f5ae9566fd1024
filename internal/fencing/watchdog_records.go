package fencing

import (
	"context"
	"errors"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/manager"
)

// The files named watchdog*.go are this controller's part of the protocol in package watchdog.
// This one keeps the agents' records in step with the API server.

// WatchdogBackend is the agents' records in the API server.
type WatchdogBackend interface {
	// FollowWatchdogs lists and watches all records, and does not block. The callbacks run on the engine's
	// goroutine, and at is when an update arrived.
	FollowWatchdogs(deliver func(at time.Time, update watchdog.Update), failed func(error)) (stop func())
	// WriteWatchdogOrders fails with ErrRecordChanged if the record is no longer as it was read.
	WriteWatchdogOrders(ctx context.Context, read watchdog.Record, orders watchdog.Orders) error
	// ListRevokedWatchdogs is a consistent read of at least those records that are revoked.
	ListRevokedWatchdogs(ctx context.Context) ([]watchdog.Record, error)
}

// The names of the jobs.
const (
	JobAssignWatchdog = "assign_watchdog"
	JobRevokeWatchdog = "revoke_watchdog"
	JobListRevoked    = "list_revoked"
)

// ErrRecordChanged is a write that has lost a race.
var ErrRecordChanged = errors.New("the record has changed")

var errDryRun = errors.New("a dry run writes no records")

// WriteWatchdogOrders implements Backend.
func (DryRun) WriteWatchdogOrders(context.Context, watchdog.Record, watchdog.Orders) error {
	return errDryRun
}

const (
	// echoPatience is how long the watch may take to show that a record has changed.
	echoPatience = 3 * time.Second
	// relistRest is the least time between two lists of all records.
	relistRest = 5 * time.Second
)

// watchdogRecords is our copy of the agents' records, and our requests about them.
type watchdogRecords struct {
	// ledger is nil until the records have been listed.
	ledger *manager.Ledger
	// stop ends the watch, and is nil while there is none. watches counts them, and listedAt is the start of the latest.
	stop     func()
	watches  int
	listedAt time.Time
	reading  backoff

	writes  map[string]*recordWrite
	writing backoff

	// revoked has each revoked node's epoch as of the latest consistent read, which was sent at revokedAt.
	revoked      map[string]string
	revokedAt    time.Time
	listInFlight bool
	listing      backoff
}

// recordWrite is our latest write of one record.
type recordWrite struct {
	version  uint64
	inFlight bool
	// notBefore is when that version may be tried again, and outdated says that the API server has a later one.
	notBefore time.Time
	outdated  bool
}

// followWatchdogRecords starts or ends the watch. A standby keeps one too, so that as a leader it knows how old
// each renewal is.
func (c *Controller) followWatchdogRecords(wanted bool) {
	r := &c.watchdogs
	switch {
	case wanted && r.stop == nil:
		c.listWatchdogRecords()
	case wanted && c.Monitor.BlindnessEnded().After(r.listedAt):
		// The watch may hang on an API server that has died.
		c.doubtWatchdogRecords()
	case !wanted && r.stop != nil:
		r.stop()
		*r = watchdogRecords{watches: r.watches + 1}
		c.StatusChanged()
	}
}

// doubtWatchdogRecords lists the records again, unless that was done just now.
func (c *Controller) doubtWatchdogRecords() {
	if r := &c.watchdogs; r.stop != nil && c.now().Sub(r.listedAt) >= relistRest {
		r.stop()
		c.listWatchdogRecords()
	}
}

func (c *Controller) listWatchdogRecords() {
	r := &c.watchdogs
	r.watches++
	r.listedAt = c.now()
	watch := r.watches
	deliver := func(at time.Time, update watchdog.Update) {
		if watch == r.watches {
			c.takeWatchdogUpdate(at, update)
		}
	}
	r.stop = c.backend.FollowWatchdogs(deliver, func(err error) {
		if watch == r.watches {
			c.recordWatchdogRequest(&r.reading, err)
		}
	})
}

func (c *Controller) takeWatchdogUpdate(at time.Time, update watchdog.Update) {
	r := &c.watchdogs
	if r.ledger == nil {
		r.ledger = manager.NewLedger()
		r.writes = map[string]*recordWrite{}
		c.enqueueAll(c.machines)
	}
	c.recordWatchdogRequest(&r.reading, nil)
	for _, name := range r.ledger.Observe(at, update) {
		c.Enqueue(name)
		record, _ := r.ledger.Record(name)
		if write := r.writes[name]; write != nil && !write.inFlight && write.version != record.Version {
			delete(r.writes, name)
		}
	}
}

// watchdogRecord returns a node's record, if we know of one.
func (c *Controller) watchdogRecord(name string) (watchdog.Record, bool) {
	if c.watchdogs.ledger == nil {
		return watchdog.Record{}, false
	}
	return c.watchdogs.ledger.Record(name)
}

// writeWatchdogOrders starts a write, and reports whether it could. Only then is done called.
func (c *Controller) writeWatchdogOrders(
	job string, read watchdog.Record, orders watchdog.Orders, done func(error),
) bool {
	r := &c.watchdogs
	last := r.writes[read.Node]
	sameVersion := last != nil && last.version == read.Version
	if last != nil && last.inFlight || sameVersion && c.now().Before(last.notBefore) {
		return false
	}
	if sameVersion && last.outdated {
		c.doubtWatchdogRecords()
	}
	write := &recordWrite{version: read.Version, inFlight: true}
	r.writes[read.Node] = write
	c.start(&engine.Job{
		Name: job,
		Node: read.Node,
		Do:   func(ctx context.Context) error { return c.backend.WriteWatchdogOrders(ctx, read, orders) },
		Done: func(err error) {
			write.inFlight = false
			write.outdated = err == nil || errors.Is(err, ErrRecordChanged)
			switch {
			case write.outdated:
				write.notBefore = c.now().Add(echoPatience)
				c.recordWatchdogRequest(&r.writing, nil)
			case errors.Is(err, errDryRun):
				write.notBefore = c.now().Add(time.Hour)
			default:
				c.recordWatchdogRequest(&r.writing, err)
				write.notBefore = r.writing.notBefore
			}
			done(err)
			c.Enqueue(read.Node)
		},
	})
	return true
}

// revokedAsOf returns when a consistent read was sent that showed a node's epoch revoked. If none was sent since
// a time, it has one sent, which serves all machines that wait.
func (c *Controller) revokedAsOf(node, epoch string, since time.Time) (sent time.Time, shown bool) {
	r := &c.watchdogs
	if !r.revokedAt.Before(since) && r.revoked[node] == epoch {
		return r.revokedAt, true
	}
	if !r.revokedAt.Before(since) {
		// Our copy is behind.
		c.doubtWatchdogRecords()
	}
	const rest = engine.Tick
	if !r.listInFlight && !r.listing.waiting(c.now()) && c.now().Sub(r.revokedAt) >= rest {
		c.listRevoked()
	}
	return time.Time{}, false
}

func (c *Controller) listRevoked() {
	r := &c.watchdogs
	r.listInFlight = true
	sent := c.now()
	var listed []watchdog.Record
	c.start(&engine.Job{
		Name: JobListRevoked,
		Do: func(ctx context.Context) (err error) {
			listed, err = c.backend.ListRevokedWatchdogs(ctx)
			return err
		},
		Done: func(err error) {
			r.listInFlight = false
			c.recordWatchdogRequest(&r.listing, err)
			if err != nil {
				return
			}
			r.revoked = map[string]string{}
			r.revokedAt = sent
			for _, record := range listed {
				if record.Revoked() {
					r.revoked[record.Node] = record.State.Epoch
					c.Enqueue(record.Node)
				}
			}
		},
	})
}

// recordWatchdogRequest notes how a request has ended, and has the status say so if that is news.
func (c *Controller) recordWatchdogRequest(retry *backoff, err error) {
	before := c.watchdogs.problem() != ""
	retry.record(err, c.now())
	if after := c.watchdogs.problem() != ""; after != before {
		c.StatusChanged()
		c.enqueueAll(c.machines)
	}
}

// problem says why the records cannot be read or written; "" if they can.
func (r *watchdogRecords) problem() string {
	for _, retry := range []backoff{r.reading, r.writing, r.listing} {
		if retry.failures >= failuresWorthTelling {
			return "the watchdog agents' records cannot be used: " + retry.err.Error()
		}
	}
	return ""
}
