package fencing

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// The marks that reboot daemons, autoscalers and maintenance operators leave on a node.
var (
	maintenanceConditions = []v1.NodeConditionType{
		"GracefulNodeShutdownInProgress", "DrainInProgress", "Drained", "MaintenanceInProgress",
	}
	maintenanceTaints = []string{"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "medik8s.io/drain"}
)

// Some of the signs of maintenance, which a repair may waive.
const (
	cordoned         = "it is cordoned"
	kubeletShutsDown = "its kubelet last said that it is shutting down"
	bmcTellsOfBoot   = "its BMC has told of a boot"
)

// followShutdown remembers what a kubelet last said, because marking its node Unknown overwrites that.
// It does so for every node, since the policy may come later.
func (c *Controller) followShutdown(node *kube.Node) {
	if node.Ready != v1.ConditionUnknown {
		c.shuttingDown[node.Name] = node.ShuttingDown
	}
}

// followMaintenance follows whether the node is expected to go down.
func (m *machine) followMaintenance() {
	if shuttingDown, seen := m.shuttingDown[m.name]; seen {
		m.record.ShuttingDown = shuttingDown
	}
	m.followBootStage()
	signs := m.maintenanceSigns()
	m.maintenance.follow(len(signs) > 0, m.now())
	m.waiveOwnMaintenance(signs)
}

// maintenanceSign says what shows that the node is under maintenance; "" if nothing does.
func (m *machine) maintenanceSign() string {
	for _, sign := range m.maintenanceSigns() {
		if !slices.Contains(m.record.Repair.Waived, sign) {
			return sign
		}
	}
	return ""
}

// maintenanceSigns returns all such signs, in words.
func (m *machine) maintenanceSigns() []string {
	node := m.node.Object
	var signs []string
	if node.Unschedulable {
		signs = append(signs, cordoned)
	}
	if m.record.ShuttingDown {
		signs = append(signs, kubeletShutsDown)
	}
	if !m.record.SeenBooting.IsZero() {
		signs = append(signs, bmcTellsOfBoot)
	}
	for _, condition := range maintenanceConditions {
		if node.Has(kube.Condition{Type: condition, Status: v1.ConditionTrue}) {
			signs = append(signs, "it has the condition "+string(condition))
		}
	}
	for _, taint := range node.Taints {
		if slices.Contains(maintenanceTaints, taint.Key) {
			signs = append(signs, "it has the taint "+taint.Key)
		}
	}
	if _, rebooting := node.Annotations[kube.KuredAnnotation]; rebooting {
		signs = append(signs, "kured is rebooting it")
	}
	return signs
}
