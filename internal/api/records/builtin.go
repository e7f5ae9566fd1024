package records

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BuiltInName is the program that has the built-in controllers, as the history names it.
const BuiltInName = "kube-controller-manager"

// BuiltIn is what is known of the two controllers that we replace. Each can be on without the other.
type BuiltIn struct {
	// NodeLifecycle marks and taints nodes, and marks their pods not ready.
	NodeLifecycle BuiltInController `json:"nodeLifecycle"`
	// TaintEviction deletes the pods of nodes that have a NoExecute taint, whoever added it.
	TaintEviction BuiltInController `json:"taintEviction"`
	Timing        BuiltInTiming     `json:"timing"`
	Seen          Sightings         `json:"seen,omitzero"`
}

// AnyOn reports whether either controller is known to run.
func (b BuiltIn) AnyOn() bool { return b.NodeLifecycle.On() || b.TaintEviction.On() }

// BothOff reports whether both controllers are known not to run.
func (b BuiltIn) BothOff() bool { return b.NodeLifecycle.Off() && b.TaintEviction.Off() }

// BuiltInState says whether a built-in controller runs. On and Off are also values of --built-in-controller.
type BuiltInState string

// The states.
const (
	On      BuiltInState = "on"
	Off     BuiltInState = "off"
	Unknown BuiltInState = "unknown"
)

// BuiltInController is the state of one built-in controller.
type BuiltInController struct {
	State BuiltInState `json:"state"`
	// Evidence is for people. It completes "on" or "off", as in "on in POD", or says why the state is unknown.
	Evidence string `json:"evidence"`
}

// On reports whether the controller is known to run.
func (c BuiltInController) On() bool { return c.State == On }

// Off reports whether the controller is known not to run.
func (c BuiltInController) Off() bool { return c.State == Off }

// String joins the state and its evidence.
func (c BuiltInController) String() string {
	if c.State == Unknown {
		return "unknown, since " + c.Evidence
	}
	return string(c.State) + " " + c.Evidence
}

// BuiltInTiming is the flags of the built-in node lifecycle controller, or their defaults where no pod shows them.
type BuiltInTiming struct {
	GracePeriod        metav1.Duration `json:"nodeMonitorGracePeriod"`
	StartupGracePeriod metav1.Duration `json:"nodeStartupGracePeriod"`
	EvictionRate       float64         `json:"nodeEvictionRate"`

	// These set the zones' brakes.
	SecondaryEvictionRate  float64 `json:"secondaryNodeEvictionRate"`
	LargeClusterSize       int     `json:"largeClusterSizeThreshold"`
	UnhealthyZoneThreshold float64 `json:"unhealthyZoneThreshold"`
}

// DefaultBuiltInTiming is that of the newest Kubernetes.
var DefaultBuiltInTiming = BuiltInTiming{
	GracePeriod:        metav1.Duration{Duration: 50 * time.Second},
	StartupGracePeriod: metav1.Duration{Duration: time.Minute},
	EvictionRate:       0.1,

	SecondaryEvictionRate:  0.01,
	LargeClusterSize:       50,
	UnhealthyZoneThreshold: 0.55,
}

// Sightings says what a replica first saw each built-in controller do, such as "evicted pod NAME at TIME".
type Sightings struct {
	NodeLifecycle string `json:"nodeLifecycle,omitempty"`
	TaintEviction string `json:"taintEviction,omitempty"`
}
