package dryrun_test

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/dryrun"
)

func TestWhatTheOtherControllerDoesIsHidden(t *testing.T) {
	f := newFixture(t)
	f.changeNode(markUnknown)
	f.changePod(markNotReady)
	f.changeNode(setTaints(unreachable))
	f.changeNode(func(n *kube.Node) { n.Annotations = map[string]string{kube.SwappedAtAnnotation: "now"} })
	f.changePod(evict)

	f.expectReady(v1.ConditionTrue, true)
	f.expectTaints()
	if f.seenNode.DiskPressure == v1.ConditionUnknown || len(f.seenNode.Annotations) > 0 {
		t.Errorf("the engine sees the node as %+v", f.seenNode)
	}
	if f.seenPod.Terminating || f.seenPod.DisruptionTarget {
		t.Errorf("the engine sees the pod as %+v", f.seenPod)
	}
}

func TestWhatKubeletsAndOperatorsDoShows(t *testing.T) {
	f := newFixture(t)
	f.changeNode(func(n *kube.Node) { n.Ready = v1.ConditionFalse })
	f.changeNode(setTaints(maintenance))
	f.changePod(func(p *kube.Pod) { p.Ready = false })
	f.changePod(func(p *kube.Pod) { p.Terminating = true })

	f.expectReady(v1.ConditionFalse, false)
	f.expectTaints(maintenance)
	if !f.seenPod.Terminating {
		t.Error("a user's deletion is hidden")
	}
}

func TestWhatIsOlderThanTheDryRunShows(t *testing.T) {
	f := newFixtureWithUnseenPod(t)
	f.changeNode(func(n *kube.Node) {
		n.UID = "first seen when dead"
		markUnknown(n)
		n.Taints = []v1.Taint{unreachable}
	})
	f.changeNode(func(*kube.Node) {})
	f.changePod(func(p *kube.Pod) {
		markNotReady(p)
		evict(p)
	})

	f.expectReady(v1.ConditionUnknown, false)
	f.expectTaints(unreachable)
	if !f.seenPod.Terminating {
		t.Error("an old eviction is hidden")
	}
}

func TestAPodFirstSeenAfterItsMarkCountsAsMarkedWithItsNode(t *testing.T) {
	f := newFixtureWithUnseenPod(t)
	f.changeNode(markUnknown)
	f.wait(5 * time.Second)
	f.changePod(markNotReady)
	f.expectReady(v1.ConditionTrue, true)

	f.pretendOnPod(action.MarkPodNotReady)
	want := podFinding(dryrun.MarkPod, dryrun.Later)
	want.Seconds = 5
	f.expectFindings(want)
}
