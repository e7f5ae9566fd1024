package dryrun_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/dryrun"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

func nodeFinding(outcome dryrun.Outcome) dryrun.Finding {
	return dryrun.Finding{Decision: dryrun.MarkUnknown, Outcome: outcome, Node: "a"}
}

func podFinding(decision dryrun.Decision, outcome dryrun.Outcome) dryrun.Finding {
	return dryrun.Finding{Decision: decision, Outcome: outcome, Node: "a", Subject: "shop/web"}
}

func taintFinding(decision dryrun.Decision, outcome dryrun.Outcome) dryrun.Finding {
	finding := dryrun.Finding{Decision: decision, Outcome: outcome, Node: "a", Subject: unreachable.Key}
	if decision == dryrun.RemoveTaint {
		finding.Subject += ":NoExecute"
	}
	return finding
}

func TestWeMayBeEarlyByTheToleranceButLateByOnlyTwoSeconds(t *testing.T) {
	outcomes := map[time.Duration]dryrun.Outcome{
		-tolerance - time.Second: dryrun.Earlier,
		-tolerance:               dryrun.Agreed,
		2 * time.Second:          dryrun.Agreed,
		3 * time.Second:          dryrun.Later,
	}
	for ourDelay, outcome := range outcomes {
		t.Run(ourDelay.String(), func(t *testing.T) {
			f := newFixture(t)
			if ourDelay < 0 {
				f.pretendOnNode(action.MarkUnknown)
				f.wait(-ourDelay)
				f.changeNode(markUnknown)
			} else {
				f.changeNode(markUnknown)
				f.wait(ourDelay)
				f.pretendOnNode(action.MarkUnknown)
			}
			want := nodeFinding(outcome)
			want.Seconds = ourDelay.Seconds()
			f.expectFindings(want)
		})
	}
}

func TestEachStepOfAFailureIsPaired(t *testing.T) {
	f := newFixture(t)
	f.pretendOnNode(action.MarkUnknown)
	f.changeNode(markUnknown)
	f.changePod(markNotReady)
	f.pretendOnPod(action.MarkPodNotReady)
	f.pretendToAdd(unreachable)
	f.changeNode(setTaints(unreachable))
	f.changePod(evict)
	f.pretendOnPod(action.DeletePod)
	f.changeNode(setTaints())
	f.pretendToRemove(unreachable)

	f.expectFindings(
		nodeFinding(dryrun.Agreed),
		podFinding(dryrun.MarkPod, dryrun.Agreed),
		taintFinding(dryrun.AddNoExecute, dryrun.Agreed),
		podFinding(dryrun.EvictPod, dryrun.Agreed),
		taintFinding(dryrun.RemoveTaint, dryrun.Agreed),
	)
}

func TestATaintThatOnlyOneSideHadIsOneDifference(t *testing.T) {
	f := newFixture(t)
	f.changeNode(setTaints(unreachable))
	f.changeNode(setTaints())
	f.wait(time.Minute)
	f.renewLease()
	f.expectFindings(taintFinding(dryrun.AddNoExecute, dryrun.OnlyReal))
}

func TestAnEvictionStaysOpenWhileItsTaintStands(t *testing.T) {
	f := newFixture(t)
	f.changeNode(setTaints(maintenance))
	f.pretendOnPod(action.DeletePod)
	f.wait(time.Minute)
	f.renewLease()
	f.expectFindings()

	f.changeNode(setTaints())
	f.wait(time.Second)
	f.renewLease()
	f.expectFindings(podFinding(dryrun.EvictPod, dryrun.OnlyOurs))
}

func TestADecisionIsUnmatchedOnlyAfterTheTolerance(t *testing.T) {
	f := newFixture(t)
	f.pretendOnNode(action.MarkUnknown)
	f.wait(tolerance)
	if got := f.shadow.Unmatched(f.now); len(got) > 0 {
		t.Errorf("unmatched within the tolerance: %v", got)
	}
	f.wait(time.Second)
	want := map[dryrun.Decision]map[dryrun.Outcome]int{dryrun.MarkUnknown: {dryrun.OnlyOurs: 1}}
	if diff := cmp.Diff(want, f.shadow.Unmatched(f.now)); diff != "" {
		t.Errorf("unmatched (-want +got):\n%s", diff)
	}
}

func TestTheSummaryTellsAgreementsDifferencesAndWhatIsTooRecent(t *testing.T) {
	f := newFixture(t)
	f.pretendOnNode(action.MarkUnknown)
	f.wait(4 * time.Second)
	f.changeNode(markUnknown)
	f.changePod(markNotReady)
	f.changeNode(setTaints(unreachable))
	f.wait(30 * time.Second)
	f.pretendOnPod(action.MarkPodNotReady)
	f.pretendOnPod(action.DeletePod)

	want := []table.Table{
		{{"Dry run: 1 of 3 decisions agree, within 11s, with what really happened." +
			" 1 more were too recent to compare."}},
		{
			{"DECISION", "AGREED", "EARLIER", "LATER", "ONLY OURS", "ONLY REAL", "OURS - REAL"},
			{"mark_unknown", "1", "0", "0", "0", "0", "-4.0s to -4.0s"},
			{"add_no_schedule", "0", "0", "0", "0", "0", ""},
			{"mark_pod", "0", "0", "1", "0", "0", "+30.0s to +30.0s"},
			{"add_no_execute", "0", "0", "0", "0", "1", ""},
			{"evict_pod", "0", "0", "0", "0", "0", ""},
			{"remove_taint", "0", "0", "0", "0", "0", ""},
		},
		{
			{"DIFFERENCE", "NODE", "ABOUT", "HOW"},
			{"mark_pod", "a", "shop/web", "we were 30.0s later"},
			{"add_no_execute", "a", unreachable.Key, "only real"},
		},
	}
	if diff := cmp.Diff(want, f.shadow.Conclude(f.now).Tables(false)); diff != "" {
		t.Errorf("the summary (-want +got):\n%s", diff)
	}
}
