package sim

import (
	"context"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// Process is one replica, as a second controller that runs in it sees it.
type Process struct{ replica *replica }

// Call runs a function on the replica's goroutine, now or as soon as the replica runs again.
func (p Process) Call(call func()) {
	p.replica.receive(func() {
		call()
		p.replica.wakeAt = p.replica.world.elapsed
	})
}

// MayAct reports whether the replica leads and runs.
func (p Process) MayAct() bool {
	return p.replica.world.leader() == p.replica && p.replica.freezes == 0
}

// Reachable reports whether the API server answers.
func (w *World) Reachable() bool { return w.outages == 0 }

// TakesWrites reports whether the API server stores what it is sent.
func (w *World) TakesWrites() bool { return w.takesWrites() }

// Note adds an entry to the timeline.
func (w *World) Note(topic Topic, subject string, words ...string) { w.note(topic, subject, words...) }

// KubeletAnswers reports whether the machine's kubelet takes part in a TLS handshake.
func (m *Machine) KubeletAnswers() bool { return m.alive || m.isolated }

// Lease returns the stored Lease, or nil.
func (m *Machine) Lease() *kube.Lease { return m.lease }

// JobFault is trouble for the jobs of one name.
type JobFault struct {
	Effect Effect
	Delay  time.Duration
	Name   string
	// Nodes, if set, limits the fault to jobs about those nodes, and Times to so many jobs.
	Nodes []string
	Times int
}

// InjectIntoJobs adds a fault, and returns what ends it.
func (w *World) InjectIntoJobs(fault JobFault) (end func()) {
	w.jobFaults = append(w.jobFaults, &fault)
	return func() { w.jobFaults = slices.DeleteFunc(w.jobFaults, func(f *JobFault) bool { return f == &fault }) }
}

// faultForJob returns the oldest fault that strikes a job, or nil.
func (w *World) faultForJob(job *engine.Job) *JobFault {
	for _, fault := range w.jobFaults {
		if fault.Name != job.Name || fault.Times < 0 || fault.Nodes != nil && !slices.Contains(fault.Nodes, job.Node) {
			continue
		}
		if fault.Times == 1 {
			fault.Times = -1
		} else if fault.Times > 1 {
			fault.Times--
		}
		return fault
	}
	return nil
}

// start runs a job after some latency, and through whatever fault is in its way.
func (r *replica) start(job *engine.Job) {
	w := r.world
	ctx, cancel := context.WithCancel(context.Background())
	job.Cancel = cancel
	if w.Hooks.JobStarted != nil {
		w.Hooks.JobStarted(job)
	}
	wait := w.chance.between(leastLatency, w.config.WorstLatency, job.Name, job.Node, w.elapsed)
	fault := w.faultForJob(job)
	if fault != nil && fault.Effect == Slow {
		wait += fault.Delay
	} else if fault != nil && fault.Effect == Hang {
		wait = writeTimeout
	}
	w.After(wait, func() {
		err := runDespite(ctx, fault, job)
		cancel()
		w.After(answerLag, func() {
			Process{r}.Call(func() { r.engine.JobDone(w.Now(), job, err) })
		})
	})
}

func runDespite(ctx context.Context, fault *JobFault, job *engine.Job) error {
	if fault == nil || fault.Effect == Slow {
		return job.Do(ctx)
	}
	if fault.Effect == LoseAnswer {
		_ = job.Do(ctx)
	}
	if fault.Effect == Refuse {
		return errorOf[action.Refused]
	}
	return errorOf[action.Lost]
}
