package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// Format version 2 kept fencing's state in annotations with this prefix.
const annotationPrefix = "node-lifecycle-manager.io/"

func (c *cluster) annotate(node, key, value string) {
	c.t.Helper()
	c.updateNode(node, func(node *corev1.Node) {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, annotationPrefix+key, value)
	})
}

func hasNoAnnotationOfOurs(node *corev1.Node) bool {
	for key := range node.Annotations {
		if strings.HasPrefix(key, annotationPrefix) {
			return false
		}
	}
	return true
}

// addAnnotatedTaint adds the out-of-service taint, with the annotation by which format version 2 knew it for its own.
func (c *cluster) addAnnotatedTaint(node string) {
	c.t.Helper()
	added := metav1.Now().Rfc3339Copy()
	c.addTaint(node, corev1.Taint{Key: outOfService, Value: "nodeshutdown", Effect: noExecute, TimeAdded: &added})
	c.annotate(node, "out-of-service-at", added.UTC().Format(time.RFC3339))
}

// annotateConfirmation writes what the command fence of format version 2 wrote on a silent node.
func (c *cluster) annotateConfirmation(node string) {
	c.t.Helper()
	lease, err := c.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(c.ctx, node, metav1.GetOptions{})
	must(c.t, err)
	posted := objects.NodeCondition(c.node(node), corev1.NodeReady).LastHeartbeatTime
	c.annotate(node, "confirmed-off", fmt.Sprintf(`{"at":%q,"leaseRenewTime":%q,"lastHeartbeatTime":%q}`,
		time.Now().Format(time.RFC3339), lease.Spec.RenewTime.Format(time.RFC3339Nano), posted.Format(time.RFC3339)))
}

func TestUpgradeMovesTheAnnotationsOfFencingOnce(t *testing.T) {
	m := newMetal(t, 10, "fencing: {mode: PowerOff, powerOn: true}")
	m.cut(m.kubelets[0])
	m.addAnnotatedTaint("a-0")
	m.annotate("a-0", "power-off", "proved "+time.Now().UTC().Format(time.RFC3339))
	m.annotate("a-1", "trusted-devices", "0123456789abcdef")
	m.annotate("a-2", "power-off", "over "+time.Now().UTC().Format(time.RFC3339))

	manager := m.startManager(m.flag(), noElection)

	// The power-off goes on to its end.
	m.awaitGone("a-0")
	m.nodes.becomes("a-0", objects.Untainted)
	m.expectResets("a-0", "On")
	for _, node := range []string{"a-0", "a-1", "a-2"} {
		m.nodes.becomes(node, hasNoAnnotationOfOurs)
	}
	record, err := m.fencingRecord()
	must(t, err)
	expectEqual(t, "whether the record has the power-off of a-2", false, record.Nodes["a-2"].SwitchedOff.IsZero())

	// The next leader finds the record, and so takes nothing from annotations.
	manager.terminate()
	m.addAnnotatedTaint("a-3")
	m.startManager(m.flag(), noElection)
	m.nodes.becomes("a-3", hasNoAnnotationOfOurs)
	m.kubelets[2].Silence()
	m.awaitMachine("a-2", "is not switched off twice in an hour", func(machine records.Machine) bool {
		return machine.Held != nil && machine.Held.Cause == records.NeverSwitched
	})
	nothingHappensFor(quiet)
	expectEqual(t, "whether an operator's taint is still there", true, fenced(m.node("a-3")))
}

func TestAnnotationsThatAKubeletForgesDoNothing(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 4)
	c.addPodEach(3600, nodes...)
	must(t, harness.ApplyManifest(c.ctx, c.cp.Config, "rbac-fencing.yaml"))
	c.startManager()
	c.awaitAdmitted(nodes...)
	c.succeed("pause", "--for=1h", "--reason=repair")

	nodes[0].Silence()
	c.nodes.ever("a-0", objects.Unknown)
	c.annotateConfirmation("a-0")
	c.addAnnotatedTaint("a-1")

	nothingHappensFor(askPeriod + quiet)
	c.expectUnfenced(nodes[0])
	expectEqual(t, "whether an operator's taint is still there", true, fenced(c.node("a-1")))
}
