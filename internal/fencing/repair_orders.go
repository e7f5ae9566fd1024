package fencing

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// newRepairOrder returns an operator's order about a node's repair, if there is one that has no answer yet.
func (c *Controller) newRepairOrder(node *kube.Node) (records.RepairOrder, bool) {
	order, exists := c.orders.latest.Repairs[node.Name]
	answered := c.store.record.Nodes[node.Name].RepairAnswer.Order == order.ID
	recent := c.now().Sub(order.At).Abs() < longestOrderAge
	return order, exists && order.NodeUID == node.UID && recent && !answered
}

// takeOrder carries out or refuses an operator's order. The answer is kept until the order is too old to count.
func (r *repair) takeOrder() {
	answer := &r.record.RepairAnswer
	if order, ordered := r.newRepairOrder(r.node.Object); ordered {
		*answer = records.RepairAnswer{Order: order.ID, At: r.now()}
		operator := fmt.Sprintf("%.*s", records.LongestName, cmp.Or(order.By, "an operator"))
		switch {
		case r.settings == nil:
			answer.Refusal = "it follows no policy with repair"
		case order.Reset:
			answer.Refusal = r.reset(operator)
		default:
			answer.Refusal = r.beginByOrder(operator)
		}
	}
	if answer.Order == "" {
		return
	}
	old := answer.At.Add(2 * longestOrderAge)
	r.requeueAt(old)
	if !r.now().Before(old) {
		*answer = records.RepairAnswer{}
	}
}

// beginByOrder starts from the first step, however recent the last repair.
func (r *repair) beginByOrder(operator string) (refusal string) {
	if r.Stage == records.RepairFailed {
		return "its last repair has given up; to check it anew, add --reset"
	}
	if r.Stage.OutOfService() {
		return "it is under repair already"
	}
	if held := r.beyondMaxAffected(); held != nil {
		return held.Detail
	}
	r.StepsTaken = 0
	r.begin(operator + " has asked for it")
	r.Ordered = true
	if r.node.Object.Unschedulable {
		r.Waived = []string{cordoned}
	}
	r.enter(records.RepairDraining)
	return ""
}

// reset forgets the steps taken. The node returns if it stays healthy, and is repaired from the first step if not.
func (r *repair) reset(operator string) (refusal string) {
	switch r.Stage {
	case "":
		return "it has no repair to forget"
	case records.RepairInStep:
		return "a step is under way (" + r.Attempt.Title + "), and must end first"
	}
	r.report(repairReset, operator+" has asked for it")
	r.StepsTaken = 0
	if !r.Stage.OutOfService() {
		return ""
	}
	r.Ordered = false
	r.Problem = ""
	r.Attempt = records.RepairAttempt{}
	r.Symptoms = slices.Clone(r.Symptoms)
	for i := range r.Symptoms {
		r.Symptoms[i].StalePosting = time.Time{}
	}
	if !r.run.notReadySince.IsZero() {
		r.run.notReadySince = r.now()
	}
	r.discardRemediationsOf(r.name)
	r.enter(records.RepairRecovering)
	return ""
}
