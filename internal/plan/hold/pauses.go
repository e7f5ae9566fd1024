package hold

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// pauseTries is how often in a row a record of pauses must fail to be read before we go on with its last contents.
const pauseTries = 10

// Pauses keeps the operators' pauses, under which nothing is tainted or deleted. They are stored in two ConfigMaps,
// which one request reads. That request is also our ping of the API server. pause.go has the holds that follow.
type Pauses struct {
	Env
	// cluster has the pause of the whole cluster, and scoped those of nodes and selectors.
	cluster, scoped pauseRecord
	reading         retry.Reading
	// failures counts the latest reads in a row that did not get both records.
	failures int
}

// Fresh reports whether the pauses were read just now.
func (p *Pauses) Fresh() bool { return p.reading.Shows(time.Time{}, p.Monitor.Now()) }

// Failing reports whether the latest read gave no answer.
func (p *Pauses) Failing() bool { return p.reading.Failures > 0 }

// Scoped returns the pauses of nodes and selectors that are in force.
func (p *Pauses) Scoped() []records.ScopedPause { return p.scoped.inForce }

// ScopedReadable reports whether those pauses come from a record that we can read.
func (p *Pauses) ScopedReadable() bool { return p.scoped.readable }

// Problems says why a record of pauses, or a part of one, is being ignored.
func (p *Pauses) Problems() []string {
	problems := []string{p.cluster.problem, p.scoped.problem}
	return slices.DeleteFunc(problems, func(problem string) bool { return problem == "" })
}

// Done takes in a read of the pauses, and reports whether it counts as an answer.
func (p *Pauses) Done(result action.Result) bool {
	if result.At.Before(p.reading.Asked) {
		return false
	}
	answered := p.Monitor.PingDone(result)
	if answered {
		answered = p.take(result.PauseReply())
	}
	if answered {
		result.Outcome = action.OK
	} else if result.Answered() {
		result.Outcome = action.Failed
	}
	p.reading.Record(result, p.Monitor.Now(), p.Settings.Freshness)
	return answered
}

// take takes in what an API server that is up has said. A failure counts as the best answer that we will get only
// after many, because an API server that has just started denies access for a moment.
func (p *Pauses) take(reply action.PauseReply) bool {
	err := cmp.Or(reply.Cluster.Err, reply.Scoped.Err)
	if err == nil {
		p.failures = 0
	} else {
		p.failures++
	}
	lastReadStands := p.failures >= pauseTries && (p.known() || p.Settings.DryRun)
	p.takeRecord(&p.cluster, "the pause record", reply.Cluster, lastReadStands)
	p.takeRecord(&p.scoped, "the record of scoped pauses", reply.Scoped, lastReadStands)
	if err == nil || lastReadStands {
		return true
	}

	p.Monitor.PingSoon()
	if p.failures == pauseTries {
		const detail = "neither it nor the status record can be read; " +
			"no NoExecute taints and no deletions until one can"
		p.Emit(journal.Transition{Kind: journal.PauseUnusable, Err: err, Detail: detail})
	}
	return false
}

func (p *Pauses) takeRecord(record *pauseRecord, name string, read action.PauseRecord, lastReadStands bool) {
	problemBefore := record.problem
	record.readable = read.Err == nil
	if record.readable {
		record.set(read.Pauses)
		record.problem = ""
		if read.Malformed != nil {
			record.problem = read.Malformed.Error()
		}
	} else if lastReadStands {
		record.problem = fmt.Sprintf("cannot read %s, so the last one read still applies: %v", name, read.Err)
	}
	if record.problem != "" && record.problem != problemBefore {
		p.Emit(journal.Transition{Kind: journal.PauseUnusable, Detail: record.problem})
	}
}

func (p *Pauses) known() bool { return p.cluster.known && p.scoped.known }

// inherit takes the previous leader's word for each record that this process has not read itself.
func (p *Pauses) inherit(recorded *records.Status) {
	if !p.cluster.known {
		var pauses []records.ScopedPause
		for _, hold := range recorded.Holds {
			if hold.Cause == records.Paused {
				pauses = append(pauses, records.ScopedPause{Pause: hold.Pause()})
			}
		}
		p.cluster.set(pauses)
	}
	if !p.scoped.known {
		p.scoped.set(recorded.ScopedPauses)
	}
}

// pauseRecord is our copy of one ConfigMap of pauses.
type pauseRecord struct {
	// recorded has the pauses as last read, and inForce those that have been put into effect.
	recorded, inForce []records.ScopedPause
	// known says that recorded was read, or taken over from the previous leader.
	known bool
	// readable says that the latest read worked.
	readable bool
	// problem says what is wrong with the record, or with reading it.
	problem string
}

func (r *pauseRecord) set(pauses []records.ScopedPause) {
	r.recorded = slices.Clone(pauses)
	r.known = true
}

// advance puts into effect the pauses that are active now. It reports whether any has begun, changed or ended.
func (r *pauseRecord) advance(now time.Time, emit journal.Stream) bool {
	r.recorded = slices.DeleteFunc(r.recorded, func(pause records.ScopedPause) bool { return !pause.Active(now) })
	if slices.Equal(r.recorded, r.inForce) {
		return false
	}
	for _, pause := range r.recorded {
		if !slices.Contains(r.inForce, pause) {
			emit(journal.Transition{Kind: journal.Paused, Pause: &pause})
		}
	}
	for _, pause := range r.inForce {
		if !slices.ContainsFunc(r.recorded, pause.SameScope) {
			emit(journal.Transition{Kind: journal.Resumed, Pause: &pause})
		}
	}
	r.inForce = slices.Clone(r.recorded)
	return true
}
