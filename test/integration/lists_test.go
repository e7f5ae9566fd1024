package integration

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

const (
	pageSize = 250
	// retryAfter is what the proxy asks for with a 429.
	retryAfter = time.Second
)

func laterPodPages(r proxy.Request) bool { return r.Resource == "pods" && r.Query.Has("continue") }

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

			for _, k := range dead {
				notAfter(t, k.Name()+" Unknown", c.nodes.ever(k.Name(), objects.Unknown).At, synced, 2*grace)
			}
			c.expectOnlyDead(dead[0], synced, grace, live)
			notAfter(t, "the sync", synced, manager.firstSight(), grace+slack)
			manager.awaitRequest(proxy.All(leaseLists, answeredWith(http.StatusTooManyRequests)))
			expectEqual(t, "blind spells", 0, manager.countLines(harness.LogBlind))
		})
	}
}

// addThreePagesOfPods ends the list with the pod "last", which is due for eviction.
func (c *cluster) addThreePagesOfPods() {
	c.t.Helper()
	for i := range 2 * pageSize {
		_, err := c.client.CoreV1().Pods(metav1.NamespaceDefault).Create(c.ctx, objects.Pod(fmt.Sprint("filler-", i), ""), metav1.CreateOptions{})
		must(c.t, err)
	}
	c.addNode("node")
	c.addPod("last", "node")
	c.addTaint("node", maintenanceTaint)
}

func TestShedPageOfAListIsAskedForAgain(t *testing.T) {
	c := newCluster(t)
	c.addThreePagesOfPods()
	via := c.newProxy()
	via.Refuse(everyOther(laterPodPages), http.StatusTooManyRequests)

	c.launchManager(via).awaitLog(harness.LogLeading)

	c.pods.ever("last", objects.Terminating)
	pages := via.Requests(laterPodPages)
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
	c := newClusterWithAPIServerFlags(t, "--etcd-compaction-interval="+compaction.String(), "--watch-cache-sizes=pods#0")
	c.addThreePagesOfPods()
	via := c.newProxy()
	// The first page is compacted away once a heartbeat has made a newer revision.
	via.Delay(laterPodPages, renewInterval+3*compaction)

	manager := c.launchManager(via)

	manager.awaitRequest(proxy.All(laterPodPages, answeredWith(http.StatusGone)))
	c.pods.ever("last", objects.Terminating)
}
