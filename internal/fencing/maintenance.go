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
	m.maintenance.follow(m.maintenanceSign() != "", m.now())
}

// maintenanceSign says what shows that the node is under maintenance; "" if nothing does.
func (m *machine) maintenanceSign() string {
	node := m.node.Object
	if node.Unschedulable {
		return "it is cordoned"
	}
	if m.record.ShuttingDown {
		return "its kubelet last said that it is shutting down"
	}
	for _, condition := range maintenanceConditions {
		if node.Has(kube.Condition{Type: condition, Status: v1.ConditionTrue}) {
			return "it has the condition " + string(condition)
		}
	}
	for _, taint := range node.Taints {
		if slices.Contains(maintenanceTaints, taint.Key) {
			return "it has the taint " + taint.Key
		}
	}
	if _, rebooting := node.Annotations[kube.KuredAnnotation]; rebooting {
		return "kured is rebooting it"
	}
	return ""
}
