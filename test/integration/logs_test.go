package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
)

// unruly would clear a terminal, overwrite its line, and then pass for a line of its own.
const unruly = "one\x1b[2Jtwo\rthree\nFORGED"

// expectEscaped waits for unruly in the log, and fails the test unless it is harmless there.
func (m *controller) expectEscaped() {
	m.c.t.Helper()
	for line := range strings.Lines(m.awaitLog("FORGED").Logs()) {
		if strings.ContainsAny(line, "\x1b\r") || strings.HasPrefix(strings.TrimSpace(line), "FORGED") {
			m.c.t.Errorf("text from the cluster is raw in the log: %q", line)
		}
	}
}

func TestLogEscapesThePausesReason(t *testing.T) {
	c := newCluster(t)
	manager := c.startManager()

	c.succeed("pause", "--for=1m", "--reason="+unruly)

	manager.expectEscaped()
}

func TestLogEscapesAWebhooksMessage(t *testing.T) {
	c := newCluster(t)

	manager, _ := c.startDoomed(func() func() {
		return c.addWebhook(webhook{resources: []string{"pods"}, answer: denying(http.StatusForbidden, unruly)})
	})

	manager.expectEscaped()
}

func TestLogTellsEachChangeOfAZonesState(t *testing.T) {
	c := newCluster(t)
	steady, nodes := c.addNodes("steady", 1), c.addNodes("shaky", 4)
	manager := c.startManager()
	c.awaitAdmitted(append(steady, nodes...)...)
	changes := func(parts ...string) int { return manager.countLines(append(parts, "Zone state changed")...) }

	for i, step := range []struct {
		state    string
		ready    bool
		kubelets []*kubelet.Kubelet
	}{
		{"PartialDisruption", false, nodes[:3]},
		{"FullDisruption", false, nodes[3:]},
		{"PartialDisruption", true, nodes[3:]},
		{"Normal", true, nodes[:3]},
	} {
		state := `state="` + step.state + `"`
		before := changes("shaky", state)
		setReady(step.ready, step.kubelets...)
		eventually(t, "the log has "+state, func() bool { return changes("shaky", state) > before })
		expectEqual(t, "changes so far", i+1, changes())
	}
}
