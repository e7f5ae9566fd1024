package engine

import (
	"reflect"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/gaps"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
)

const (
	// refreshPeriod keeps the heartbeat measurements in the status record under 30 s old.
	refreshPeriod = 25 * time.Second
	// reusePerNode lets a burst of writes share those measurements, which take a walk over all nodes.
	reusePerNode = 5 * time.Millisecond
	// restPerTroubledNode spaces the writes of a large record, which is dear to build and to store.
	restPerTroubledNode = time.Millisecond
)

// publisher schedules the writes of the status record.
type publisher struct {
	// changed says that the status may differ from written. It was last built and compared at built.
	changed bool
	built   time.Time
	// written is the status in the latest write, which was sent at sent. It is nil if that write failed.
	written *records.Status
	sent    time.Time
	// inFlightSince is sent until the answer comes, and then zero.
	inFlightSince time.Time
	backoff       retry.Backoff
	// heartbeats are the measurements that were taken at measured.
	heartbeats []records.Heartbeats
	measured   time.Time
}

// nextStatusWrite returns the write of the status record, or nil. There are three reasons for one: the status has
// changed, the record is getting old, or we need a canary, which shows whether the API server takes any write.
func (e *Engine) nextStatusWrite() *action.Request {
	p := &e.publisher
	if !e.leading() || e.settings.DryRun || e.holds.Handover.Pending() || !p.inFlightSince.IsZero() {
		return nil
	}
	now := e.monitor.Now()
	canary := e.monitor.WritesUnproven() && now.Sub(p.sent) >= reachability.EagerPeriod
	if !canary && p.backoff.Waiting(e.monitor) {
		return nil
	}
	old := now.Sub(p.sent) >= e.statusRefreshPeriod() || now.Sub(p.measured) >= refreshPeriod
	evenIfSame := canary || old
	rested := now.Sub(p.built) >= e.settings.Freshness+time.Duration(len(e.troubled))*restPerTroubledNode
	worthComparing := p.changed && rested
	if !evenIfSame && !worthComparing {
		return nil
	}

	status := e.Status()
	p.built = now
	p.changed = false
	if !evenIfSame && reflect.DeepEqual(status, p.written) {
		return nil
	}
	p.written = status
	p.sent = now
	p.inFlightSince = now
	return &action.Request{Kind: action.WriteStatus, Body: action.StatusWrite{Status: e.dated(*status), Canary: canary}}
}

// elects reports whether this manager takes part in a leader election.
func (e *Engine) elects() bool { return e.settings.RetryPeriod > 0 }

// statusRefreshPeriod returns the longest time between two writes of the record.
func (e *Engine) statusRefreshPeriod() time.Duration {
	if e.elects() {
		return refreshPeriod
	}
	// Without a leader's Lease, only the record shows that we live.
	return min(max(e.settings.MonitorPeriod.Duration, 2*e.settings.Freshness), refreshPeriod)
}

// dated adds to a status the parts that always differ, and so are no reason to write.
func (e *Engine) dated(status records.Status) *records.Status {
	p := &e.publisher
	now := e.monitor.Now()
	reuseFor := min(time.Duration(len(e.nodes))*reusePerNode, refreshPeriod)
	if now.Sub(p.measured) >= reuseFor {
		p.heartbeats = e.gaps.Describe(e.allRenewals)
		p.measured = now
	}
	status.Heartbeats = p.heartbeats
	status.Updated = now
	if !e.elects() {
		status.Expires = now.Add(3 * e.statusRefreshPeriod())
	}
	return &status
}

// allRenewals yields each node's record of Lease renewals.
func (e *Engine) allRenewals(yield func(*gaps.Renewals, *cache.NodeInfo) bool) {
	for _, n := range e.nodes {
		if !yield(&n.renewals, n.NodeInfo) {
			return
		}
	}
}

func (e *Engine) statusWriteDone(result action.Result) {
	p := &e.publisher
	p.inFlightSince = time.Time{}
	p.backoff.Record(result, e.monitor.Now())
	if result.Outcome == action.OK {
		return
	}
	p.written = nil
	p.changed = true
	if result.StatusWrite().Canary {
		e.monitor.CanaryFailed(result.Err)
	}
}
