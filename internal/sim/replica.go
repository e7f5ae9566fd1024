package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// longestTurn is how long a replica may be kept from running before it calls that blindness.
const longestTurn = engine.Tick + time.Second

// replica is one process of the manager. It stands in for the loop of package
// nodelifecycle, and this file alone calls the engine.
type replica struct {
	world      *World
	name       string
	engine     *engine.Engine
	budget     requestBudget
	watches    [kube.Informed]watch
	listed     [kube.Informed]bool
	podWatches map[string]*podWatch

	leading, exited bool
	// renewed is when it last wrote the leader's Lease.
	renewed        time.Duration
	turned, wakeAt time.Duration

	freezes int
	// inbox holds what arrives while it is frozen.
	inbox []func()
}

// Start starts a replica that knows only what the API server holds. Without an
// election it leads as soon as it has listed that, so only one should run.
func (w *World) Start() {
	w.started++
	settings := w.config.Settings
	settings.Identity = fmt.Sprint("manager-", w.started)
	r := &replica{
		world: w, name: settings.Identity, engine: engine.New(settings, w.tell, w.Now()),
		budget: newRequestBudget(w.config.QPS, w.config.Burst), turned: w.elapsed, wakeAt: w.elapsed, podWatches: map[string]*podWatch{},
	}
	w.replicas = append(w.replicas, r)
	r.engine.Policies(w.Now(), w.lookAtPolicies())
	if w.Attach != nil {
		w.Attach(r.engine, Process{r})
	}
	for resource := range kube.Informed {
		r.relist(resource)
	}
}

// StartAfter starts a replica that goes on with the waits of a real leader.
func (w *World) StartAfter(recorded *records.Status) {
	w.Start()
	w.replicas[len(w.replicas)-1].engine.Inherit(recorded)
}

// Freeze keeps the leader from running, and returns what lets it go on.
func (w *World) Freeze() (end func()) {
	r := w.leader()
	if r == nil {
		return func() {}
	}
	r.freezes++
	return func() {
		if r.freezes--; r.freezes > 0 || r.exited {
			return
		}
		if w.elapsed-r.turned > longestTurn {
			r.engine.Stalled(w.start.Add(r.turned), w.Now())
		}
		for _, input := range r.inbox {
			input()
		}
		r.inbox, r.wakeAt = nil, w.elapsed
	}
}

// Status returns what the leader knows and plans; nil if nobody leads.
func (w *World) Status() *records.Status {
	if r := w.leader(); r != nil {
		return r.engine.Status()
	}
	return nil
}

// Gauges returns what the leader's metrics would show; zeros if nobody leads.
func (w *World) Gauges() engine.Gauges {
	if r := w.leader(); r != nil {
		return r.engine.Gauges()
	}
	return engine.Gauges{}
}

// exit ends the process. Its requests that are on their way may still land.
func (r *replica) exit(how string) {
	w := r.world
	r.exited = true
	w.replicas = slices.DeleteFunc(w.replicas, func(other *replica) bool { return other == r })
	w.note(Replicas, r.name, how)
}

// receive hands the engine an input, now or when the process runs again.
func (r *replica) receive(input func()) {
	switch {
	case r.exited:
	case r.freezes > 0:
		r.inbox = append(r.inbox, input)
	default:
		input()
	}
}

func (r *replica) observe(update kube.Update) {
	// Not through receive, whose closure would cost each heartbeat an allocation.
	if r.freezes > 0 {
		r.observeLater(update)
		return
	}
	r.engine.Observe(r.world.Now(), update)
	// As in the real loop, a heartbeat waits for the next turn.
	if update.Resource != kube.Leases || update.Source != kube.Watched {
		r.wakeAt = r.world.elapsed
	}
}

func (r *replica) observeLater(update kube.Update) { r.receive(func() { r.observe(update) }) }

func (r *replica) lead() {
	r.leading, r.wakeAt = true, r.world.elapsed
	r.engine.Lead(r.world.Now())
	r.world.note(Replicas, r.name, "leads")
}

func (r *replica) seeLeaderLease() { r.receive(func() { r.engine.WriteSeen(r.world.Now()) }) }

func (r *replica) seePolicies(look kube.Policies) {
	r.receive(func() {
		r.engine.Policies(r.world.Now(), look)
		r.wakeAt = r.world.elapsed
	})
}

func (r *replica) advance() { r.engine.Advance(r.world.Now()) }

// turn is one round of the loop.
func (r *replica) turn() {
	w := r.world
	if w.pastRenewDeadline(r) {
		r.exit("exits: it could not renew its Lease")
		w.After(restartDelay, w.Start)
		return
	}
	r.advance()
	refilled := r.dispatch()
	r.turned, r.wakeAt = w.elapsed, min(refilled, r.engine.WakeAt().Sub(w.start))
}

// dispatch sends what the budget allows, and returns when to try again at the latest.
func (r *replica) dispatch() time.Duration {
	for now := r.world.elapsed; ; {
		if job := r.engine.NextJob(); job != nil {
			r.start(job)
			continue
		}
		if refilled := r.budget.hasFrom(1); refilled > now {
			return refilled
		}
		eventsFrom := r.budget.hasFrom(r.budget.eventReserve())
		switch request := r.engine.Next(eventsFrom <= now); {
		case request != nil:
			r.send(*request)
		case eventsFrom > now:
			return eventsFrom
		default:
			return now + engine.Tick
		}
	}
}

func (r *replica) send(request action.Request) {
	w := r.world
	if w.Hooks.Sent != nil {
		w.Hooks.Sent(Sending{request, r.name, r.leading})
	}
	switch request.Kind {
	case action.Reopen:
		w.note(Watches, request.Resource.String(), "watch reopened")
		r.reopen(request.Resource)
		r.done(action.Result{Request: request})
	case action.Relist:
		w.note(Watches, request.Resource.String(), "listed again")
		r.relist(request.Resource)
		r.done(action.Result{Request: request})
	case action.WatchPods:
		w.note(Watches, cmp.Or(request.Watch.Node, "cluster"), "pods watched")
		r.watchPods(request)
		r.done(action.Result{Request: request})
	case action.UnwatchPods:
		w.note(Watches, cmp.Or(request.Watch.Node, "cluster"), "pods no longer watched")
		delete(r.podWatches, request.Watch.Node)
		r.done(action.Result{Request: request})
	default:
		if !request.Class.OffCluster() {
			r.budget.spend(w.elapsed)
		}
		w.carry(request, func(result action.Result) { r.receive(func() { r.done(result) }) })
	}
}

func (r *replica) done(result action.Result) {
	if result.Update != nil {
		r.observe(*result.Update)
	}
	r.engine.Done(r.world.Now(), result)
	r.wakeAt = r.world.elapsed
}

func (w *World) tell(t journal.Transition) {
	if w.Hooks.Told != nil {
		w.Hooks.Told(t)
	}
}
