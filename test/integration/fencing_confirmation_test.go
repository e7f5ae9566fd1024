//go:build fencing

package integration

import (
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

func TestFencingRefusesAConfirmationWithoutALeader(t *testing.T) {
	m := newMetal(t, 3, "fencing: {}")
	m.start().terminate()
	sleepUntil(m.kubelets[0].Silence().Sent, 3*renewInterval)

	expectRefusal(t, m.command("fence", "a-0", "--confirmed-off", "--force"), "no manager is leading")

	// Nothing is left behind for a later leader to act on.
	m.startManager(m.flag())
	m.nodes.ever("a-0", objects.Unknown)
	nothingHappensFor(quiet)
	m.expectUnfenced(m.kubelets[0])
}

func TestFencingRefusesAConfirmationAgainstASignOfLifeUnlessForced(t *testing.T) {
	for sign, prepare := range map[string]func(*metal){
		"says that it is On": func(*metal) {},
		"its kubelet answers": func(m *metal) {
			delete(m.entries, "a-0")
			m.serveKubelet("a-0", false)
		},
	} {
		t.Run(sign, func(t *testing.T) {
			m := newMetal(t, 3, "fencing: {}")
			prepare(m)
			operator := m.fencingOperator()
			m.startManager(m.flag())
			m.awaitIdentified(m.kubelets[1:]...)
			m.kubelets[0].Silence()
			m.nodes.ever("a-0", objects.Unknown)

			expectFailure(t, m.commandAs(operator, "fence", "a-0", "--confirmed-off"), sign, "--force")
			nothingHappensFor(quiet)
			m.expectUnfenced(m.kubelets[0])

			expectSuccess(t, m.commandAs(operator, "fence", "a-0", "--confirmed-off", "--force"))
			expectEqual(t, "tainted once the command has ended", true, fenced(m.node("a-0")))
			m.awaitGone("a-0")
		})
	}
}
