// Package plan decides what one node needs. Make is a pure function from a View of the node to its Plan, so asking
// what comes next changes nothing. Sending, the status record and the dry run all read that one Plan.
//
// A node that falls silent meets these rules, in this order:
//
//  1. readLease asks the API server for its Lease, once its grace period is over (silence.go).
//  2. markUnknown sets Ready=Unknown, if that shows no heartbeat either (silence.go).
//  3. updateNode adds the NoExecute taint, when awaitTaintTurn grants it the turn in its zone (taints.go).
//  4. markPods sets Ready=False on its pods as soon as it is Unknown, without waiting for the taint (pods.go).
//  5. evictPods deletes each pod whose toleration of the taint has run out (evict.go).
//
// No rule remembers how far it got. Each looks at the objects as they are, and the result of its write is what
// makes the next rule apply. A rule returns intents, and a Wait that says when to run it again. Next then turns an
// intent into a request, after the live reads that its kind needs (request.go).
//
// To add a rule, write a function from a View to a decision, and call it in planAsLeader.
package plan

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// Plan is what a node needs, as of one moment.
type Plan struct {
	// At is that moment.
	At time.Time
	// Intents are in the order in which they befall the node.
	Intents []Intent
	// Wait says when to plan again.
	Wait
	// CanSend has the classes in which Next has a request.
	CanSend [action.ClassCount]bool

	// WatchPods asks for the node's pods to be watched, and ListServices for the Services to be listed.
	WatchPods, ListServices bool
	// Update is what an intent of the kind UpdateNode writes.
	Update NodeUpdate
	// Evictions tells which pods have a deadline.
	Evictions EvictionSchedule
	// DrainTaint is the key of the taint that goes with the node's drain. It is empty if no drain is due.
	DrainTaint string
	// Queues has the queues of its zone in which the node waits.
	Queues [zones.QueueKindCount]bool
	// Pace is the zone's rate of taints. It is nil unless this node is next to be tainted.
	Pace *zones.Pace
}

// decision is what a rule returns. The zero value says that there is nothing to do.
type decision struct {
	intents []Intent
	Wait
}

// intend returns the decision to do one thing.
func intend(intent Intent) decision {
	return decision{intents: []Intent{intent}}
}

// add joins another decision to d.
func (d *decision) add(other decision) {
	d.intents = append(d.intents, other.intents...)
	d.include(other.Wait)
}

// Make returns the plan for a node. It allocates nothing for a healthy node without taints.
func Make(v *View) Plan {
	var plan Plan
	if v.leading() {
		plan = planAsLeader(v)
	} else {
		plan = planAsStandby(v)
	}
	plan.At = v.Now
	plan.WatchPods = podsMatter(v)
	plan.include(awaitHealthChange(v))

	canSend, wait := sendableClasses(v, plan.Intents)
	plan.CanSend = canSend
	plan.include(wait)
	return plan
}

// planAsLeader runs every rule. Their order is only that of the intents: no rule sees the Plan.
func planAsLeader(v *View) Plan {
	turn := awaitTaintTurn(v)
	update := nodeUpdate(v, turn.granted)
	evictions := evictPods(v)
	drain := drainPods(v)

	var plan Plan
	plan.add(runErrands(v))
	plan.add(prepareRelease(v))
	plan.add(markUnknown(v))
	plan.add(readLease(v))
	plan.add(askKubelet(v))
	plan.add(turn.decision)
	plan.add(updateNode(v, update))
	plan.add(listPods(v))
	plan.add(releasePods(v))
	plan.add(markPods(v))
	plan.add(evictions.decision)
	plan.add(drain.decision)
	plan.add(explainConditionRules(v))
	plan.add(reportDegraded(v))

	plan.ListServices = mayMarkPodsSoon(v)
	plan.Update = update
	plan.Evictions = evictions.schedule
	plan.DrainTaint = drain.taintKey
	plan.Queues[zones.TaintQueue] = turn.queued
	plan.Queues[zones.BacklogQueue] = evictions.queued
	plan.Queues[zones.DrainQueue] = drain.queued
	plan.Pace = turn.pace
	return plan
}

// planAsStandby writes nothing. It keeps what a new leader needs in order to act at once.
func planAsStandby(v *View) Plan {
	var plan Plan
	plan.add(markUnknown(v))
	plan.add(listPods(v))
	return plan
}

func (p *Plan) add(d decision) {
	p.Intents = append(p.Intents, d.intents...)
	p.include(d.Wait)
}

// awaitHealthChange waits for the first moment at which time alone changes what is known of the node.
func awaitHealthChange(v *View) Wait {
	wait := Wait{RequeueAt: v.Countdown.RequeueAt}
	wait.RequeueAt.Set(v.Now, v.Proof.ReleaseUntil)
	wait.RequeueAt.Set(v.Now, v.Conditions.Next.At)
	return wait
}

// NextStep sums the plan up for the status: the first Step, with the first hold on any intent.
func (p *Plan) NextStep() Intent {
	var next Intent
	for i := range p.Intents {
		intent := &p.Intents[i]
		if next.Step == "" && intent.Step != "" {
			next.Step = intent.Step
			next.About = intent.About
			next.At = intent.At
		}
		if next.Held == nil {
			next.Held = intent.Held
		}
	}
	return next
}
