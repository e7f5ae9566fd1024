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

// maintenanceWatch follows whether a node is expected to go down.
type maintenanceWatch struct {
	period period
	// statusSeen says that this process has seen a status that the kubelet wrote, and shuttingDown what that said.
	statusSeen, shuttingDown bool
}

// followMaintenance remembers what the kubelet last said, because marking its node Unknown overwrites that.
func (m *machine) followMaintenance() {
	watch := &m.maintenance
	if node := m.node.Object; node.Ready != v1.ConditionUnknown {
		watch.statusSeen = true
		watch.shuttingDown = node.ShuttingDown
	}
	if watch.statusSeen {
		m.record.ShuttingDown = watch.shuttingDown
	}
	watch.period.follow(m.maintenanceSign() != "", m.now())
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
