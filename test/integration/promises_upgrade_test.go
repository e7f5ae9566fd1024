package integration

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/promises"
)

func TestUpgradeInTheMiddleOfAPause(t *testing.T) {
	forEachRelease(t, func(t *testing.T, p promised) {
		t.Parallel()
		rbac, stored := p.read(promises.RBACFile), p.read(storedFile)
		t.Run("from its records", func(t *testing.T) {
			upgradeFromRecords(newCluster(t).newReleaseStage(p.Release, rbac), stored)
		})
		old, err := p.Build(t.Context())
		if errors.Is(err, promises.ErrNoHistory) {
			t.Logf("only the records stand for %s: %v", p.Name, err)
			return
		}
		must(t, err)
		t.Run("from its binary and back", func(t *testing.T) {
			upgradeAndRollBack(newCluster(t).newReleaseStage(p.Release, rbac), old.Binary)
		})
	})
}

func upgradeAndRollBack(s *releaseStage, old harness.Binary) {
	leader := s.play(old)
	first := s.standing(old)
	for _, build := range []harness.Binary{binary, old} {
		previous := s.standing(binary).Leader
		successor := s.start(build)
		s.takeOver(successor, leader.terminate)
		s.expectCarriedOver(first, previous, old, binary)
		leader = successor
	}

	// The release must also obey a pause that the checkout wrote. The command waits for that.
	s.operate(binary, "pause --for=2h --reason=longer")
	s.finish(binary)
}

func upgradeFromRecords(s *releaseStage, text []byte) {
	t := s.t
	// To the successor the silent nodes are long dead, so that only the record can tell it of the mass silence.
	stored, err := promises.ParseStored(text, time.Now().Add(-grace))
	must(t, err)
	// The scene brings none of these about, but format version 1 has them.
	record := stored.Status.BinaryData[promises.StatusKey]
	record["omittedNodes"], record["warnings"], record["expires"] = 1, []string{"a warning"}, record["updated"]
	record["nodes"].([]any)[0].(map[string]any)["failure"] = "a failure"
	must(t, stored.Restore(s.ctx, s.client))

	whole := promises.Facts{}
	must(t, whole.AddContent("", record))
	expectFacts(t, "the status record, as status shows it", whole, func(f promises.Facts) {
		must(t, f.AddContent("", json.RawMessage(s.operate(binary, "status -o json"))))
	})
	first := s.standing(binary)

	for name := range stored.Nodes {
		if objects.Unknown(s.node(name)) {
			s.writeLease(name, stored.Lease.RenewTime.Add(-grace))
		} else {
			s.fleet.Adopt(name)
		}
	}
	s.addPod("patient", "swapped", objects.TolerateDownNode(3600)...)
	s.addOverduePods()
	s.takeOver(s.start(binary), func() {
		_, err := s.client.CoordinationV1().Leases(metav1.NamespaceSystem).Patch(s.ctx, promises.LeaseName, types.MergePatchType,
			[]byte(`{"spec":{"holderIdentity":"","leaseDurationSeconds":1}}`), metav1.PatchOptions{})
		must(t, err)
	})
	s.expectCarriedOver(first, first.Leader, binary)
	s.finish(binary)
}

// takeOver expects a successor to respect the Lease until it is released, and to lead then.
func (s *releaseStage) takeOver(successor *controller, release func()) {
	s.t.Helper()
	// It has judged every node by itself before it learns of the holds, which must then stand all the same.
	successor.proxy.Delay(proxy.All(proxy.Verb("get"), proxy.Name(promises.StatusName)), monitorPeriod)
	time.Sleep(renewInterval + quiet)
	successor.expectNoRequest(leaderWrites)
	successor.expectNoRequest(electionWrites)
	release()
	successor.awaitLog(harness.LogLeading)
	// Long enough to evict what came due, were the pause lost.
	time.Sleep(2*renewInterval + quiet)
}

// expectCarriedOver expects each reader to find that a new leader has all that the first one had.
func (s *releaseStage) expectCarriedOver(first standing, previousLeader string, readers ...harness.Binary) {
	t := s.t
	t.Helper()
	// A successor knows some times only in whole seconds.
	same := func(what string, want, got time.Time) {
		t.Helper()
		if want.IsZero() || got.Sub(want).Abs() > time.Second {
			t.Errorf("%s was %v, and is %v", what, want, got)
		}
	}
	for _, reader := range readers {
		now := s.standing(reader)
		before, after := first.node("swapped").Clocks, now.node("swapped").Clocks
		if now.Leader == previousLeader || len(before) != 1 || len(after) != 1 {
			t.Fatalf("want a new leader and one clock of the swapped node; status was %+v, and is %+v", first, now)
		}
		same("the end of the pause", first.hold("pause").Until, now.hold("pause").Until)
		same("the start of the mass silence", first.hold("mass_silence").Since, now.hold("mass_silence").Since)
		same("the time of the taint", before[0].Since, after[0].Since)
		same("the time of the swap", before[0].Swapped, after[0].Swapped)
		expectEqual(t, "degraded in status", true, now.node("degraded").Degraded)
	}
	node := s.node("degraded")
	expectEqual(t, "the degraded condition and taint", []bool{true, true}, []bool{isDegraded(node), hasDegradedTaint(node)})
}
