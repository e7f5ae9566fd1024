package integration

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// keepBusy gives a leader something to write at all times.
func (c *cluster) keepBusy() {
	c.t.Helper()
	c.addNode("live")
	c.t.Cleanup(c.addNode("flapping").Flap(150*time.Millisecond, 150*time.Millisecond))
}

func TestStandbyThatTakesOverAfterAWriteOutageMarksNoLiveNode(t *testing.T) {
	c := newCluster(t)
	live := c.addNodes("a", 3)
	dead := c.addNode("dead")
	leader := c.startManager(quickElection...)
	standby := c.startStandby(quickElection...)
	c.awaitAdmitted(append(live, dead)...)

	silence(append(live, dead)...)
	end := etcdOutOfSpace(leader)
	leader.expectLostLease()
	nothingHappensFor(quiet)
	ended := time.Now()
	end()
	standby.awaitLog(harness.LogLeading)
	nothingHappensFor(renewInterval / 2)
	each(live, (*kubelet.Kubelet).Resume)

	c.expectOnlyDead(dead, ended, grace, live)
}

func TestLeaderThatCannotRenewStopsWritingAndExits(t *testing.T) {
	t.Parallel()
	for name, breakRenewals := range map[string]func(*proxy.Proxy){
		"refused": func(via *proxy.Proxy) { via.Refuse(election, http.StatusForbidden) },
		"hanging": func(via *proxy.Proxy) { via.Hold(election) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.keepBusy()
			leader := c.startManager(quickElection...)
			leader.awaitRequest(nodeWrites)

			breakRenewals(leader.proxy)

			leader.expectLostLease()
			renewals := leader.proxy.Requests(proxy.All(electionWrites, succeeded))
			endOfTerm := renewals[len(renewals)-1].At.Add(renewDeadline)
			leader.expectNoRequest(proxy.All(leaderWrites, sentSince(endOfTerm.Add(transit))))
		})
	}
}

func TestLeaderWhoseLeaseIsTakenExits(t *testing.T) {
	c := newCluster(t)
	c.keepBusy()
	leader := c.startManager(quickElection...)

	leases := c.client.CoordinationV1().Leases(metav1.NamespaceSystem)
	takeOver := []byte(`{"spec":{"holderIdentity":"another","leaseDurationSeconds":3600}}`)
	_, err := leases.Patch(c.ctx, leaderLease, types.MergePatchType, takeOver, metav1.PatchOptions{})
	must(t, err)
	taken := time.Now()

	leader.expectLostLease()
	leader.expectNoRequest(proxy.All(leaderWrites, sentSince(taken.Add(renewDeadline+transit))))
	expectEqual(t, "the Lease's holder", "another", c.leaseHolder())
}

func TestFrozenLeaderWritesNothingWhenItWakes(t *testing.T) {
	c := newCluster(t)
	live := c.addNode("live")
	dead := c.addNode("dead")
	c.addPod("pod", "live", objects.Tolerate(maintenance, 2))
	leader := c.startManager(quickElection...)
	standby := c.startStandby(quickElection...)
	c.awaitAdmitted(live, dead)
	tainted := c.addTaint("live", maintenanceTaint)
	// The leader fetches the node's pods once it knows of the taint, and so has an eviction ahead of it.
	leader.awaitRequest(proxy.All(podWatches, onNode("live"), sentSince(tainted), succeeded))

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

	expectEqual(t, "the Lease's holder", "", c.leaseHolder())
	writes := leader.proxy.Requests(electionWrites)
	leader.expectNoRequest(proxy.All(leaderWrites, sentSince(writes[len(writes)-1].At)))
}

func TestStandbyExitsCleanlyAndLeavesTheLeaseAlone(t *testing.T) {
	c := newCluster(t)
	c.keepBusy()
	leader := c.startManager()
	standby := c.startStandby()
	nothingHappensFor(quiet)

	standby.terminate()

	standby.expectNoRequest(leaderWrites)
	standby.expectNoRequest(proxy.All(electionWrites, succeeded))
	leader.awaitRequest(proxy.All(nodeWrites, sentSince(time.Now())))
}

func TestLeaderElectionEventIsPostedOnceAndDelaysNothing(t *testing.T) {
	c := newCluster(t)
	announcements := proxy.All(proxy.Resource("events"), proxy.Namespace(metav1.NamespaceSystem))
	via := c.newProxy()
	via.Hold(announcements)
	first := c.launchManager(via)
	first.awaitRequest(announcements)
	added := time.Now()
	c.awaitAdmitted(c.addNode("node"))
	notAfter(t, "the first write", time.Now(), added, slack)
	second := c.startStandby()

	signalled := time.Now()
	first.terminate()
	second.awaitLog(harness.LogLeading)
	notAfter(t, "the handover", time.Now(), signalled, slack)

	event := c.events.ever(anyName, eventAbout(leaderLease, "LeaderElection")).Object
	lease := c.electionLease()
	expectEqual(t, "the event's type", corev1.EventTypeNormal, event.Type)
	expectEqual(t, "the event's message", c.leaseHolder()+" became leader", event.Message)
	expectEqual(t, "the event's object", corev1.ObjectReference{
		APIVersion: "coordination.k8s.io/v1",
		Kind:       "Lease",
		Namespace:  lease.Namespace,
		Name:       lease.Name,
		UID:        lease.UID,
	}, event.InvolvedObject)
	second.awaitRequest(proxy.All(electionWrites, sentSince(time.Now())))
	expectEqual(t, "announcements after a renewal", 1, second.proxy.Count(announcements))
}
