package records

import (
	"time"

	v1 "k8s.io/api/core/v1"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"
)

const historyKey = "history.json.gz"

// HistoryName is the name of the history record.
func (h Home) HistoryName() string { return h.Name + "-history" }

// Code says what an Entry tells of.
type Code string

// The codes. Those from ZoneChanged on concern more than one node.
const (
	LastHeartbeat     Code = "last_heartbeat"
	FirstSight        Code = "first_sight"
	MarkedUnknown     Code = "unknown"
	NotReady          Code = "not_ready"
	HeardAgain        Code = "heard_again"
	Recovered         Code = "recovered"
	TaintAdded        Code = "taint_added"
	TaintRemoved      Code = "taint_removed"
	Held              Code = "held"
	PodsMarked        Code = "pods_marked"
	PodEvicted        Code = "pod_evicted"
	PodDrained        Code = "pod_drained"
	PodForced         Code = "pod_forced"
	PodDeleted        Code = "pod_deleted"
	Degraded          Code = "degraded"
	DegradedOver      Code = "degraded_over"
	Fenced            Code = "fenced"
	PoweredOff        Code = "powered_off"
	PoweredOn         Code = "powered_on"
	DeviceMiswired    Code = "device_miswired"
	PermitRevoked     Code = "watchdog_revoked"
	DrillStarted      Code = "drill_started"
	DrillSucceeded    Code = "drill_passed"
	DrillUnsuccessful Code = "drill_failed"
	RepairStarted     Code = "repair_started"
	RepairStepTaken   Code = "repair_step"
	RepairStepFailed  Code = "repair_step_failed"
	RepairSucceeded   Code = "repair_succeeded"
	RepairGivenUp     Code = "repair_failed"
	RepairReset       Code = "repair_reset"
	RepairCalledOff   Code = "repair_called_off"
	NodeRemoved       Code = "node_removed"

	ZoneChanged Code = "zone_state"
	PauseBegan  Code = "paused"
	PauseEnded  Code = "resumed"
	HoldBegan   Code = "hold_began"
	HoldEnded   Code = "hold_ended"
	WasBlind    Code = "blind"
	NewLeader   Code = "leader"
)

// Entry is one thing that happened. Its Code says which other fields are set.
type Entry struct {
	At   time.Time `json:"at"`
	Code Code      `json:"code"`
	Node string    `json:"node,omitempty"`
	// Pod is NAMESPACE/NAME, and Taint key:effect.
	Pod   string `json:"pod,omitempty"`
	Taint string `json:"taint,omitempty"`
	// Count is of pods that were marked, or of a zone's unhealthy nodes.
	Count int       `json:"count,omitempty"`
	Zone  string    `json:"zone,omitempty"`
	State ZoneState `json:"state,omitempty"`
	Cause Cause     `json:"cause,omitempty"`
	// Selector is that of a pause, and By its author, the new leader, or whoever made a change in our place.
	Selector string    `json:"selector,omitempty"`
	By       string    `json:"by,omitempty"`
	Until    time.Time `json:"until,omitzero"`
	// Detail is for people.
	Detail string `json:"detail,omitempty"`
}

// History is what has happened, oldest first.
type History struct {
	Entries []Entry `json:"entries"`
	// Dropped is what no longer fits. The entries of single pods go first, and are counted apart.
	Dropped     Gap `json:"dropped,omitzero"`
	DroppedPods Gap `json:"droppedPods,omitzero"`
	// Lost is when a record that could not be decoded was replaced.
	Lost time.Time `json:"lost,omitzero"`
}

// Gap is some entries that are missing, up to a time.
type Gap struct {
	Count int       `json:"count"`
	Until time.Time `json:"until"`
}

// Record returns the ConfigMap that holds h.
func (h *History) Record(home Home) (*applyv1.ConfigMapApplyConfiguration, error) {
	return pack(home.Namespace, home.HistoryName(), historyKey, h)
}

// ReadHistory decodes a history record.
func ReadHistory(record *v1.ConfigMap) (*History, error) { return unpack[History](record, historyKey) }
