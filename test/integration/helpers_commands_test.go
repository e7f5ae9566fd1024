package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
)

// command runs a subcommand to completion as an administrator.
func (c *cluster) command(args ...string) harness.Result {
	c.t.Helper()
	return c.commandAs(c.cp.Config, args...)
}

// commandAs runs a subcommand to completion with an identity.
func (c *cluster) commandAs(identity *rest.Config, args ...string) harness.Result {
	c.t.Helper()
	kubeconfig := []string{"--kubeconfig=" + c.kubeconfig(identity)}
	result, err := binary.Run(patiently(c.t), slices.Concat(args, kubeconfig)...)
	must(c.t, err)
	return result
}

// succeed runs a subcommand that must not fail, and returns its output.
func (c *cluster) succeed(args ...string) string {
	c.t.Helper()
	result := c.command(args...)
	if result.ExitCode != 0 {
		c.t.Fatalf("%v exited with %d: %s", args, result.ExitCode, result.Stderr)
	}
	return result.Stdout
}

// expectRefusal fails the test unless a run failed with one line that names the cause.
func expectRefusal(t *testing.T, result harness.Result, cause string) {
	t.Helper()
	output := strings.TrimSpace(result.Stdout + result.Stderr)
	if result.ExitCode != 1 {
		t.Errorf("the exit code is %d, want 1 because of %s; the output is %q", result.ExitCode, cause, output)
	}
	if strings.Contains(output, "\n") {
		t.Errorf("the error about %s has several lines, want one:\n%s", cause, output)
	}
	expectMentions(t, result.Stderr, cause)
}

// printed decodes what a subcommand prints as JSON.
func printed[T any](c *cluster, args ...string) T {
	c.t.Helper()
	output := c.succeed(slices.Concat(args, []string{"-o=json"})...)
	var decoded T
	if err := json.Unmarshal([]byte(output), &decoded); err != nil {
		c.t.Fatalf("decoding the output of %q: %v:\n%s", args, err, output)
	}
	return decoded
}

// report is the output of status -o json, spelled out here because scripts depend on it.
type report struct {
	Leading  bool
	Message  string
	Leader   string
	Settings struct{ NodeMonitorGracePeriod string }
	Zones    []reportedZone
	Holds    []reportedHold
	Warnings []string
	Nodes    []reportedNode
	Pods     []struct {
		Name, Why  string
		Deadline   time.Time
		Toleration *corev1.Toleration
	}
}

type reportedZone struct {
	Name, State      string
	Nodes, Unhealthy int
	Rate             float64
}

type reportedHold struct{ Cause, Detail string }

type reportedNode struct {
	Name, Saw, Next, Failure string
	Policy                   string
	NextAt                   time.Time
	Degraded                 bool
	Held                     reportedHold
}

// status returns what the subcommand reports of the cluster, or of some nodes.
func (c *cluster) status(node ...string) report {
	c.t.Helper()
	return printed[report](c, append([]string{"status"}, node...)...)
}

// awaitStatus waits until status says something of a node.
func (c *cluster) awaitStatus(name, statement string, holds func(reportedNode) bool) report {
	c.t.Helper()
	var latest report
	retryUntilNil(c.t, func() error {
		latest = c.status(name)
		if !holds(latest.Nodes[0]) {
			return fmt.Errorf("status does not say that %s %s, but: %+v", name, statement, latest.Nodes[0])
		}
		return nil
	})
	return latest
}

// awaitOverview waits until the text of status mentions all parts. It asks for the wide form, which wraps no line.
func (c *cluster) awaitOverview(parts ...string) {
	c.t.Helper()
	retryUntilNil(c.t, func() error {
		text := c.succeed("status", "-o=wide")
		missing := missingFrom(text, parts)
		if len(missing) > 0 {
			return fmt.Errorf("status lacks %q:\n%s", missing, text)
		}
		return nil
	})
}

// expectHeld waits for status to name a cause, and for the one event that does.
func (c *cluster) expectHeld(name, cause string) {
	c.t.Helper()
	c.awaitStatus(name, "is held by "+cause, func(n reportedNode) bool { return n.Held.Cause == cause })
	c.events.ever(anyName, heldEvent(name, cause))
	expectEqual(c.t, "the number of EvictionHeld events of "+name, 1, c.countEvents(heldEvent(name, cause)))
}

// historyEntry is an entry in the output of history -o json.
type historyEntry struct {
	At                                time.Time
	Code, Node, Pod, Taint, Cause, By string
	Count                             int
}

// String joins those of the code, node, pod, taint and cause that the entry has.
func (e historyEntry) String() string {
	words := []string{e.Code, e.Node, e.Pod, e.Taint, e.Cause}
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
	return strings.Join(words, " ")
}

// history returns the entries that the subcommand prints.
func (c *cluster) history(args ...string) []historyEntry {
	c.t.Helper()
	return printed[struct{ Entries []historyEntry }](c, append([]string{"history"}, args...)...).Entries
}

// awaitHistory waits until the stored history has entries, written as historyEntry.String does.
func (c *cluster) awaitHistory(entries ...string) {
	c.t.Helper()
	retryUntilNil(c.t, func() error {
		lines := historyLines(c.history())
		for _, entry := range entries {
			if !slices.Contains(lines, entry) {
				return fmt.Errorf("the history lacks %q:\n%s", entry, strings.Join(lines, "\n"))
			}
		}
		return nil
	})
}

func historyLines(entries []historyEntry) []string {
	var lines []string
	for _, entry := range entries {
		lines = append(lines, entry.String())
	}
	return lines
}
