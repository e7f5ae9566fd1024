package sim

import (
	"context"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// Process is one replica, as a second controller that runs in it sees it.
type Process struct{ replica *replica }

// Call runs a function on the loop's goroutine, in the replica's next turn.
func (p Process) Call(call func()) {
	p.replica.receive(func() { p.replica.loop.Call(call) })
}

// MayAct reports whether the replica leads and runs.
func (p Process) MayAct() bool {
	return p.replica.world.leader() == p.replica && !p.replica.frozen()
}

// Resign has the replica hand over and start again, if a standby runs on another node. It reports whether one does.
func (p Process) Resign() bool {
	w := p.replica.world
	canSucceed := func(other *replica) bool { return other.campaigns() && other.host != p.replica.host }
	if !slices.ContainsFunc(w.replicas, canSucceed) || !w.Stop() {
		return false
	}
	w.After(restartDelay, w.Start)
	return true
}

// JobFault is trouble for the jobs of one name.
type JobFault struct {
	Effect Effect
	Delay  time.Duration
	Name   string
	// Nodes, if set, limits the fault to jobs about those nodes, and Times to so many jobs.
	Nodes []string
	Times int

	struck int
}

// InjectIntoJobs adds a fault, and returns what ends it. Of several that match, the oldest applies.
func (w *World) InjectIntoJobs(fault JobFault) (end func()) {
	w.jobFaults = append(w.jobFaults, &fault)
	return func() {
		w.jobFaults = slices.DeleteFunc(w.jobFaults, func(f *JobFault) bool { return f == &fault })
	}
}

func (f *JobFault) strikes(job *engine.Job) bool {
	spent := f.Times > 0 && f.struck >= f.Times
	matchesNode := f.Nodes == nil || slices.Contains(f.Nodes, job.Node)
	return !spent && f.Name == job.Name && matchesNode
}

// faultForJob returns the fault that strikes a job, or nil, and counts the strike.
func (w *World) faultForJob(job *engine.Job) *JobFault {
	for _, fault := range w.jobFaults {
		if fault.strikes(job) {
			fault.struck++
			return fault
		}
	}
	return nil
}

// runJob runs a job after some latency and through whatever fault is in its way, and brings back its error.
func (w *World) runJob(ctx context.Context, job *engine.Job, answer func(error)) {
	if w.Hooks.JobStarted != nil {
		w.Hooks.JobStarted(job)
	}
	latency := w.latency(job.Name, job.Node)
	fault := w.faultForJob(job)
	if fault != nil {
		latency = fault.Effect.prolong(latency, fault.Delay, writeTimeout)
	}
	w.After(latency, func() {
		err := runDespite(ctx, fault, job)
		w.After(answerLag, func() { answer(err) })
	})
}

func runDespite(ctx context.Context, fault *JobFault, job *engine.Job) error {
	if fault == nil {
		return job.Do(ctx)
	}
	switch fault.Effect {
	case Slow:
		return job.Do(ctx)
	case Refuse:
		return errorOf[action.Refused]
	case LoseAnswer:
		// The job's own error is the answer that is lost.
		_ = job.Do(ctx)
		return errorOf[action.Lost]
	default:
		return errorOf[action.Lost]
	}
}
