package integration

import (
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

func TestOddLeasesAndNodesAreJudgedLikeAnyOther(t *testing.T) {
	c := newCluster(t)
	live := c.addNodes("a", 1)
	c.startManager("--node-startup-grace-period=" + grace.String())
	now := new(metav1.NowMicro())
	leases := map[string]coordinationv1.LeaseSpec{
		"empty-lease":   {},
		"no-renew-time": {LeaseDurationSeconds: new(int32(4))},
		"no-duration":   {RenewTime: now},
		"huge-duration": {RenewTime: now, LeaseDurationSeconds: new(int32(math.MaxInt32))},
		"far-future":    {RenewTime: new(metav1.NewMicroTime(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)))},
	}
	oddStatus := objects.Node("odd-status", "odd-status")
	oddStatus.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: "Maybe"}, {Type: "\x1b[2J"}}

	began := time.Now()
	c.writeLease("no-such-node", began)
	c.createNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "bare"}})
	c.createNode(oddStatus)
	names := []string{"bare", "odd-status"}
	for name, spec := range leases {
		// A zone each, so that no brake applies.
		c.createNode(objects.Node(name, name))
		c.writeLeaseSpec(name, spec)
		names = append(names, name)
	}

	for _, name := range names {
		notBefore(t, name+" Unknown", c.nodes.ever(name, objects.Unknown).At, began, grace-rounding)
		c.nodes.becomes(name, taintedAs(unreachable))
	}
	c.nodes.never(live[0].Name(), objects.Unknown)
}

func TestOddPodsAndTolerations(t *testing.T) {
	c := newCluster(t)
	live, down := c.addNode("live"), c.addNode("down")
	// Each of these overflows a time.Duration in its own way.
	spared := map[string]int64{"largest": math.MaxInt64, "wraps-negative": math.MaxInt64/int64(time.Second) + 1, "wraps-to-zero": 1 << 55}
	for name, seconds := range spared {
		c.addPod(name, "down", objects.TolerateDownNode(seconds)...)
	}
	c.addPod("smallest", "down", objects.TolerateDownNode(math.MinInt64)...)
	c.addPod("on-no-such-node", "ghost")
	c.addPod("unscheduled", "")
	bare := objects.Pod("no-status", "down", objects.TolerateDownNode(0)...)
	bare.Status = corev1.PodStatus{}
	c.createPod(bare)
	c.updateNode("down", func(node *corev1.Node) { node.Annotations = map[string]string{swapAnnotation: "not a time"} })
	c.startManager()
	c.awaitAdmitted(live, down)

	began := time.Now()
	down.SetReady(false)

	c.expectEviction("smallest", began, 0)
	c.expectEviction("no-status", began, 0)
	time.Sleep(quiet)
	for _, name := range append(slices.Collect(maps.Keys(spared)), "on-no-such-node", "unscheduled") {
		c.expectUnharmed(name)
	}

	ghost := objects.Node("ghost", "a")
	ghost.Spec.Taints = []corev1.Taint{maintenanceTaint}
	appeared := time.Now()
	c.register(ghost)
	c.expectEviction("on-no-such-node", appeared, 0)
}

func TestPodsOfADeletedNodeAreLeftToTheGarbageCollector(t *testing.T) {
	c := newCluster(t)
	live, node := c.addNode("live"), c.addNode("node")
	c.addPod("pod", "node", objects.TolerateDownNode(3)...)
	c.startManager()
	c.awaitAdmitted(live, node)
	node.SetReady(false)
	tainted := c.awaitNoExecute(node)[0]

	node.Stop()
	must(t, c.client.CoreV1().Nodes().Delete(c.ctx, "node", metav1.DeleteOptions{}))

	sleepUntil(tainted, grace+quiet)
	c.expectUnharmed("pod")
}

// refuseByWebhook makes a real admission webhook fail every write to the nodes and pods with some names.
func (c *cluster) refuseByWebhook(nodes, pods []string) (end func()) {
	c.t.Helper()
	label := []byte(`{"metadata":{"labels":{"refused":"true"}}}`)
	for _, name := range nodes {
		_, err := c.client.CoreV1().Nodes().Patch(c.ctx, name, types.MergePatchType, label, metav1.PatchOptions{})
		must(c.t, err)
	}
	for _, name := range pods {
		_, err := c.client.CoreV1().Pods(metav1.NamespaceDefault).Patch(c.ctx, name, types.MergePatchType, label, metav1.PatchOptions{})
		must(c.t, err)
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "never", http.StatusInternalServerError)
	}))
	var err error
	server.TLS, err = c.cp.CA.ServerTLS()
	must(c.t, err)
	server.StartTLS()
	c.t.Cleanup(server.Close)

	webhooks := c.client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	_, err = webhooks.Create(c.ctx, &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "refuse"},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name:           "refuse.example.com",
			ClientConfig:   admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: c.cp.CA.PEM()},
			ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"refused": "true"}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.OperationAll},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"*/*"}},
			}},
			SideEffects:             new(admissionv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}, metav1.CreateOptions{})
	must(c.t, err)
	eventually(c.t, "the webhook is in force", func() bool {
		_, err := c.client.CoreV1().Nodes().Patch(c.ctx, nodes[0], types.MergePatchType, label, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil
	})
	return func() { must(c.t, webhooks.Delete(c.ctx, "refuse", metav1.DeleteOptions{})) }
}

func TestObjectsThatAWebhookRefusesHoldUpNoOthers(t *testing.T) {
	t.Parallel()
	for name, flag := range map[string]string{"with an election": "--leader-elect=true", "without": noElection} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.addNodes("a", 4)
			stuckSilent, stuckUnready, dead := c.addNode("stuck-silent"), c.addNode("stuck-unready"), c.addNode("dead")
			c.addPod("stuck", "dead", objects.TolerateDownNode(0)...)
			c.addPod("free", "dead", objects.TolerateDownNode(0)...)
			c.failBeforeStart(stuckUnready)
			c.removeTaints("stuck-unready")
			stuckSilent.Silence()
			end := c.refuseByWebhook([]string{"stuck-silent", "stuck-unready"}, []string{"stuck"})
			manager := c.startManager(flag)
			manager.awaitRequest(nodeStatusWrites)

			last := dead.Silence()

			onTime(t, "Unknown", c.nodes.ever("dead", objects.Unknown).At, last.Sent, grace)
			c.expectEviction("free", last.Sent, grace)
			if strings.Contains(manager.Logs(), harness.LogBlind) {
				t.Error("a refusal that concerns one object was taken for blindness")
			}

			end()
			c.nodes.becomes("stuck-silent", taintedAs(unreachable))
			c.nodes.becomes("stuck-unready", taintedAs(notReady))
			c.pods.ever("stuck", objects.Terminating)
		})
	}
}
