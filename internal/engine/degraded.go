package engine

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/degraded"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/taints"
)

// standing says what becomes of an episode's time.
type standing uint8

const (
	counted standing = iota
	// suspended time is not counted until our own view is good again.
	suspended
	// excused episodes began with those of many other nodes, and never count.
	excused
)

// degradation is one node's record of bad time.
type degradation struct {
	everReady bool
	// bad says that an episode is open. The next fields describe it, or else the latest one.
	bad      bool
	standing standing
	// entered says that history has it as an episode already.
	entered bool
	// beganLate says that it began with lateness rather than with not being Ready.
	beganLate    bool
	began, ended time.Time
	// lastCounted is the end of the latest bad time that counted.
	lastCounted time.Time
	history     *degraded.History

	is    bool
	tally degraded.Tally
	// taintable says that it has one of its zone's few places for the taint.
	taintable bool
	// reported is when the condition was last written.
	reported time.Time
}

// badTime is what the search for degraded nodes keeps for the whole cluster.
type badTime struct {
	// nodes are those with a history.
	nodes map[string]*node
	// late has the living nodes that were late recently, with when that ended.
	late map[*node]time.Time
	// overdue counts the nodes that are not living.
	overdue int
	shared  bool
	swept   time.Time
}

func (b *badTime) forget(n *node) {
	delete(b.nodes, n.name)
	delete(b.late, n)
}

func (e *Engine) window() time.Duration { return e.settings.DegradedNodeWindow.Duration }

func (e *Engine) historyOf(n *node) *degraded.History {
	if n.degraded.history == nil {
		n.degraded.history, e.history.nodes[n.name] = &degraded.History{}, n
	}
	return n.degraded.history
}

// trackEpisode opens and closes a node's episodes.
func (e *Engine) trackEpisode(n *node) {
	d := &n.degraded
	d.everReady = d.everReady || n.obj.Ready == v1.ConditionTrue
	if e.degradedAction == degraded.Off || !d.everReady {
		return
	}
	late := e.late(n)
	e.noteLateness(n, late)
	switch bad := late || n.obj.Ready != v1.ConditionTrue; {
	case bad && !d.bad:
		// A kubelet that boots renews its Lease before it reports that it is not Ready yet.
		sameReboot := !late && d.beganLate && e.now.Sub(d.ended) <= e.lateAfter(n)
		d.bad, d.began, d.beganLate, d.entered = true, e.now, late, d.entered && sameReboot
		if e.history.shared || sameReboot && d.standing == excused {
			d.standing = excused
		} else {
			d.standing = suspended
		}
	case !bad && d.bad:
		d.bad, d.ended = false, e.now
		if d.standing == counted && d.history != nil {
			d.history.End(e.now)
			d.lastCounted = e.now
		}
	}
	if d.bad && d.standing == suspended && e.settled() && !e.history.shared {
		e.historyOf(n).Begin(e.now, d.entered)
		d.standing, d.entered = counted, true
	}
}

// failing reports whether a node is in an episode that is its own.
func (d *degradation) failing() bool { return d.bad && d.standing != excused }

// dead reports whether an episode has lasted too long to be one. Such a node is
// for the lifecycle taints to deal with.
func (e *Engine) dead(n *node) bool {
	return n.degraded.bad && e.now.Sub(n.degraded.began) >= e.window()/2
}

func (e *Engine) noteLateness(n *node, late bool) {
	ended, recent := e.history.late[n]
	switch {
	case n.overdue:
		delete(e.history.late, n)
	case late:
		e.history.late[n] = time.Time{}
		e.judgeSharedLateness()
	case recent && ended.IsZero():
		e.history.late[n] = e.now
	}
}

// judgeSharedLateness stops the count while so many nodes are late together that
// the cause must lie outside them.
func (e *Engine) judgeSharedLateness() {
	shared := len(e.history.late) > max(2, (e.nodeCount-e.history.overdue)/5)
	if shared && !e.history.shared {
		e.retractEpisodes(e.now.Add(-e.twoIntervals()), excused)
	}
	if !shared && e.history.shared {
		e.touchTroubled()
	}
	e.history.shared = shared
}

// retractEpisodes takes back the bad time since a moment. Episodes that began
// after it get the given standing, and older ones are suspended.
func (e *Engine) retractEpisodes(since time.Time, recent standing) {
	for _, nodes := range []map[string]*node{e.history.nodes, e.troubled} {
		for _, n := range nodes {
			d := &n.degraded
			if d.history != nil {
				d.history.Retract(since)
			}
			switch {
			case !d.began.Before(since):
				d.standing, d.entered = max(d.standing, recent), false
			case d.bad && d.standing == counted:
				d.standing, d.lastCounted = suspended, since
			}
		}
	}
}

// followDegradedCondition takes over another process's verdict, which is how it
// survives a restart or failover.
func (e *Engine) followDegradedCondition(n *node, old *cluster.Node) {
	was, is := old != nil && old.Degraded == v1.ConditionTrue, n.obj.Degraded == v1.ConditionTrue
	switch d := &n.degraded; {
	case e.degradedAction == degraded.Off:
	case is && !was && !d.is:
		d.is, d.everReady, d.lastCounted = true, true, e.now
		e.historyOf(n)
	case was && !is && d.is && !e.leading():
		e.clearHistory(n)
	}
	if (old == nil || !e.leading()) && slices.ContainsFunc(n.obj.Taints, taints.IsDegraded) {
		n.degraded.taintable = true
	}
}

func (e *Engine) clearHistory(n *node) {
	d := &n.degraded
	d.is, d.taintable, d.history, d.tally, d.reported = false, false, nil, degraded.Tally{}, time.Time{}
	delete(e.history.nodes, n.name)
}

// sweepHistories gives the verdicts.
func (e *Engine) sweepHistories() {
	if e.now.Sub(e.history.swept) < min(e.settings.MonitorPeriod.Duration, e.window()/40) {
		return
	}
	e.history.swept = e.now
	for n, ended := range e.history.late {
		if !ended.IsZero() && e.now.Sub(ended) > e.twoIntervals() {
			delete(e.history.late, n)
		}
	}
	e.judgeSharedLateness()

	byZone := map[*zone][]*node{}
	for _, n := range sorted(e.history.nodes) {
		if e.judgeHistory(n); n.degraded.is {
			byZone[n.zone] = append(byZone[n.zone], n)
			e.touch(n)
		}
	}
	for z, nodes := range byZone {
		e.shareOutTaints(z, nodes)
	}
}

func (e *Engine) judgeHistory(n *node) {
	d := &n.degraded
	empty := d.history.Forget(e.now.Add(-e.window()))
	// A shared cause shows within one renewal interval of the first late node.
	d.tally = d.history.Tally(e.now, e.window(), e.interval()*5/4)
	switch {
	case d.is && !d.failing() && e.now.Sub(d.lastCounted) >= e.window()/2:
		e.log.Info("A degraded node has recovered", "node", n.name)
		e.clearHistory(n)
		e.touch(n)
	case !d.is && d.tally.Degraded():
		e.log.Info("A node is degraded", "node", n.name, "evidence", d.tally.String())
		d.is = true
	case !d.is && empty:
		e.clearHistory(n)
	}
}

// shareOutTaints gives a zone's places to the nodes that hold one, then to the
// worst. A dead node, which takes no pods anyway, comes last.
func (e *Engine) shareOutTaints(z *zone, nodes []*node) {
	rank := func(n *node) int {
		switch {
		case e.dead(n):
			return 3
		case n.carriesDegradedTaint():
			return 0
		case n.degraded.taintable:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(nodes, func(a, b *node) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.degraded.tally.Bad, a.degraded.tally.Bad))
	})
	most, taken := degraded.MostTainted(z.members), z.degradedTaints
	for i, n := range nodes {
		if !n.carriesDegradedTaint() {
			taken++
		}
		// taken includes recovered nodes whose taint has yet to come off.
		n.degraded.taintable = i < most && (n.carriesDegradedTaint() || taken <= most)
	}
}

func (n *node) carriesDegradedTaint() bool {
	return slices.ContainsFunc(n.obj.Taints, taints.IsDegraded)
}

func (e *Engine) wantsDegradedTaint(n *node) bool {
	return e.degradedAction >= degraded.Taint && n.degraded.is && n.degraded.taintable && n.obj.Degraded == v1.ConditionTrue
}

// reportDegraded keeps the condition in line with the verdict.
func (e *Engine) reportDegraded(n *node) (action.Request, bool) {
	d := &n.degraded
	switch {
	case !d.is && n.obj.Degraded != "":
		reason := "no episode for half the window"
		if e.degradedAction == degraded.Off {
			reason = "--degraded-node-action is off"
		}
		return e.writeNode(n, &n.w().degradedWrite, action.Request{Kind: action.ClearDegraded, Reason: reason})
	case !d.is:
		return none()
	}
	switch {
	case e.degradedAction >= degraded.Taint && !d.taintable && !e.dead(n):
		n.expect("add the degraded taint once its zone has a free place", time.Time{}, nil)
	case e.degradedAction == degraded.Evict && !d.tally.WarrantsDrain() && e.stillFailing(n):
		n.expect("drain it if it gets bad for 25% of the window", time.Time{}, nil)
	case d.failing():
		n.expect("stay degraded until it has no episode for half the window", time.Time{}, nil)
	default:
		n.expect("count as recovered, unless it has another episode", d.lastCounted.Add(e.window()/2), nil)
	}
	// A new process has less evidence than the message that it found, so it leaves that for a while.
	outdated := !e.settings.DryRun && d.tally.Degraded() && e.now.Sub(cmp.Or(d.reported, e.holds.ledSince)) >= e.window()/2
	if n.obj.Degraded == v1.ConditionTrue && !outdated {
		return none()
	}
	return e.writeNode(n, &n.w().degradedWrite, action.Request{Kind: action.SetDegraded, Reason: "Node was " + d.tally.String() + "."})
}
