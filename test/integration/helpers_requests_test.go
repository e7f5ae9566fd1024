package integration

import (
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

const (
	statusRecordName = "node-lifecycle-manager-status"
	pauseRecordName  = "node-lifecycle-manager-pause"
)

// The kinds of request that tests watch for or break.
var (
	nodeStatusWrites = proxy.All(proxy.Writes, proxy.Resource("nodes/status"))
	nodeWrites       = proxy.All(proxy.Writes, proxy.Resource("nodes"))
	podStatusWrites  = proxy.All(proxy.Writes, proxy.Resource("pods/status"))
	podDeletes       = proxy.All(proxy.Verb("delete"), proxy.Resource("pods"))
	nodeLeases       = proxy.All(proxy.Resource("leases"), proxy.Namespace(corev1.NamespaceNodeLease))
	nodeLists        = proxy.All(proxy.Verb("list"), proxy.Resource("nodes"))
	leaseLists       = proxy.All(nodeLeases, proxy.Verb("list"))
	statusRecord     = proxy.All(proxy.Resource("configmaps"), proxy.Name(statusRecordName))
	election         = proxy.All(proxy.Resource("leases"), proxy.Namespace(metav1.NamespaceSystem))
	electionWrites   = proxy.All(election, proxy.Writes)
	// leaderWrites are the writes that only a leader may make.
	leaderWrites = proxy.All(proxy.Writes,
		proxy.Resource("nodes", "nodes/status", "pods", "pods/status", "pods/eviction", "events", "configmaps"))
)

func sentSince(since time.Time) proxy.Match {
	return func(r proxy.Request) bool { return !r.At.Before(since) }
}

func answered(r proxy.Request) bool { return r.Status != 0 }

func succeeded(r proxy.Request) bool { return r.Status/100 == 2 }

func answeredWith(status int) proxy.Match {
	return func(r proxy.Request) bool { return r.Status == status }
}

// everyOther matches the first request that match does, the third, and so on.
func everyOther(match proxy.Match) proxy.Match {
	var seen atomic.Int64
	return func(r proxy.Request) bool {
		if !match(r) {
			return false
		}
		number := seen.Add(1)
		return number%2 == 1
	}
}

// firstOf matches only the first request that match does.
func firstOf(match proxy.Match) proxy.Match {
	var seen atomic.Int64
	return func(r proxy.Request) bool {
		if !match(r) {
			return false
		}
		number := seen.Add(1)
		return number == 1
	}
}

// newProxy starts a fault proxy for a manager.
func (c *cluster) newProxy() *proxy.Proxy {
	c.t.Helper()
	return c.newProxyAs(c.managerIdentity())
}

// newProxyAs starts a fault proxy that forwards with an identity.
func (c *cluster) newProxyAs(identity *rest.Config) *proxy.Proxy {
	c.t.Helper()
	p, err := proxy.Start(c.cp.CA, identity)
	must(c.t, err)
	c.t.Cleanup(p.Stop)
	return p
}

// awaitRequest waits until the controller has sent a matching request, and returns the first.
func (m *controller) awaitRequest(match proxy.Match) proxy.Request {
	m.c.t.Helper()
	return m.awaitRequests(1, match)[0]
}

// awaitRequests waits until the controller has sent at least so many matching requests, and returns them all.
func (m *controller) awaitRequests(count int, match proxy.Match) []proxy.Request {
	m.c.t.Helper()
	goal := fmt.Sprintf("send %d of the awaited requests", count)
	err := m.WaitUntil(patiently(m.c.t), goal, func() bool { return m.proxy.Count(match) >= count })
	if err != nil {
		others := m.proxy.Requests(proxy.Not(election))
		newest := others[max(0, len(others)-10):]
		m.c.t.Fatalf("%v\nit sent %d of them, and its newest requests were: %v", err, m.proxy.Count(match), newest)
	}
	return m.proxy.Requests(match)
}

// firstSight is a time just before the controller saw the cluster's nodes.
func (m *controller) firstSight() time.Time {
	m.c.t.Helper()
	return m.awaitRequest(proxy.Resource("nodes")).At
}

// expectNoRequest fails the test if the controller has sent any matching request.
func (m *controller) expectNoRequest(match proxy.Match) {
	m.c.t.Helper()
	requests := m.proxy.Requests(match)
	if len(requests) > 0 {
		oldest := requests[:min(5, len(requests))]
		m.c.t.Errorf("%s sent %d requests that it must not, beginning with: %v", m.Name(), len(requests), oldest)
	}
}

// expectNoWrites fails the test if a dry run has changed anything.
func (m *controller) expectNoWrites() {
	m.c.t.Helper()
	// Reviews are questions, although they are posted.
	reviews := proxy.Resource("selfsubjectaccessreviews", "subjectaccessreviews", "tokenreviews")
	m.expectNoRequest(proxy.All(proxy.Writes, proxy.Not(reviews)))
}
