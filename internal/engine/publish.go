package engine

import (
	"reflect"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
)

const (
	// refreshPeriod keeps the measurements in the record under 30 s old.
	refreshPeriod = 25 * time.Second
	// reusePerNode lets a burst of writes share the measurements, which take a walk over all nodes.
	reusePerNode = 5 * time.Millisecond
)

// publisher schedules the writes of the status record.
type publisher struct {
	changed bool
	// built is when we last looked for a difference from written. writing is sent until the answer comes.
	built, sent, writing time.Time
	written              *records.Status
	backoff              retry.Backoff
	heartbeats           []records.Heartbeats
	measured             time.Time
}

func (e *Engine) nextStatus() *action.Request {
	p, now := &e.publisher, e.monitor.Now()
	if !e.leading() || e.settings.DryRun || !p.writing.IsZero() || e.holds.Handover.Pending() {
		return nil
	}
	// The record is also the write with which we learn whether the API server takes any.
	canary := e.monitor.WritesUnproven() && now.Sub(p.sent) >= reachability.EagerPeriod
	refresh := refreshPeriod
	if e.settings.RetryPeriod == 0 {
		// Without a Lease, only the record shows that we live.
		refresh = min(max(e.settings.MonitorPeriod.Duration, 2*e.settings.Freshness), refreshPeriod)
	}
	due := now.Sub(p.sent) >= refresh || now.Sub(p.measured) >= refreshPeriod
	// A large record is dear to build and to store.
	rest := e.settings.Freshness + time.Duration(len(e.troubled))*time.Millisecond
	if !canary && (p.backoff.Waiting(e.monitor) || !due && (!p.changed || now.Sub(p.built) < rest)) {
		return nil
	}
	status := e.Status()
	if p.built, p.changed = now, false; !canary && !due && reflect.DeepEqual(status, p.written) {
		return nil
	}
	p.sent, p.writing, p.written = now, now, status

	if now.Sub(p.measured) >= min(time.Duration(len(e.nodes))*reusePerNode, refreshPeriod) {
		p.heartbeats, p.measured = e.describeHeartbeats(), now
	}
	dated := *status
	// The measurements always differ, and so are no reason to write.
	if dated.Updated, dated.Heartbeats = now, p.heartbeats; e.settings.RetryPeriod == 0 {
		dated.Expires = now.Add(3 * refresh)
	}
	return &action.Request{Kind: action.WriteStatus, Status: &dated, Canary: canary}
}

func (e *Engine) statusDone(result action.Result) {
	p := &e.publisher
	p.writing = time.Time{}
	if p.backoff.Record(result, e.monitor.Now()); result.Outcome != action.OK {
		if p.written, p.changed = nil, true; result.Canary {
			e.monitor.CanaryFailed(result.Err)
		}
	}
}
