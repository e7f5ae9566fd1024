package integration

import (
	"net/http"
	"strings"
	"testing"
)

// unruly would clear a terminal, overwrite its line, and then pass for a line of its own.
const unruly = "one\x1b[2Jtwo\rthree\nFORGED"

// expectEscaped waits for unruly in the log, and fails the test unless it is harmless there.
func (m *controller) expectEscaped() {
	m.c.t.Helper()
	m.awaitLog("FORGED")
	for line := range strings.Lines(m.Logs()) {
		hasControlCharacter := strings.ContainsAny(line, "\x1b\r")
		isForged := strings.HasPrefix(strings.TrimSpace(line), "FORGED")
		if hasControlCharacter || isForged {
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
	c.addPodDueForEviction()
	c.addWebhook(webhook{resources: []string{"pods"}, answer: denying(http.StatusForbidden, unruly)})

	manager := c.startManager()

	manager.expectEscaped()
}

func TestLogTellsEachChangeOfAZonesState(t *testing.T) {
	const changed = "Zone state changed"
	c := newCluster(t)
	steady := c.addNodes("steady", 1)
	nodes := c.addNodes("shaky", 4)
	manager := c.startManager()
	c.awaitAdmitted(append(steady, nodes...)...)

	setReady(false, nodes[:3]...)
	manager.awaitLines(1, changed, "shaky", `state="PartialDisruption"`)
	setReady(false, nodes[3])
	manager.awaitLines(1, changed, "shaky", `state="FullDisruption"`)
	setReady(true, nodes[3])
	manager.awaitLines(2, changed, "shaky", `state="PartialDisruption"`)
	setReady(true, nodes[:3]...)
	manager.awaitLines(1, changed, "shaky", `state="Normal"`)

	expectEqual(t, "the logged changes of all zones", 4, manager.countLines(changed))
}
