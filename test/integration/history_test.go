package integration

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

type historyEntry struct {
	At                                time.Time
	Code, Node, Pod, Taint, Cause, By string
	Count                             int
}

func (e historyEntry) String() string {
	return strings.Join(strings.Fields(fmt.Sprint(e.Code, " ", e.Node, " ", e.Pod, " ", e.Taint, " ", e.Cause)), " ")
}

// printed decodes what a subcommand prints as JSON.
func printed[T any](c *cluster, args ...string) (decoded T) {
	c.t.Helper()
	must(c.t, json.Unmarshal([]byte(c.succeed(append(args, "-o=json")...)), &decoded))
	return decoded
}

func (c *cluster) history(args ...string) []historyEntry {
	c.t.Helper()
	return printed[struct{ Entries []historyEntry }](c, append([]string{"history"}, args...)...).Entries
}

func (c *cluster) awaitHistory(entry string) {
	c.t.Helper()
	eventually(c.t, "the history has "+entry, func() bool {
		time.Sleep(monitorPeriod)
		return slices.Contains(told(c.history()), entry)
	})
}

func told(entries []historyEntry) (lines []string) {
	for _, e := range entries {
		lines = append(lines, e.String())
	}
	return lines
}

var historyWrites = proxy.All(proxy.Writes, proxy.Name("node-lifecycle-manager-history"))

func TestHistoryTellsAnIncidentAcrossAFailoverAndACrash(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.label("rack", "7", nodes[0])
	c.addPod("web", "a-0", objects.TolerateDownNode(0)...)
	c.addPod("patient", "a-0")
	first := c.startManager(quickElection...)
	second := c.startStandby(quickElection...)
	c.awaitHistory("leader")
	time.Sleep(grace)
	expectEqual(t, "writes in a healthy cluster", 1, first.proxy.Count(historyWrites))

	c.succeed("pause", "--for=1h", "--reason=new \x1b[2Jswitch")
	last := nodes[0].Silence()
	c.expectHeld("a-0", "pause")
	c.succeed("resume")
	c.pods.ever("web", objects.Terminating)
	// What is not written yet must survive a clean stop.
	first.terminate()
	second.awaitLog(harness.LogLeading)
	// Long enough for its own second look.
	time.Sleep(quiet)
	nodes[0].Resume()
	c.nodes.becomes("a-0", objects.Untainted)
	time.Sleep(5 * time.Second)
	second.Kill()

	entries := c.history("-l", "rack=7")
	got := slices.DeleteFunc(told(entries), func(line string) bool { return line == "blind" })
	want := []string{
		"leader", "paused", "last_heartbeat a-0", "unknown a-0", "held a-0 pause", "pods_marked a-0", "taint_added a-0 " + unreachable + ":NoSchedule", "resumed",
		"taint_added a-0 " + unreachable + ":NoExecute", "pod_evicted a-0 default/web " + unreachable + ":NoExecute", "leader", "heard_again a-0", "recovered a-0",
		"taint_removed a-0 " + unreachable + ":NoSchedule", "taint_removed a-0 " + unreachable + ":NoExecute",
	}
	expectEqual(t, "the history", slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))
	for _, e := range entries {
		switch e.Code {
		case "last_heartbeat":
			onTime(t, "the last heartbeat", e.At, last.Sent, -time.Millisecond)
		case "pods_marked":
			expectEqual(t, "pods marked", 2, e.Count)
		case "paused":
			expectEqual(t, "who paused", c.serverVersion().Minor() >= 28, e.By == "admin")
		}
	}
	expectMentions(t, c.succeed("history", "a-0"), "evicted default/web for "+unreachable+":NoExecute", `new \x1b[2Jswitch`)
	expectEqual(t, "entries of another node", false, slices.ContainsFunc(c.history("a-1"), func(e historyEntry) bool { return e.Node != "" }))
	expectEqual(t, "entries of the last second", 0, len(c.history("--since=1s")))
	for name, reasons := range map[string][]string{"a-0": {"TaintAdded", "TaintRemoved", "NodeRecovered"}, "node-lifecycle-manager-pause": {"Paused", "Resumed"}} {
		for _, reason := range reasons {
			c.events.ever(anyName, eventAbout(name, reason))
		}
	}
}

func TestHistorySaysWhatItLacksOnOldRolesAndCatchesUp(t *testing.T) {
	c := newCluster(t)
	nodes, via, port := c.addNodes("a", 3), c.newProxy(), c.newPortClient()
	end := via.Refuse(proxy.Name("node-lifecycle-manager-history"), http.StatusForbidden)
	c.launchManager(via, port.flag()).awaitLog(harness.LogLeading)
	silence(nodes[0])
	c.nodes.ever("a-0", objects.HasNoExecute)
	c.awaitOverview("no history is kept until you apply manifests/rbac.yaml")
	expectMentions(t, c.succeed("history"), "Nothing is recorded", "apply manifests/rbac.yaml")
	port.expect("/readyz", http.StatusOK)
	end()
	c.awaitHistory("unknown a-0")
}

// testdata has a record as format version 1 wrote it. Every later release must open it whole.
func TestHistoryOfVersionOneIsKeptAndOneOfAnotherVersionLeftAlone(t *testing.T) {
	c := newCluster(t)
	stored, err := os.ReadFile("testdata/history-v1.json")
	must(t, err)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write(stored)
	must(t, errors.Join(err, packer.Close()))
	records, record := c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "node-lifecycle-manager-history"},
		Data:       map[string]string{"version": "2"}, BinaryData: map[string][]byte{"history.json.gz": packed.Bytes()},
	}
	_, err = records.Create(c.ctx, record, metav1.CreateOptions{})
	must(t, err)
	manager := c.startManager(noElection)
	c.awaitOverview(`format version "2"`)
	manager.terminate()
	manager.expectNoRequest(historyWrites)

	record.Data["version"] = "1"
	_, err = records.Update(c.ctx, record, metav1.UpdateOptions{})
	must(t, err)
	c.startManager(noElection).awaitRequest(proxy.All(historyWrites, succeeded))
	type whole struct {
		Entries              []map[string]json.RawMessage
		Dropped, DroppedPods struct{ Count int }
	}
	var want whole
	must(t, json.Unmarshal(stored, &want))
	got := printed[whole](c, "history")
	got.Entries = got.Entries[:len(got.Entries)-1]
	expectEqual(t, "the history but for the new leader", want, got)
	expectMentions(t, c.succeed("history"), "3 entries up to", "the entries of 7 pods up to")
}
