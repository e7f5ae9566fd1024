package fencing

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
)

// remediateStep hands the node to a medik8s remediator, by creating an object from its template. It is done when
// the check passes, or when the Node is gone: see endRepairOfDeleted.
type remediateStep struct{}

// remediationPoll is what we have read of the object.
type remediationPoll struct {
	inFlight bool
	sent     time.Time
	// succeeded is its condition of that name, which is empty until the remediator posts one.
	succeeded metav1.Condition
}

func (remediateStep) verb() string   { return "remediate" }
func (remediateStep) reason() string { return "Remediating" }

func (remediateStep) advance(r *repair) stepState {
	remediation := records.Remediation{
		ID:       r.Attempt.ID,
		Node:     r.name,
		Template: r.Attempt.Template,
		State:    records.RemediationInUse,
	}
	r.saveRemediation(remediation)
	r.Attempt.SeenBroken = r.Attempt.SeenBroken || !r.healthy()

	if r.curedByRemediator() && r.run.step.request == nil {
		remediation.State = records.RemediationUnwanted
		r.saveRemediation(remediation)
		return stepState{done: true}
	}
	backend := r.backend
	accepted := r.sendOnce(JobRemediate, remediationCreation, func(ctx context.Context) error {
		return backend.CreateRemediation(ctx, remediation)
	})
	if !accepted {
		return stepState{why: r.notAccepted()}
	}
	r.pollRemediation(remediation)
	if succeeded := r.run.step.remediation.succeeded; succeeded.Status == metav1.ConditionFalse {
		return stepState{failed: true, why: "the remediator has failed: " + cmp.Or(succeeded.Message, succeeded.Reason)}
	}
	return stepState{why: cmp.Or(r.notHealthy(), "the remediator has not acted")}
}

// curedByRemediator needs more than health from a node that an operator sent to repair although it seemed healthy.
func (r *repair) curedByRemediator() bool {
	succeeded := r.run.step.remediation.succeeded.Status == metav1.ConditionTrue
	rebooted := r.node.Object.BootID != r.Attempt.BootID
	return r.healthy() && (r.Attempt.SeenBroken || succeeded || rebooted)
}

func (r *repair) pollRemediation(remediation records.Remediation) {
	poll := &r.run.step.remediation
	if poll.inFlight || r.now().Sub(poll.sent) < repairPeriod || r.Monitor.Blind() {
		return
	}
	poll.inFlight = true
	poll.sent = r.now()
	var succeeded metav1.Condition
	r.start(&engine.Job{
		Name: JobReadRemediation,
		Node: r.name,
		Do: func(ctx context.Context) (err error) {
			succeeded, err = r.backend.ReadRemediation(ctx, remediation)
			return err
		},
		Done: func(err error) {
			if r.Attempt.ID != remediation.ID {
				return
			}
			poll.inFlight = false
			if err == nil && succeeded != poll.succeeded {
				poll.succeeded = succeeded
				r.Enqueue(r.name)
			}
		},
	})
}

// callOff tells the remediator to stop. The object stays until the repair ends, so that people can look at it.
func (remediateStep) callOff(r *repair) bool {
	// A create that is on its way must land first, or we would find nothing to annotate.
	if r.run.step.request != nil {
		return false
	}
	if remediation, recorded := r.store.record.Remediations[r.Attempt.ID]; recorded {
		remediation.State = records.RemediationTimedOut
		r.saveRemediation(remediation)
	}
	return true
}
