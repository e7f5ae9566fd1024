package integration

import (
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

const statusRecordName = "node-lifecycle-manager-status"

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
	leaderWrites = proxy.All(proxy.Writes, proxy.Resource("nodes", "nodes/status", "pods", "pods/status", "pods/eviction", "events", "configmaps"))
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
	return func(r proxy.Request) bool { return match(r) && seen.Add(1)%2 == 1 }
}

// firstOf matches only the first request that match does.
func firstOf(match proxy.Match) proxy.Match {
	var seen atomic.Bool
	return func(r proxy.Request) bool { return match(r) && !seen.Swap(true) }
}

// expectNoRequest fails the test if the controller has sent any matching request.
func (m *controller) expectNoRequest(match proxy.Match) {
	m.c.t.Helper()
	if requests := m.proxy.Requests(match); len(requests) > 0 {
		m.c.t.Errorf("%d requests that must not be sent, beginning with: %v", len(requests), requests[:min(5, len(requests))])
	}
}
