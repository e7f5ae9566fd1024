package fencing

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

// intentLifetime is how long a power-off may go without an Off.
const intentLifetime = 2 * time.Minute

// none is the stage of a machine with no power-off under way.
const none records.PowerOffStage = ""

// powerOffFacts is all that moves a power-off from one stage to the next:
//
//	none ──▶ Intended ──▶ Proved ──▶ Restarted ──▶ none
//	           │  │         ▲
//	           │  └▶ Unproved ──▶ none
//	           └───▶ none, if no request was sent
//
// Only its beginning is decided elsewhere, in followPowerOff.
type powerOffFacts struct {
	// mayHaveSent says that a request may have reached a device. Of an earlier leader's intent we must assume so.
	mayHaveSent bool
	// calledOff says that the node has been heard, or that its condition rule no longer asks for a power-off.
	calledOff bool
	// expired says that the intent's two minutes are over, and settled that we can learn nothing more of it.
	expired, settled bool
	// off says that every device says Off, and offInTime that they began to within those two minutes.
	off, offInTime bool
	// running says that a device says On or that the node is heard, and ready that it is heard and Ready.
	running, ready bool
}

// leftOff reports whether a power-off that ends without proof may have cut the power all the same.
func (f powerOffFacts) leftOff() bool { return f.mayHaveSent && !f.running }

// nextStage returns the stage that follows from the facts, which may be the same.
func (f powerOffFacts) nextStage(stage records.PowerOffStage) records.PowerOffStage {
	switch stage {
	case records.Intended:
		return f.afterIntended()
	case records.Unproved:
		return f.afterRequest()
	case records.Proved:
		return f.afterProved()
	case records.Restarted:
		return f.afterRestarted()
	}
	return none
}

func (f powerOffFacts) afterIntended() records.PowerOffStage {
	if !f.off && !f.calledOff && !f.expired {
		return records.Intended
	}
	if !f.mayHaveSent {
		// If the machine is off, somebody else has switched it off, so we must not switch it on.
		return none
	}
	return f.afterRequest()
}

// afterRequest follows an intent that has ended, and whose request may have cut the power.
func (f powerOffFacts) afterRequest() records.PowerOffStage {
	if f.offInTime {
		return records.Proved
	}
	// An Off that comes later is somebody else's doing.
	if f.off || f.settled {
		return none
	}
	return records.Unproved
}

func (f powerOffFacts) afterProved() records.PowerOffStage {
	if f.running {
		return records.Restarted
	}
	return records.Proved
}

func (f powerOffFacts) afterRestarted() records.PowerOffStage {
	if f.ready {
		return none
	}
	return records.Restarted
}
