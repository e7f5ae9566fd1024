package records

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
)

// RepairStage is how far a repair has got. The values are also those of a metric's label.
type RepairStage string

// The stages of a repair.
const (
	// RepairDraining lasts while pods have yet to leave.
	RepairDraining RepairStage = "Draining"
	// RepairWaiting is a node that is ready for its next step, while something holds that back.
	RepairWaiting RepairStage = "Waiting"
	// RepairInStep is a node that is being rebooted, remediated or deleted.
	RepairInStep RepairStage = "InStep"
	// RepairChecking waits for the node to be healthy after a step.
	RepairChecking RepairStage = "Checking"
	// RepairRecovering waits for it to have been healthy for long enough.
	RepairRecovering RepairStage = "Recovering"
	// RepairReturning takes the taint and the condition off.
	RepairReturning RepairStage = "Returning"
	// RepairReturned only remembers the steps taken, in case the node breaks again.
	RepairReturned RepairStage = "Returned"
	// RepairFailed is a repair that has given up. Only an operator ends it.
	RepairFailed RepairStage = "Failed"
)

// OutOfService reports whether a node in this stage is kept from new pods.
func (s RepairStage) OutOfService() bool {
	return s != "" && s != RepairReturning && s != RepairReturned
}

// RepairProgress is one node's repair.
type RepairProgress struct {
	Stage RepairStage `json:"stage"`
	// Began is when the node was taken out of service, and Reason says why.
	Began  time.Time `json:"began"`
	Reason string    `json:"reason,omitempty"`
	// Deadline is when the stage times out.
	Deadline time.Time `json:"deadline,omitzero"`
	// ClockStopped is when something began to hold the repair back, which puts the deadline off by as long as it lasts.
	ClockStopped time.Time `json:"clockStopped,omitzero"`
	// StepsTaken counts the steps that have been begun. It is the index of the next one.
	StepsTaken int `json:"stepsTaken,omitempty"`
	// Ordered says that an operator has asked for a step, so that one is taken even if the node seems healthy.
	Ordered bool `json:"ordered,omitempty"`
	// Symptoms are the conditions that have started the repair.
	Symptoms []Symptom `json:"symptoms,omitempty"`
	// Waived has the signs of maintenance that do not hold this repair back.
	Waived []string `json:"waived,omitempty"`
	// DaemonPods is the most pods of DaemonSets that the node has had during the repair. One may be its detector.
	DaemonPods int `json:"daemonPods,omitempty"`
	// Attempt is the latest step.
	Attempt RepairAttempt `json:"attempt,omitzero"`
	// Problem says why the repair has given up.
	Problem string `json:"problem,omitempty"`
}

// Symptom is a node condition with the status that means trouble.
type Symptom struct {
	Type   v1.NodeConditionType `json:"type"`
	Status v1.ConditionStatus   `json:"status"`
	// StalePosting is the time of a healthy posting that came before the latest step, and so says nothing of it.
	StalePosting time.Time `json:"stalePosting,omitzero"`
}

// RepairAttempt is one step. It has its own copy of the policy's step, because the policy may change meanwhile.
type RepairAttempt struct {
	ID     string           `json:"id"`
	Action api.RepairAction `json:"action"`
	// Title is for people, such as "reboot, attempt 2 of 2".
	Title    string                  `json:"title"`
	Timeout  time.Duration           `json:"timeout"`
	Template api.RemediationTemplate `json:"template,omitzero"`
	// BootID is the node's before the step, and Drained says that it lived and was drained, where else it was silent.
	BootID  string `json:"bootID,omitempty"`
	Drained bool   `json:"drained,omitempty"`
	// Accepted says that the API server has taken the step's request, and SeenBroken that the node was unhealthy since.
	Accepted   bool `json:"accepted,omitempty"`
	SeenBroken bool `json:"seenBroken,omitempty"`

	Reboot RebootProgress `json:"reboot,omitzero"`
}

// RebootPhase is how far the step Reboot has got.
type RebootPhase string

// The phases of a reboot.
const (
	RebootShuttingDown RebootPhase = "shutting_down"
	RebootSwitchingOff RebootPhase = "switching_off"
	RebootReleasing    RebootPhase = "releasing"
	RebootSwitchingOn  RebootPhase = "switching_on"
	// RebootResetting takes the place of all the above for a node that has a watchdog, and no device.
	RebootResetting RebootPhase = "resetting"
	RebootBooting   RebootPhase = "booting"
)

// RebootProgress is what only the step Reboot needs.
type RebootProgress struct {
	Phase RebootPhase `json:"phase"`
	Since time.Time   `json:"since"`
	// Devices has the IDs of the devices, and WereOn of those among them that have said On during the step.
	Devices []string `json:"devices,omitempty"`
	WereOn  []string `json:"wereOn,omitempty"`
}

// Remediation is an object that we create for a medik8s remediator. It is recorded apart from its
// node, because it must be deleted even when the Node is gone.
type Remediation struct {
	// ID is that of the RepairAttempt. The object has it in an annotation, by which we know it for ours.
	ID       string                  `json:"id"`
	Node     string                  `json:"node"`
	Template api.RemediationTemplate `json:"template"`
	State    RemediationState        `json:"state"`
}

// RemediationState says what is yet to be done with a Remediation.
type RemediationState string

// The states.
const (
	// RemediationInUse belongs to a step that is under way.
	RemediationInUse RemediationState = "in_use"
	// RemediationTimedOut is yet to be annotated as such, and RemediationStopped has been.
	RemediationTimedOut RemediationState = "timed_out"
	RemediationStopped  RemediationState = "stopped"
	// RemediationUnwanted is yet to be deleted.
	RemediationUnwanted RemediationState = "unwanted"
)

// RepairOrder asks for a repair, or with Reset for one to forget its attempts.
type RepairOrder struct {
	Order
	Reset bool `json:"reset,omitempty"`
}

// RepairAnswer is the leader's answer to a RepairOrder.
type RepairAnswer struct {
	Order string    `json:"order"`
	At    time.Time `json:"at"`
	// Refusal says why nothing was done. It is empty if the order was carried out.
	Refusal string `json:"refusal,omitempty"`
}
