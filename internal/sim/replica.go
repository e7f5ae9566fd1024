package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine/loop"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// replica is one process of the manager. It is the loop.Driver of the same loop that runs in a real cluster.
type replica struct {
	world  *World
	name   string
	host   string
	loop   *loop.Loop
	engine *engine.Engine
	// wakeAt is when the loop's next turn is due.
	wakeAt time.Duration

	watches [kube.FeedCount]watch
	// listed says which of those watches have delivered a list.
	listed [kube.FeedCount]bool
	// podWatches has the watches of pods by node, and the watch of all pods under allNodes.
	podWatches map[string]*podWatch

	leading bool
	exited  bool
	// renewed is when the replica last wrote the leader's Lease.
	renewed time.Duration

	// freezes counts the freezes in force. What arrives during one stays in unread, as in a socket's buffer.
	freezes int
	unread  []func()
}

// Start starts a replica that knows only what the API server holds. Without an
// election it leads as soon as it has listed that, so only one should run.
func (w *World) Start() {
	w.startReplica()
}

// StartAfter starts a replica that goes on with the waits of a real leader.
func (w *World) StartAfter(recorded *records.Status) {
	r := w.startReplica()
	r.loop.Call(func() { r.engine.Inherit(recorded) })

	troubled := slices.Clone(recorded.Nodes)
	for i, node := range troubled {
		if m := w.Machine(node.Name); m != nil && m.Alive() {
			troubled[i].SilentSince = time.Time{}
		}
	}
	// By then the replica has listed the nodes, and has not yet judged any.
	w.After(time.Second, func() {
		r.loop.Call(func() { r.engine.AdoptWaits(troubled) })
	})
}

func (w *World) startReplica() *replica {
	w.started++
	settings := w.config.Settings
	settings.Identity = fmt.Sprint("manager-", w.started)
	if hosts := w.config.Hosts; len(hosts) > 0 {
		settings.Host = hosts[(w.started-1)%len(hosts)]
	}

	r := &replica{world: w, name: settings.Identity, wakeAt: w.elapsed, podWatches: map[string]*podWatch{}}
	r.host = settings.Host
	r.loop = loop.New(loop.Config{Driver: r, RateLimit: newRateLimit(w.config.QPS, w.config.Burst, w.Now())})
	r.engine = r.loop.Start(settings, w.tell)
	w.replicas = append(w.replicas, r)

	r.seePolicies(w.lookAtPolicies())
	r.seeBuiltInPods()
	if w.Attach != nil {
		w.Attach(r.engine, Process{r})
	}
	for resource := range kube.FeedCount {
		r.relist(resource)
	}
	return r
}

func (w *World) tell(t journal.Transition) {
	if w.Hooks.Told != nil {
		w.Hooks.Told(t)
	}
}

// Freeze keeps the leader from running, and returns what lets it go on.
func (w *World) Freeze() (end func()) {
	r := w.leader()
	if r == nil {
		return func() {}
	}
	r.loop.TakeIn()
	r.freezes++
	return r.thaw
}

func (r *replica) thaw() {
	r.freezes--
	if r.frozen() || r.exited {
		return
	}
	for _, deliver := range r.unread {
		deliver()
	}
	r.unread = nil
	r.Wake()
}

func (r *replica) frozen() bool {
	return r.freezes > 0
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

// receive delivers something to the process: now, or once it runs again, or never if it has exited.
func (r *replica) receive(deliver func()) {
	if r.exited {
		return
	}
	if r.frozen() {
		r.unread = append(r.unread, deliver)
		return
	}
	deliver()
}

// observe is receive for what a watch delivers. It spares each heartbeat the allocation of a closure.
func (r *replica) observe(update kube.Update) {
	if r.frozen() {
		r.observeAfterThaw(update)
		return
	}
	r.loop.Observe(update)
}

func (r *replica) observeAfterThaw(update kube.Update) {
	r.receive(func() { r.loop.Observe(update) })
}

func (r *replica) seePolicies(policies kube.Policies) {
	r.receive(func() { r.loop.Policies(policies) })
}

// turn has the loop make one round, unless the replica finds that it has lost its Lease.
func (r *replica) turn() {
	w := r.world
	if w.pastRenewDeadline(r) {
		r.exit("exits: it could not renew its Lease")
		w.After(restartDelay, w.Start)
		return
	}
	// A Wake during the turn brings the next one forward.
	r.wakeAt = never
	next := r.loop.Turn(context.Background())
	r.wakeAt = min(r.wakeAt, next.Sub(w.start))
}

// Now implements loop.Driver.
func (r *replica) Now() time.Time {
	return r.world.Now()
}

// Wake implements loop.Driver.
func (r *replica) Wake() {
	r.wakeAt = r.world.elapsed
}

// Send implements loop.Driver.
func (r *replica) Send(_ context.Context, request action.Request, done func(action.Result)) {
	r.tellSent(request)
	r.world.carry(request, func(result action.Result) {
		r.receive(func() { done(result) })
	})
}

// ChangeWatch implements loop.Driver.
func (r *replica) ChangeWatch(_ context.Context, request action.Request) {
	r.tellSent(request)
	w := r.world
	switch request.Kind {
	case action.Reopen:
		w.note(Watches, request.Resource().String(), "watch reopened")
		r.reopen(request.Resource())
	case action.Relist:
		w.note(Watches, request.Resource().String(), "listed again")
		r.relist(request.Resource())
	case action.WatchPods:
		w.note(Watches, nameOrCluster(request.PodWatch().Node), "pods watched")
		r.watchPods(request)
	case action.UnwatchPods:
		w.note(Watches, nameOrCluster(request.PodWatch().Node), "pods no longer watched")
		delete(r.podWatches, request.PodWatch().Node)
	}
}

// StartJob implements loop.Driver.
func (r *replica) StartJob(ctx context.Context, job *engine.Job, done func(error)) {
	r.world.runJob(ctx, job, func(err error) {
		r.receive(func() { done(err) })
	})
}

func (r *replica) tellSent(request action.Request) {
	if sent := r.world.Hooks.Sent; sent != nil {
		sent(Sending{Request: request, Replica: r.name, Leading: r.leading})
	}
}
