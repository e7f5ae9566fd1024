package fencing

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Controller is the fencing controller. It implements engine.Fencer, and is not safe for concurrent use.
type Controller struct {
	engine.Cluster
	backend Backend
	queues  queues
	leading bool

	// nodes has every Node, and machines only those that fencing concerns.
	nodes    map[string]*liveness.TrackedNode
	machines map[string]*machine
	// busy has the machines that are in trouble, and quiet the names of all nodes that have missed a renewal.
	busy  map[string]*machine
	quiet sets.Set[string]
	uuids uuidIndex
	boots map[string]boot
	// shuttingDown says whether the latest status that we have seen from each kubelet told of a shutdown.
	shuttingDown map[string]bool

	wiring      power.Wiring
	store       store
	orders      orderReader
	attachments attachmentLister
	silence     wideSilence
	// clusterHolds are the core's holds on the whole cluster. clusterHeld follows those that have an aftermath.
	clusterHolds hold.Summary
	clusterHeld  period
	// switching has the request that is on its way to each node's devices. There is never more than one.
	switching map[string]*engine.Job
	powerOns  map[string]*backoff
	swept     time.Time

	handingOver  handOverAttempt
	tidier       remediationTidier
	stepChecks   map[policy.RepairStep]*stepCheck
	repairsEnded RepairCounts

	watchdogs watchdogRecords
	assigner  assigner
}

// New returns a Controller that has no devices, and does not lead.
func New(cluster engine.Cluster, backend Backend) *Controller {
	return &Controller{
		Cluster:      cluster,
		backend:      backend,
		queues:       newQueues(),
		nodes:        map[string]*liveness.TrackedNode{},
		machines:     map[string]*machine{},
		busy:         map[string]*machine{},
		quiet:        sets.New[string](),
		uuids:        newUUIDIndex(),
		boots:        map[string]boot{},
		shuttingDown: map[string]bool{},
		store:        store{record: records.Fencing{}.Clone()},
		switching:    map[string]*engine.Job{},
		powerOns:     map[string]*backoff{},
		tidier:       remediationTidier{retries: map[string]*backoff{}},
		stepChecks:   map[policy.RepairStep]*stepCheck{},
	}
}

func (c *Controller) now() time.Time { return c.Monitor.Now() }

// Lead implements engine.Fencer.
func (c *Controller) Lead() { c.leading = true }

// SetWiring takes in a look at the device file.
func (c *Controller) SetWiring(wiring power.Wiring) {
	c.wiring = wiring
	if problem := c.wiringProblem(); problem != "" {
		c.Emit(journal.Transition{Kind: deviceFileBad, Detail: problem})
	} else {
		c.Emit(journal.Transition{Kind: deviceFileRead, Detail: strconv.Itoa(len(wiring.ByNode))})
	}
	c.StatusChanged()
	c.enqueueAll(c.machines)
}

// Advance implements engine.Fencer. It does the work that belongs to no single node.
func (c *Controller) Advance(clusterHolds hold.Summary) {
	c.clusterHolds = clusterHolds
	held := clusterHolds.Against(hold.SwitchingOff)
	c.clusterHeld.follow(held != nil && held.Cause != records.Blind, c.now())
	c.followWideSilence()
	c.advanceWatchdogs()
	if !c.leading {
		return
	}
	c.syncStore()
	if !c.store.loaded {
		return
	}
	c.pollOrders()
	c.listAttachments()
	c.sendPowerOns()
	c.tidyRemediations()
	c.wakeIdleMachines()
}

// Reconcile implements engine.Fencer.
func (c *Controller) Reconcile(node engine.NodeSnapshot) engine.FencerResult {
	c.observe(node.TrackedNode)
	m := c.machines[node.Name]
	if !c.concerns(node) {
		c.drop(node.Name)
		return engine.FencerResult{}
	}
	if m == nil {
		m = &machine{Controller: c, name: node.Name, since: c.now()}
		c.machines[node.Name] = m
	}
	result := m.reconcile(node)
	if result.Busy {
		c.busy[node.Name] = m
	} else {
		delete(c.busy, node.Name)
	}
	return result
}

// observe keeps up the little that we know of every node, whether or not it has fencing.
func (c *Controller) observe(node *liveness.TrackedNode) {
	c.nodes[node.Name] = node
	c.followBoot(node.Object)
	c.followShutdown(node.Object)
	if node.Quiet() {
		c.quiet.Insert(node.Name)
	} else {
		c.quiet.Delete(node.Name)
	}
	for _, name := range c.uuids.set(node.Name, node.Object.SystemUUID) {
		c.Enqueue(name)
	}
}

// concerns reports whether fencing has anything to do with a node.
func (c *Controller) concerns(node engine.NodeSnapshot) bool {
	if node.Settings.Fencing != nil || node.Settings.Repair != nil || len(oldAnnotationsOf(node.Object)) > 0 {
		return true
	}
	if _, recorded := c.store.record.Nodes[node.Name]; recorded {
		return true
	}
	_, drillOrdered := c.newDrillOrder(node.Object)
	return drillOrdered || c.orders.latest.Confirmations[node.Name].Stands(node.Object, node.Lease)
}

// Forget implements engine.Fencer.
func (c *Controller) Forget(name string) {
	delete(c.nodes, name)
	delete(c.boots, name)
	delete(c.shuttingDown, name)
	c.quiet.Delete(name)
	for _, other := range c.uuids.set(name, "") {
		c.Enqueue(other)
	}
	if m := c.machines[name]; m != nil {
		m.cancelPowerOff()
		m.cancelStepRequest()
	}
	c.forgetRecordOf(name)
	c.drop(name)
}

// drop stops following a machine.
func (c *Controller) drop(name string) {
	m := c.machines[name]
	if m == nil {
		return
	}
	m.asking.queue = nil
	m.kubelet.queue = nil
	delete(c.machines, name)
	delete(c.busy, name)
	c.StatusChanged()
	if m.record.PowerOff.Stage != "" {
		c.enqueueAll(c.busy)
	}
}

// wakeIdleMachines reconciles the machines in no trouble whose time has come. They use no timer of the
// engine's, since a node with one counts as troubled.
func (c *Controller) wakeIdleMachines() {
	now := c.now()
	if now.Sub(c.swept) < engine.Tick {
		return
	}
	c.swept = now
	var due []string
	for name, m := range c.machines {
		if !m.idleUntil.IsZero() && !m.idleUntil.After(now) {
			due = append(due, name)
		}
	}
	c.enqueueNames(due)
}

func (c *Controller) enqueueAll(machines map[string]*machine) {
	c.enqueueNames(slices.Collect(maps.Keys(machines)))
}

// enqueueNames sorts the names, so that the order of a map never decides who goes first.
func (c *Controller) enqueueNames(names []string) {
	slices.Sort(names)
	for _, name := range names {
		c.Enqueue(name)
	}
}

// period is a state that holds now, or ended at some time.
type period struct {
	holds bool
	ended time.Time
}

// follow takes in whether the state holds, and reports whether that has changed.
func (p *period) follow(holds bool, now time.Time) bool {
	if holds == p.holds {
		return false
	}
	p.holds = holds
	if !holds {
		p.ended = now
	}
	return true
}
