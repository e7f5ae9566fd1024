package engine

import (
	"cmp"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache/podwatch"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// nextHousekeeping returns a request that keeps our cache and our records right, or nil.
func (e *Engine) nextHousekeeping() *action.Request {
	inOrderOfUrgency := [...]func() *action.Request{
		e.nextPauseRead,
		e.holds.Handover.Next,
		e.monitor.NextRepair,
		e.monitor.NextLeasePoll,
		e.sampleLease,
		e.monitor.NextNodePoll,
		e.traffic.Next,
		e.samplePods,
		e.nextStatusWrite,
		e.history.Next,
		e.nextPolicyStatus,
	}
	for _, next := range inOrderOfUrgency {
		if request := next(); request != nil {
			return request
		}
	}
	return nil
}

// nextPauseRead reads the pauses, which is also the ping that shows whether the API server answers.
func (e *Engine) nextPauseRead() *action.Request {
	awaited := len(e.awaitingPauseRead) > 0 && !e.holds.Pauses.Failing()
	due := e.monitor.Ping(awaited)
	if !due {
		return nil
	}
	return &action.Request{Kind: action.ReadPause}
}

// sampleLease reads one Lease now and then, to find out whether their watch has stalled.
func (e *Engine) sampleLease() *action.Request {
	due := e.monitor.SampleLease()
	if !due {
		return nil
	}
	var oldest leastRecentlyRead
	for _, n := range e.nodes {
		read := &n.Attempts().LeaseRead
		if n.Lease != nil && !read.Busy {
			oldest.consider(n, read.Sent)
		}
	}
	if oldest.node == nil {
		return nil
	}
	return &action.Request{Kind: action.ReadLease, Node: oldest.node.Object}
}

// samplePods lists one node's pods now and then, to find out whether their watch has stalled.
func (e *Engine) samplePods() *action.Request {
	if !e.leading() {
		return nil
	}
	due := e.podWatch.Sample()
	if !due {
		return nil
	}
	var oldest leastRecentlyRead
	for _, n := range e.troubled {
		list := &n.Attempts().PodList
		watched := n.plan.WatchPods && e.podWatch.Coverage(n.Name) == podwatch.Current
		listedLately := e.monitor.Now().Sub(list.Asked) < e.monitor.SamplePeriod()/2
		if watched && !list.Busy && !listedLately {
			oldest.consider(n, list.Asked)
		}
	}
	if oldest.node == nil {
		return nil
	}
	return &action.Request{Kind: action.List, Node: oldest.node.Object, Body: action.OfResource{Resource: kube.Pods}}
}

// leastRecentlyRead finds the node that was read longest ago. Names break ties, so that runs are repeatable.
type leastRecentlyRead struct {
	node *node
	at   time.Time
}

func (l *leastRecentlyRead) consider(n *node, readAt time.Time) {
	if l.node == nil || cmp.Or(readAt.Compare(l.at), strings.Compare(n.Name, l.node.Name)) < 0 {
		l.node = n
		l.at = readAt
	}
}
