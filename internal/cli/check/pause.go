package check

import (
	"fmt"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/kcm"
)

// BeyondPause says what kube-controller-manager may go on doing during a pause. It returns nothing only
// if that is known to be nothing. The text is not escaped.
func BeyondPause(pods kcm.Instances, verdict records.BuiltIn) []string {
	var warnings []string
	if eviction := verdict.TaintEviction; eviction.On() {
		warnings = append(warnings, fmt.Sprintf("%s may still be deleting pods from nodes that are already tainted: "+
			"its taint eviction is %s", kcm.Name, eviction))
	}
	if lifecycle := verdict.NodeLifecycle; lifecycle.On() {
		warnings = append(warnings, fmt.Sprintf("the built-in controller also taints new nodes during a pause, "+
			"and their pods are then due for deletion: it is %s", lifecycle))
	}
	if unsound := pods.PodsWhere(kcm.Instance.CannotCancelEvictions); len(unsound) > 0 {
		warnings = append(warnings,
			fmt.Sprintf("%s. Give %s %s.", describeCannotCancel(unsound), kcm.Name, pods.WantedControllers()))
	}
	if verdict.NodeLifecycle.State == records.Unknown || verdict.TaintEviction.State == records.Unknown {
		warnings = append(warnings, fmt.Sprintf("%s may still be deleting pods from tainted nodes, and tainting "+
			"new ones: %v, and the manager has no --built-in-controller", kcm.Name, pods.Incomplete))
	}
	return warnings
}
