package commands

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// repairAnswerTimeout is how long the leader gets to answer. It reads the orders every 2 s.
const repairAnswerTimeout = 30 * time.Second

// Repair has the leader start a node's repair or, with reset, forget its steps. It returns nil once the leader has.
func (o *Operator) Repair(ctx context.Context, name string, reset bool) error {
	seen, err := o.look(ctx, name)
	if err != nil {
		return err
	}
	report, err := o.readLeader(ctx)
	if err != nil {
		return err
	}
	policies := policy.NewSet(report.Settings)
	policies.SetPolicies(report.Policies)
	if policies.For(seen.node).Settings.Repair == nil {
		return fmt.Errorf("nothing is done: %s follows no policy with a repair block", name)
	}

	order := records.RepairOrder{Order: o.newOrder(o.Caller(ctx), seen.node), Reset: reset}
	if err := o.editOrders(ctx, func(orders records.Orders) { orders.Repairs[name] = order }); err != nil {
		return err
	}
	defer o.withdraw(context.WithoutCancel(ctx), name, order.ID)
	answer, err := o.awaitRepairAnswer(ctx, name, order.ID)
	switch {
	case err != nil:
		return err
	case answer.Refusal != "":
		return fmt.Errorf("nothing is done with %s: %s", name, answer.Refusal)
	case reset:
		o.Say("The steps taken on " + name + " are forgotten. If it is healthy, it is or comes back in service. " +
			"If not, it is repaired from the first step.")
	default:
		o.Say("The repair of " + name + " has begun: it is tainted and drained before the first step.")
	}
	o.Say("To follow it, run: node-lifecycle-manager status " + name)
	return nil
}

func (o *Operator) awaitRepairAnswer(ctx context.Context, name, id string) (records.RepairAnswer, error) {
	var answer records.RepairAnswer
	deadline := time.Now().Add(repairAnswerTimeout)
	err := wait.PollUntilContextCancel(ctx, pollPeriod, true, func(ctx context.Context) (bool, error) {
		record, err := o.readNodeRecord(ctx, name)
		answer = record.RepairAnswer
		if err == nil && answer.Order != id && time.Now().After(deadline) {
			err = fmt.Errorf("the leader has not answered within %v; see the status command", repairAnswerTimeout)
		}
		return answer.Order == id, err
	})
	return answer, err
}
