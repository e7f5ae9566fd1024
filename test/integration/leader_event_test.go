package integration

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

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
	lease, err := c.client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(c.ctx, leaderLease, metav1.GetOptions{})
	must(t, err)
	expectEqual(t, "the event", []string{corev1.EventTypeNormal, *lease.Spec.HolderIdentity + " became leader"}, []string{event.Type, event.Message})
	expectEqual(t, "its object", corev1.ObjectReference{
		APIVersion: "coordination.k8s.io/v1", Kind: "Lease", Namespace: lease.Namespace, Name: lease.Name, UID: lease.UID,
	}, event.InvolvedObject)
	second.awaitRequest(proxy.All(electionWrites, sentSince(time.Now())))
	expectEqual(t, "announcements after a renewal", 1, second.proxy.Count(announcements))
}
