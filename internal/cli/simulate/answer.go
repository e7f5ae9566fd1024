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
	// AlreadyDown has those among the Nodes that were silent before the Start.
	AlreadyDown []string `json:"alreadyDown"`
	// OtherTroubledNodes were not asked about. They count for zones' rates and holds, and in no sum here.
	OtherTroubledNodes []string `json:"otherTroubledNodes"`
	// SettingsFrom is "leader" or "defaults".
	SettingsFrom string           `json:"settingsFrom"`
	Settings     records.Settings `json:"settings"`
	Policies     []string         `json:"policies"`
	// BuiltIn says which of kube-controller-manager's controllers were simulated too, which is those that are on.
	BuiltIn records.BuiltIn `json:"builtIn"`

	Timeline []records.Entry `json:"timeline"`
	Brakes   []Brake         `json:"brakes"`
	// QueuedNodes counts the nodes that are still in their zone's queue at the end.
	QueuedNodes  int           `json:"queuedNodes"`
	Pods         []Pod         `json:"pods"`
	DarkServices []DarkService `json:"darkServices"`
	// OtherDarkServices owe that to the OtherTroubledNodes alone.
	OtherDarkServices []DarkService `json:"otherDarkServices"`
	// Assumptions are sentences for people, and so are the Warnings, which are the leader's.
	Assumptions []string        `json:"assumptions"`
	Warnings    []string        `json:"warnings,omitempty"`
	Unread      []impact.Unread `json:"unread,omitempty"`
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
	// Forced says that the manager deleted it by force.
	Forced bool `json:"forced,omitempty"`
	// AlreadyTerminating says that it was Terminating before the Start.
	AlreadyTerminating bool `json:"alreadyTerminating,omitempty"`
	// Cause is the hold, if the Fate is Held.
	Cause records.Cause `json:"cause,omitempty"`
}

// Fate is what has become of a pod by the end.
type Fate string

const (
	// Gone means that the pod has left the API, so that even a StatefulSet replaces it.
	Gone Fate = "gone"
	// Stuck means that the pod was evicted, and stays Terminating for want of a kubelet.
	Stuck = Fate(status.StuckTerminating)
	// Tolerates means that the pod tolerates a dead node for ever.
	Tolerates = Fate(status.Tolerates)
	// Held means that a hold keeps the pod on its node.
	Held Fate = "held"
	// Queued means that the pod's node is still in its zone's queue for the NoExecute taint.
	Queued Fate = "queued"
	// Returned means that the manager has restarted the machine, and that the pod is still on it.
	Returned Fate = "node_returned"
	// Waiting means that the pod's deadline has not come.
	Waiting Fate = "waiting"
)

// DarkService is a Service that has no ready pod on a node that lives.
type DarkService struct {
	impact.Service
	// Already says that it had no ready endpoint before the Start.
	Already bool `json:"already,omitempty"`
	// At is when the Service loses its last ready endpoint. It is zero if dead pods get traffic to the end.
	At time.Time `json:"at,omitzero"`
}
