package nodelifecycle

import (
	"context"
	"fmt"

	basemetrics "k8s.io/component-base/metrics"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/devices"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/live"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/leaderelection"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// addFencing has the fencing controller run beside the engine. It runs without a device file too,
// because an operator's confirmation needs none.
func (c *Controller) addFencing(opts *options.Options, register func(basemetrics.Registerable) error) error {
	collectors, err := live.NewMetrics(register)
	if err != nil {
		return fmt.Errorf("registering metrics: %w", err)
	}
	for _, job := range []string{
		fencing.JobPowerOff, fencing.JobPowerOn, fencing.JobRemediate, fencing.JobDeleteNode, fencing.JobRevokeWatchdog,
	} {
		c.driver.metrics.DeclareAction(job)
	}

	home := records.Home{Namespace: opts.LeaderElection.ResourceNamespace, Name: opts.LeaderElection.ResourceName}
	world := &live.Backend{Client: c.api, Home: home, MayAct: c.mayAct, Resign: c.resign}
	if opts.FenceDevices != "" {
		world.Devices = devices.Open(opts.FenceDevices, &live.DeviceCluster{Client: c.api})
	}
	var backend fencing.Backend = world
	if opts.DryRun {
		backend = fencing.DryRun{Backend: world}
	}

	c.driver.attach = func(ctx context.Context, e *engine.Engine) (publish func()) {
		world.Watchdogs = live.NewWatchdogs(ctx, c.api, c.driver.loop.Call)
		controller := fencing.New(e.Cluster(), backend)
		e.SetFencer(controller)
		if world.Devices != nil {
			world.Devices.ReportRefusals(func(key string, refusal records.LoginRefusal) {
				c.driver.loop.Call(func() { controller.SetRefusal(key, refusal) })
			})
			go world.Devices.Follow(ctx, func(wiring power.Wiring) {
				c.driver.loop.Call(func() { controller.SetWiring(wiring) })
			})
		}
		return func() {
			gauges := controller.Gauges()
			collectors.Publish(gauges)
			for queue, depth := range gauges.QueueDepths {
				c.driver.metrics.SetQueueDepth(queue, depth)
			}
		}
	}
	return nil
}

// resign has a standby take over, so that this replica's own machine can be switched off.
func (c *Controller) resign(ctx context.Context) error {
	if c.elector == nil {
		return leaderelection.ErrNoSuccessor
	}
	return c.elector.Resign(ctx)
}
