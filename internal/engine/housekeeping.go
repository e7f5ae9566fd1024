package engine

import (
	"cmp"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache/podwatch"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// nextHousekeeping returns a request that keeps our own view and record right, or nil.
func (e *Engine) nextHousekeeping() *action.Request {
	if e.monitor.Ping(len(e.awaitingPause) > 0 && !e.holds.Pause.Failing()) {
		return &action.Request{Kind: action.ReadPause}
	}
	for _, next := range [...]func() *action.Request{
		e.holds.Handover.Next, e.monitor.NextRepair, e.monitor.NextLeasePoll, e.sampleLease, e.monitor.NextNodePoll,
		e.traffic.Next, e.samplePods, e.nextStatus, e.history.Next, e.nextPolicyStatus,
	} {
		if request := next(); request != nil {
			return request
		}
	}
	return nil
}

func (e *Engine) sampleLease() *action.Request {
	if !e.monitor.SampleLease() {
		return nil
	}
	return longestUnread(e.nodes, action.Request{Kind: action.ReadLease}, func(n *node) (time.Time, bool) {
		return n.Attempts().LeaseRead.Sent, n.Lease != nil && !n.Attempts().LeaseRead.Busy
	})
}

func (e *Engine) samplePods() *action.Request {
	if !e.leading() || !e.podWatch.Sample() {
		return nil
	}
	return longestUnread(e.troubled, action.Request{Kind: action.List, Resource: kube.Pods}, func(n *node) (time.Time, bool) {
		list := &n.Attempts().PodList
		return list.Asked, n.plan.PodsMatter && e.podWatch.Coverage(n.Name) == podwatch.Current && !list.Busy &&
			e.monitor.Now().Sub(list.Asked) >= e.monitor.SamplePeriod()/2
	})
}

// longestUnread addresses a request to the eligible node that was read longest ago.
func longestUnread(nodes map[string]*node, request action.Request, lastRead func(*node) (at time.Time, eligible bool)) *action.Request {
	var oldest time.Time
	for _, n := range nodes {
		if at, eligible := lastRead(n); eligible && (request.Node == nil || cmp.Or(at.Compare(oldest), strings.Compare(n.Name, request.Node.Name)) < 0) {
			request.Node, oldest = n.Object, at
		}
	}
	if request.Node == nil {
		return nil
	}
	return &request
}
