package integration

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

const (
	leaderLease = "node-lifecycle-manager"
	// renewDeadline is that of quickElection.
	renewDeadline = 4 * time.Second
	// transit is what a request may take from the manager's last check to the proxy.
	transit = 500 * time.Millisecond
)

// keepBusy gives a leader something to write at all times.
func (c *cluster) keepBusy() {
	c.t.Helper()
	c.addNode("live")
	c.t.Cleanup(c.addNode("flapping").Flap(150*time.Millisecond, 150*time.Millisecond))
}

func (m *controller) expectLostLease() {
	m.c.t.Helper()
	m.expectExit(1, m.Wait)
	m.awaitLog(harness.LogLostLease)
}

func TestStandbyActsWithinASecondOfSIGTERM(t *testing.T) {
	c := newCluster(t)
	leader := c.startManager()
	var handovers []time.Duration
	for round := range 3 {
		standby := c.startStandby()
		// Work that only the successor can do.
		leader.proxy.Refuse(nodeWrites, http.StatusForbidden)
		node := c.addNode(fmt.Sprint("node-", round))
		time.Sleep(time.Second)
		standby.expectNoRequest(leaderWrites)

		signalled := time.Now()
		leader.terminate()

		handovers = append(handovers, c.nodes.ever(node.Name(), objects.Untainted).At.Sub(signalled))
		leader = standby
	}
	// The median, because a busy machine may hold up any one round.
	if slices.Sort(handovers); handovers[1] > time.Second || handovers[2] > time.Second+slack {
		t.Errorf("handovers took %v, want a second at most", handovers)
	}
}

func TestStandbyFollowsHeartbeatsAllAlong(t *testing.T) {
	const longGrace = 10 * time.Second
	c := newCluster(t)
	live, dead := c.addNode("live"), c.addNode("dead")
	flags := append(slices.Clone(quickElection), "--node-monitor-grace-period="+longGrace.String())
	leader := c.startManager(flags...)
	c.startStandby(flags...)
	c.awaitAdmitted(live, dead)
	time.Sleep(2 * renewInterval)

	last := dead.Silence()
	leader.Kill()

	onTime(t, "Unknown", c.nodes.ever("dead", objects.Unknown).At, last.Sent, longGrace)
	c.nodes.never("live", objects.Unknown)
}

func TestStandbyThatTakesOverAfterAWriteOutageMarksNoLiveNode(t *testing.T) {
	c := newCluster(t)
	live, dead := c.addNodes("a", 3), c.addNode("dead")
	leader := c.startManager(quickElection...)
	standby := c.startStandby(quickElection...)
	c.awaitAdmitted(append(live, dead)...)

	silence(append(live, dead)...)
	end := etcdOutOfSpace(leader)
	leader.expectLostLease()
	time.Sleep(quiet)
	ended := time.Now()
	end()
	standby.awaitLog(harness.LogLeading)
	time.Sleep(renewInterval / 2)
	each(live, (*kubelet.Kubelet).Resume)

	c.expectOnlyDead(dead, ended, grace, live)
}

func TestLeaderThatCannotRenewStopsWritingAndExits(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]fault{
		"refused": func(m *controller) func() { return m.proxy.Refuse(election, http.StatusForbidden) },
		"hanging": func(m *controller) func() { return m.proxy.Hold(election) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.keepBusy()
			leader := c.startManager(quickElection...)
			leader.awaitRequest(nodeWrites)

			fault(leader)

			leader.expectLostLease()
			renewals := leader.proxy.Requests(proxy.All(electionWrites, succeeded))
			leader.expectNoRequest(proxy.All(leaderWrites, sentSince(renewals[len(renewals)-1].At.Add(renewDeadline+transit))))
		})
	}
}

func TestLeaderWhoseLeaseIsTakenExits(t *testing.T) {
	c := newCluster(t)
	c.keepBusy()
	leader := c.startManager(quickElection...)
	leases := c.client.CoordinationV1().Leases(metav1.NamespaceSystem)

	_, err := leases.Patch(c.ctx, leaderLease, types.MergePatchType,
		[]byte(`{"spec":{"holderIdentity":"another","leaseDurationSeconds":3600}}`), metav1.PatchOptions{})
	must(t, err)
	taken := time.Now()

	leader.expectLostLease()
	leader.expectNoRequest(proxy.All(leaderWrites, sentSince(taken.Add(renewDeadline+transit))))
	lease, err := leases.Get(c.ctx, leaderLease, metav1.GetOptions{})
	must(t, err)
	expectEqual(t, "the holder", new("another"), lease.Spec.HolderIdentity)
}

func TestFrozenLeaderWritesNothingWhenItWakes(t *testing.T) {
	c := newCluster(t)
	live, dead := c.addNode("live"), c.addNode("dead")
	c.addPod("pod", "live", objects.Tolerate(maintenance, 2))
	leader := c.startManager(quickElection...)
	standby := c.startStandby(quickElection...)
	c.awaitAdmitted(live, dead)
	c.addTaint("live", maintenanceTaint)
	time.Sleep(transit)

	thaw := frozenManager(leader)
	dead.Silence()
	standby.awaitLog(harness.LogLeading)
	woke := time.Now()
	thaw()

	leader.expectLostLease()
	leader.expectNoRequest(proxy.All(leaderWrites, sentSince(woke)))
	c.pods.ever("pod", objects.Terminating)
	c.nodes.ever("dead", objects.Unknown)
	c.nodes.never("live", objects.Unknown)
}

func TestSIGTERMStopsWritingBeforeItReleasesTheLease(t *testing.T) {
	c := newCluster(t)
	c.addNode("node")
	for i := range 30 {
		c.addPod(fmt.Sprint("pod-", i), "node")
	}
	leader := c.startManager("--kube-api-qps=20", "--kube-api-burst=10")
	c.addTaint("node", maintenanceTaint)
	leader.awaitRequest(podStatusWrites)

	leader.terminate()

	lease, err := c.client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(c.ctx, leaderLease, metav1.GetOptions{})
	must(t, err)
	expectEqual(t, "the holder", "", ptr.Deref(lease.Spec.HolderIdentity, ""))
	writes := leader.proxy.Requests(electionWrites)
	leader.expectNoRequest(proxy.All(leaderWrites, sentSince(writes[len(writes)-1].At)))
}

func TestStandbyExitsCleanlyAndLeavesTheLeaseAlone(t *testing.T) {
	c := newCluster(t)
	c.keepBusy()
	leader := c.startManager()
	standby := c.startStandby()
	time.Sleep(quiet)

	standby.terminate()

	standby.expectNoRequest(leaderWrites)
	standby.expectNoRequest(proxy.All(electionWrites, succeeded))
	leader.awaitRequest(proxy.All(nodeWrites, sentSince(time.Now())))
}
