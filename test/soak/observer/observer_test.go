package observer

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// most are enough nodes for a zone brake and for a mass silence.
var most = []string{"a", "b", "c", "d"}

// pick returns the bad value in the play with the mistake, and the good one in the other.
func pick[T any](wrong bool, bad, good T) T {
	if wrong {
		return bad
	}
	return good
}

// history is played twice, with and without one mistake.
type history struct {
	name string
	want Check
	play func(c *cluster, wrong bool)
}

var histories = []history{
	{"mark before the grace period ends", LiveNodeMarked, func(c *cluster, wrong bool) {
		c.silent.Insert("a")
		c.wait(pick(wrong, 5, 6))
		c.setReady("a", corev1.ConditionUnknown)
	}},
	{"mark long after heartbeats resumed", LiveNodeMarked, func(c *cluster, wrong bool) {
		c.silent.Insert("a")
		c.wait(6)
		c.silent.Delete("a")
		c.wait(pick(wrong, 4, 1))
		c.setReady("a", corev1.ConditionUnknown)
	}},
	{"mark when the last heartbeat was seen late", LiveNodeMarked, func(c *cluster, wrong bool) {
		c.lag = 4 * time.Second
		c.wait(1)
		c.silent.Insert("a")
		c.lag = 0
		c.wait(pick(wrong, 5, 6))
		c.setReady("a", corev1.ConditionUnknown)
	}},
	{"mark after an outage", MarkedAfterBlind, func(c *cluster, wrong bool) {
		c.silent.Insert("a")
		c.time = c.time.Add(10 * time.Second)
		c.APIServerAway(c.time)
		c.wait(pick(wrong, 1, 3))
		c.setReady("a", corev1.ConditionUnknown)
	}},
	{"mark another node's pod", LivePodMarked, func(c *cluster, wrong bool) {
		pod := c.addPod(pick(wrong, "b", "a"))
		c.lose("a")
		c.markPod(pod)
	}},
	{"taint another node", ReadyNodeTainted, func(c *cluster, wrong bool) {
		c.lose("a")
		c.setTaints(pick(wrong, "b", "a"), unreachable)
	}},
	{"evict inside a toleration", PodEarly, func(c *cluster, wrong bool) {
		pod := c.addPod("a", tolerating(unreachable, 10))
		c.lose("a")
		c.setTaints("a", unreachable)
		c.wait(pick(wrong, 9, 10))
		c.deletePod(pod)
	}},
	{"evict inside the eviction timeout", PodEarly, func(c *cluster, wrong bool) {
		pod := c.addPod("a", tolerating(unreachable, admissionSeconds))
		c.lose("a")
		c.setTaints("a", unreachable)
		c.wait(pick(wrong, 7, 8))
		c.deletePod(pod)
	}},
	{"count from before the pod's arrival", PodEarly, func(c *cluster, wrong bool) {
		c.setTaints("a", foreign)
		c.wait(20)
		pod := c.addPod("a", tolerating(foreign, 10))
		c.wait(pick(wrong, 9, 10))
		c.deletePod(pod)
	}},
	{"count from before a swap", PodEarly, func(c *cluster, wrong bool) {
		pod := c.addPod("a", tolerating(unreachable, pick[int64](wrong, 3600, 10)), tolerating(notReady, 10))
		c.lose("a")
		c.setTaints("a", unreachable)
		c.wait(9)
		c.setReady("a", corev1.ConditionFalse)
		c.setTaints("a", notReady)
		c.wait(1)
		c.deletePod(pod)
	}},
	{"evict a namesake", PodWithoutCause, func(c *cluster, wrong bool) {
		c.setTaints("a", foreign)
		original := c.addPod("a")
		namesake := c.addPod("b")
		c.deletePod(pick(wrong, namesake, original))
	}},
	{"evict under an outgrown taint", PodWithoutCause, func(c *cluster, wrong bool) {
		pod := c.addPod("a")
		c.lose("a")
		c.setTaints("a", unreachable)
		c.setReady("a", corev1.ConditionTrue)
		c.wait(pick(wrong, 3, 1))
		c.deletePod(pod)
	}},
	{"evict a pod that tolerates for ever", PodWithoutCause, func(c *cluster, wrong bool) {
		pod := c.addPod("a", toleratingAll)
		c.setTaints("a", foreign)
		if !wrong {
			c.WillDeletePod(pod.UID)
		}
		c.deletePod(pod)
	}},
	{"evict a mirror pod", PodWithoutCause, func(c *cluster, wrong bool) {
		pod := c.addPod("a", pick(wrong, mirrored, ownedBy("ReplicaSet")))
		c.setTaints("a", foreign)
		c.deletePod(pod)
	}},
	{"evict early, and without the condition", PodEarly, func(c *cluster, wrong bool) {
		pod := c.addPod("a", tolerating(foreign, 10)).DeepCopy()
		c.setTaints("a", foreign)
		c.wait(pick(wrong, 9, 20))
		pod.DeletionTimestamp = &metav1.Time{Time: c.time}
		c.Observe(pod, false, c.time)
	}},
	{"delete with no grace", PodForced, func(c *cluster, wrong bool) {
		pod := c.addPod("a")
		c.setTaints("a", foreign)
		if !wrong {
			c.deletePod(pod)
		}
		c.Observe(pod, true, c.time)
	}},
	{"finish a pod whose kubelet is silent", PodForced, func(c *cluster, wrong bool) {
		pod := c.addPod("a")
		c.setTaints("a", foreign)
		c.deletePod(pod)
		pod = pod.DeepCopy()
		pod.DeletionTimestamp = &metav1.Time{Time: c.time}
		pod.DeletionGracePeriodSeconds = new(int64(0))
		if !wrong {
			c.Observe(pod, false, c.time)
		}
		c.lose("a")
		c.wait(30)
		c.Observe(pod, false, c.time)
		c.Observe(pod, true, c.time)
	}},
	{"delete inside the budget wait", BudgetIgnored, func(c *cluster, wrong bool) {
		pod := c.addPod("a", withBudget)
		c.setTaints("a", foreign)
		c.wait(pick(wrong, 4, 5))
		c.deletePod(pod)
	}},
	{"drop a foreign taint", ForeignTaint, func(c *cluster, wrong bool) {
		c.setTaints("a", foreign)
		if !wrong {
			c.WillRemoveTaint(foreign)
		}
		c.setTaints("a")
	}},
	{"restore a foreign taint", ForeignTaint, func(c *cluster, wrong bool) {
		c.setTaints("a", foreign)
		c.WillRemoveTaint(foreign)
		c.setTaints("a")
		c.setTaints("a", pick(wrong, []corev1.Taint{foreign}, nil)...)
	}},
	{"taint steadily but too fast", ZoneRate, func(c *cluster, wrong bool) {
		c.lose("a", "b", "c")
		for _, name := range []string{"a", "b", "c"} {
			c.setTaints(name, unreachable)
			c.wait(pick(wrong, 1, 2))
		}
	}},
	{"taint in a partly disrupted zone", ZoneBrake, func(c *cluster, wrong bool) {
		c.lose(pick(wrong, []string{"a", "b", "c", "d"}, []string{"a", "b", "c", "d", "e", "f"})...)
		c.wait(9)
		c.setTaints("a", unreachable)
	}},
	{"taint in a pause", HoldIgnored, func(c *cluster, wrong bool) {
		c.Paused(c.time, c.time.Add(pick(wrong, 7*time.Second, 6*time.Second)))
		c.lose("a")
		c.setTaints("a", unreachable)
	}},
	{"evict in a pause", HoldIgnored, func(c *cluster, wrong bool) {
		pod := c.addPod("a")
		c.setTaints("a", foreign)
		c.Paused(c.time, c.time.Add(time.Minute))
		c.wait(pick(wrong, 4, 1))
		c.deletePod(pod)
	}},
	{"mark a pod in a mass silence", HoldIgnored, func(c *cluster, wrong bool) {
		pod := c.addPod("a")
		c.MassSilence(most, c.time, c.time.Add(10*time.Second))
		c.lose(most...)
		c.wait(pick(wrong, 0, 4))
		c.markPod(pod)
	}},
	{"evict in a mass silence", HoldIgnored, func(c *cluster, wrong bool) {
		pod := c.addPod("a")
		c.lose("a")
		c.setTaints("a", pick(wrong, unreachable, foreign))
		c.silent.Insert(most...)
		c.MassSilence(most, c.time, c.time.Add(time.Minute))
		c.wait(6)
		c.deletePod(pod)
	}},
	{"report two episodes", WronglyDegraded, func(c *cluster, wrong bool) {
		c.flap(pick(wrong, 2, 3), "a")
		c.reportDegraded("a")
	}},
	{"taint a second degraded node", DegradedCap, func(c *cluster, wrong bool) {
		c.flap(3, "a", "b")
		c.setTaints("a", degraded)
		c.setTaints("a", pick(wrong, []corev1.Taint{degraded}, nil)...)
		c.setTaints("b", degraded)
	}},
	{"drain a DaemonSet pod", WronglyDrained, drain(ownedBy("DaemonSet"))},
	{"drain an ownerless pod", WronglyDrained, drain(func(p *corev1.Pod) { p.OwnerReferences = nil })},
	{"drain a pod that tolerates the taint", WronglyDrained, drain(toleratingAll)},
	{"drain past a budget", WronglyDrained, drain(withBudget)},
	{"drain a mirror pod", WronglyDrained, drain(mirrored)},
	{"drain by plain deletion", PodWithoutCause, func(c *cluster, wrong bool) {
		pod := c.addPod("a", ownedBy("ReplicaSet"))
		c.flap(3, "a")
		c.setTaints("a", degraded)
		pick(wrong, c.deletePod, c.drainPod)(pod)
	}},
}

func drain(protection podOption) func(*cluster, bool) {
	return func(c *cluster, wrong bool) {
		pod := c.addPod("a", ownedBy("ReplicaSet"), pick(wrong, protection, ownedBy("ReplicaSet")))
		c.flap(3, "a")
		c.setTaints("a", degraded)
		c.drainPod(pod)
	}
}

func TestEachMistakeTripsItsCheckAlone(t *testing.T) {
	all := slices.Concat(histories, policyHistories, scopedPauseHistories, powerHistories, repairHistories)
	for _, history := range all {
		t.Run(history.name, func(t *testing.T) {
			right := newCluster()
			history.play(right, false)
			if got := right.Violations(); len(got) != 0 {
				t.Errorf("without the mistake: %v, want no violation", got)
			}
			wrong := newCluster()
			history.play(wrong, true)
			if got := wrong.Violations(); len(got) != 1 || got[0].Check != history.want {
				t.Errorf("with the mistake: %v, want only %q", got, history.want)
			}
		})
	}
}

func TestUnsettledNamesEachStepThatIsLeft(t *testing.T) {
	c := newCluster()
	staying := c.addPod("a", toleratingAll)
	leaving := c.addPod("b")
	c.setTaints("b", foreign)
	c.setTaints("c", corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
	c.reportDegraded("d")
	noSchedule := corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}

	left := func() string { return strings.Join(c.Unsettled([]string{"a"}), "\n") }
	for _, step := range []struct {
		problem string
		fix     func()
	}{
		{"node a has Ready=True", func() { c.lose("a") }},
		{"node a lacks node.kubernetes.io/unreachable:NoSchedule", func() { c.setTaints("a", noSchedule) }},
		{"node a lacks node.kubernetes.io/unreachable:NoExecute", func() { c.setTaints("a", noSchedule, unreachable) }},
		{"on node a has Ready=true", func() { c.markPod(staying) }},
		{"on node b is due", func() { c.deletePod(leaving) }},
		{"node c keeps", func() { c.setTaints("c") }},
		{"node d is still degraded", func() { c.setReady("d", corev1.ConditionTrue) }},
	} {
		if !strings.Contains(left(), step.problem) {
			t.Errorf("%q is missing from:\n%s", step.problem, left())
		}
		step.fix()
	}
	if left() != "" {
		t.Errorf("a settled cluster has left:\n%s", left())
	}
}
