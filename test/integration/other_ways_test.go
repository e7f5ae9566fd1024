package integration

import (
	"net/http"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

func TestListsStandInForGetsThatFail(t *testing.T) {
	c := newCluster(t)
	live, dead := c.addNodes("a", 3), c.addNode("dead")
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
	via.Refuse(func(r proxy.Request) bool { return r.Query.Has("sendInitialEvents") }, http.StatusUnprocessableEntity)
	allow := via.Refuse(laterNodePages, http.StatusTooManyRequests)
	manager := c.launchManager(via, endlessGrace)

	eventually(t, "the second page was shed seven times", func() bool { return via.Count(laterNodePages) >= 7 })
	expectEqual(t, "first pages", 1, via.Count(proxy.All(nodeLists, proxy.Not(laterNodePages))))
	allow()
	manager.awaitLog(harness.LogLeading)
}
