package integration

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/storage"
)

const (
	pageSize = 250
	// retryAfter is what the proxy asks for with a 429.
	retryAfter = time.Second
)

func laterNodePages(r proxy.Request) bool { return nodeLists(r) && r.Query.Has("continue") }

func TestDeadNodesAreFoundWhileLeaseListsAreShed(t *testing.T) {
	t.Parallel()
	for name, scenario := range map[string]struct{ fromTheStart, watchStalls bool }{
		"once synced":          {},
		"from the start":       {fromTheStart: true},
		"with a stalled watch": {watchStalls: true},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			nodes := c.addNodes("a", 40)
			dead, live := nodes[:12], nodes[12:]
			silence(dead...)
			via := c.newProxy()
			if scenario.fromTheStart {
				via.Refuse(leaseLists, http.StatusTooManyRequests)
			}
			manager := c.launchManager(via).awaitLog(harness.LogSynced)
			synced := time.Now()
			via.Refuse(leaseLists, http.StatusTooManyRequests)
			if scenario.watchStalls {
				via.Stall(nodeLeases)
			}
			// A busy API server takes seconds over the first write to each node.
			c.awaitAdmitted(live...)
			admitted := time.Now()

			for _, k := range dead {
				notAfter(t, k.Name()+" Unknown", c.nodes.ever(k.Name(), objects.Unknown).At, admitted, 2*grace)
			}
			c.expectOnlyDead(dead[0], admitted, grace, live)
			notAfter(t, "the sync", synced, manager.firstSight(), grace+slack)
			manager.awaitRequest(proxy.All(leaseLists, answeredWith(http.StatusTooManyRequests)))
			manager.expectNoRefusalBlinded()
		})
	}
}

// fillPagesOfNodes ends the list, after so many full pages, with a node whose pod "last" is due for eviction.
func (c *cluster) fillPagesOfNodes(pages int) {
	c.t.Helper()
	fillers := make([]runtime.Object, pages*pageSize)
	for i := range fillers {
		node := objects.Node(fmt.Sprint("filler-", i), "a")
		node.UID, node.CreationTimestamp, fillers[i] = uuid.NewUUID(), metav1.Now(), node
	}
	must(c.t, storage.Put(c.ctx, c.cp.Etcd, slices.Values(fillers)))
	c.addNode("node")
	c.addPod("last", "node")
	c.addTaint("node", maintenanceTaint)
}

// endlessGrace keeps the fillers, which have no kubelets, from costing any writes.
const endlessGrace = "--node-monitor-grace-period=1h"

func TestShedPageOfAListIsAskedForAgain(t *testing.T) {
	c := newCluster(t)
	c.fillPagesOfNodes(2)
	via := c.newProxy()
	via.Refuse(everyOther(laterNodePages), http.StatusTooManyRequests)

	c.launchManager(via, endlessGrace).awaitLog(harness.LogLeading)

	c.pods.ever("last", objects.Terminating)
	pages := via.Requests(laterNodePages)
	if len(pages) != 4 {
		t.Fatalf("want two tries for each of two pages, got %v", pages)
	}
	for tries := range slices.Chunk(pages, 2) {
		expectEqual(t, "the repeated page", tries[0].Query.Get("continue"), tries[1].Query.Get("continue"))
		notBefore(t, "the repeated page", tries[1].At, tries[0].At, retryAfter)
	}
}

func TestListThatOutlivesItsContinueTokenEnds(t *testing.T) {
	const compaction = 500 * time.Millisecond
	// The watch cache would go on serving pages that etcd has forgotten.
	c := newClusterWithAPIServerFlags(t, "--etcd-compaction-interval="+compaction.String(), "--watch-cache-sizes=nodes#0")
	c.fillPagesOfNodes(2)
	via := c.newProxy()
	// The first page is compacted away once a heartbeat has made a newer revision.
	via.Delay(laterNodePages, renewInterval+3*compaction)

	manager := c.launchManager(via, endlessGrace)

	manager.awaitRequest(proxy.All(laterNodePages, answeredWith(http.StatusGone)))
	c.pods.ever("last", objects.Terminating)
}
