// Package agent is the protocol of one node's watchdog agent. It reads no clock and does no I/O.
//
// Its caller hands it news, calls Step, and carries out the Actions that Step returns. Every time is a
// duration on one clock that also runs while the machine is suspended.
//
// An agent has two jobs. It feeds its own device while it has a permit (arming.go, permit.go), and it
// is a witness for others (witness.go). Both tell the manager through one record (writes.go).
package agent

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

// Config says who an agent is.
type Config struct {
	Node, BootID string
	// Key is the public key of this process, which no other has had, and Address where it is a witness.
	Key, Address string
	// Jitter is from 0 to 1. It keeps agents from renewing their records in step.
	Jitter float64
}

// Agent is the state of one process. It is not safe for concurrent use.
type Agent struct {
	config Config
	now    time.Duration
	next   time.Duration

	// records is what the watch has shown: our own record, and those of our witnesses and wards.
	records map[string]watchdog.Record
	// own is the newest version of our record from any source. Its Version is 0 if there is none.
	own watchdog.Record
	// listed says that the watch has begun, and registered that it has shown a record with our key.
	listed, registered bool

	device   watchdog.Device
	needed   bool
	stopping bool

	arming
	permit permit
	wards  map[string]*ward
	writer writer
}

// Actions is what the caller must do now.
type Actions struct {
	// Device must be done, and its result given to DeviceDone, before the next Step.
	Device DeviceOp
	// Asks go to the witnesses. Each must end in a call of Answered within watchdog.AskTimeout.
	Asks []Ask
	// Write must end in a call of Written.
	Write *Write
	// Relist has the watch dropped, and started again from a new list.
	Relist bool
	// Exit says that the process may end.
	Exit bool
	// Next is when to call Step again, unless there is news before.
	Next time.Duration
}

// New returns an agent that knows nothing. No other process of this node may still be answering as a witness.
func New(config Config) *Agent {
	return &Agent{
		config:  config,
		records: map[string]watchdog.Record{},
		wards:   map[string]*ward{},
		permit:  permit{unreachable: map[string]time.Duration{}},
	}
}

// SetDevice takes in what is known of the device without opening it.
func (a *Agent) SetDevice(device watchdog.Device) { a.device = device }

// SetNeeded says whether the node runs a pod that needs a release in order to move.
func (a *Agent) SetNeeded(needed bool) { a.needed = needed }

// Stop has the agent disarm, and then exit.
func (a *Agent) Stop() { a.stopping = true }

// Observe takes in news from the watch.
func (a *Agent) Observe(now time.Duration, update watchdog.Update) {
	a.now = now
	before, hadOwn := a.records[a.config.Node]
	if update.Complete {
		clear(a.records)
	}
	for _, record := range update.Records {
		if update.Gone {
			delete(a.records, record.Node)
		} else {
			a.records[record.Node] = record
		}
	}

	own, hasOwn := a.records[a.config.Node]
	if hasOwn && own.Version > a.own.Version {
		a.takeOwn(own)
	}
	// A watch that lags may tell of the end of a record that we have since made anew.
	if hadOwn && !hasOwn && before.UID == a.own.UID {
		a.own = watchdog.Record{}
		a.recordIsGone()
	}
	a.listed = true
	a.registered = hasOwn && own.State.Key == a.config.Key
	a.followWards()
}

// takeOwn takes in a version of our own record.
func (a *Agent) takeOwn(record watchdog.Record) {
	a.own = record
	if record.State.BootID != a.config.BootID {
		return
	}
	if record.State.Key != a.config.Key && a.epoch == "" {
		a.inherit(record.State)
	}
	if record.Revoked() && record.State.Epoch == a.epoch {
		a.stage = revoked
	}
}

// Step decides what is due.
func (a *Agent) Step(now time.Duration) Actions {
	const longestSleep = time.Minute
	a.now = now
	a.next = now + longestSleep

	var actions Actions
	a.advanceStage()
	actions.Device = a.nextDeviceOp()
	actions.Asks = a.nextAsks()
	actions.Write = a.nextWrite()
	actions.Relist = a.watchIsStalled()
	actions.Exit = a.mayExit()
	actions.Next = a.next
	return actions
}

// reached reports whether a time has come. If not, it has Step called then.
func (a *Agent) reached(at time.Duration) bool {
	if at <= a.now {
		return true
	}
	a.next = min(a.next, at)
	return false
}

// mayExit lets a stopping agent go once its device is stopped, and it has tried to say so.
func (a *Agent) mayExit() bool {
	if !a.stopping {
		return false
	}
	if a.stage == revoked {
		// The machine is about to reset. Until then, others may need our acknowledgements.
		return a.outlived
	}
	said := a.own.State.Stopped && a.own.State.Key == a.config.Key
	return a.stage == idle && (said || !a.listed || a.writer.failures > 0)
}
