package records

import (
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"
)

const fencingKey = "fencing.json.gz"

// FencingName is the name of the fencing record. It must differ from that of the device file's Secret,
// because kustomize adds that Secret's hash to each rule of a role that has its name.
func (h Home) FencingName() string { return h.Name + "-fencing-state" }

// Fencing is what the next leader must know of fencing. Only the leader writes it. None of it is
// kept on a Node, because a kubelet may write there.
type Fencing struct {
	// ResourceVersion is that of the ConfigMap from which the record was read, and guards the next write.
	ResourceVersion string `json:"-"`
	// Writer is the identity of the leader that wrote the record.
	Writer string `json:"writer"`
	// Devices has what we have found out about fence devices, by their IDs.
	Devices map[string]DeviceFinding `json:"devices,omitempty"`
	// WatchdogsAssigned says that agents may have assignments, which must be withdrawn if no policy asks for them.
	WatchdogsAssigned bool `json:"watchdogsAssigned,omitempty"`
	// Nodes has the nodes of which there is something to remember, by name.
	Nodes map[string]FencedNode `json:"nodes,omitempty"`
	// PowerOns has the machines that are to be switched on, by their nodes' names.
	PowerOns map[string]PendingPowerOn `json:"powerOns,omitempty"`
	// Remediations has the objects that repairs have created for remediators, by their IDs.
	Remediations map[string]Remediation `json:"remediations,omitempty"`
	// Refusals has the passwords that devices have refused, by a key that reveals none of them.
	Refusals map[string]LoginRefusal `json:"refusals,omitempty"`
}

// DeviceFinding belongs to a device's address and plug, and outlives any Node.
type DeviceFinding struct {
	// DrilledAs names the node and all the devices with which this device passed a drill.
	DrilledAs string `json:"drilledAs,omitempty"`
	// DrilledUUID is the UUID that the device reported in that drill, if any.
	DrilledUUID string `json:"drilledUUID,omitempty"`
	// Miswired says what showed that the device is not its node's.
	Miswired string `json:"miswired,omitempty"`
}

// LoginRefusal says how often in a row an account has refused a password, and when it last did.
type LoginRefusal struct {
	Count int       `json:"count"`
	At    time.Time `json:"at"`
}

// FencedNode is what we remember of one Node object.
type FencedNode struct {
	UID types.UID `json:"uid"`
	// TaintTime is the timeAdded of the out-of-service taint that is ours.
	TaintTime time.Time `json:"taintTime,omitzero"`
	// ShuttingDown says that the kubelet last told of a shutdown. Marking the node Unknown overwrites that message.
	ShuttingDown bool `json:"shuttingDown,omitempty"`
	// SeenOff is when the devices said Off although no release followed. It lasts until the next heartbeat.
	SeenOff time.Time `json:"seenOff,omitzero"`
	// SeenBooting is when a device told of a boot while the node was silent. It lasts until the next heartbeat.
	SeenBooting time.Time `json:"seenBooting,omitzero"`
	// PowerOff is the power-off that is under way, and SwitchedOff when the last one began that reached a device.
	PowerOff    PowerOffProgress `json:"powerOff,omitzero"`
	SwitchedOff time.Time        `json:"switchedOff,omitzero"`
	// Confirmation is the operator's confirmation that stands, and Refused why we do not act on it.
	Confirmation Confirmation `json:"confirmation,omitzero"`
	Refused      string       `json:"refused,omitempty"`
	// WasMiswired carries the finding of format version 2 until the device file names the devices that it is about.
	WasMiswired bool `json:"wasMiswired,omitempty"`
	// Drill is the latest drill.
	Drill DrillProgress `json:"drill,omitzero"`
	// Repair is the node's repair, and RepairAnswer our answer to the latest order about it.
	Repair       RepairProgress `json:"repair,omitzero"`
	RepairAnswer RepairAnswer   `json:"repairAnswer,omitzero"`
	// Postings has the latest posting of each condition that a rule acts on, by the condition's type.
	Postings map[v1.NodeConditionType]Posting `json:"postings,omitempty"`
	// OpenToDetector is when the unhealthy taint was lifted after a release, so that the detector can return.
	OpenToDetector time.Time `json:"openToDetector,omitzero"`
}

// PowerOffProgress is one power-off.
type PowerOffProgress struct {
	Stage  PowerOffStage `json:"stage"`
	Began  time.Time     `json:"began"`
	Reason string        `json:"reason,omitempty"`
	// Devices has the IDs of the devices, and WereOn of those among them that said On beforehand.
	Devices []string `json:"devices,omitempty"`
	WereOn  []string `json:"wereOn,omitempty"`
	// ByRule says that a condition rule asked for the power-off, and PowerOn that the policy has powerOn.
	ByRule  bool `json:"byRule,omitempty"`
	PowerOn bool `json:"powerOn,omitempty"`
}

// PendingPowerOn is a machine that we have switched off, and must switch on again.
type PendingPowerOn struct {
	Devices []string  `json:"devices"`
	Since   time.Time `json:"since"`
	Reason  string    `json:"reason"`
}

// Posting is one posting of a node condition.
type Posting struct {
	Status v1.ConditionStatus `json:"status"`
	// At is the condition's own time, and BootID the boot during which we first saw that time.
	// BootID is empty for some earlier boot.
	At     time.Time `json:"at,omitzero"`
	BootID string    `json:"bootID,omitempty"`
	// BeforeRelease says that the node has been released since, which deletes most detectors.
	BeforeRelease bool `json:"beforeRelease,omitempty"`
}

// DrillStage is how far a drill has got.
type DrillStage string

// The stages of a drill.
const (
	DrillSwitchingOff DrillStage = "switching_off"
	DrillSwitchingOn  DrillStage = "switching_on"
	DrillBooting      DrillStage = "booting"
	// DrillArming and DrillResetting are those of a watchdog.
	DrillArming    DrillStage = "arming"
	DrillResetting DrillStage = "resetting"
	DrillPassed    DrillStage = "passed"
	DrillFailed    DrillStage = "failed"
	// DrillRefused is a drill that has switched nothing.
	DrillRefused DrillStage = "refused"
)

// Running reports whether the drill has begun, and has no result yet.
func (s DrillStage) Running() bool {
	return s == DrillSwitchingOff || s == DrillSwitchingOn || s == DrillBooting || s == DrillArming || s == DrillResetting
}

// DrillProgress is one drill.
type DrillProgress struct {
	// Order is the ID of the operator's order.
	Order string     `json:"order"`
	Stage DrillStage `json:"stage"`
	Began time.Time  `json:"began"`
	// BootID is the node's before the drill.
	BootID  string   `json:"bootID,omitempty"`
	Devices []string `json:"devices,omitempty"`
	// Watchdog says that the node's watchdog is drilled too.
	Watchdog bool `json:"watchdog,omitempty"`
	// Problem says why the drill fails, or is refused.
	Problem string `json:"problem,omitempty"`
}

// Result says what a drill that has passed has shown.
func (d DrillProgress) Result() string {
	const devices, watchdog = "its fence devices control this machine and no other", "its watchdog resets it in time"
	switch {
	case !d.Watchdog:
		return devices
	case len(d.Devices) == 0:
		return watchdog
	}
	return devices + ", and " + watchdog
}

// Clone returns a copy with maps of its own, none of them nil. What the maps hold is never changed in place.
func (f Fencing) Clone() Fencing {
	clone := f
	clone.Devices = map[string]DeviceFinding{}
	clone.Nodes = map[string]FencedNode{}
	clone.PowerOns = map[string]PendingPowerOn{}
	clone.Remediations = map[string]Remediation{}
	clone.Refusals = map[string]LoginRefusal{}
	maps.Copy(clone.Devices, f.Devices)
	maps.Copy(clone.Nodes, f.Nodes)
	maps.Copy(clone.PowerOns, f.PowerOns)
	maps.Copy(clone.Remediations, f.Remediations)
	maps.Copy(clone.Refusals, f.Refusals)
	return clone
}

// Record returns the ConfigMap that holds f.
func (f *Fencing) Record(home Home) (*applyv1.ConfigMapApplyConfiguration, error) {
	record, err := pack(home.Namespace, home.FencingName(), fencingKey, f)
	if err == nil && f.ResourceVersion != "" {
		record.WithResourceVersion(f.ResourceVersion)
	}
	return record, err
}

// ReadFencing decodes a fencing record.
func ReadFencing(record *v1.ConfigMap) (*Fencing, error) {
	fencing, err := unpack[Fencing](record, fencingKey)
	if err != nil {
		return nil, err
	}
	fencing.ResourceVersion = record.ResourceVersion
	return fencing, nil
}
