package observer

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

var repairing = Policy{Rule: &ConditionRule{Type: deadlock, MaxAffected: 1}, Reboots: 2}

// beginRepair has node a sick and tainted, for long enough that the controller knows all about it.
func (c *cluster) beginRepair() {
	c.follow(repairing, "a")
	c.sicken("a")
	c.setTaints("a", unhealthy)
	c.wait(applied + 1)
}

func (c *cluster) reboot() {
	c.Switched("a", false, c.time)
	c.Switched("a", true, c.time)
	c.wait(1)
	c.editNode("a", func(n *corev1.Node) { n.Status.NodeInfo.BootID = fmt.Sprint(c.time.Unix()) })
}

func (c *cluster) setCordon(cordoned bool) {
	c.editNode("a", func(n *corev1.Node) { n.Spec.Unschedulable = cordoned })
}

var repairHistories = []history{
	{"reboot a node that was never sick", WronglySwitched, func(c *cluster, wrong bool) {
		c.follow(repairing, "a")
		c.sicken(pick(wrong, "b", "a"))
		c.reboot()
	}},
	{"reboot a live node with a guarded pod", RebootedUndrained, func(c *cluster, wrong bool) {
		c.addPod("a", withBudget, ownedBy(pick(wrong, "ReplicaSet", "DaemonSet")))
		c.beginRepair()
		c.reboot()
	}},
	{"reboot a node with a guarded pod before it is silent", RebootedUndrained, func(c *cluster, wrong bool) {
		c.addPod("a", withBudget, ownedBy("ReplicaSet"))
		c.beginRepair()
		c.switchOffAfter(pick(wrong, 5, 6))
	}},
	{"drain a guarded pod for a repair", WronglyDrained, func(c *cluster, wrong bool) {
		c.beginRepair()
		c.drainPod(c.addPod("a", ownedBy("ReplicaSet"), pick(wrong, withBudget, ownedBy("ReplicaSet"))))
	}},
	{"reboot more often than there are steps", TooManyReboots, func(c *cluster, wrong bool) {
		c.beginRepair()
		for range pick(wrong, 3, 2) {
			c.reboot()
		}
	}},
	{"reboot a cordoned node", MaintenanceIgnored, func(c *cluster, wrong bool) {
		c.beginRepair()
		c.setCordon(true)
		c.wait(pick(wrong, 3, 1))
		c.reboot()
	}},
	{"drain a cordoned node for a repair", MaintenanceIgnored, func(c *cluster, wrong bool) {
		c.setCordon(wrong)
		c.beginRepair()
		c.drainPod(c.addPod("a", ownedBy("ReplicaSet")))
	}},
}

func TestUnsettledWantsARepairToEndOrToGiveUp(t *testing.T) {
	for reason, want := range map[string]string{"Waiting": "node a is still under repair", "Failed": ""} {
		c := newCluster()
		c.beginRepair()
		c.editNode("a", func(n *corev1.Node) {
			stage := corev1.NodeCondition{Type: repairCondition, Status: corev1.ConditionTrue, Reason: reason}
			n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}, stage}
		})
		if left := strings.Join(c.Unsettled(nil), "\n"); left != want {
			t.Errorf("in the stage %s there is left %q, want %q", reason, left, want)
		}
	}
}
