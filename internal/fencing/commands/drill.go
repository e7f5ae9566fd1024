package commands

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing"
)

// answerTimeout is how long the leader gets to start or refuse a drill. It first asks the devices, which may be slow.
const answerTimeout = 90 * time.Second

// drillProgress is what is said as a drill reaches each stage.
var drillProgress = map[records.DrillStage]string{
	records.DrillSwitchingOff: "Switching it off, to see who falls silent.",
	records.DrillSwitchingOn:  "Switching it on again.",
	records.DrillBooting:      "Only this node fell silent. Waiting for it to boot.",
	records.DrillArming:       "Arming its watchdog.",
	records.DrillResetting:    "Its agent has stopped feeding the watchdog. Waiting for it to reset and boot.",
}

// Drill has the leader switch a node's devices off and on. It returns nil only if the drill passes.
func (o *Operator) Drill(ctx context.Context, name string) error {
	seen, err := o.look(ctx, name)
	if err != nil {
		return err
	}
	if !seen.node.Unschedulable {
		return fmt.Errorf("nothing is done: a drill cuts the power, and %s is not cordoned; "+
			"first run: kubectl drain %[1]s --ignore-daemonsets", name)
	}
	report, err := o.readLeader(ctx)
	if err != nil {
		return err
	}
	record, err := o.readNodeRecord(ctx, name)
	if err != nil {
		return err
	}
	if record.Drill.Stage.Running() {
		o.Say("A drill of " + name + " is under way already.")
		return o.followDrill(ctx, name, record.Drill.Order)
	}

	order := records.DrillOrder{Order: o.newOrder(o.Caller(ctx), seen.node), Leader: report.Leader, BootID: seen.node.BootID}
	if err := o.editOrders(ctx, func(orders records.Orders) { orders.Drills[name] = order }); err != nil {
		return err
	}
	defer o.withdraw(context.WithoutCancel(ctx), name, order.ID)
	o.Say("Ordered a drill of " + name + ". Once it has begun, the leader switches the power on again whatever happens.")
	return o.followDrill(ctx, name, order.ID)
}

func (o *Operator) followDrill(ctx context.Context, name, id string) error {
	began := time.Now()
	var drill records.DrillProgress
	err := wait.PollUntilContextCancel(ctx, pollPeriod, true, func(ctx context.Context) (bool, error) {
		record, err := o.readNodeRecord(ctx, name)
		switch {
		case time.Since(began) > fencing.LongestDrill+answerTimeout:
			return false, errors.New("the drill has no result; see: node-lifecycle-manager status " + name)
		case err != nil && drill.Stage != "":
			// The drill goes on without us, so an API server that is away is no reason to stop following it.
			return false, nil
		case err != nil:
			return false, err
		case record.Drill.Order != id && drill.Stage != "":
			return false, errors.New("the drill has failed: its Node was deleted")
		case record.Drill.Order != id && time.Since(began) > answerTimeout:
			return false, fmt.Errorf("nothing is done: the leader has not answered within %v; see the status command",
				answerTimeout)
		case record.Drill.Order != id:
			return false, nil
		}
		if progress := drillProgress[record.Drill.Stage]; progress != "" && record.Drill.Stage != drill.Stage {
			o.Say(progress)
		}
		drill = record.Drill
		return !drill.Stage.Running(), nil
	})
	switch {
	case err != nil:
		return err
	case drill.Stage == records.DrillRefused:
		return fmt.Errorf("nothing is done: %s cannot be drilled, because %s", name, drill.Problem)
	case drill.Stage == records.DrillFailed:
		return errors.New("the drill has failed: " + drill.Problem)
	}
	if drill.Watchdog {
		o.Say(fmt.Sprintf("The drill has passed: %s. Now run: kubectl uncordon %s", drill.Result(), name))
		return nil
	}
	o.Say(fmt.Sprintf("The drill has passed, so the fence devices of %s can be used. Now run: kubectl uncordon %[1]s", name))
	return nil
}
