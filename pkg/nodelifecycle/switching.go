package nodelifecycle

import (
	"context"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// sendToDevices asks or switches a node's fence devices.
func (l *loop) sendToDevices(ctx context.Context, request action.Request) {
	ctx, stop := context.WithCancel(ctx)
	if request.Kind == action.PowerOff {
		l.switchingOff[request.Node.Name] = stop
	}
	l.requests.Go(func() {
		defer stop()
		// A request that is stopped takes a moment to end, and must write nothing in it.
		allowed := func() bool { return l.maySwitch() && ctx.Err() == nil }
		result := action.Result{Request: request}
		switch request.Kind {
		case action.PowerOff:
			result.Err = l.devices.Switch(ctx, request.Node.Name, request.Devices, power.Off, allowed)
		case action.PowerOn:
			result.Err = l.devices.Switch(ctx, request.Node.Name, request.Devices, power.On, allowed)
		default:
			result.Answers = l.devices.Ask(ctx, request.Node.Name)
		}
		if result.Err != nil {
			result.Outcome = action.Lost
		}
		l.inbox.putUrgent(input{at: time.Now(), result: &result})
	})
}

// maySwitch is false just after a freeze too, until the loop has had its chance to stop the request.
func (l *loop) maySwitch() bool {
	return l.mayWrite() && time.Since(*l.judged.Load()) < longestTurn
}

// stopWrongSwitches ends each power-off that the engine no longer wants. A slow device may not have acted yet.
func (l *loop) stopWrongSwitches(now time.Time) {
	for node, stop := range l.switchingOff {
		if !l.engine.MaySwitchOff(node) {
			stop()
			delete(l.switchingOff, node)
		}
	}
	l.judged.Store(&now)
}
