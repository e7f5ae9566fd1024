package dryrun_test

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/dryrun"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

func TestOurWritesStayOverLaterVersions(t *testing.T) {
	f := newFixture(t)
	f.pretendOnNode(action.MarkUnknown)
	f.pretendOnPod(action.MarkPodNotReady)
	f.pretendToAdd(unreachable)

	f.changeNode(setTaints(maintenance))
	f.changePod(func(p *kube.Pod) { p.Generation++ })
	f.expectReady(v1.ConditionUnknown, false)
	f.expectTaints(maintenance, unreachable)

	f.changeNode(setTaints())
	f.expectTaints(unreachable)
}

func TestAHeartbeatUndoesOurMarksButNoTaintOrDeletion(t *testing.T) {
	heartbeats := map[string]func(*fixture){
		"Lease":  (*fixture).renewLease,
		"status": func(f *fixture) { f.changeNode(func(n *kube.Node) { n.Heartbeat = f.now }) },
	}
	for name, heartbeat := range heartbeats {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.wait(time.Minute)
			f.pretendOnNode(action.MarkUnknown)
			f.pretendOnPod(action.MarkPodNotReady)
			f.pretendToAdd(unreachable)
			f.pretendOnPod(action.DeletePod)

			heartbeat(f)
			f.expectReady(v1.ConditionTrue, true)
			f.expectTaints(unreachable)
			if !f.seenPod.Terminating {
				t.Error("the heartbeat undid a deletion")
			}
		})
	}
}

func TestALeaseThatIsEditedButNotRenewedUndoesNothing(t *testing.T) {
	f := newFixture(t)
	renewed := f.now
	f.wait(time.Minute)
	f.pretendOnNode(action.MarkUnknown)
	f.storeLease(renewed)
	f.expectReady(v1.ConditionUnknown, true)
}

func TestANewNodeOfTheSameNameInheritsNothing(t *testing.T) {
	f := newFixture(t)
	f.pretendToAdd(unreachable)
	f.changeNode(func(n *kube.Node) { n.UID = "uid-new" })
	f.changeNode(func(*kube.Node) {})
	f.expectTaints()
	f.expectFindings(taintFinding(dryrun.AddNoExecute, dryrun.OnlyOurs))
}

func TestAListMakesUsForgetOnlyThePodsThatItCovers(t *testing.T) {
	tests := []struct {
		name          string
		list          kube.Update
		wantForgotten bool
	}{
		{name: "all pods", list: kube.Update{Source: kube.Relisted}, wantForgotten: true},
		{name: "its node", list: kube.Update{Source: kube.Listed, OnNode: "a", Version: 100}, wantForgotten: true},
		{name: "its node before it came", list: kube.Update{Source: kube.Listed, OnNode: "a", Version: 1}},
		{name: "another node", list: kube.Update{Source: kube.Listed, OnNode: "b", Version: 100}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t)
			f.pretendOnPod(action.MarkPodNotReady)
			test.list.Resource = kube.Pods
			f.deliver(test.list)
			f.changePod(func(*kube.Pod) {})
			f.expectReady(v1.ConditionTrue, test.wantForgotten)
		})
	}
}

func TestOurAnnotationsOutliveOurNextWrite(t *testing.T) {
	const key = kube.AnnotationPrefix + "example"
	f := newFixture(t)
	f.pretendUpdate(action.NodeChange{Annotations: map[string]string{key: "kept"}})
	f.pretendToAdd(unreachable)
	if got := f.seenNode.Annotations[key]; got != "kept" {
		t.Errorf("the annotation is %q after another write", got)
	}
}

func outOfServiceSince(added time.Time) v1.Taint {
	taint := taints.OutOfService
	taint.TimeAdded = &metav1.Time{Time: added}
	return taint
}

func TestAnOutOfServiceTaintStaysFromOurAdditionToOurRemoval(t *testing.T) {
	f := newFixture(t)
	outOfService := outOfServiceSince(f.now)
	f.pretendToAdd(outOfService)
	f.expectTaints(outOfService)

	f.pretendToAdd(unreachable)
	f.changeNode(setTaints(maintenance))
	f.expectTaints(maintenance, unreachable, outOfService)

	f.pretendToRemove(outOfService)
	f.changeNode(func(*kube.Node) {})
	f.expectTaints(maintenance, unreachable)

	f.wait(time.Hour)
	again := outOfServiceSince(f.now)
	f.pretendToAdd(again)
	f.expectTaints(maintenance, unreachable, again)
}

func TestOurRemovalOfAnOutOfServiceTaintHidesNoLaterOne(t *testing.T) {
	f := newFixture(t)
	first := outOfServiceSince(f.now)
	f.changeNode(setTaints(first))
	f.pretendToRemove(first)
	f.changeNode(func(*kube.Node) {})
	f.expectTaints()

	f.wait(time.Hour)
	operators := outOfServiceSince(f.now)
	f.changeNode(setTaints(operators))
	f.expectTaints(operators)
}
