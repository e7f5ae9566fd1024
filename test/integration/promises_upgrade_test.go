package integration

import (
	"encoding/json"
	"maps"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/promises"
)

func TestUpgradeInTheMiddleOfAPause(t *testing.T) {
	forEachRelease(t, func(t *testing.T, p promised) {
		upgradeFromRecords(newCluster(t).newReleaseStage(), p.read(storedFile))
	})
}

func upgradeFromRecords(s *releaseStage, text []byte) {
	t := s.t
	// To the successor the silent nodes are long dead, so that only the record can tell it of the mass silence.
	stored, err := promises.ParseStored(text, time.Now().Add(-grace))
	must(t, err)
	// The scene brings none of these about, but format version 1 has them.
	record := stored.Status.BinaryData[promises.StatusKey]
	record["omittedNodes"] = 1
	record["warnings"] = []string{"a warning"}
	record["expires"] = record["updated"]
	record["nodes"].([]any)[0].(map[string]any)["failure"] = "a failure"
	must(t, stored.Restore(s.ctx, s.cp))
	s.expectStatusOpensWhole(record)
	first := s.standing(binary)

	s.resumeKubelets(stored)
	s.addPod("patient", "swapped", objects.TolerateDownNode(3600)...)
	s.addOverduePods()
	s.takeOver(s.start(binary))
	s.expectCarriedOver(first)
	s.finish(binary)
}

// expectStatusOpensWhole expects the checkout to decode all of the restored status record, and to show it.
func (s *releaseStage) expectStatusOpensWhole(record map[string]any) {
	s.t.Helper()
	// The heartbeats are for tune, and status leaves them out.
	shown := maps.Clone(record)
	delete(shown, "heartbeats")
	s.expectShownWhole(shown, "status -o json")

	configMap, err := s.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).
		Get(s.ctx, promises.StatusName, metav1.GetOptions{})
	must(s.t, err)
	decoded, err := records.ReadStatus(configMap)
	must(s.t, err)
	whole := promises.Facts{}
	must(s.t, whole.AddContent("", record))
	expectFacts(s.t, "the decoded status record", whole,
		func(f promises.Facts) { must(s.t, f.AddContent("", decoded)) })
}

// expectShownWhole expects the JSON of a subcommand to have every value of a record.
func (s *releaseStage) expectShownWhole(record map[string]any, line string) {
	s.t.Helper()
	whole := promises.Facts{}
	must(s.t, whole.AddContent("", record))
	expectFacts(s.t, "the record, as "+line+" shows it", whole, func(f promises.Facts) {
		must(s.t, f.AddContent("", json.RawMessage(s.operate(binary, line))))
	})
}

// resumeKubelets gives a kubelet to each restored node that was alive, and an old Lease to the others.
func (s *releaseStage) resumeKubelets(stored promises.Stored) {
	s.t.Helper()
	for name := range stored.Nodes {
		if objects.Unknown(s.node(name)) {
			s.writeLease(name, stored.Lease.RenewTime.Add(-grace))
		} else {
			s.fleet.Adopt(name)
		}
	}
}

// takeOver expects a successor to respect the Lease until the old leader gives it up, and to lead then.
func (s *releaseStage) takeOver(successor *controller) {
	s.t.Helper()
	// It has judged every node by itself before it learns of the holds, which must then stand all the same.
	successor.proxy.Delay(proxy.All(proxy.Verb("get"), proxy.Name(promises.StatusName)), monitorPeriod)
	time.Sleep(renewInterval + quiet)
	successor.expectNoRequest(leaderWrites)
	successor.expectNoRequest(electionWrites)
	givenUp := []byte(`{"spec":{"holderIdentity":"","leaseDurationSeconds":1}}`)
	_, err := s.client.CoordinationV1().Leases(metav1.NamespaceSystem).
		Patch(s.ctx, promises.LeaseName, types.MergePatchType, givenUp, metav1.PatchOptions{})
	must(s.t, err)
	successor.awaitLog(harness.LogLeading)
	// Long enough to evict what came due, were the pause lost.
	time.Sleep(2*renewInterval + quiet)
}

// expectCarriedOver expects a new leader to have all that the first one had.
func (s *releaseStage) expectCarriedOver(first standing) {
	t := s.t
	t.Helper()
	// A successor knows some times only in whole seconds.
	same := func(what string, want, got time.Time) {
		t.Helper()
		if want.IsZero() || got.Sub(want).Abs() > time.Second {
			t.Errorf("%s was %v, and is %v", what, want, got)
		}
	}
	now := s.standing(binary)
	before := first.node("swapped").Clocks
	after := now.node("swapped").Clocks
	if now.Leader == first.Leader || len(before) != 1 || len(after) != 1 {
		t.Fatalf("want a new leader and one clock of the swapped node; status was %+v, and is %+v", first, now)
	}
	same("the end of the pause", first.hold("pause").Until, now.hold("pause").Until)
	same("the start of the mass silence", first.hold("mass_silence").Since, now.hold("mass_silence").Since)
	same("the time of the taint", before[0].Since, after[0].Since)
	same("the time of the swap", before[0].Swapped, after[0].Swapped)
	expectEqual(t, "degraded in status", true, now.node("degraded").Degraded)
	expectEqual(t, "the degraded condition", true, isDegraded(s.node("degraded")))
	expectEqual(t, "the degraded taint", true, hasDegradedTaint(s.node("degraded")))
}
