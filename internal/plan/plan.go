// Package plan decides. Make is a pure function from a View of one node to its Plan:
// it changes nothing, so asking what comes next has no effect. Sending, the status
// record and the dry run all read that one Plan.
package plan

import (
	"cmp"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache/podwatch"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache/traffic"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/conditions"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/degraded"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// View is all that the rules may know. They only ask its parts questions.
type View struct {
	*liveness.TrackedNode
	Silence    liveness.Silence
	Degraded   degraded.Assessment
	Conditions conditions.Findings
	Proof      Proof
	Errands    Errands
	Holds      hold.Summary
	Membership *zones.Membership
	// Coverage says how well we know its pods, and PodsUnknown that we have yet to see any.
	Coverage    podwatch.Coverage
	PodsUnknown bool

	Manager  *policy.ManagerSettings
	Monitor  *reachability.Monitor
	Zones    *zones.Zones
	Traffic  *traffic.Services
	Now      time.Time
	LedSince time.Time
	// LeaseShown and PauseFresh say that those second looks are fresh.
	LeaseShown, PauseFresh bool
	// PoliciesRead says that its Settings can be trusted.
	PoliciesRead bool
	// InheritedWait is the previous leader's wait for a disruption budget; zero if it had none.
	InheritedWait records.Hold
	// Troubled is the number of nodes in trouble.
	Troubled int
}

// Intent is one thing that we mean to do.
type Intent struct {
	// Step names it for people. Empty is not worth telling.
	Step Step
	// About completes the Step's words.
	About string
	// At is when it is expected, if that is known, and Held what keeps it waiting.
	At   time.Time
	Held *records.Hold

	// Send is the request that carries it out; empty until it is due and nothing holds it.
	Send   action.Kind
	Reason string
	Pod    *cache.PodInfo
	// Rest is as in a Request.
	Rest time.Duration
	// Class, if set, is the request's urgency in the place of its kind's.
	Class action.Class
	// Deadline, Overdue and Waited are those of a pod's eviction.
	Deadline eviction.Deadline
	Overdue  bool
	Waited   cache.Waited
}

func (i *Intent) class() action.Class {
	class := i.Send.Traits().Class
	if i.Pod != nil && i.Pod.Attempts().Backoff(class).Failures > 0 {
		return action.PodRetries
	}
	return cmp.Or(i.Class, class)
}

// Plan is what a node needs, as of one moment.
type Plan struct {
	At time.Time
	// Intents are in the order of the node's fate.
	Intents []Intent
	// PodsMatter has its pods followed, and WantsServices the Services listed.
	PodsMatter, WantsServices bool
	// Taints and Annotations are what an UpdateNode changes.
	Taints      taints.Change
	Annotations map[string]string
	// Queues are those in which it waits, and Pace its zone's if it is next to be tainted.
	Queues [zones.QueueKindCount]bool
	Pace   *zones.Pace
	// EvictionScheduled and EvictionCancelled are the pods that have gained and lost a deadline. Deadlines counts those that have one.
	EvictionScheduled, EvictionCancelled []*cache.PodInfo
	Deadlines                            int

	// Sends has the classes in which a request can go at once.
	Sends [action.ClassCount]bool
	// AwaitsPause says that it needs a fresh look at the pause, and Again when to plan anew.
	AwaitsPause bool
	RequeueAt   kube.Alarm
	// Failure is the error of a request that is being retried.
	Failure string
}

// planner is a Plan being made.
type planner struct {
	*View
	*Plan
}

// The rules follow the order of a node's fate. A new action needs one.
var (
	leadersRules = []func(planner){
		planner.runErrands, planner.prepareRelease, planner.markUnknown, planner.checkLease, planner.askKubelet,
		planner.updateTaints, planner.followPods, planner.releasePods, planner.markPods, planner.evictPods, planner.drainPods,
		planner.followConditions, planner.reportDegraded,
	}
	standbysRules = []func(planner){planner.markUnknown, planner.followPods}
)

// Make fills in the plan for a node. It uses the old one only for its memory.
func Make(v *View, plan *Plan) {
	clear(plan.Intents)
	*plan = Plan{At: v.Now, RequeueAt: v.Silence.RequeueAt, Intents: plan.Intents[:0]}
	plan.RequeueAt.Set(v.Now, v.Proof.Until)
	plan.RequeueAt.Set(v.Now, v.Conditions.Next.At)
	p, rules := planner{v, plan}, leadersRules
	if v.LedSince.IsZero() {
		rules = standbysRules
	}
	for _, rule := range rules {
		rule(p)
	}
	for i := range plan.Intents {
		if intent := &plan.Intents[i]; intent.Send != "" && !plan.Sends[intent.class()] {
			plan.Sends[intent.class()] = p.nextKind(intent) != ""
		}
	}
	if 4*len(plan.Intents) < cap(plan.Intents) {
		plan.Intents = append([]Intent(nil), plan.Intents...)
	}
}

// Outlook returns the first Step worth telling, with the first thing that holds any.
func (p *Plan) Outlook() (next Intent) {
	for i := len(p.Intents) - 1; i >= 0; i-- {
		intent := &p.Intents[i]
		if next.Held = cmp.Or(intent.Held, next.Held); intent.Step != "" {
			next.Step, next.About, next.At = intent.Step, intent.About, intent.At
		}
	}
	return next
}

func (p planner) intend(intent Intent) { p.Intents = append(p.Intents, intent) }

func (p planner) wake(at time.Time) { p.RequeueAt.Set(p.Now, at) }

// reached reports whether a time has come, and has the node planned again then if not.
func (p planner) reached(at time.Time) bool {
	p.wake(at)
	return !p.Now.Before(at)
}

func (p planner) held(work hold.Work) *records.Hold {
	if p.Holds.Alone&work != 0 {
		p.wake(p.Holds.Ends.At)
	}
	return p.Holds.Against(work)
}
