//go:build fencing

package integration

import (
	"net/http"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/stateful"
)

func TestFencingFailsAStatefulSetOver(t *testing.T) {
	m := newMetal(t, 2, "fencing: {}")
	m.spoiled = true
	m.start()
	m.startKCM(stateful.Controllers)
	set, err := stateful.Start(m.ctx, m.cp, "a-0", "a-1")
	must(t, err)
	_, err = set.Await(patiently(t), 0)
	must(t, err)

	m.cut(m.kubelets[0])

	second, err := set.Await(patiently(t), 1)
	must(t, err)
	expectEqual(t, "the replacement's node", "a-1", second.Node)
	m.boot(m.kubelets[0])
	m.nodes.becomes("a-0", objects.Untainted)
}

func TestFencingDeletesAPodWhoseStatusItMayNotWrite(t *testing.T) {
	m := newMetal(t, 3, "fencing: {}")
	m.start().proxy.Refuse(podStatusWrites, http.StatusForbidden)

	m.cut(m.kubelets[0])

	m.awaitGone("a-0")
	m.pods.never("a-0", failed)
}

func TestFencingListsAttachmentsEverMoreRarelyWhileOneStays(t *testing.T) {
	const watched = 16 * time.Second
	// The lists come after 0, 1, 2, 4, 8 and 16 seconds.
	const mostLists = 6
	m := newMetal(t, 3, "fencing: {}")
	detach := m.attach("data", "a-0")
	manager := m.start()
	m.cut(m.kubelets[0])
	m.awaitGone("a-0")

	booted := time.Now()
	m.boot(m.kubelets[0])
	sleepUntil(booted, watched)

	lists := manager.proxy.Count(proxy.All(proxy.Resource("volumeattachments"), sentSince(booted.Add(time.Second))))
	if lists == 0 || lists > mostLists {
		t.Errorf("the attachments were listed %d times in %v, want 1 to %d", lists, watched, mostLists)
	}
	expectEqual(t, "tainted while a volume is attached", true, fenced(m.node("a-0")))
	detach()
	m.nodes.becomes("a-0", objects.Untainted)
}

func TestFencingTellsOfEachFlawInStatusMetricsAndCheck(t *testing.T) {
	m := newMetal(t, 6, "fencing: {}")
	// The device of a-0 says Off while its node is heard.
	m.bmc.SetPower("a-0", bmc.Off)
	m.bmc.Set("a-1", func(system *bmc.System) { system.UUID = objects.SystemUUID("a-5") })
	m.bmc.Set("a-2", func(system *bmc.System) { system.UUID = "" })
	delete(m.entries, "a-3")
	port := m.newPortClient()

	m.startManager(m.flag(), port.flag())

	m.events.ever(anyName, eventAbout("a-0", "FenceDeviceMiswired"))
	for _, labels := range []string{
		`flaw="miswired",node="a-0"`,
		`flaw="miswired",node="a-1"`,
		`flaw="untrusted",node="a-2"`,
		`flaw="no_device",node="a-3"`,
	} {
		m.expectMetric(port, "node_lifecycle_manager_fence_device_flaw{"+labels+"} 1")
	}
	m.awaitOverview("said Off while its node was heard", "the UUID of node a-5", "drill a-2", "has no entry")
	m.check(m.managerIdentity(), m.flag()).
		expect("fail", "fence-file", "no device: a-3").
		expect("pass", "fence-role", "").
		expect("fail", "fence-devices", "said Off while its node was heard").
		expect("fail", "fence-devices", "reports the UUID of node a-5").
		expect("fail", "fence-devices", "drill a-2").
		expect("pass", "fence-devices", "2 answer")
}
