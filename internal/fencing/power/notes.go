package power

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// Stage is how far a power-off of ours has got.
type Stage string

// The stages.
const (
	// Intended is written before any request to a device.
	Intended Stage = "intended"
	// Unproved is an intent that has ended without proof. The power may have been cut all the same.
	Unproved Stage = "unproved"
	// Proved has been released, and its devices have not said On since.
	Proved Stage = "proved"
	// Restarted has power again, but is not Ready yet.
	Restarted Stage = "restarted"
	// Over only keeps the node from being switched off twice in an hour.
	Over Stage = "over"
)

// Cut is the note PowerOff. The zero value is none.
type Cut struct {
	Stage Stage
	Began time.Time
}

// ParseCut takes what it cannot read for a power-off that is Over, at the zero time.
func ParseCut(note string) Cut {
	stage, began, _ := strings.Cut(note, " ")
	at, err := time.Parse(time.RFC3339, began)
	switch {
	case note == "":
		return Cut{}
	case err != nil || !slices.Contains([]Stage{Intended, Unproved, Proved, Restarted}, Stage(stage)):
		return Cut{Over, at}
	}
	return Cut{Stage(stage), at}
}

func (c Cut) String() string {
	if c.Stage == "" {
		return ""
	}
	return string(c.Stage) + " " + kube.Stamp(c.Began)
}

// Underway reports whether the power may be cut, and nothing is proved yet.
func (c Cut) Underway() bool { return c.Stage == Intended || c.Stage == Unproved }

// KeepsNodeOut reports whether the node counts towards maxAffected.
func (c Cut) KeepsNodeOut() bool { return c.Stage != "" && c.Stage != Over }

// Word is the note ConfirmedOff. It names the node's last heartbeats, so that any leader can tell when another has come.
type Word struct {
	By      string    `json:"by,omitempty"`
	At      time.Time `json:"at"`
	Renewed time.Time `json:"leaseRenewTime,omitzero"`
	Posted  time.Time `json:"lastHeartbeatTime,omitzero"`
}

// ParseWord reports whether there is one.
func ParseWord(note string) (word Word, given bool) {
	if note == "" {
		return word, false
	}
	err := json.Unmarshal([]byte(note), &word)
	return word, err == nil && !word.At.IsZero()
}

// Stands reports whether no heartbeat has followed the word. lease may be nil.
func (w Word) Stands(node *kube.Node, lease *kube.Lease) bool {
	return w.Posted.Equal(node.Heartbeat) && (lease == nil || w.Renewed.Equal(lease.Renewed))
}
