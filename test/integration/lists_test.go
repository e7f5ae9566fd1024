package integration

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

const (
	pageSize = 250
	// retryAfter is what the proxy asks for with a 429.
	retryAfter = time.Second
)

func laterNodePages(r proxy.Request) bool { return nodeLists(r) && r.Query.Has("continue") }

// Shedding begins before the start, so the first Leases must come through a watch that begins with the present ones.
func TestDeadNodesAreFoundWhileLeaseListsAreShed(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 40)
	dead := nodes[:12]
	live := nodes[12:]
	silence(dead...)
	via := c.newProxy()
	via.Refuse(leaseLists, http.StatusTooManyRequests)

	manager := c.launchManager(via).awaitLog(harness.LogSynced)

	notAfter(t, "the sync", time.Now(), manager.firstSight(), grace+slack)
	// A busy API server takes seconds over the first write to each node.
	c.awaitAdmitted(live...)
	admitted := time.Now()
	for _, k := range dead {
		notAfter(t, k.Name()+" Unknown", c.nodes.ever(k.Name(), objects.Unknown).At, admitted, 2*grace)
	}
	c.expectOnlyDead(dead[0], admitted, grace, live)
	manager.awaitRequest(proxy.All(leaseLists, answeredWith(http.StatusTooManyRequests)))
	manager.expectNoRefusalBlinded()
}

// fillPagesOfNodes ends the list, after so many full pages, with a node whose pod "pod" is due for eviction.
func (c *cluster) fillPagesOfNodes(pages int) {
	c.t.Helper()
	c.storeNodes("filler-", pages*pageSize)
	c.addPodDueForEviction()
}

func TestShedPageOfAListIsAskedForAgain(t *testing.T) {
	c := newCluster(t)
	c.fillPagesOfNodes(2)
	via := c.newProxy()
	via.Refuse(everyOther(laterNodePages), http.StatusTooManyRequests)

	c.launchManager(via, endlessGrace).awaitLog(harness.LogLeading)

	c.pods.ever("pod", objects.Terminating)
	pages := via.Requests(laterNodePages)
	if len(pages) < 4 {
		t.Fatalf("want two tries for each of two pages, got %v", pages)
	}
	// Any further pages are those of the leader's own check, which lists the nodes again.
	for tries := range slices.Chunk(pages[:4], 2) {
		expectEqual(t, "the repeated page", tries[0].Query.Get("continue"), tries[1].Query.Get("continue"))
		notBefore(t, "the repeated page", tries[1].At, tries[0].At, retryAfter)
	}
}

func TestListThatOutlivesItsContinueTokenEnds(t *testing.T) {
	const compaction = 500 * time.Millisecond
	// The watch cache would go on serving pages that etcd has forgotten.
	c := newClusterWithAPIServerFlags(t,
		"--etcd-compaction-interval="+compaction.String(), "--watch-cache-sizes=nodes#0")
	c.fillPagesOfNodes(2)
	via := c.newProxy()
	// The first page is compacted away once a heartbeat has made a newer revision.
	via.Delay(laterNodePages, renewInterval+3*compaction)

	manager := c.launchManager(via, endlessGrace)

	manager.awaitRequest(proxy.All(laterNodePages, answeredWith(http.StatusGone)))
	c.pods.ever("pod", objects.Terminating)
}

func TestListsStandInForGetsThatFail(t *testing.T) {
	c := newCluster(t)
	live := c.addNodes("a", 3)
	dead := c.addNode("dead")
	c.addPod("pod", "dead", objects.TolerateDownNode(1)...)
	manager := c.startManager()
	c.awaitAdmitted(append(live, dead)...)
	manager.proxy.Refuse(proxy.All(proxy.Verb("get"), proxy.Name("dead")), http.StatusTooManyRequests)

	last := dead.Silence()

	c.expectOnlyDead(dead, last.Sent, grace, live)
	c.expectEviction("pod", last.Sent, grace+time.Second)
}

func TestListKeepsItsPagesThroughALongSpellOfShedding(t *testing.T) {
	c := newCluster(t)
	c.fillPagesOfNodes(1)
	via := c.newProxy()
	// As on an older API server, no watch can stand in for the list.
	streamedLists := func(r proxy.Request) bool { return r.Query.Has("sendInitialEvents") }
	via.Refuse(streamedLists, http.StatusUnprocessableEntity)
	allow := via.Refuse(laterNodePages, http.StatusTooManyRequests)
	manager := c.launchManager(via, endlessGrace)

	manager.awaitRequests(7, laterNodePages)

	expectEqual(t, "requests for the first page", 1, via.Count(proxy.All(nodeLists, proxy.Not(laterNodePages))))
	allow()
	manager.awaitLog(harness.LogLeading)
}
