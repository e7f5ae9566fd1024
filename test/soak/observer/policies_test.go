package observer

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	deadlock corev1.NodeConditionType = "KernelDeadlock"
	// applied is the first second at which a change must show: ChangeLag and InFlight are over.
	applied = 13
)

var pool = Label{Key: "pool", Value: "edge"}

func (c *cluster) label(label Label, names ...string) {
	for _, name := range names {
		c.editNode(name, func(n *corev1.Node) { n.Labels[label.Key] = label.Value })
	}
}

// apply gives a policy the name edge unless it has one.
func (c *cluster) apply(p Policy) {
	p.Selector = pool
	if p.Name == "" {
		p.Name = "edge"
	}
	c.WillApplyPolicy(p)(c.time)
}

// follow leaves no doubt that the nodes follow a policy.
func (c *cluster) follow(p Policy, names ...string) {
	c.apply(p)
	c.label(pool, names...)
	c.wait(applied)
}

func (c *cluster) sicken(names ...string) {
	for _, name := range names {
		c.editNode(name, func(n *corev1.Node) {
			n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{
				Type:   deadlock,
				Status: corev1.ConditionTrue,
			})
		})
	}
}

// markAfter marks node a after a silence of so many seconds.
func (c *cluster) markAfter(seconds int) {
	c.silent.Insert("a")
	c.wait(seconds)
	c.setReady("a", corev1.ConditionUnknown)
}

// loseNodeWithPod puts a pod with the tolerations of admission on node a, which is then lost and tainted.
func (c *cluster) loseNodeWithPod() *corev1.Pod {
	pod := c.addPod("a", tolerating(unreachable, admissionSeconds))
	c.lose("a")
	c.setTaints("a", unreachable)
	return pod
}

func (c *cluster) taintEvery(seconds int, names ...string) {
	for _, name := range names {
		c.setTaints(name, unreachable)
		c.wait(seconds)
	}
}

// taintIfUnbraked loses nodes for longer than a brake can go unseen, and taints the first.
func (c *cluster) taintIfUnbraked(names ...string) {
	c.lose(names...)
	c.wait(9)
	c.setTaints(names[0], unreachable)
}

func (c *cluster) markPodInSilenceOf(names ...string) {
	pod := c.addPod(names[0])
	c.MassSilence(names, c.time, c.time.Add(time.Minute))
	c.lose(names...)
	c.markPod(pod)
}

var (
	patient  = Policy{Grace: 9 * time.Second}
	hasty    = Policy{Grace: 3 * time.Second}
	excluded = Policy{ExcludeDisruption: true}
)

func ruling(drain bool, mostNodes int) Policy {
	return Policy{Rule: &ConditionRule{Type: deadlock, For: 4 * time.Second, Drain: drain, MaxAffected: mostNodes}}
}

var policyHistories = []history{
	{"mark inside a policy's grace period", LiveNodeMarked, func(c *cluster, wrong bool) {
		c.follow(patient, "a")
		c.markAfter(pick(wrong, 8, 9))
	}},
	{"mark by another node's policy", LiveNodeMarked, func(c *cluster, wrong bool) {
		c.follow(hasty, pick(wrong, "b", "a"))
		c.markAfter(3)
	}},
	{"follow the lower priority", LiveNodeMarked, func(c *cluster, wrong bool) {
		c.apply(Policy{Name: "spot", Priority: pick[int32](wrong, -1, 1), Grace: hasty.Grace})
		c.follow(patient, "a")
		c.markAfter(3)
	}},
	{"follow the later name", LiveNodeMarked, func(c *cluster, wrong bool) {
		c.apply(Policy{Name: pick(wrong, "spot", "batch"), Grace: hasty.Grace})
		c.follow(patient, "a")
		c.markAfter(3)
	}},
	{"merge two policies", LiveNodeMarked, func(c *cluster, wrong bool) {
		c.apply(Policy{Name: "spot", Grace: hasty.Grace})
		c.follow(Policy{}, "a")
		c.markAfter(pick(wrong, 3, 6))
	}},
	{"follow a deleted policy", LiveNodeMarked, func(c *cluster, wrong bool) {
		c.follow(hasty, "a")
		c.WillDeletePolicy("edge")(c.time)
		c.wait(pick(wrong, applied-3, applied-5))
		c.markAfter(3)
	}},
	{"miss an edit that was stored", LiveNodeMarked, func(c *cluster, wrong bool) {
		c.follow(hasty, "a")
		stored := c.WillApplyPolicy(Policy{Name: "edge", Selector: pool})
		if wrong {
			stored(c.time)
		}
		c.wait(applied)
		c.markAfter(3)
	}},
	{"follow an old label", LiveNodeMarked, func(c *cluster, wrong bool) {
		c.follow(hasty, "a")
		c.label(Label{pool.Key, "other"}, "a")
		c.wait(pick(wrong, applied-3, applied-5))
		c.markAfter(3)
	}},
	{"miss an edit long after a fault", LiveNodeMarked, func(c *cluster, wrong bool) {
		c.follow(hasty, "a")
		c.apply(patient)
		c.wait(5)
		end := c.Hindered(c.time, PolicyFeed)
		c.wait(30)
		end(c.time)
		c.wait(pick(wrong, applied-3, applied-5))
		c.markAfter(3)
	}},
	{"miss a label while only policies are hindered", LiveNodeMarked, func(c *cluster, wrong bool) {
		c.follow(hasty, "a")
		c.Hindered(c.time, pick(wrong, PolicyFeed, NodeFeed))
		c.label(Label{pool.Key, "other"}, "a")
		c.wait(30)
		c.markAfter(3)
	}},
	{"forget the policies that were read", LiveNodeMarked, func(c *cluster, wrong bool) {
		c.follow(patient, "a")
		c.Hindered(c.time, PolicyFeed)
		if !wrong {
			c.ManagerStarting(c.time)
		}
		c.wait(30)
		c.markAfter(6)
	}},
	{"evict inside a policy's timeout", PodEarly, func(c *cluster, wrong bool) {
		c.follow(Policy{PodEvictionTimeout: new(20 * time.Second)}, "a")
		pod := c.loseNodeWithPod()
		c.wait(pick(wrong, 19, 20))
		c.deletePod(pod)
	}},
	{"evict under Never", PodWithoutCause, func(c *cluster, wrong bool) {
		c.follow(Policy{PodEvictionTimeout: new(Never)}, "a")
		pod := c.loseNodeWithPod()
		c.wait(60)
		if !wrong {
			c.WillDeletePolicy("edge")
		}
		c.deletePod(pod)
	}},
	{"put a policy before a pod's toleration", PodEarly, func(c *cluster, wrong bool) {
		c.follow(Policy{PodEvictionTimeout: new(time.Duration(0))}, "a")
		pod := c.addPod("a", tolerating(unreachable, pick[int64](wrong, 10, admissionSeconds)))
		c.lose("a")
		c.setTaints("a", unreachable)
		c.deletePod(pod)
	}},
	{"delete inside a policy's budget wait", BudgetIgnored, func(c *cluster, wrong bool) {
		c.follow(Policy{BudgetWait: new(9 * time.Second)}, "a")
		pod := c.addPod("a", withBudget)
		c.setTaints("a", foreign)
		c.wait(pick(wrong, 8, 9))
		c.deletePod(pod)
	}},
	{"mark a pod that is kept ready", KeptPodMarked, func(c *cluster, wrong bool) {
		c.follow(Policy{KeepPodsReady: true}, pick(wrong, "a", "b"))
		pod := c.addPod("a")
		c.lose("a")
		c.markPod(pod)
	}},
	{"taint faster than a policy's rate", ZoneRate, func(c *cluster, wrong bool) {
		c.follow(Policy{EvictionRate: 0.2}, "a", "b")
		c.lose("a", "b")
		c.taintEvery(pick(wrong, 3, 4), "a", "b")
	}},
	{"give a queue to a policy without a rate", ZoneRate, func(c *cluster, wrong bool) {
		c.follow(Policy{EvictionRate: pick(wrong, 0, 0.5)}, "a")
		c.lose("a", "b")
		c.taintEvery(0, "a", "b")
	}},
	{"keep a deleted policy's queue", ZoneRate, func(c *cluster, wrong bool) {
		c.follow(Policy{EvictionRate: 0.5}, "a")
		c.lose("a", "b")
		c.WillDeletePolicy("edge")(c.time)
		c.wait(pick(wrong, applied, 1))
		c.taintEvery(0, "a", "b")
	}},
	{"give a policy's queue to a node that has not joined it", ZoneRate, func(c *cluster, wrong bool) {
		c.follow(Policy{EvictionRate: 0.5})
		c.lose("a", "b")
		c.label(pool, pick(wrong, "c", "a"))
		c.taintEvery(0, "a", "b")
	}},
	{"let a policy's queue past a brake", ZoneBrake, func(c *cluster, wrong bool) {
		c.follow(Policy{EvictionRate: 5}, "a")
		c.taintIfUnbraked(most[:pick(wrong, 4, 3)]...)
	}},
	{"count excluded nodes against a brake", ZoneBrake, func(c *cluster, wrong bool) {
		c.follow(excluded, pick(wrong, "f", "c"))
		c.taintIfUnbraked("a", "b", "c")
	}},
	{"take a zone for lost while a node that counts is up", ZoneBrake, func(c *cluster, wrong bool) {
		c.follow(excluded, pick(wrong, []string{"f"}, []string{"e", "f"})...)
		c.taintIfUnbraked(most...)
	}},
	{"count excluded nodes against a mass silence", HoldIgnored, func(c *cluster, wrong bool) {
		c.follow(excluded, pick(wrong, "f", "c"))
		c.markPodInSilenceOf("a", "b", "c")
	}},
	{"apply a rule early", WronglyUnhealthy, func(c *cluster, wrong bool) {
		c.follow(ruling(false, 1), "a")
		c.sicken("a")
		c.wait(pick(wrong, 3, 4))
		c.setTaints("a", unhealthy)
	}},
	{"apply another node's rule", WronglyUnhealthy, func(c *cluster, wrong bool) {
		c.sicken("a")
		c.follow(ruling(false, 1), pick(wrong, "b", "a"))
		c.setTaints("a", unhealthy)
	}},
	{"untaint a node that has only just recovered", RecoveredEarly, func(c *cluster, wrong bool) {
		c.taintByRule()
		c.setReady("a", corev1.ConditionTrue) // This drops the other condition.
		c.wait(pick(wrong, 3, 4))
		c.setTaints("a")
	}},
	{"untaint a sick node whose rule stands", RecoveredEarly, func(c *cluster, wrong bool) {
		c.taintByRule()
		if !wrong {
			c.WillDeletePolicy("edge")
		}
		c.setTaints("a")
	}},
	{"taint past maxAffected", TooManyAffected, func(c *cluster, wrong bool) {
		c.sicken("a", "b")
		c.follow(ruling(false, pick(wrong, 1, 2)), "a", "b")
		c.setTaints("a", unhealthy)
		c.setTaints("b", unhealthy)
	}},
	{"drain under a rule that only taints", PodWithoutCause, func(c *cluster, wrong bool) {
		c.drainByRule(ruling(!wrong, 1), "ReplicaSet")
	}},
	{"drain a DaemonSet pod by a rule", WronglyDrained, func(c *cluster, wrong bool) {
		c.drainByRule(ruling(true, 1), pick(wrong, "DaemonSet", "ReplicaSet"))
	}},
}

// taintByRule makes node a sick, and rightly taints it.
func (c *cluster) taintByRule() {
	c.sicken("a")
	c.follow(ruling(false, 1), "a")
	c.setTaints("a", unhealthy)
}

func (c *cluster) drainByRule(p Policy, owner string) {
	pod := c.addPod("a", ownedBy(owner))
	c.sicken("a")
	c.follow(p, "a")
	c.setTaints("a", unhealthy)
	c.drainPod(pod)
}

func TestActionsCountOnlyWhatAPolicyChanged(t *testing.T) {
	outage := func(c *cluster) {
		c.loseNodeWithPod()
		c.wait(8)
		c.setReady("a", corev1.ConditionTrue)
	}
	for _, test := range []struct {
		want   Action
		policy Policy
		play   func(*cluster)
	}{
		{MarkedSooner, hasty, func(c *cluster) { c.markAfter(3) }},
		{TaintedInOwnQueue, Policy{EvictionRate: 1}, outage},
		{EvictedSooner, Policy{PodEvictionTimeout: new(time.Duration(0))}, func(c *cluster) {
			c.deletePod(c.loseNodeWithPod())
		}},
		{PodKeptReady, Policy{KeepPodsReady: true}, outage},
		{PodKeptByNever, Policy{PodEvictionTimeout: new(Never)}, outage},
		{PodDrainedByRule, ruling(true, 1), func(c *cluster) {
			c.setTaints("a", unhealthy)
			c.drainPod(c.addPod("a", ownedBy("ReplicaSet")))
		}},
	} {
		for node, want := range map[string]int{"a": 1, "b": 0} {
			c := newCluster()
			c.follow(test.policy, node)
			test.play(c)
			if c.Counts()[test.want] != want {
				t.Errorf("with the policy on node %s: %d %s, want %d", node, c.Counts()[test.want], test.want, want)
			}
		}
	}
}

func TestUnsettledGoesByTheLatestPolicies(t *testing.T) {
	c := newCluster()
	p := ruling(false, 1)
	p.KeepPodsReady = true
	p.PodEvictionTimeout = new(Never)
	c.sicken("b")
	c.follow(p, "a", "b")
	c.setTaints("b", unhealthy)
	c.loseNodeWithPod()
	c.setTaints("a", unreachable, corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule})
	if left := c.Unsettled([]string{"a"}); len(left) != 0 {
		t.Errorf("under the policy there is left: %v", left)
	}
	c.WillDeletePolicy("edge")(c.time)
	left := strings.Join(c.Unsettled([]string{"a"}), "\n")
	for _, problem := range []string{"on node a is due", "on node a has Ready=true", "node b keeps " + unhealthyKey} {
		if !strings.Contains(left, problem) {
			t.Errorf("%q is missing from:\n%s", problem, left)
		}
	}
}
