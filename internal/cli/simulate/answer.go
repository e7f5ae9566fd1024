package simulate

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/impact"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
)

// Answer is what the simulate command prints.
type Answer struct {
	// Start is when the nodes die.
	Start  time.Time       `json:"start"`
	Length metav1.Duration `json:"length"`
	Nodes  []string        `json:"nodes"`
	// SettingsFrom is "leader" or "defaults".
	SettingsFrom string           `json:"settingsFrom"`
	Settings     records.Settings `json:"settings"`
	Policies     []string         `json:"policies"`
	// BuiltIn says which of kube-controller-manager's controllers were simulated too, which is those that are on.
	BuiltIn records.BuiltIn `json:"builtIn"`

	Timeline []records.Entry `json:"timeline"`
	Brakes   []Brake         `json:"brakes"`
	// QueuedNodes counts the nodes that are still in their zone's queue at the end.
	QueuedNodes  int             `json:"queuedNodes"`
	Pods         []Pod           `json:"pods"`
	DarkServices []DarkService   `json:"darkServices"`
	Unread       []impact.Unread `json:"unread,omitempty"`
}

// Brake is one cause for which work on some nodes was held back.
type Brake struct {
	Cause records.Cause `json:"cause"`
	// At and Detail are those of the first node that was held.
	At     time.Time `json:"at"`
	Nodes  int       `json:"nodes"`
	Detail string    `json:"detail"`
}

// Pod is a pod on a node that dies.
type Pod struct {
	Pod  string `json:"pod"`
	Node string `json:"node"`
	Fate Fate   `json:"fate"`
	// At is when the pod was deleted, if it was.
	At time.Time `json:"at,omitzero"`
	// Cause is the hold, if the Fate is Held.
	Cause records.Cause `json:"cause,omitempty"`
}

// Fate is what has become of a pod by the end.
type Fate string

const (
	// Gone means that the pod was deleted by force, so that even a StatefulSet replaces it.
	Gone Fate = "gone"
	// Stuck means that the pod was evicted, and stays Terminating for want of a kubelet.
	Stuck = Fate(status.StuckTerminating)
	// Tolerates means that the pod tolerates a dead node for ever.
	Tolerates = Fate(status.Tolerates)
	// Held means that a hold keeps the pod on its node.
	Held Fate = "held"
	// Queued means that the pod's node is still in its zone's queue for the NoExecute taint.
	Queued Fate = "queued"
	// Waiting means that the pod's deadline has not come.
	Waiting Fate = "waiting"
)

// DarkService is a Service whose ready pods are all on the nodes that die.
type DarkService struct {
	impact.Service
	// At is when the Service loses its last ready endpoint. It is zero if dead pods get traffic to the end.
	At time.Time `json:"at,omitzero"`
}
