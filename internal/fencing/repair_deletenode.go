package fencing

import (
	"context"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// deleteNodeStep deletes the Node, which an autoscaler such as Karpenter takes as an order to replace the machine.
// It is done when the Node is gone, and then so is the repair: see endRepairOfDeleted.
type deleteNodeStep struct{}

func (deleteNodeStep) verb() string   { return "delete the Node" }
func (deleteNodeStep) reason() string { return "DeletingNode" }

func (deleteNodeStep) advance(r *repair) stepState {
	if !r.Attempt.Accepted && r.run.step.request == nil && r.run.step.accepted.IsZero() {
		if r.needsNoStep() {
			return stepState{done: true}
		}
		if problem := r.mayStillRunPods(); problem != "" {
			return stepState{why: problem}
		}
	}
	node, backend := r.node.Object, r.backend
	accepted := r.sendOnce(JobDeleteNode, nodeDeletion, func(ctx context.Context) error {
		return backend.DeleteNode(ctx, node)
	})
	if !accepted {
		return stepState{why: r.notAccepted()}
	}
	return stepState{why: "its Node is still there"}
}

// mayStillRunPods says why a silent node must not be deleted; "" if it may. Kubernetes deletes the pods of a
// deleted Node by force, so they must have stopped.
func (r *repair) mayStillRunPods() string {
	if !r.missed() {
		return ""
	}
	if !r.node.PodsCurrent {
		return "its pods are not listed"
	}
	if r.status.Proof != "" && r.needsRelease() {
		return "its pods have not been deleted by force yet"
	}
	if r.status.Proof != "" {
		return ""
	}
	for _, pod := range r.node.Pods {
		if !pod.Daemon && !pod.Mirror && !pod.Finished && !pod.ForceDeleted {
			return "it is neither drained nor known to be off, so pod " + pod.Key() + " may still run"
		}
	}
	return ""
}

func (deleteNodeStep) callOff(r *repair) bool {
	r.cancelStepRequest()
	return true
}

// endRepairOfDeleted ends the repair of a Node that is gone, or that another has replaced.
func (c *Controller) endRepairOfDeleted(name string, record records.FencedNode) {
	repair := record.Repair
	c.discardRemediationsOf(name)
	if rebootMayHaveItOff(repair) && len(repair.Attempt.Reboot.Devices) > 0 {
		c.orderPowerOn(name, repair.Attempt.Reboot.Devices, "its Node was deleted during a reboot")
	}
	if !repair.Stage.OutOfService() {
		return
	}
	node := &kube.Node{Meta: kube.Meta{Name: name, UID: record.UID}}
	if repair.Stage == records.RepairInStep && repair.Attempt.Action != api.Reboot {
		c.repairsEnded.Replaced++
		c.Emit(journal.Transition{Kind: repairSucceeded, Node: node, Detail: "its Node is gone, after: " + repair.Attempt.Title})
		return
	}
	c.Emit(journal.Transition{Kind: repairCalledOff, Node: node, Detail: "its Node was deleted"})
}
