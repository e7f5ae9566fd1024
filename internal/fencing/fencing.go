// Package fencing weighs what fence devices say against what their nodes do: which
// devices can be trusted, and whether there is proof that a machine is off.
package fencing

import (
	"slices"
	"strconv"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Node is what is known of one machine's power.
type Node struct {
	*liveness.TrackedNode
	devices []*device
	proof   proof
	cut     cut
	word    word
	verdict Verdict
	// lastOff is when all its devices last said Off.
	lastOff time.Time
	// reminder is when a node in no trouble is next to be asked.
	reminder time.Time
}

// Verdict is what a node's devices, its heartbeats and its notes add up to.
type Verdict struct {
	// Concerned is false for a node with neither fencing in its policy nor a note of it. All else is then unset.
	Concerned bool
	// Devices is empty unless its policy has fencing and the file has an entry.
	Devices []power.Device
	// Power is On if any device says so, and Off if all do. Answered says that every one did, when last asked.
	Power    power.State
	Answered bool
	// Flaw is the worst among its devices, which then prove nothing. Detail tells of it.
	Flaw   records.Flaw
	Detail string
	// Watchful says that what the devices say next may change whether they are trusted.
	Watchful bool

	// Missed says that a renewal is 20% behind its time, since MissedSince.
	Missed      bool
	MissedSince time.Time
	// Unchecked says that an Off or a word awaits a read of the Lease.
	Unchecked bool
	// Proved says that proof stands, ByWord that it is an operator's, and WasOff that it has only grown old.
	Proved, ByWord, WasOff bool
	// Cycled says that all its devices have said Off since its last heartbeat.
	Cycled bool
	// Vetting is the end of the wait that shows whether we cut another machine's power.
	Vetting time.Time

	// Cut is the stage that our latest power-off has reached, and Switched says that its request needs no repeating.
	Cut      power.Cut
	Switched bool
	// Notes are those that the Node should have.
	Notes     kube.Notes
	RequeueAt kube.Alarm
}

// Tracker holds all nodes that fencing concerns.
type Tracker struct {
	monitor  *reachability.Monitor
	liveness *liveness.Tracker
	emit     journal.Stream
	wiring   power.Wiring
	nodes    map[*liveness.TrackedNode]*Node
	// switching has the nodes that are being powered off or wait for that, in their order.
	switching []*Node
	swept     time.Time
	// changed says that Describe would answer otherwise.
	changed bool
}

// NewTracker returns a Tracker without devices.
func NewTracker(s *reachability.Monitor, tracker *liveness.Tracker, emit journal.Stream) *Tracker {
	return &Tracker{monitor: s, liveness: tracker, emit: emit, nodes: map[*liveness.TrackedNode]*Node{}}
}

// SetWiring takes in a look at the device file.
func (t *Tracker) SetWiring(wiring power.Wiring) {
	if t.wiring, t.changed = wiring, true; wiring.Err != nil {
		t.emit(journal.Transition{Kind: journal.DevicesUnusable, Detail: t.Problem()})
	} else {
		t.emit(journal.Transition{Kind: journal.DevicesRead, Detail: strconv.Itoa(len(wiring.ByNode))})
	}
}

// Problem says why the device file is being ignored; "" if it is not.
func (t *Tracker) Problem() string {
	if t.wiring.Err == nil {
		return ""
	}
	return "the device file is bad, so the last good one stands: " + t.wiring.Err.Error()
}

// InUse reports whether fencing concerns any node.
func (t *Tracker) InUse() bool { return len(t.nodes) > 0 }

// Forget drops a node.
func (t *Tracker) Forget(item *liveness.TrackedNode) {
	if n := t.nodes[item]; n != nil {
		t.Queue(item, false)
		delete(t.nodes, item)
		t.changed = true
	}
}

// unfenced is the verdict on a node that fencing does not concern. It is never written.
var unfenced Verdict

// VerdictOn returns the verdict last given.
func (t *Tracker) VerdictOn(item *liveness.TrackedNode) *Verdict {
	if n := t.nodes[item]; n != nil {
		return &n.verdict
	}
	return &unfenced
}

// Judge brings a node's verdict up to date. byRule says that a condition rule wants it powered off.
func (t *Tracker) Judge(item *liveness.TrackedNode, byRule bool) {
	notes := item.Object.Notes
	if item.Settings.Fencing == nil && notes[kube.ConfirmedOff] == "" && notes[kube.Released] == "" && !power.ParseCut(notes[kube.PowerOff]).KeepsNodeOut() {
		t.Forget(item)
		return
	}
	n := t.nodes[item]
	if n == nil {
		n = &Node{TrackedNode: item}
		t.nodes[item] = n
	}
	was := n.describe()
	n.verdict = Verdict{Concerned: true, Notes: notes}
	t.judgeSilence(n)
	t.judgeDevices(n)
	t.judgeProof(n)
	t.judgeCut(n, byRule)
	t.judgeWord(n)
	t.changed = t.changed || n.describe() != was
}

func (t *Tracker) judgeSilence(n *Node) {
	v, now := &n.verdict, t.monitor.Now()
	left := n.MissedAfter() - t.liveness.Silence(n.TrackedNode)
	if v.Missed, v.MissedSince = left <= 0, now.Add(left); n.Quiet() && !t.monitor.Blind() {
		v.RequeueAt.Set(now, v.MissedSince)
	}
}

// Remind has Sweep return a node at a time, which spares a healthy one the engine's timers.
func (t *Tracker) Remind(item *liveness.TrackedNode, at time.Time) {
	if n := t.nodes[item]; n != nil {
		n.reminder = at
	}
}

// Sweep returns the nodes whose reminders have come.
func (t *Tracker) Sweep() (due []string) {
	now := t.monitor.Now()
	if now.Sub(t.swept) < reachability.Tick {
		return nil
	}
	t.swept = now
	for _, n := range t.nodes {
		if !n.reminder.IsZero() && !n.reminder.After(now) {
			n.reminder, due = time.Time{}, append(due, n.Name)
		}
	}
	slices.Sort(due)
	return due
}
