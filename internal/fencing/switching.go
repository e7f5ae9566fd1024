package fencing

import (
	"context"
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// switchPower starts a request to a node's devices. The caller has seen to it that no other is on its way.
func (c *Controller) switchPower(node string, devices []power.Device, state power.State, done func(error)) *engine.Job {
	job := &engine.Job{Name: JobPowerOff, Node: node}
	if state == power.On {
		job.Name = JobPowerOn
	}
	job.Do = func(ctx context.Context) error { return c.backend.SwitchPower(ctx, node, devices, state) }
	job.Done = func(err error) {
		delete(c.switching, node)
		done(err)
		c.Enqueue(node)
	}
	c.switching[node] = job
	c.start(job)
	return job
}

// cancelJob stops a request, whether or not it has started.
func (c *Controller) cancelJob(job *engine.Job) {
	if i := slices.Index(c.queues.immediate, job); i >= 0 {
		c.queues.immediate = slices.Delete(c.queues.immediate, i, i+1)
		job.Done(context.Canceled)
		return
	}
	job.Cancel()
}

// reportSwitch tells of the answer to a request.
func (c *Controller) reportSwitch(node *kube.Node, state power.State, reason string, err error) {
	kind := switchedOff
	if state == power.On {
		kind = switchedOn
	}
	if c.Manager.DryRun {
		kind = wouldSwitch[state]
	}
	if err != nil {
		kind = switchFailed[state]
	}
	c.Emit(journal.Transition{Kind: kind, Node: node, Detail: reason, Err: err})
}
