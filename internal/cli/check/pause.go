package check

import (
	"context"
	"fmt"

	"k8s.io/client-go/kubernetes"
)

const (
	mayDelete         = kcmName + "'s taint eviction may still be deleting pods from nodes that are already tainted"
	mayDeleteAndTaint = kcmName + " may still be deleting pods from tainted nodes, and tainting new ones"
)

// BeyondPause says what kube-controller-manager may go on doing during a pause. It returns nothing only
// if that is known to be nothing. The text is not escaped.
func BeyondPause(ctx context.Context, client kubernetes.Interface) []string {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	server, err := serverVersion(ctx, client)
	if err != nil {
		return []string{fmt.Sprintf("%s: cannot read the version of Kubernetes: %v", mayDeleteAndTaint, err)}
	}
	return findControllerManagers(ctx, client, server).beyondPause()
}

func (ms controllerManagers) beyondPause() []string {
	var warnings []string
	if pods := ms.podsWhere(controllerManager.evicts); len(pods) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s: taint eviction is on in %s", mayDelete, some(pods)))
	}
	if pods := ms.podsWhere(controllerManager.runsNodeLifecycle); len(pods) > 0 {
		warnings = append(warnings, "the built-in controller also taints new nodes during a pause, "+
			"and their pods are then due for deletion: it is on in "+some(pods))
	}
	if pods := ms.podsWhere(controllerManager.cannotCancelEvictions); len(pods) > 0 {
		warnings = append(warnings,
			fmt.Sprintf("%s. Give %s %s.", describeCannotCancel(pods), kcmName, ms.wantedControllers()))
	}
	if ms.incomplete != nil {
		warnings = append(warnings, fmt.Sprintf("%s: %v", mayDeleteAndTaint, ms.incomplete))
	}
	return warnings
}
