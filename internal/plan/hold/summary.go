package hold

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// Summary is what all holds together mean for one node.
type Summary struct {
	// Resumed is when a hold last ended. Lifecycle evictions that came due before that are overdue.
	Resumed time.Time
	// BacklogStarts is when the zones may start on their nodes with overdue pods.
	BacklogStarts time.Time
	// NodeHoldEnds is when the first hold on this node alone ends.
	NodeHoldEnds kube.Alarm
	// JustEnded is a hold on this node alone that has ended, but whose overdue evictions still wait.
	JustEnded State

	// reasons has, for each bit of Work, the first hold that stops it.
	reasons [8]*records.Hold
	// nodeAlone is the work that is held for this node but not for all.
	nodeAlone Work
}

// Against returns what stops any of some work, or nil.
func (s *Summary) Against(work Work) *records.Hold {
	for bit, reason := range s.reasons {
		if reason != nil && work&(1<<bit) != 0 {
			return reason
		}
	}
	return nil
}

// OnNodeAlone reports whether any of some work is stopped by a hold that other nodes need not share.
// Such a node must not stand in their way in a queue.
func (s *Summary) OnNodeAlone(work Work) bool { return s.nodeAlone&work != 0 }

func (s *Summary) addClusterHold(stops Work, state State) {
	s.add(stops, state)
	s.BacklogStarts = kube.Later(s.BacklogStarts, state.BacklogStarts)
}

func (s *Summary) addNodeHold(stops Work, state State, now time.Time) {
	s.add(stops, state)
	if state.Reason != nil {
		s.nodeAlone |= stops
		s.NodeHoldEnds.Set(now, state.Reason.Until)
	}
	if state.BacklogReason != nil && state.BacklogStarts.After(s.JustEnded.BacklogStarts) {
		s.JustEnded = state
	}
}

func (s *Summary) add(stops Work, state State) {
	s.Resumed = kube.Later(s.Resumed, state.Ended)
	if state.Reason == nil {
		return
	}
	for bit, earlier := range s.reasons {
		if earlier == nil && stops&(1<<bit) != 0 {
			s.reasons[bit] = state.Reason
		}
	}
}
