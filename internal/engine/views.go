package engine

import (
	"cmp"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health"
)

const (
	// stallAllowance is how long a watch may deliver nothing while it owes us an
	// event, and lagAllowance how long it may owe one at all.
	stallAllowance = 2 * time.Second
	lagAllowance   = 10 * time.Second
	reopenPeriod   = 5 * time.Second
	// podListsASec bounds the repeated lists that stand in for the pod watch.
	podListsASec = 10
)

// view judges one watch. An open watch proves nothing, but any object that we
// read or write is an event that it owes us.
type view struct {
	synced    bool
	position  cluster.Version
	delivered time.Time

	// owed is the oldest debt and newest the latest.
	owed, newest cluster.Version
	owedSince    time.Time

	poll   reading
	polled time.Time
	// sampled is when one object was last asked for, and answered when any way of asking last worked.
	sampled, answered time.Time
	reopened          time.Time
	relisted          time.Time
	relist            bool
}

func (v *view) record(update cluster.Update, now time.Time) {
	for _, object := range update.Objects {
		v.newest = max(v.newest, object.Identity().Version)
	}
	switch update.Source {
	case cluster.Relisted:
		if update.Version < v.position {
			v.newest = 0
		}
		v.synced, v.position, v.delivered, v.owed = true, update.Version, now, 0
	case cluster.Watched:
		v.position, v.delivered = max(v.position, update.Objects[0].Identity().Version), now
	}
	v.expect(update.Newest, now)
}

func (v *view) expect(version cluster.Version, now time.Time) {
	v.newest = max(v.newest, version)
	if v.owed <= v.position {
		v.owed, v.owedSince = v.newest, now
	}
}

func (v *view) stale(now time.Time) bool {
	return v.synced && v.owed > v.position &&
		(now.Sub(health.Later(v.owedSince, v.delivered)) >= stallAllowance || now.Sub(v.owedSince) >= lagAllowance)
}

// reopenAfter spares a watch that still delivers: it is more likely to be behind
// because the API server is busy, and reopening adds to that.
func (v *view) reopenAfter(now time.Time) time.Duration {
	if now.Sub(v.delivered) < stallAllowance {
		return time.Minute
	}
	return reopenPeriod
}

// startOver lists everything again, because versions have gone backwards.
func (e *Engine) startOver() {
	if !e.views[cluster.Leases].relist && e.now.Sub(e.views[cluster.Leases].relisted) >= reopenPeriod {
		e.log.Info("The API server's state went back in time; listing everything again")
		for i := range e.views {
			e.views[i].relist = true
		}
	}
}

// nextWatchRepair restarts a watch that is behind.
func (e *Engine) nextWatchRepair() (action.Request, bool) {
	for resource := range cluster.ResourceCount {
		switch v := &e.views[resource]; {
		case v.relist:
			v.relist, v.reopened, v.relisted = false, e.now, e.now
			return action.Request{Kind: action.Relist, Resource: resource}, true
		case v.stale(e.now) && e.now.Sub(v.reopened) >= v.reopenAfter(e.now):
			v.reopened = e.now
			e.log.Info("A watch is behind; reopening it, and listing meanwhile", "resource", resource, "since", v.owedSince.Format(time.RFC3339))
			return action.Request{Kind: action.Reopen, Resource: resource}, true
		}
	}
	return none()
}

// samplePeriod keeps a long --node-monitor-period from hiding a stale watch.
func (e *Engine) samplePeriod() time.Duration {
	return min(e.settings.MonitorPeriod.Duration, e.settings.GracePeriod.Duration/2)
}

// nextPoll reads around a watch that is behind, and tests one that is quiet.
func (e *Engine) nextPoll() (action.Request, bool) {
	period, cadence := e.samplePeriod(), e.cadence()
	quiet := func(v *view, d time.Duration) bool { return e.now.Sub(v.delivered) >= d }

	if v := &e.views[cluster.Leases]; (v.stale(e.now) || quiet(v, cadence*11/10)) && e.mayPoll(v, cadence/2) {
		return e.poll(action.Request{Kind: action.List, Resource: cluster.Leases})
	}
	if request, ok := e.sampleLease(); ok {
		return request, true
	}
	if v := &e.views[cluster.Nodes]; e.mayPoll(v, min(period, cadence)) {
		if v.stale(e.now) {
			return e.poll(action.Request{Kind: action.List, Resource: cluster.Nodes})
		}
		if quiet(v, period) && e.mayPoll(v, period) {
			return e.poll(action.Request{Kind: action.SampleNodes, Resource: cluster.Nodes})
		}
	}
	if v := &e.views[cluster.Pods]; e.leading() && len(e.troubled) > 0 && !v.stale(e.now) && quiet(v, period) && e.now.Sub(v.polled) >= period {
		v.polled = e.now
		var longestUnlisted *node
		for _, n := range sorted(e.troubled) {
			if l := &n.w().podListing; !l.busy && (longestUnlisted == nil || l.asked.Before(longestUnlisted.work.podListing.asked)) {
				longestUnlisted = n
			}
		}
		if longestUnlisted != nil {
			return listPods(longestUnlisted)
		}
	}
	return none()
}

// leasesUnlisted reports whether neither the watch nor a list brings heartbeats,
// which leaves reading the Leases one by one.
func (e *Engine) leasesUnlisted() bool {
	v := &e.views[cluster.Leases]
	return v.poll.failures > 0 && (v.stale(e.now) || e.now.Sub(v.delivered) >= e.cadence()*11/10)
}

// sampleLease finds out whether that last way works.
func (e *Engine) sampleLease() (action.Request, bool) {
	v := &e.views[cluster.Leases]
	if !e.leasesUnlisted() || e.now.Sub(v.sampled) < min(e.cadence()/2, eagerProbing) {
		return none()
	}
	v.sampled = e.now
	var longestUnread *node
	for _, n := range e.nodes {
		if n.obj == nil || n.lease == nil || n.w().leaseRead.busy {
			continue
		}
		if longestUnread == nil || cmp.Or(n.work.leaseRead.sent.Compare(longestUnread.work.leaseRead.sent), strings.Compare(n.name, longestUnread.name)) < 0 {
			longestUnread = n
		}
	}
	if longestUnread == nil {
		return none()
	}
	return action.Request{Kind: action.ReadLease, Resource: cluster.Leases, Node: longestUnread.obj}, true
}

// leaseReadDone takes it for blindness when no way of asking for Leases works.
func (e *Engine) leaseReadDone(result action.Result) {
	v := &e.views[cluster.Leases]
	switch {
	case result.Answered():
		e.leasesAnswered()
	case e.leasesUnlisted() && e.now.Sub(v.answered) >= e.cadence():
		e.loseSight(health.NoLeases, v.answered, result.Err)
	}
}

func (e *Engine) leasesAnswered() {
	e.views[cluster.Leases].answered = e.now
	e.regainSight(health.NoLeases)
}

func (e *Engine) mayPoll(v *view, period time.Duration) bool {
	return v.synced && !v.poll.busy && !e.backedOff(&v.poll.retry) && e.now.Sub(v.polled) >= period
}

func (e *Engine) poll(request action.Request) (action.Request, bool) {
	v := &e.views[request.Resource]
	v.poll.busy, v.polled = true, e.now
	return request, true
}

func (e *Engine) pollDone(result action.Result) {
	v := &e.views[result.Resource]
	v.poll.record(result, e.now, e.settings.Freshness)
	if result.Resource != cluster.Leases {
		return
	}
	if result.Outcome != action.OK {
		e.sight.probeWanted = true
	}
	for q := &e.queues[LeaseChecks]; q.len() > 0; {
		n := q.pop()
		n.queued[LeaseChecks] = false
		e.touch(n)
	}
}

func listPods(n *node) (action.Request, bool) {
	return action.Request{Kind: action.List, Resource: cluster.Pods, Node: n.obj}, true
}

// relistPods keeps the pods of a troubled node current while their watch is behind.
func (e *Engine) relistPods(n *node) (action.Request, bool) {
	if !e.gates.stale[cluster.Pods] || !n.silent && len(n.clocks) == 0 {
		return none()
	}
	l := &n.w().podListing
	period := max(e.samplePeriod(), e.settings.Freshness, time.Duration(len(e.troubled))*time.Second/podListsASec)
	if due := l.asked.Add(period); e.now.Before(due) {
		e.wake(n, due)
		return none()
	}
	if l.busy || !e.mayTry(n, &l.retry) {
		return none()
	}
	return listPods(n)
}
