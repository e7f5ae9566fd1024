//go:build fencing

package integration

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/stateful"
)

const logHandedOver = "Handed over to a standby"

// newMetalWithControlPlane has the control-plane nodes a-0 to a-2 and three workers, all of which may be switched off.
func newMetalWithControlPlane(t *testing.T) *metal {
	t.Helper()
	m := newMetal(t, 6, "fencing: {mode: PowerOff, controlPlane: true}")
	m.label("node-role.kubernetes.io/control-plane", "", m.kubelets[:3]...)
	return m
}

// startOn starts a replica that takes itself to run on a node, and waits until its caches are warm.
func (m *metal) startOn(node string) *controller {
	m.t.Helper()
	via := m.newProxy()
	flags := []string{"--kubeconfig=" + m.kubeconfig(via.Config), "--secure-port=0", m.flag()}
	command := binary.Command(m.ctx, slices.Concat(shortTimings, flags)...)
	command.Env = append(command.Env, "NODE_NAME="+node)
	return m.startProcess(command, via).awaitLog(harness.LogSynced)
}

func TestFencingHandsOverToSwitchOffTheLeadersOwnControlPlaneNode(t *testing.T) {
	m := newMetalWithControlPlane(t)
	m.spoiled = true
	leader := m.startOn("a-0").awaitLog(harness.LogLeading)
	standby := m.startOn("a-1")
	m.awaitIdentified(m.kubelets[0])
	m.awaitAdmitted(m.kubelets...)
	m.startKCM(stateful.Controllers)
	database, err := stateful.Start(m.ctx, m.cp, "a-0", "a-3")
	must(t, err)
	life, err := database.Await(patiently(t), 0)
	must(t, err)
	expectEqual(t, "the first node of the StatefulSet's pod", "a-0", life.Node)

	m.kubelets[0].Silence()

	leader.awaitLog(logHandedOver)
	standby.awaitLog(harness.LogLeading)
	life, err = database.Await(patiently(t), 1)
	must(t, err)
	expectEqual(t, "the next node of the StatefulSet's pod", "a-3", life.Node)
	m.expectResets("a-0", "ForceOff")
	leader.awaitLines(2, harness.LogSynced)
	expectEqual(t, "the terms of the first leader", 1, leader.countLines(harness.LogLeading))
}

func TestFencingSparesAControlPlaneThatIsShortOfNodesOrOfAStandby(t *testing.T) {
	m := newMetalWithControlPlane(t)
	leader := m.startOn("a-0").awaitLog(harness.LogLeading)
	// This one would go down with the leader.
	m.startOn("a-0")
	m.awaitIdentified(m.kubelets[:2]...)
	holder := m.leaseHolder()

	silence(m.kubelets[:2]...)

	m.awaitOverview("control-plane node a-0 is down too", "control-plane node a-1 is down too")
	nothingHappensFor(2*grace + quiet)
	m.expectResets("a-0")
	m.expectResets("a-1")

	m.kubelets[1].Resume()

	seeksSuccessor := func() bool {
		return metav1.HasAnnotation(m.electionLease().ObjectMeta, "node-lifecycle-manager.io/seeking-successor")
	}
	eventually(t, "the leader asks for a successor", seeksSuccessor)
	eventually(t, "the leader has stopped asking", func() bool { return !seeksSuccessor() })
	m.awaitOverview("no standby has taken over")
	nothingHappensFor(quiet)
	expectEqual(t, "the leader", holder, m.leaseHolder())
	expectEqual(t, "the hand-overs", 0, leader.countLines(logHandedOver))
	m.expectResets("a-0")
}
