package records

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LongestHiccup is the longest gap that is no outage. No grace period should cover an outage.
const LongestHiccup = 2 * time.Minute

// Heartbeats is what the leader has measured of the Lease renewals of one policy's nodes. Blind time is left out.
type Heartbeats struct {
	// Policy is empty for the nodes that follow none.
	Policy      string          `json:"policy,omitempty"`
	GracePeriod metav1.Duration `json:"gracePeriod"`
	Nodes       int             `json:"nodes"`
	Since       time.Time       `json:"since"`
	// Gaps counts those between two renewals, by length, the shortest first.
	Gaps []GapCount `json:"gaps"`
	// Worst has the nodes with the longest single gaps, and Slowest those with the longest usual ones.
	Worst   []NodeGap `json:"worst"`
	Slowest []NodeGap `json:"slowest"`
}

// GapCount is the number of gaps that round up to a length.
type GapCount struct {
	Seconds float64 `json:"seconds"`
	Count   int     `json:"count"`
}

// NodeGap is one node's longest gap and when that ended, or its usual one.
type NodeGap struct {
	Node    string    `json:"node"`
	Seconds float64   `json:"seconds"`
	At      time.Time `json:"at,omitzero"`
}
