package integration

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

const historyRecordName = "node-lifecycle-manager-history"

var historyWrites = proxy.All(proxy.Writes, proxy.Name(historyRecordName))

func TestHistoryTellsAnIncidentAcrossAFailoverAndACrash(t *testing.T) {
	const noScheduleTaint, noExecuteTaint = unreachable + ":NoSchedule", unreachable + ":NoExecute"
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.label("rack", "7", nodes[0])
	c.addPod("web", "a-0", objects.TolerateDownNode(0)...)
	c.addPod("patient", "a-0")
	first := c.startManager(quickElection...)
	second := c.startStandby(quickElection...)
	c.awaitHistory("leader")
	nothingHappensFor(grace)
	// A busy machine may really blind the manager, which is worth an entry.
	writes := first.proxy.Count(historyWrites)
	if most := 1 + first.countLines(harness.LogBlind); writes > most {
		t.Errorf("the history of a healthy cluster was written %d times, want at most %d", writes, most)
	}

	c.succeed("pause", "--for=1h", "--reason=new \x1b[2Jswitch")
	last := nodes[0].Silence()
	c.expectHeld("a-0", "pause")
	c.succeed("resume")
	// A leader that stops gives its last write only a moment, which is too little on a busy machine.
	c.awaitHistory("pod_evicted a-0 default/web " + noExecuteTaint)
	first.terminate()
	second.awaitLog(harness.LogLeading)
	// The new leader must not tell again what the first one told.
	nothingHappensFor(quiet)
	nodes[0].Resume()
	c.awaitHistory("recovered a-0", "taint_removed a-0 "+noScheduleTaint, "taint_removed a-0 "+noExecuteTaint)
	second.Kill()

	entries := c.history("-l", "rack=7")
	// A busy machine may really blind the manager.
	got := slices.DeleteFunc(historyLines(entries), func(line string) bool { return line == "blind" })
	want := []string{
		"leader",
		"paused",
		"last_heartbeat a-0",
		"unknown a-0",
		"held a-0 pause",
		"pods_marked a-0",
		"taint_added a-0 " + noScheduleTaint,
		"resumed",
		"taint_added a-0 " + noExecuteTaint,
		"pod_evicted a-0 default/web " + noExecuteTaint,
		"leader",
		"heard_again a-0",
		"recovered a-0",
		"taint_removed a-0 " + noScheduleTaint,
		"taint_removed a-0 " + noExecuteTaint,
	}
	expectEqual(t, "the history", sorted(want), sorted(got))
	for _, e := range entries {
		switch e.Code {
		case "last_heartbeat":
			onTime(t, "the last heartbeat", e.At, last.Sent, -time.Millisecond)
		case "pods_marked":
			expectEqual(t, "the number of pods marked", 2, e.Count)
		case "paused":
			// An older API server does not tell a client who it is.
			expectEqual(t, "whether admin is named as who paused", c.serverVersion().Minor() >= 28, e.By == "admin")
		}
	}
	expectMentions(t, c.succeed("history", "a-0"), "evicted default/web for "+noExecuteTaint, `new \x1b[2Jswitch`)
	for _, e := range c.history("a-1") {
		expectEqual(t, "the node of an entry in a healthy node's history", "", e.Node)
	}
	eventually(t, "--since leaves out what is older", func() bool { return len(c.history("--since=1s")) == 0 })
	for _, reason := range []string{"TaintAdded", "TaintRemoved", "NodeRecovered"} {
		c.events.ever(anyName, eventAbout("a-0", reason))
	}
	for _, reason := range []string{"Paused", "Resumed"} {
		c.events.ever(anyName, eventAbout(pauseRecordName, reason))
	}
}

func TestHistoryIsWrittenOnceMoreOnACleanStop(t *testing.T) {
	c := newCluster(t)
	c.addNode("node")
	via := c.newProxy()
	// While this write hangs, the manager sends no other but its last.
	via.Hang(firstOf(historyWrites))
	manager := c.launchManager(via)
	manager.awaitRequest(historyWrites)

	manager.terminate()

	eventually(t, "a second write is sent", func() bool { return manager.proxy.Count(historyWrites) == 2 })
}

// testdata has a record as format version 1 wrote it. Every later version of the manager must open it whole.
func TestHistoryOfVersionOneIsKeptAndOneOfAnotherVersionLeftAlone(t *testing.T) {
	c := newCluster(t)
	stored, err := os.ReadFile("testdata/history-v1.json")
	must(t, err)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write(stored)
	must(t, err)
	must(t, packer.Close())
	records := c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	record := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: historyRecordName},
		Data:       map[string]string{"version": "2"},
		BinaryData: map[string][]byte{"history.json.gz": packed.Bytes()},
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
